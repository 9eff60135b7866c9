package policy

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// The shield's behaviour over time is tested in package simulation.

func loaded(load float64, heavy ...wire.TenantRate) wire.Reading {
	return wire.Reading{Rate: 1000 * load, Load: load, Heavy: heavy}
}

func threeSites(t *testing.T) *rig {
	r := newRig(t, Options{Site: "a"}).add("a1", capacity(1000), east(0)).add("b1", capacity(1000), east(10)).add("c1", capacity(1000), east(20))
	return r.read("a1", loaded(0.6)).read("b1", loaded(0.6)).read("c1", loaded(0.1))
}

func TestCriticalTenantIsShedByItsHosts(t *testing.T) {
	r := threeSites(t).read("a1", loaded(1, wire.TenantRate{Tenant: "bank", Rate: 500}, wire.TenantRate{Tenant: "shop", Rate: 300})).wait(2 * time.Second)
	for _, name := range []string{"bank", "www.bank.example"} {
		r.wantsShare(name, anyone, "a1", 0.5, 0.02)
		r.wantsShare(name, anyone, "b1", 0.3, 0.02)
	}
	r.wants("shop", anyone, "a1")
	r.wants("other", anyone, "a1")
	if got := r.plan.Sites()[0]; got.Name != "a" || got.Load != 1 || math.Abs(got.Shed-0.25) > 0.01 {
		t.Errorf("got %+v", got)
	}
}

func TestDrainIsSpreadByRoomAndUndoneAtOnce(t *testing.T) {
	r := threeSites(t).wait(2*time.Second).change("a1", drained)
	r.wantsShare("shop", anyone, "b1", 0.25, 0.02)
	r.wantsShare("shop", anyone, "c1", 0.75, 0.02)
	r.read("a1", loaded(0)).read("b1", loaded(0.75)).read("c1", loaded(0.55)).wait(20 * time.Second)
	r.change("a1", func(n *wire.FleetNode) { n.Drained = false }).wants("shop", anyone, "a1")
}

func TestFirstNodeBackTakesOnlyWhatFits(t *testing.T) {
	r := threeSites(t).add("a2", capacity(100)).read("a2", loaded(0.6)).wait(2*time.Second).kill("a1", "a2").wait(20 * time.Second)
	r.read("a2", loaded(0)).wait(0).wantsShare("shop", anyone, "a2", 75.0/660, 0.02)
}

func TestBurstAfterAStallShedsNothing(t *testing.T) {
	r := threeSites(t).wait(5 * time.Second)
	for _, load := range []float64{0, 0, 0, 2.4, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6} {
		r.read("a1", loaded(load)).wait(wire.ReadingEvery)
	}
	r.wants("shop", anyone, "a1")
}

func TestStaleReadingShedsNoMore(t *testing.T) {
	reading := loaded(1.2)
	reading.Number = 7
	r := threeSites(t).read("a1", reading).wait(4 * time.Second)
	r.wait(30*time.Second).wantsShare("shop", anyone, "a1", 0.55, 0.12)
	r.wait(5*time.Minute).wants("shop", anyone, "a1")
}

// Whatever happens, an answer has healthy, undrained nodes of one site while there are any.
func TestAnswersSurviveAnyHistory(t *testing.T) {
	names := []string{"a1", "a2", "b1", "c1", "f1"}
	numbers := rapid.SampledFrom([]float64{0, 0, 0.1, 0.5, 0.7, 0.97, 1, 2, 30, 1e300, -1, math.NaN()})
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t, Options{Site: "a"}).add("a1", capacity(1000)).add("a2").add("b1", capacity(10)).add("c1", east(3)).add("f1", fallback)
		for range 40 {
			switch name := rapid.SampledFrom(names).Draw(rt, "node"); rapid.IntRange(0, 7).Draw(rt, "event") {
			case 0:
				r.kill(name)
			case 1:
				r.change(name, func(n *wire.FleetNode) { n.Drained = !n.Drained })
			case 2:
				r.change(name, func(n *wire.FleetNode) { n.Site += "x" })
			case 3:
				r.revive(name)
			default:
				r.read(name, loaded(numbers.Draw(rt, "load"), wire.TenantRate{Tenant: "shop", Rate: 1000 * numbers.Draw(rt, "heavy")}))
			}
			r.wait(time.Duration(rapid.IntRange(0, 4).Draw(rt, "seconds")) * time.Second)
			good := func(n wire.FleetNode) bool { return !n.Drained && r.sights[n.Name].Down == nil }
			for _, name := range []string{"shop", "shop", "other", ""} {
				list, _ := r.plan.Answer(nil, question(name, anyone), &r.dice)
				for _, address := range list {
					node, first := r.fleet.Nodes[address.As4()[3]-1], r.fleet.Nodes[list[0].As4()[3]-1]
					if slices.ContainsFunc(r.fleet.Nodes, good) && (!good(node) || node.Site != first.Site) {
						rt.Fatalf("got %v", list)
					}
				}
				if len(list) == 0 {
					rt.Fatal("there is no answer")
				}
			}
			for _, s := range r.plan.Sites() {
				if !(s.Shed >= 0 && s.Shed <= 1+1e-9 && s.Load >= 0) {
					rt.Fatalf("got %+v", s)
				}
			}
		}
	})
}
