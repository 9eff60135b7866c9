package share

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/board"
)

// client is a connection with at most one request.
type client struct {
	Connection
	request Request
	evicted bool
}

func (c *client) Evict(bool) {
	c.evicted = true
	c.rest()
}

func (c *client) rest() {
	c.request.End()
	c.request = Request{}
}

// visit opens a connection and begins a request, and reports whether both were allowed.
func visit(a *Account, extra int) (*client, bool) {
	c := new(client)
	a.ledger.Open(&c.Connection, c, false)
	ok := c.Join(a, true) && c.Fresh() && c.Fit() && c.request.Begin(a, &c.Connection, extra, board.Now()) == Admitted
	if !ok {
		c.rest()
	}
	return c, ok
}

func TestHogsNeverCostANeighbourItsRoom(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		means := rapid.SampledFrom([]Means{{Descriptors: 200, Memory: 1 << 30}, {Descriptors: 1 << 20, Memory: 16 << 20}}).Draw(t, "means")
		l := NewLedger(means, nil)
		hogs, mate := []*Account{l.Account("a"), l.Account("b")}, l.Account("mate")
		var all, mates []*client
		for range 12 {
			hog, busy := rapid.SampledFrom(hogs).Draw(t, "hog"), rapid.Bool().Draw(t, "busy")
			for range rapid.IntRange(0, 150).Draw(t, "connections") {
				c, _ := visit(hog, StreamCharge)
				if all = append(all, c); !busy {
					c.rest()
				}
			}
			c, ok := visit(mate, 0)
			if mates = append(mates, c); !ok || !mate.MayOpen() {
				t.Fatal("the neighbour was refused")
			}
			if l.descriptors.Load() > means.Descriptors || l.total.bytes() > means.Memory {
				t.Fatalf("%d descriptors and %d bytes are held", l.descriptors.Load(), l.total.bytes())
			}
		}
		for i, c := range append(mates, all...) {
			if i < len(mates) && c.evicted {
				t.Fatal("the neighbour lost a connection")
			}
			c.rest()
			c.Close()
		}
		if l.descriptors.Load() != 0 || l.total.bytes() != 0 || len(l.holders) != 0 || hogs[0].held.Load() != 0 {
			t.Fatal("something is still held")
		}
	})
}

func TestANewLimitCountsTheConnectionsThatAreOpen(t *testing.T) {
	t.Parallel()
	quotas := new(board.Quotas)
	here, there := NewLedger(plenty, quotas).Account("a"), NewLedger(plenty, quotas).Account("a")
	first, _ := visit(here, 0)
	visit(there, 0)
	limits := &Limits{Connections: 2}
	here.SetLimits(limits)
	there.SetLimits(limits)
	if _, ok := visit(there, 0); ok {
		t.Error("a third connection was allowed")
	}
	first.Close()
	if _, ok := visit(there, 0); !ok {
		t.Error("a closed connection still counts")
	}
}

func TestOneTenantHasOnlyAFewLookups(t *testing.T) {
	t.Parallel()
	l := NewLedger(plenty, nil)
	a, begun := l.Account("a"), 0
	for a.BeginLookup() {
		begun++
	}
	if a.EndLookup(); begun != maxLookups || !a.BeginLookup() || !l.Account("b").BeginLookup() {
		t.Errorf("%d lookups began, or no more could", begun)
	}
}

func TestIdleAndRefusedConnectionsLeaveRoomUnderAMemoryLimit(t *testing.T) {
	t.Parallel()
	a := NewLedger(plenty, new(board.Quotas)).Account("a")
	a.SetLimits(&Limits{Memory: 1 << 20})
	all := make([]client, 300)
	for i := range all {
		a.ledger.Open(&all[i].Connection, &all[i], true)
		all[i].Join(a, true)
	}
	first := &all[0]
	if !first.Counted(a) || all[1<<20/secureCharge].Counted(a) {
		t.Error("the limit did not choose the first connections")
	}
	if first.request.Begin(a, &first.Connection, 0, board.Now()) != Admitted {
		t.Error("connections have left no room for a request")
	}
	if first.request.Hold(StreamCharge); first.evicted {
		t.Error("refused connections cut off a request")
	}
	first.rest()
	first.Uncount()
	for i := range all {
		all[i].Close()
	}
	if a.held.Load() != 0 || a.exempt.Load() != 0 || a.counted.Load() != 0 {
		t.Error("something is still held")
	}
}
