package guard

import (
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestPardonFreesOnlyThoseHeldForTheDatasCrashes(t *testing.T) {
	seeded(t, 4, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 1, 20)
		m := w.nodes[0]
		w.send("culprit", crashes, 20)
		w.run(5*time.Second, w.everywhere(wire.Quarantined, "culprit"))
		w.run(time.Second, nil)
		commit, unlucky := w.now, w.send("unlucky", crashes, 20)
		if w.run(10*time.Second, w.everywhere(wire.Quarantined, "unlucky")); m.rulings["unlucky"].State != wire.Quarantined {
			t.Fatalf("the crashes convict nobody: %+v", m.rulings)
		}
		unlucky.effect = harmless
		m.guard.Pardon(w.now, commit)
		w.run(time.Second, nil)
		if _, held := m.rulings["unlucky"]; held || m.rulings["culprit"].State != wire.Quarantined {
			t.Errorf("after the pardon: %+v", m.rulings)
		}
	})
}
