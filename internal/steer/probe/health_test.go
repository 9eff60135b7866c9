package probe

import (
	"strings"
	"testing"
)

// verdicts plays one probe for each letter, and returns the verdict after each: + is healthy.
// A dot is a probe that is never heard of.
func verdicts(h *health, probes string, sharers int) (got string) {
	for _, letter := range probes {
		if h.turn(); letter != '.' {
			h.hear(outcome(strings.IndexRune("rnxftou", letter)), sharers)
		}
		got += map[bool]string{false: "+", true: "-"}[h.down]
	}
	return got
}

func TestHealth(t *testing.T) {
	steady, well := strings.Repeat("r", steadyAfter+1), strings.Repeat("+", steadyAfter+1)
	for name, c := range map[string]struct {
		probes, want string
		sharers      int
	}{
		"a lost probe":              {"r.rfrtr..r", "++++++++++", 1},
		"refusing":                  {"rffrr", "++--+", 1},
		"silent":                    {"r....rr", "++++--+", 1},
		"not ready":                 {"rnnrr", "+---+", 1},
		"dead from the start":       {"ffr", "--+", 1},
		"no descriptors":            {"ruuuuuur", "++++++++", 1},
		"its address is another's":  {"roo", "++-", 1},
		"behind a load balancer":    {"oooooooor", "+++++++++", 2},
		"gone from behind one":      {strings.Repeat("o", 2*missesEach), strings.Repeat("+", 2*missesEach-1) + "-", 2},
		"half of its probes fail":   {"rffrfrfrtr", "++--------", 1},
		"flapping":                  {"rnrrnrrrrnrrrrrrrr", "+--+----+--------+", 1},
		"steady, and then forgiven": {"rnrrnrrrr" + steady + "nrr", "+--+----+" + well + "--+", 1},
	} {
		if got := verdicts(new(health), c.probes, c.sharers); got != c.want {
			t.Errorf("%s: %s gave %s, want %s", name, c.probes, got, c.want)
		}
	}
}

func TestTheWorstFlapperCanReturn(t *testing.T) {
	h := new(health)
	for range 20 {
		if verdicts(h, "n"+strings.Repeat("r", mostProof), 1); h.down {
			t.Fatalf("still down after %d good probes", mostProof)
		}
	}
}
