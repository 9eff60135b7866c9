// Package guard names the tenant behind a node's trouble, and decides who is served
// in cells. It is pure policy: evidence in, decisions out, and no clock of its own.
//
// Trouble on a shared worker only makes suspects, which move to trial cells at once.
// A tenant is quarantined when the trouble follows it there, and does not also
// follow everyone else. So one incident convicts no one, and a wrong guess costs its
// tenant a move and nothing more.
package guard

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Guard belongs to one goroutine.
type Guard struct {
	Settings
	state
	witness Witness
	now     board.Time

	gauges    map[int]*gauge // by seat
	sightings []*sighting    // oldest first
	// heard has the sightings that each other node has last told of.
	heard map[string][]string
	// inquiries has the incident of each kind that has no culprit yet.
	inquiries map[wire.IncidentKind]*wire.Incident
	serial    uint64

	// next is the Decision in the making, and said is what the earlier ones have said.
	next Decision
	said struct {
		rulings   wire.Rulings
		cells     []Cell
		testimony Testimony
	}
	news []*wire.Incident
	// moved says that a tenant's standing may have changed, and first that nothing has been said.
	moved, first bool
}

// New returns a guard that carries on from memory, which may be nil. Its first
// Decision has every field that says how things stand.
func New(settings Settings, witness Witness, memory *Memory, now board.Time) *Guard {
	g := &Guard{
		Settings: settings, witness: witness, now: now, moved: true, first: true,
		gauges: map[int]*gauge{}, heard: map[string][]string{}, inquiries: map[wire.IncidentKind]*wire.Incident{},
	}
	g.recall(memory)
	return g
}

// Observe takes a sample of every seat that is running.
func (g *Guard) Observe(now board.Time, samples []Sample) {
	g.now = now
	for i := range samples {
		s := &samples[i]
		gauge := g.gauges[s.Seat]
		if gauge == nil || gauge.pid != s.PID {
			gauge = newGauge(s, now)
			g.gauges[s.Seat] = gauge
		}
		if gauge.add(s, now); s.Seat < g.Workers {
			g.watchWorker(gauge, s.Usage)
		} else if c := g.cellAt(s.Seat, s.Tenure); c != nil {
			g.watchCell(c, gauge)
		}
	}
}

// Ended takes the end of a process. Decide must follow before its successor starts.
func (g *Guard) Ended(now board.Time, e Ending) {
	g.now = now
	delete(g.gauges, e.Seat)
	c := g.cellAt(e.Seat, e.Tenure)
	switch {
	case e.Kind == wire.Killed || e.Kind == wire.Frozen || e.Seat < 0:
		g.noteMishap(&e)
	case e.Seat < g.Workers:
		g.sight(g.sightingOf(&e, nil))
	case c != nil:
		g.cellEnded(c, &e)
	}
}

// Decide returns what follows from all that it has taken.
func (g *Guard) Decide(now board.Time) Decision {
	g.now = now
	g.forget()
	g.judge()
	g.serveTerms()
	g.closeInquiries()
	if g.moved {
		g.arrange()
		if rulings := g.rulings(); g.first || !maps.EqualFunc(rulings, g.said.rulings, sameRuling) {
			g.next.Rulings, g.said.rulings = rulings, rulings
		}
		if cells := g.plans(); g.first || !slices.Equal(cells, g.said.cells) {
			g.next.Cells, g.said.cells = cells, cells
		}
		g.testify()
	}
	if g.first || len(g.news) > 0 {
		g.publish()
	}
	if d := &g.next; d.Rulings != nil || d.Cells != nil || d.Incidents != nil {
		d.Memory = g.remember()
	}
	decision := g.next
	g.next, g.moved, g.first = Decision{}, false, false
	return decision
}

func sameRuling(a, b wire.Ruling) bool {
	return a.State == b.State && slices.Equal(a.Cells, b.Cells) && slices.Equal(a.Blocks, b.Blocks)
}

// newID returns a name that no guard, here or elsewhere, has used.
func (g *Guard) newID() string {
	g.serial++
	sum := sha256.Sum256(fmt.Append(nil, g.Node, " ", g.wall(g.now).UnixNano(), " ", g.serial))
	return hex.EncodeToString(sum[:8])
}

func (g *Guard) wall(t board.Time) time.Time { return g.Epoch.Add(time.Duration(t)).UTC() }

func (g *Guard) since(t board.Time) time.Duration { return g.now.Sub(t) }

func (g *Guard) after(d time.Duration) board.Time { return g.now + board.Time(d) }

func (g *Guard) process(seat int) string {
	if seat < g.Workers {
		return fmt.Sprint("worker ", seat)
	}
	return fmt.Sprint("cell ", seat)
}

// doubled returns first, doubled so many times but to no more than limit.
func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && first < limit; times-- {
		first = min(2*first, limit)
	}
	return first
}
