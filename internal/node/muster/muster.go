// Package muster says how each process of a node is doing, for control. It reads only the
// board and processes' clocks, and only when it is called, so it wakes nothing.
package muster

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/proc"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Load is measured over shortestSpan at least, however often reports are sent.
	shortestSpan = 500 * time.Millisecond
	// These are hundredths of a core. A silent worker that uses less than workingFrom is frozen.
	workingFrom, busyFrom, saturatedFrom = 5, 50, 90
)

// causes gives each its number on the board, so it only grows.
var causes = []wire.IncidentKind{"", wire.Crash, wire.Hang, wire.Killed, wire.Frozen, wire.MemoryGrowth}

// Ended shows that a place's process has ended unasked. Its successor may serve within
// milliseconds, long before anyone looks.
func Ended(place *board.Process, cause wire.IncidentKind) {
	place.Cause.Store(uint32(max(slices.Index(causes, cause), 0)))
	place.Ended.Store(time.Now().UnixMilli())
}

// Roll calls the roll of one node. It belongs to one goroutine.
type Roll struct {
	child   *node.Child
	rulings *board.Follower[wire.Rulings]
	// cpu returns a process's processor time.
	cpu    func(pid int) time.Duration
	at     board.Time
	gauges []gauge
}

// gauge is a seat's counters at the last measurement, and its load up to then.
type gauge struct {
	pid       int
	clock     time.Duration
	requests  uint64
	cpu, rate int
}

// New returns the roll of the node that child is part of.
func New(child *node.Child) *Roll {
	return &Roll{child: child, rulings: board.Follow[wire.Rulings](&child.Board.Rulings), cpu: proc.CPU, gauges: make([]gauge, len(child.Board.Seats))}
}

// Call returns the node's processes as they are now. On an idle node it is the same each time.
func (r *Roll) Call(now board.Time) *wire.Workforce {
	if now.Sub(r.at) >= shortestSpan {
		r.measure(now)
	}
	b, w := r.child.Board, new(wire.Workforce)
	for i, worker := range b.Seats {
		seat := describe(&worker.Process, i)
		if i >= len(b.Workers) {
			if seat.Role = string(node.Cell); worker.State() == board.Down && worker.Advice.DueAt.Load() == 0 {
				continue
			}
		}
		if worker.State() != board.Down {
			seat.CPU, seat.Rate = r.gauges[i].cpu, r.gauges[i].rate
			seat.Connections, seat.Tenants = int(worker.Connections.Load()), int(worker.Tenants.Load())
		}
		if worker.State() == board.Running {
			seat.Health = slices.MaxFunc([]wire.SeatHealth{seat.Health, strain(worker, seat.CPU, now)}, byRank)
		}
		w.Seats = append(w.Seats, seat)
	}
	w.Sick = r.sick(now)
	w.Seated, w.MoreSeated = r.seated()
	return w
}

func byRank(a, b wire.SeatHealth) int { return a.Rank() - b.Rank() }

func (r *Roll) measure(now board.Time) {
	seconds := now.Sub(r.at).Seconds()
	for i, seat := range r.child.Board.Seats {
		last, next := r.gauges[i], gauge{pid: int(seat.PID.Load())}
		if next.pid != 0 {
			next.clock, next.requests = r.cpu(next.pid), seat.Load.Requests.Load()
		}
		if next.pid != 0 && next.pid == last.pid {
			threads := float64(max(seat.Advice.Threads.Load(), 1))
			next.cpu = int(100 * max(next.clock-last.clock, 0).Seconds() / seconds / threads)
			next.rate = int(math.Round(float64(next.requests-last.requests) / seconds))
		}
		r.gauges[i] = next
	}
	r.at = now
}

// describe goes by a process's state alone.
func describe(p *board.Process, index int) wire.Seat {
	seat := wire.Seat{Index: index, Restarts: int(p.Restarts.Load())}
	if ended := p.Ended.Load(); ended != 0 {
		seat.Ended, seat.Cause = time.UnixMilli(ended).UTC(), causes[p.Cause.Load()%uint32(len(causes))]
	}
	switch state := p.State(); {
	case state == board.Down:
		seat.Health = wire.SeatDown
	case state == board.Draining:
		seat.Health = wire.SeatDraining
	case state == board.Starting:
		seat.Health = wire.SeatStarting
	case time.Since(seat.Ended) < wire.RestartShown:
		seat.Health = wire.SeatRestarted
	default:
		seat.Health = wire.SeatHealthy
	}
	return seat
}

// strain goes by a running worker's signs of life and its load.
func strain(worker *board.Worker, cpu int, now board.Time) wire.SeatHealth {
	switch usable := worker.Usable(now); {
	case !usable && cpu < workingFrom:
		return wire.SeatFrozen
	case !usable, cpu >= saturatedFrom, board.Time(worker.Advice.TroubledUntil.Load()) > now:
		return wire.SeatSaturated
	case cpu >= busyFrom:
		return wire.SeatBusy
	}
	return wire.SeatHealthy
}

// sick leaves out the spare and the taster, which come and go by design, and what is only
// starting or draining, as in an upgrade.
func (r *Roll) sick(now board.Time) (sick []wire.Seat) {
	b := r.child.Board
	for _, service := range node.Services {
		role, place := service.Role, service.On(b)
		if role == node.Spare || role == node.Taster || !r.child.Runs(role) || role == node.Hub && !b.Tunnels.Wanted.Load() {
			continue
		}
		seat := describe(place, service.Index)
		seat.Role = string(role)
		switch alive := board.Time(place.Alive.Load()); {
		case role == node.Supervisor && place.PID.Load() != 0 && r.cpu(int(place.PID.Load())) == 0:
			seat.Health = wire.SeatDown // nobody else is left to say so
		case place.State() == board.Running && alive != 0 && now.Sub(alive) > board.SilentAfter:
			seat.Health = wire.SeatFrozen
		case seat.Health == wire.SeatDown && b.Draining.Load():
			continue
		}
		if seat.Health.Rank() >= wire.SeatRestarted.Rank() {
			sick = append(sick, seat)
		}
	}
	return sick
}

func (r *Roll) seated() (seated []wire.Seated, more int) {
	rulings, _ := r.rulings.Latest()
	for tenant, ruling := range *rulings {
		if len(ruling.Cells) > 0 {
			seated = append(seated, wire.Seated{Tenant: tenant, State: ruling.State, Cells: ruling.Cells})
		}
	}
	slices.SortFunc(seated, func(a, b wire.Seated) int { return cmp.Compare(a.Tenant, b.Tenant) })
	return seated[:min(len(seated), wire.MaxSeated)], max(len(seated)-wire.MaxSeated, 0)
}
