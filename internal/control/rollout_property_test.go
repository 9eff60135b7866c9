package control

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Whatever happens, no stage serves what an earlier one has not; and in the end every
// rollout has ended and all nodes, an empty one too, serve the same.
func TestAnyHistoryKeepsTheOrderAndConverges(t *testing.T) {
	withFleet(t, []int{0, 1, 1, 2}, func(f *fakeFleet) {
		served := map[int]map[string]bool{0: {}, 1: {}, 2: {}}
		for _, n := range f.nodes {
			stage := n.report.Stage
			n.onServe = func(h held) {
				if served[stage][h.Release] = true; stage > 0 && !served[stage-1][h.Release] && h.Quarantined == "" {
					f.t.Errorf("stage %d serves %s of %s before stage %d has", stage, h.Release, h.Name, stage-1)
				}
			}
		}
		f.land(templateSaying("0"))
		for seed := range uint64(propertySeeds) {
			f.t.Logf("seed %d", seed)
			ids := f.meddle(rand.New(rand.NewPCG(seed, 0)))
			for _, n := range f.nodes {
				n.down = false
			}
			for i := 0; must(f.s.Status(context.Background())).Rolling > 0; i++ {
				if f.pass(testBake); i > 12 {
					f.t.Fatalf("still rolling: %+v", must(f.s.Status(context.Background())).Rollouts)
				}
			}
			f.settle()
			for _, r := range must(f.s.Rollouts(context.Background(), ids, 0)) {
				if r.State == wire.Rolling {
					f.t.Fatalf("nothing is under way, yet %+v", r)
				}
			}
			f.agree()
		}
	})
}

const propertySeeds = 6

var meddled = []string{"a", "b", "c", "d"}

func (f *fakeFleet) meddle(random *rand.Rand) (rollouts []string) {
	for range 40 {
		name, node := meddled[random.IntN(len(meddled))], f.nodes[random.IntN(len(f.nodes))]
		text := fmt.Sprint(random.Int())
		if random.IntN(5) == 0 {
			text = "poison"
		}
		var request wire.ApplyRequest
		switch random.IntN(11) {
		case 0, 1:
			request = puts(saying(name, text, fmt.Sprintf("h%d.example.com", random.IntN(6))))
		case 2:
			request = puts(heir(name))
		case 3:
			request = puts(templateSaying(text))
		case 4:
			request.Delete = []wire.Ref{wire.TenantRef(name)}
		case 5:
			if h, found := node.serving[name]; found {
				node.fail(h, []wire.FailureKind{wire.FailedGate, wire.FailedCrashing}[random.IntN(2)])
			}
		case 6:
			node.down = random.IntN(3) == 0
		case 7:
			f.pass(testBake)
		case 8:
			f.pass(time.Second)
		default:
			node.step(f.s)
		}
		for _, result := range must(f.s.Apply(context.Background(), request)).Results {
			if result.Rollout != "" {
				rollouts = append(rollouts, result.Rollout)
			}
		}
	}
	return rollouts
}

func (f *fakeFleet) agree() {
	f.t.Helper()
	for _, name := range meddled {
		var want string
		for _, entry := range must(f.s.Lookup(context.Background(), wire.Lookup{Stage: 2, Names: []string{name}})).Entries {
			want = entry.Release
		}
		f.agreeWithStore(name)
		for _, n := range f.nodes {
			if got := n.serving[name]; got.Release != want {
				f.t.Fatalf("node %s serves %q of %s, and an empty node would get %q", n.name, got.Release, name, want)
			}
		}
	}
}

// agreeWithStore checks, with nothing under way, that a stored version which has not
// failed is the served one, and that no version which has failed is served anew.
func (f *fakeFleet) agreeWithStore(name string) {
	f.t.Helper()
	must(0, f.s.store.Read(context.Background(), func(tx *store.Tx) error {
		t := must(tx.Standing(name))
		stored, served := must(tx.Version(t.Head)), must(tx.Version(t.Served.Version))
		if stored.Failure == "" && t.Head != t.Served.Version {
			f.t.Errorf("the stored version was lost: %+v", t)
		}
		if served.Failure != "" && t.Head != served.ID && t.Served.Quarantined == "" {
			f.t.Errorf("a failed version is served: %+v", t)
		}
		return nil
	}))
}
