package shield

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestCrashesAreDividedWithTheGuard(t *testing.T) {
	t.Parallel()
	// An exit lists tenants. As in TestBlame, n is new, g is good, and c replaced a release.
	type exit struct {
		at, age                          float64
		loaded, inFlight, routing, ended string
		inCell, settled, hung            bool
	}
	first := exit{at: 100, age: 5, loaded: "n1 g1 c2", inFlight: "n1 c2"}
	with := func(e exit, change func(*exit)) exit { change(&e); return e }
	for _, c := range []struct {
		name                   string
		exits                  []exit
		suspected, quarantined string
		now                    float64
		guilty, held           string
	}{
		{name: "timing alone", exits: []exit{{at: 100, age: 5, loaded: "n1 c2"}}, now: 101, guilty: "c2"},
		{name: "suspects have their time", exits: []exit{first}, suspected: "n1", now: 101, held: "c2 n1"},
		{name: "and no more", exits: []exit{first}, suspected: "n1", now: 102, guilty: "c2"},
		{name: "a new tenant's request", exits: []exit{with(first, func(e *exit) { e.routing = "n1" }), {at: 101, age: 5, loaded: "n1 c2", routing: "n1"}}, now: 105},
		{name: "a good tenant's request", exits: []exit{with(first, func(e *exit) { e.routing = "g1" })}, now: 105},
		{name: "a change's request", exits: []exit{{at: 100, age: 5, loaded: "c1 c2", routing: "c1"}}, now: 105, held: "c1"},
		{name: "settled", exits: []exit{with(first, func(e *exit) { e.settled = true })}, quarantined: "n1", now: 105},
		{name: "settled on a change", exits: []exit{with(first, func(e *exit) { e.settled = true })}, quarantined: "c2", now: 105, guilty: "c2"},
		{name: "repeated by a group", exits: []exit{first, {at: 101, loaded: "n1 c2", inFlight: "c2", inCell: true}}, suspected: "n1 c2", now: 105},
		{name: "repeated by a change", exits: []exit{first, {at: 101, loaded: "c2", inFlight: "c2", inCell: true}}, suspected: "c2", now: 105, guilty: "c2"},
		{name: "another tenant's cell", exits: []exit{first, {at: 101, loaded: "g3", inCell: true}}, quarantined: "g3", now: 105, guilty: "c2"},
		{name: "requests in a cell", quarantined: "n1", now: 110, exits: []exit{
			{at: 100, age: 3, loaded: "n1", inFlight: "n1", inCell: true}, {at: 104, age: 3, loaded: "n1", inFlight: "n1", inCell: true},
		}},
		{name: "a hang has no timing", exits: []exit{with(first, func(e *exit) { e.hung = true })}, now: 105},
		{name: "a change hangs its cell", exits: []exit{{at: 100, loaded: "c2", inCell: true, hung: true}}, suspected: "c2", now: 105, guilty: "c2"},
		{name: "one request of a change", exits: []exit{{at: 100, loaded: "g1 c2", routing: "c2", settled: true}}, suspected: "c2", now: 105, guilty: "c2"},
		{name: "a shard lost to requests", quarantined: "n1", now: 110, exits: []exit{
			{at: 100, age: 3, loaded: "n1", ended: "n1"}, {at: 100, age: 3, loaded: "n1", ended: "n1"}, {at: 101, loaded: "n1", ended: "n1", inCell: true},
		}},
		{name: "a timer that follows", quarantined: "n1", now: 110, guilty: "n1", exits: []exit{
			{at: 100, age: 5, loaded: "n1 n2", ended: "n1 n2"}, {at: 105, age: 5, loaded: "n1", ended: "n1", inCell: true},
		}},
		{name: "a timer in a cell", quarantined: "n1", now: 110, guilty: "n1", exits: []exit{
			{at: 100, age: 5, loaded: "n1", inCell: true}, {at: 106, age: 5, loaded: "n1", inCell: true},
		}},
	} {
		rulings, suspects := wire.Rulings{}, map[string]*suspect{}
		for standing, tenants := range map[wire.Standing]string{wire.Suspected: c.suspected, wire.Quarantined: c.quarantined} {
			for name := range strings.FieldsSeq(tenants) {
				rulings[name] = wire.Ruling{State: standing}
			}
		}
		var all crashes
		for i, e := range c.exits {
			one := &crash{
				Exit: board.Exit{Number: uint64(i + 1), At: at(e.at), Settled: e.settled, Hung: e.hung}, inCell: e.inCell,
				ages: map[releaseOf]time.Duration{}, served: map[releaseOf]bool{}, running: releaseOf{tenant: e.routing},
			}
			for name := range strings.FieldsSeq(e.loaded) {
				one.ages[releaseOf{tenant: name}] = seconds(e.age)
				if suspects[name] == nil {
					suspects[name] = &suspect{tenant: name, good: name[0] == 'g', revertible: name[0] != 'n', committed: at(float64(name[1] - '0'))}
				}
			}
			for name := range strings.FieldsSeq(e.inFlight + " " + e.routing) {
				one.served[releaseOf{tenant: name}] = true
			}
			one.requested, all.open = maps.Clone(one.served), append(all.open, one)
			for name := range strings.FieldsSeq(e.ended) {
				one.served[releaseOf{tenant: name}] = true
			}
		}
		all.explain(new(board.Exits))
		var incidents []*incident
		for _, one := range all.open {
			if i := one.incident(rulings, func(r releaseOf) *suspect { return suspects[r.tenant] }, at(c.now)); i != nil {
				incidents = append(incidents, i)
			}
		}
		got := blameInTime(incidents, at(c.now))
		if names(got.guilty) != c.guilty || c.guilty == "" && names(got.held) != c.held {
			t.Errorf("%s: guilty %q and held %q, want %q and %q", c.name, names(got.guilty), names(got.held), c.guilty, c.held)
		}
	}
}
