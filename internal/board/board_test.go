package board

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// twoViews maps one board twice, as two processes would.
func twoViews(t *testing.T) (*Board, *Board) {
	first, file, err := Create(2)
	testkit.Check(t, err)
	defer file.Close()
	second, err := Open(file)
	testkit.Check(t, err)
	return first, second
}

func named(tenant string) *Name { return new(NewName(tenant)) }

func TestViewsShareEverything(t *testing.T) {
	a, b := twoViews(t)
	a.TenantChanged("shop")
	a.Filled.Store(true)
	if b.Ready() {
		t.Error("ready with no worker")
	}
	a.Workers[1].SetState(Running)
	if !b.Ready() || b.Generation("shop").Load() != 1 || b.Generation("other").Load() != 0 {
		t.Error("the second view does not show what the first wrote")
	}
	before := b.Tickets.Secrets(b.Tickets.Epoch())
	a.Tickets.Rotate()
	if after := b.Tickets.Secrets(b.Tickets.Epoch()); after[1] != before[0] || slices.Contains(before[:], after[0]) {
		t.Error("a rotation must keep the current secret and add a new one")
	}
}

func TestAnotherLayoutIsRefused(t *testing.T) {
	b, file, err := Create(2)
	testkit.Check(t, err)
	defer file.Close()
	b.format++
	if _, err := Open(file); err == nil {
		t.Error("another format opens")
	}
	b.format--
	testkit.Check(t, file.Truncate(int64(size(1))))
	if _, err := Open(file); err == nil {
		t.Error("a short board opens")
	}
}

func TestAnOfferIsClosedExactlyOnce(t *testing.T) {
	a, b := twoViews(t)
	tickets := make([]Ticket, Ingresses*MaxOffers)
	for i := range tickets {
		tickets[i], _ = a.Offer(i%Ingresses, nil)
	}
	wins := make([]atomic.Int32, len(tickets))
	var rivals sync.WaitGroup
	for _, view := range []*Board{a, b, a, b} {
		rivals.Go(func() {
			for i, ticket := range tickets {
				if view.CloseOffer(ticket) {
					wins[i].Add(1)
				}
			}
		})
	}
	rivals.Wait()
	for i := range wins {
		if wins[i].Load() != 1 || b.IsOpen(tickets[i]) {
			t.Fatalf("offer %d was closed %d times", i, wins[i].Load())
		}
	}
}

func TestAnOldTicketCannotClaimItsSlotsNextOffer(t *testing.T) {
	a, b := twoViews(t)
	lap := func(keep bool) (last Ticket, ok bool) {
		for range MaxOffers {
			last, ok = a.Offer(0, func(Ticket) bool { return keep })
		}
		return last, ok
	}
	old, _ := lap(true)
	if _, ok := lap(true); ok || !b.IsOpen(old) {
		t.Error("an offer that must be kept lost its slot")
	}
	if next, ok := lap(false); !ok || b.CloseOffer(old) || !b.CloseOffer(next) {
		t.Error("the slot must be the new offer's alone")
	}
}

func TestCrumbsShowWorkInFlightUntilASuccessorStarts(t *testing.T) {
	a, b := twoViews(t)
	trail, seen, long := a.Workers[0].Crumbs.NewTrail(), &b.Workers[0].Crumbs, strings.Repeat("n", 63)
	first := trail.Begin(named(long), Routing, 1)
	trail.Begin(named(long), Routing, 2).Enter(Forwarding)
	trail.End(first)
	trail.Begin(named("short"), Loading, 3)
	if got, want := seen.InFlight(), []Work{{Tenant: long, Phase: Forwarding, Start: 2}, {Tenant: "short", Phase: Loading, Start: 3}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for range len(seen.slots) {
		trail.Begin(named("flood"), Routing, 4).Enter(Forwarding)
	}
	if got := len(seen.InFlight()); got != len(seen.slots)-1 { // one is kept for the work that ended
		t.Errorf("a full trail shows %d", got)
	}
	if seen.NewTrail(); len(seen.InFlight()) != 0 {
		t.Error("the successor inherited work")
	}
}

func TestErrorsSurviveAFloodAndASuccessor(t *testing.T) {
	a, b := twoViews(t)
	log, seen := a.Workers[0].Errors.NewLog(), &b.Workers[0].Errors
	log.Add(named("quiet"), []byte("first"))
	for i := range 1000 {
		log.Add(named("noisy"), fmt.Append(nil, i))
	}
	log = a.Workers[0].Errors.NewLog()
	log.Add(named("quiet"), []byte("second"))
	if got := fmt.Sprintf("%s", seen.Under(NewName("quiet"))); got != "[first second]" {
		t.Errorf("the quiet tenant has %s", got)
	}
	if got := seen.Under(NewName("noisy")); len(got) != ErrorsPerTenant || string(slices.MinFunc(got, bytes.Compare)) != "984" {
		t.Errorf("the noisy tenant has %s", got)
	}
	for i := range errorTenants - 1 {
		log.Add(named(fmt.Sprint(i)), []byte("own"))
	}
	if got := seen.Under(NewName(fmt.Sprint(errorTenants - 2))); len(got) != 1 || seen.Under(NewName("noisy")) != nil || len(seen.Under(NewName("quiet"))) != 2 {
		t.Errorf("the ring unused for longest must pass on empty; it holds %s", got)
	}
}

func TestAReaderNeverSeesATornOrForeignRecord(t *testing.T) {
	a, b := twoViews(t)
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		log := a.Workers[0].Errors.NewLog()
		for i := range 200 * errorTenants {
			tenant, fill := "watched", byte(1+i%250)
			if i/errorTenants%2 == 0 {
				tenant, fill = fmt.Sprint(i), 0
			}
			log.Add(named(tenant), bytes.Repeat([]byte{fill}, 1+int(fill)))
		}
	}()
	for ; !done.Load(); runtime.Gosched() {
		for _, record := range b.Workers[0].Errors.Under(NewName("watched")) {
			if fill := record[0]; fill == 0 || !bytes.Equal(record, bytes.Repeat([]byte{fill}, 1+int(fill))) {
				t.Fatalf("read %v", record)
			}
		}
	}
}

func TestTenantsShareAProbe(t *testing.T) {
	a, b := twoViews(t)
	probe := a.Probes.Want(7, named("slow"), time.Minute, 1)
	b.Probes.Want(7, named("hasty"), time.Second, 2)
	intervals := func(shortest, longest time.Duration) {
		t.Helper()
		if probe.Interval() != shortest || probe.LongestInterval() != longest {
			t.Errorf("the intervals are %v to %v, want %v to %v", probe.Interval(), probe.LongestInterval(), shortest, longest)
		}
	}
	a.Probes.Want(7, named("slow"), time.Minute, 3)
	intervals(time.Second, time.Minute)
	if all := slices.Collect(b.Probes.All()); len(all) != 1 || all[0].Tenant() != "slow" || all[0].Wanted() != 3 || b.Probes.Asked.Load() != 1 {
		t.Errorf("the slots are %v", all)
	}
	a.Probes.Want(7, named("slow"), time.Minute, 3+Time(ProbeLease))
	intervals(time.Minute, time.Minute)
	probe.ResetInterval(time.Second, 4+Time(ProbeLease))
	intervals(time.Second, time.Minute)
}

func TestProbeResultsGoStaleAndEndWithTheirSlot(t *testing.T) {
	a, _ := twoViews(t)
	probe := a.Probes.Want(7, named("shop"), time.Second, 1)
	probe.Record(true, 10*time.Millisecond, 1)
	probe.Record(false, time.Second, 2)
	probe.Record(true, 50*time.Millisecond, 3)
	if got, want := probe.Health(4), (Health{Failures: 0b010, Latency: 20 * time.Millisecond}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := probe.Health(Time(time.Minute)); got != (Health{}) {
		t.Errorf("a minute on: %+v", got)
	}
	for i := range uint64(probeWindow) {
		if got := a.Probes.Want(7+(i+1)*probeSlots, named("other"), time.Second, 4); got.Valid() != (i < probeWindow-1) {
			t.Errorf("rival %d for the window has a slot: %v", i, got.Valid())
		}
	}
	probe.Free()
	heir := a.Probes.Want(7+99*probeSlots, named("heir"), time.Minute, 5)
	if heir.slot != probe.slot || heir.Health(5) != (Health{}) || heir.Interval() != time.Minute {
		t.Error("the slot must pass on empty")
	}
	if heir.Record(false, 0, 6); probe.Health(6) != (Health{}) {
		t.Error("an old handle shows the heir's results")
	}
}

func TestResponsesAreCountedByClassAndDuration(t *testing.T) {
	var c Counters
	c.CountResponse(204, DurationBounds[0])
	c.CountResponse(999, time.Hour)
	if c.Responses[2].Load() != 1 || c.Responses[5].Load() != 1 || c.Durations[0].Load() != 1 || c.Durations[len(DurationBounds)].Load() != 1 {
		t.Errorf("classes %v, durations %v", &c.Responses, &c.Durations)
	}
}
