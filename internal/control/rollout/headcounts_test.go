package rollout

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestHeadcountsFollowASweep(t *testing.T) {
	folder := t.TempDir()
	s, err := store.Open(t.Context(), filepath.Join(folder, "db"), filepath.Join(folder, "key"))
	testkit.Check(t, err)
	defer s.Close()
	testkit.Check(t, s.Write(t.Context(), func(tx *store.Tx) error {
		var counts Headcounts
		heads, p := []uint64{0}, &Pass{tx: tx, now: time.Now()}
		for _, step := range []struct {
			why             string
			add             int
			wait            time.Duration
			passed, members int
		}{
			{"the first look", 2, 0, 1, 2},
			{"few are counted at once", fewMembers, 0, 1, fewMembers + 2},
			{"the sweep goes on", 0, 0, 700, fewMembers + 2},
			{"an older snapshot", 0, 0, 300, fewMembers + 2},
			{"many are not counted for each change", 1, 0, 900, fewMembers + 2},
			{"but a little later", 0, time.Second, 900, fewMembers + 3},
		} {
			for range step.add {
				head, err := tx.Append(store.Revision{Ref: wire.TenantRef(fmt.Sprint("t", len(heads))), Body: []byte("{}"), Template: "app"})
				testkit.Check(t, err)
				heads = append(heads, head.VersionID)
			}
			p.now = p.now.Add(step.wait)
			members, passed, err := counts.of(p, &store.Sweep{Template: "app", After: heads[step.passed]})
			if members != step.members || passed != step.passed || err != nil {
				t.Errorf("%s: got %d of %d, %v", step.why, passed, members, err)
			}
		}
		return nil
	}))
}
