package policy

import (
	"math"
	"testing"
	"time"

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
