package share

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

func TestOneTenantsBodiesLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(Means{Descriptors: 1000, Memory: 400 << 20}, nil)
		greedy, other := l.Account("greedy"), l.Account("other")
		holds := func(a *Account, bytes int) (*Request, bool) {
			r := new(Request)
			r.Begin(a, new(Connection), 0, board.Now())
			return r, r.HoldAhead(bytes)
		}
		first, fits := holds(greedy, 99<<20)
		second, fitsToo := holds(greedy, 2<<20)
		if _, ok := holds(other, 2<<20); !fits || fitsToo || !ok {
			t.Errorf("within its part: %v; past it: %v; another tenant: %v", fits, fitsToo, ok)
		}
		first.End()
		second.End()
		if _, ok := holds(greedy, 100<<20); !ok {
			t.Error("requests that have ended still count")
		}

		began := time.Now()
		if !greedy.BeginBulk() || !other.BeginBulk() || greedy.BeginBulk() || time.Since(began) != bulkWait {
			t.Error("only the tenant's second piece should wait, and be shed")
		}
		if greedy.EndBulk(); !greedy.BeginBulk() {
			t.Error("the gate stayed shut")
		}
	})
}

func TestHeavyWorkIsBoundedForAllTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(Means{Descriptors: 1000, Memory: 3 * heavyMemory}, nil)
		for _, name := range []string{"a", "b", "c"} {
			if !l.Account(name).BeginHeavy() {
				t.Fatalf("no room for %s", name)
			}
		}
		late := l.Account("d")
		if !late.BeginBulk() || late.BeginHeavy() {
			t.Error("a fourth tenant's work should begin, and be shed once it is heavy")
		}
		time.AfterFunc(time.Second, l.Account("a").EndHeavy)
		if !late.BeginHeavy() {
			t.Error("the room that was left was not passed on")
		}
	})
}
