package supervisor

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// pauses has a place's processes end one after another, and returns the
// milliseconds for which it stays empty each time. It needs a fake clock.
func pauses(p *place, times int, life time.Duration, ran bool) (all []int64) {
	for range times {
		p.filled(1)
		time.Sleep(life)
		p.ended(ran)
		pause := max(time.Until(p.due), 0)
		all = append(all, pause.Milliseconds())
		time.Sleep(pause)
	}
	return all
}

func TestRestartPolicy(t *testing.T) {
	long := []int64{0, 50, 100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000}
	short, none := []int64{0, 50, 100, 200, 400, 800, 1600, 2000, 2000}, []int64{0, 0, 0}
	for name, c := range map[string]struct {
		role node.Role
		life time.Duration
		ran  bool
		want []int64
	}{
		"a worker that ran":              {node.Worker, 0, true, none},
		"an ingress that ran":            {node.Ingress, 0, true, none},
		"a worker that cannot start":     {node.Worker, 0, false, short},
		"an agent that ends at once":     {node.Agent, 0, true, short},
		"an agent that lasted":           {node.Agent, time.Minute, true, none},
		"a control that is slow to fail": {node.Control, time.Minute, false, long},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlace(node.Service{Role: c.role}, new(board.Process))
			if got := pauses(p, len(c.want), c.life, c.ran); !slices.Equal(got, c.want) {
				t.Errorf("%s: pauses of %v, want %v", name, got, c.want)
			}
			if restarts := int(p.shown.Restarts.Load()); restarts != len(c.want)-1 || p.shown.PID.Load() != 0 {
				t.Errorf("%s: the board shows %d restarts and process %d", name, restarts, p.shown.PID.Load())
			}
			pauses(p, 1, time.Minute, true)
			if got := pauses(p, 2, 0, false); !slices.Equal(got, long[:2]) {
				t.Errorf("%s: a good run left pauses of %v", name, got)
			}
		})
	}
}
