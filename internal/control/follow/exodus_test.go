package follow

import (
	"fmt"
	"os"
	"testing"
)

// crowded follows six tenants in t/many and some others, and lets four go without consent.
func crowded(t *testing.T, others int) *edge {
	e := newEdge(t)
	e.tuning.exodusSize = 4
	for i := range 6 {
		e.write(fmt.Sprintf("t/many/m%d.yaml", i), site(fmt.Sprint("m", i), "1"))
	}
	for i := range others {
		e.write(fmt.Sprintf("t/o%d.yaml", i), site(fmt.Sprint("o", i), "1"))
	}
	e.start("t")
	return e
}

func TestMassRemovalWaitsForConsent(t *testing.T) {
	cases := map[string]func(e *edge){
		"while running": func(e *edge) { e.remove("t/many") },
		"while stopped": func(e *edge) { e.stop(); e.remove("t/many"); e.start("t") },
	}
	for name, remove := range cases {
		t.Run(name, func(t *testing.T) {
			e := crowded(t, 1)
			e.must(os.WriteFile(e.ConsentFile(), nil, 0o600)) // left from another time
			remove(e)
			e.reports("6 documents have left")
			e.counts(1)
			e.write("t/o0.yaml", site("o0", "2"))
			e.serves("o0", "2")
			e.await("no deletion", func() bool { return len(e.deleted) == 0 })
			e.must(os.WriteFile(e.ConsentFile(), nil, 0o600))
			e.await("six deletions", func() bool { return len(e.deleted) == 6 })
			e.counts(0)
		})
	}
}

func TestMassRemovalEndsWhenTheFilesReturn(t *testing.T) {
	e := crowded(t, 1)
	e.rename("t/many", "aside")
	e.counts(1)
	e.remove("aside/m0.yaml")
	e.rename("aside", "t/many")
	e.counts(0)
	e.loses("m0")
	e.deletedOnly("t", "m0")
}

func TestRemovingHalfNeedsNoConsent(t *testing.T) {
	e := crowded(t, 6)
	e.remove("t/many")
	e.await("six deletions", func() bool { return len(e.deleted) == 6 })
	e.problemCount(0)
}
