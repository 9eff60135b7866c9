// Package reading measures how busy a node is, for DNS servers and for control. It reads
// only the board and processes' clocks, and counts only the work that clients cause and
// that steering them elsewhere would relieve.
package reading

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/proc"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A node counts as probed for watchedFor after a probe. Otherwise it looks for one each
	// second, and takes a reading only every unwatchedEvery.
	watchedFor     = 10 * time.Second
	unwatchedEvery = 5 * time.Second
	// heavyFrom is the load from which a reading names tenants.
	heavyFrom = 0.25
	// fading is how much of the tenants' shares is carried from one reading to the next.
	fading = 0.6
)

// Taker takes a node's readings.
type Taker struct {
	board    *board.Board
	name     string
	presence wire.Presence
	rulings  *board.Follower[wire.Rulings]
	// cpu returns a process's processor time.
	cpu func(pid int) time.Duration

	at        board.Time
	seats     []totals
	clocks    map[int]time.Duration
	sandboxes uint64
	shares    map[board.Name]float64
	peaks     peaks
}

// totals are a seat's counters.
type totals struct{ requests, failed, callers uint64 }

// New returns the taker of a node that has that capacity and those cores.
func New(b *board.Board, name string, presence wire.Presence) *Taker {
	presence.Cores = cmp.Or(presence.Cores, Cores()) // an earlier release's supervisor gives none
	return &Taker{
		board: b, name: name, presence: presence, rulings: board.Follow[wire.Rulings](&b.Rulings), cpu: proc.CPU,
		seats: make([]totals, len(b.Seats)),
	}
}

// Run keeps a fresh reading on the board while the node is being probed, until ctx ends.
// Seed returns the fleet's, or nothing while it is unknown.
func (t *Taker) Run(ctx context.Context, seed func() []byte) {
	t.take(board.Now())
	for pause := wire.ReadingEvery; pace.Sleep(ctx, pace.Until(pause)); {
		now := board.Now()
		sounded := board.Time(t.board.Steering.Sounded.Load())
		watched := sounded != 0 && now.Sub(sounded) < watchedFor
		if pause = time.Second; watched {
			pause = wire.ReadingEvery
		}
		if span := now.Sub(t.at); span >= unwatchedEvery || watched && span >= wire.ReadingEvery/2 {
			reading := t.take(now)
			t.peaks.add(now, span, reading)
			if watched {
				t.publish(reading, seed())
			}
		}
	}
}

// Peak returns the node's busiest minute. It is safe beside Run.
func (t *Taker) Peak() wire.Peak { return t.peaks.highest() }

func (t *Taker) publish(reading *wire.Reading, seed []byte) {
	if len(seed) == 0 {
		return
	}
	steering := &t.board.Steering
	next := steering.Taken.Load() + 1
	if sealed, err := reading.Seal(wire.ReadingKey(seed)); err == nil && steering.Readings[next%2].Write(sealed) {
		steering.Taken.Store(next)
		steering.TakenAt.Store(int64(t.at))
	}
}

// take returns what has happened since it was last called.
func (t *Taker) take(now board.Time) *wire.Reading {
	seconds := now.Sub(t.at).Seconds()
	r := &wire.Reading{Node: t.name, Number: uint64(now)}
	confined, before := t.confinedSeats(), slices.Clone(t.seats)
	for i, seat := range t.board.Seats {
		if seat.PID.Load() == 0 {
			continue // which spares the pages of cells that never ran
		}
		t.seats[i] = totals{seat.Load.Requests.Load(), seat.Counters.Responses[5].Load(), seat.Load.Callers.Count()}
		if confined[i] || t.at == 0 {
			before[i] = t.seats[i]
		}
		r.Rate += float64(t.seats[i].requests-before[i].requests) / seconds
		r.Failed += float64(t.seats[i].failed-before[i].failed) / seconds
	}
	r.CPU = t.spent(confined).Seconds() / seconds
	if r.Load = min(r.CPU/t.presence.Cores, 1); t.presence.Capacity > 0 {
		r.Load = max(r.Load, r.Rate/float64(t.presence.Capacity))
	}
	if t.at = now; r.Load >= heavyFrom {
		r.Heavy = t.heaviest(before, r.Rate)
	} else {
		t.shares = nil
	}
	return r
}

// confinedSeats are the cells of suspects and culprits. They use only what others leave
// idle, and must not make the node send other tenants away.
func (t *Taker) confinedSeats() map[int]bool {
	seats := map[int]bool{}
	rulings, _ := t.rulings.Latest()
	for _, ruling := range *rulings {
		for _, cell := range ruling.Cells {
			seats[cell] = seats[cell] || ruling.Confined()
		}
	}
	return seats
}

// spent returns the processor time of the serving processes since it was last called. A
// process counts from when it is first seen.
func (t *Taker) spent(confined map[int]bool) (spent time.Duration) {
	clocks := make(map[int]time.Duration, len(t.clocks))
	add := func(p *board.Process) {
		if pid := int(p.PID.Load()); pid != 0 {
			clocks[pid] = t.cpu(pid)
			if before, known := t.clocks[pid]; known {
				spent += max(clocks[pid]-before, 0)
			}
		}
	}
	for i, seat := range t.board.Seats {
		if !confined[i] {
			add(&seat.Process)
		}
	}
	for _, service := range node.Services {
		switch service.Role {
		case node.Supervisor, node.Control, node.Agent, node.Spare, node.Taster:
		default:
			add(service.On(t.board))
		}
	}
	sandboxes := t.board.Sandboxes.Nanoseconds.Load()
	spent += time.Duration(sandboxes - t.sandboxes)
	t.clocks, t.sandboxes = clocks, sandboxes
	return spent
}

// heaviest divides a rate among the tenants, by samples of the latest few readings.
func (t *Taker) heaviest(before []totals, rate float64) (heavy []wire.TenantRate) {
	shares, all := map[board.Name]float64{}, 0.0
	for name, share := range t.shares {
		if share*fading >= 0.1 {
			shares[name] = share * fading
		}
	}
	for i, seat := range t.board.Seats {
		for name, requests := range seat.Load.Callers.Between(&t.board.Vitals, before[i].callers, t.seats[i].callers) {
			shares[name] += requests
		}
	}
	for _, share := range shares {
		all += share
	}
	t.shares = shares
	names := slices.SortedFunc(maps.Keys(shares), func(a, b board.Name) int { return cmp.Compare(shares[b], shares[a]) })
	for _, name := range names[:min(len(names), wire.MaxHeavy)] {
		heavy = append(heavy, wire.TenantRate{Tenant: name.String(), Rate: rate * shares[name] / all})
	}
	return heavy
}
