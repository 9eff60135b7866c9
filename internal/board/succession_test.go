package board

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestADrainingWorkerLeavesItsSuccessorsPlaceAlone(t *testing.T) {
	a, b := twoViews(t)
	self := a.Workers[0]
	oldTrail, oldLog := self.Crumbs.newTrail(int32(os.Getppid())), self.Errors.NewLog()
	tunnel := oldTrail.Begin(named("old"), Forwarding, 1)
	newTrail, newLog := self.Crumbs.NewTrail(), self.Errors.NewLog()

	newTrail.Begin(named("new"), Routing, 2)
	oldTrail.Begin(named("late"), Routing, 3)
	newTrail.Begin(named("new"), Loading, 4)
	oldTrail.End(tunnel)
	if got, want := b.Workers[0].Crumbs.InFlight(), []Work{{Tenant: "new", Phase: Routing, Start: 2}, {Tenant: "new", Phase: Loading, Start: 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	newLog.Add(named("new"), []byte("its own"))
	oldLog.Add(named("late"), []byte("another's"))
	if got := fmt.Sprintf("%s", b.Workers[0].Errors.Under(NewName("new"))); got != "[its own]" {
		t.Errorf("the errors are %s", got)
	}
	self.SetState(Running)
	self.PID.Store(int32(os.Getppid()))
	if self.SetState(Draining); self.State() != Running {
		t.Error("the successor is shown as draining")
	}
}

func TestASharedIngressKeepsEveryOpenOffer(t *testing.T) {
	a, b := twoViews(t)
	notMine := func(Ticket) bool { return false }
	theirs, _ := a.Offer(0, notMine)
	a.Ingress[0].Share(time.Hour)
	for range MaxOffers {
		b.Offer(0, notMine)
	}
	if !a.IsOpen(theirs) {
		t.Error("the predecessor's offer lost its slot")
	}
}

func TestALetterIsReadWholeOrNotAtAll(t *testing.T) {
	a, b := twoViews(t)
	var text string
	if b.Orders.Request.Read(&text) || a.Orders.Request.Write(strings.Repeat("x", MaxLetterSize-1)) {
		t.Error("an empty letter was read, or an oversized one written")
	}
	for _, size := range []int{MaxLetterSize - 2, 0, 5, 6, 7} {
		if want := strings.Repeat("x", size); !a.Orders.Request.Write(want) || !b.Orders.Request.Read(&text) || text != want {
			t.Errorf("a letter of %d bytes came as %d", size, len(text))
		}
	}
	if a.Orders.Request.stamp.Add(1); b.Orders.Request.Read(&text) {
		t.Error("a letter whose writer died was read")
	}
	if a.Orders.Request.Write("again"); !b.Orders.Request.Read(&text) {
		t.Error("the next writer's letter was not read")
	}
}
