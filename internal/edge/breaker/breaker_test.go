package breaker

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var errBroken = errors.New("broken")

func sound() error  { return nil }
func broken() error { return errBroken }

func named(tenant string) *board.Name { return new(board.NewName(tenant)) }

// bench is two workers' handles on one feature.
type bench struct {
	*testing.T
	shared   *board.Breakers
	one, two *Breaker
	probe    atomic.Pointer[func() error]
	probes   atomic.Int32
}

func onBench(t *testing.T, test func(b *bench)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))) // the board's clock is never negative
		b := &bench{T: t, shared: new(board.Breakers)}
		b.probeWith(sound)
		probe := func() error { b.probes.Add(1); return (*b.probe.Load())() }
		b.one, b.two = New(b.shared, AccessLog, probe), New(b.shared, AccessLog, probe)
		test(b)
	})
}

func (b *bench) probeWith(probe func() error) { b.probe.Store(&probe) }

func (b *bench) trip(tenant string, phase func() error) {
	for i := range failureLimit {
		if err := []*Breaker{b.one, b.two}[i%2].Run(named(tenant), phase); err == nil || errors.Is(err, ErrOpen) {
			b.Fatalf("failure %d of %s gave %v", i, tenant, err)
		}
	}
	synctest.Wait()
}

func (b *bench) gives(tenant string, phase func() error, want error) {
	b.Helper()
	if err := b.two.Run(named(tenant), phase); !errors.Is(err, want) {
		b.Fatalf("%s got %v, want %v", tenant, err, want)
	}
	synctest.Wait()
}

func (b *bench) reports(tenant string, state wire.IncidentState) wire.Incident {
	b.Helper()
	all := Incidents(b.shared, "n")
	if len(all) == 0 || all[0].Tenant != tenant || all[0].State != state || all[0].Feature != "access_log" {
		b.Fatalf("want %q %s first, got %+v", tenant, state, all)
	}
	return all[0]
}

func TestATenantsBreakerOpensAndIsProbedBack(t *testing.T) {
	onBench(t, func(b *bench) {
		b.trip("a", func() error { panic("oops") })
		b.gives("a", sound, ErrOpen)
		b.gives("b", sound, nil)
		first := b.reports("a", wire.Contained)
		for level := range maxLevel + 2 {
			time.Sleep(firstPause<<min(level, maxLevel) - time.Millisecond)
			b.gives("a", sound, ErrOpen)
			time.Sleep(time.Millisecond)
			b.gives("a", broken, errBroken)
		}
		time.Sleep(firstPause << maxLevel)
		b.gives("a", func() error { b.gives("a", sound, ErrOpen); return nil }, nil)
		if last := b.reports("a", wire.Resolved); last.ID != first.ID || last.Revision <= first.Revision {
			b.Errorf("%+v became %+v", first, last)
		}
		if b.shared.Gates[AccessLog].Load() != 0 {
			b.Error("the gate is still open")
		}
		time.Sleep(time.Second)
		b.trip("a", broken)
		if again := b.reports("a", wire.Contained); again.ID == first.ID || len(Incidents(b.shared, "n")) != 2 {
			b.Errorf("the second outage is %+v", again)
		}
	})
}

func TestRareFailuresOpenNothing(t *testing.T) {
	onBench(t, func(b *bench) {
		for range 10 * failureLimit {
			b.gives("a", broken, errBroken)
			time.Sleep(failureWindow / 3)
		}
	})
}

func TestTenantsCannotOpenItForTheNode(t *testing.T) {
	onBench(t, func(b *bench) {
		for i := range 2 * board.BreakerSlots {
			b.trip(fmt.Sprint("t", i), broken)
		}
		b.gives("innocent", sound, nil)
		if probes, all := b.probes.Load(), Incidents(b.shared, "n"); probes != 1 || len(all) != maxIncidents {
			b.Errorf("%d probes, %d incidents", probes, len(all))
		}
		// With no more requests they lapse, and their slots are free again.
		time.Sleep(lapseAfter + firstPause)
		b.gives("innocent", sound, nil)
		time.Sleep(lapseAfter + firstPause)
		b.trip("late", broken)
		if b.reports("late", wire.Contained); len(Incidents(b.shared, "n")) != 1 {
			b.Error("lapsed breakers are still reported")
		}
	})
}

func TestAFailedProbeOpensItForTheNode(t *testing.T) {
	for name, probe := range map[string]func() error{
		"error": broken, "panic": func() error { panic("oops") }, "time-out": func() error { time.Sleep(2 * probeTimeout); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				b.probeWith(probe)
				b.trip("a", broken)
				time.Sleep(time.Minute)
				b.gives("b", sound, ErrOpen)
				b.reports("", wire.Contained)
				if probes := b.probes.Load(); probes > maxLevel+1 {
					b.Errorf("%d probes", probes)
				}
				b.probeWith(sound)
				time.Sleep(time.Minute)
				b.reports("", wire.Resolved)
				b.gives("b", sound, nil)
			})
		})
	}
}

func TestATrialThatNeverEndsLosesItsLease(t *testing.T) {
	onBench(t, func(b *bench) {
		b.trip("a", broken)
		time.Sleep(firstPause)
		b.gives("a", func() error {
			time.Sleep(leaseTime)
			b.gives("a", sound, nil)
			return errBroken
		}, errBroken)
		b.gives("a", sound, nil)
	})
}

func TestAClosedBreakerAllocatesNothing(t *testing.T) {
	b, tenant, runs := New(new(board.Breakers), AccessLog, sound), named("a"), 0
	if allocations := testing.AllocsPerRun(100, func() { _ = b.Run(tenant, func() error { runs++; return nil }) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
