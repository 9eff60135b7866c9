package shield

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func at(s float64) board.Time { return board.Time(seconds(s)) }

func names[V any](of map[*suspect]V) string {
	var all []string
	for s := range of {
		all = append(all, s.tenant)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestBlame(t *testing.T) {
	t.Parallel()
	type ages = map[string]float64
	type crash struct {
		at      float64
		ages    ages
		running string
	}
	// A name that starts with n is new, g is good, and t and u are from two templates; others
	// replaced a release. They were committed in the order of their digits.
	for _, c := range []struct {
		name         string
		crashes      []crash
		longest      ages
		now          float64
		guilty, held string
	}{
		{name: "one clear change", crashes: []crash{{100, ages{"n1": 8, "c2": 5}, ""}}, now: 101, guilty: "c2"},
		{name: "not before others can outlive it", crashes: []crash{{100, ages{"n1": 8, "c2": 5}, ""}}, now: 100.1, held: "c2 n1"},
		{name: "a change that lives on elsewhere", crashes: []crash{{100, ages{"c1": 5}, ""}}, longest: ages{"c1": 6}, now: 101},
		{name: "a newer tenant is as likely", crashes: []crash{{100, ages{"c1": 8, "n2": 5}, ""}}, now: 101, held: "c1 n2"},
		{name: "two changes", crashes: []crash{{100, ages{"c1": 5, "c2": 3}, ""}}, now: 101, held: "c1 c2"},
		{name: "holds end", crashes: []crash{{100, ages{"c1": 5, "c2": 3}, ""}}, now: 120},
		{name: "the next crash tells", crashes: []crash{{100, ages{"c1": 5, "c2": 3}, ""}, {105, ages{"c1": 5, "c2": 5}, ""}}, now: 106, guilty: "c1"},
		{name: "one crash quarantines nobody", crashes: []crash{{100, ages{"n1": 5}, ""}}, now: 101, held: "n1"},
		{name: "the common factor", crashes: []crash{{100, ages{"n1": 5, "c2": 4}, ""}, {100, ages{"n1": 5, "c3": 4}, ""}}, now: 101, guilty: "n1"},
		{name: "minutes later", crashes: []crash{{300, ages{"c1": 180, "g2": 250}, ""}, {301, ages{"c1": 180}, ""}}, now: 302, guilty: "c1"},
		{name: "once, minutes later", crashes: []crash{{300, ages{"c1": 180}, ""}}, now: 301, held: "c1"},
		{name: "a good tenant's work", crashes: []crash{{100, ages{"g1": 50, "c2": 5}, "g1"}}, now: 101, held: "c2"},
		{name: "a good tenant's work, twice", crashes: []crash{{100, ages{"g1": 50, "c2": 5}, "g1"}, {100, ages{"g1": 50, "c2": 5}, "g1"}}, now: 101},
		{name: "a good tenant's timing", crashes: []crash{{100, ages{"g1": 5}, ""}, {105, ages{"g1": 5, "c2": 2}, ""}}, now: 106},
		{name: "its own work", crashes: []crash{{100, ages{"n1": 9}, "n1"}, {101, ages{"n1": 1}, "n1"}}, now: 101, guilty: "n1"},
		{name: "caught running by chance", crashes: []crash{{100, ages{"n1": 8, "c2": 5}, "n1"}, {100, ages{"n1": 8, "c2": 5}, ""}}, now: 101, guilty: "c2"},
		{name: "a template", crashes: []crash{{100, ages{"n1": 8, "t2": 5, "t3": 5}, ""}}, now: 101, guilty: "t2 t3"},
		{name: "two templates", crashes: []crash{{100, ages{"t2": 5, "u3": 5}, ""}}, now: 101, held: "t2 u3"},
		{name: "a loop with no pattern", longest: ages{"n1": 60, "c2": 60}, now: 104, guilty: "c2", crashes: []crash{
			{100, ages{"n1": 30, "c2": 30}, ""}, {102, ages{"n1": 2, "c2": 2}, ""}, {103, ages{"n1": 1, "c2": 1}, ""},
		}},
	} {
		suspects := map[string]*suspect{}
		var incidents []*incident
		for _, crash := range c.crashes {
			i := &incident{at: at(crash.at), ages: map[*suspect]time.Duration{}}
			for name, age := range crash.ages {
				if suspects[name] == nil {
					suspects[name] = &suspect{
						tenant: name, good: name[0] == 'g', revertible: name[0] != 'n', inherited: map[byte]string{'t': "1", 'u': "2"}[name[0]],
						committed: at(float64(name[1] - '0')), longest: seconds(c.longest[name]),
					}
				}
				s := suspects[name]
				i.ages[s], s.longest = seconds(age), max(s.longest, seconds(age))
			}
			i.running, incidents = suspects[crash.running], append(incidents, i)
		}
		got := blame(incidents, at(c.now))
		if names(got.guilty) != c.guilty || c.guilty == "" && names(got.held) != c.held {
			t.Errorf("%s: guilty %q and held %q, want %q and %q", c.name, names(got.guilty), names(got.held), c.guilty, c.held)
		}
	}
}

// Dozens of tenants on probation are under load, when one of them gets a change that
// kills each worker 5 s after it is loaded. Others may be caught running.
func TestBlameFindsOneChangeInACrowd(t *testing.T) {
	t.Parallel()
	const rounds = 2000
	found := 0
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 0))
		workers, changed := 4+random.IntN(5), 0.1+5*random.Float64()
		loads := make([]map[*suspect]board.Time, workers)
		for i := range loads {
			loads[i] = map[*suspect]board.Time{}
		}
		place := func(s *suspect) []int {
			shard := random.Perm(workers)[:2]
			for _, index := range shard {
				loads[index][s] = s.committed + at(0.3*random.Float64())
			}
			return shard
		}
		for i := range 40 {
			place(&suspect{tenant: fmt.Sprint("t", i), revertible: i < 2, committed: at(100)})
		}
		culprit := &suspect{tenant: "culprit", revertible: true, committed: at(100 + changed)}
		ends, now := map[int]board.Time{}, at(107+changed)
		var incidents []*incident
		for _, index := range place(culprit) {
			i := &incident{at: loads[index][culprit] + at(5+0.2*random.Float64()), ages: map[*suspect]time.Duration{}}
			for s, loaded := range loads[index] {
				i.ages[s] = i.at.Sub(loaded)
			}
			if random.IntN(5) == 0 {
				there := slices.SortedFunc(maps.Keys(i.ages), func(a, b *suspect) int { return strings.Compare(a.tenant, b.tenant) })
				i.running = there[random.IntN(len(there))]
			}
			ends[index], incidents = i.at, append(incidents, i)
		}
		slices.SortFunc(incidents, func(a, b *incident) int { return int(a.at - b.at) })
		for index, loaded := range loads {
			end, crashed := ends[index]
			if !crashed {
				end = now
			}
			for s, since := range loaded {
				s.longest = max(s.longest, end.Sub(since))
			}
		}
		switch got := blame(incidents, now); {
		case names(got.guilty) == "culprit":
			found++
		case len(got.guilty) > 0 || !got.held[culprit]:
			t.Fatalf("seed %d: guilty %q, held %q", seed, names(got.guilty), names(got.held))
		}
	}
	if found < rounds*3/4 {
		t.Errorf("only %d of %d were found at the first crashes", found, rounds)
	}
}

func TestBlameAgent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		exits, want string
		looping     bool
	}{{"a", "", false}, {"a a", "a", false}, {"ab ab", "", false}, {"ab ac", "a", false}, {"ab ab abc", "ab", true}, {"a b c", "", true}} {
		var exits []board.Exit
		for tenants := range strings.FieldsSeq(c.exits) {
			var exit board.Exit
			for _, tenant := range tenants {
				exit.Tasks = append(exit.Tasks, board.Task{Tenant: string(tenant)})
			}
			exits = append(exits, exit)
		}
		handled, looping := blameAgent(exits)
		got := ""
		for _, task := range handled {
			got += task.Tenant
		}
		if got != c.want || looping != c.looping {
			t.Errorf("%q: got %q, %v", c.exits, got, looping)
		}
	}
}
