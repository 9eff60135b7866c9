package ingress

import (
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/placement"
)

const (
	// startWithin is how long a starting cell keeps its part of a tenant's connections.
	startWithin = 500 * time.Millisecond
	// dueWithin is the longest back-off of a cell that a connection waits through.
	dueWithin = 2 * time.Second
)

// channel is what this ingress has seen of the way to one seat, or to the link.
type channel struct {
	fd        int
	open      bool
	unclaimed int
	// full means that it has refused a send since the last review.
	full bool
	// unanswered counts the sends since the seat's latest beat.
	unanswered int
	beat       int64
}

// findChannels returns one for each seat and then the link's. It must run before the
// process opens a socket. The descriptors have the last word, since the board may
// have become Contained after this process was started.
func findChannels(child *node.Child) []channel {
	channels := make([]channel, len(child.Board.Seats)+1)
	for i := range channels {
		channels[i].fd = node.FirstChannelFD + i
		kind, _ := unix.GetsockoptInt(channels[i].fd, unix.SOL_SOCKET, unix.SO_TYPE)
		channels[i].open = i < len(child.Board.Workers) || child.Board.Contained.Load() && kind == unix.SOCK_SEQPACKET
	}
	return channels
}

// seats returns where a tenant is served: its shard, if its cells are out of reach.
func (in *ingress) seats(place *placement.Place) []int {
	for _, seat := range place.Ruling.Cells {
		if seat < 0 || seat >= len(in.Board.Seats) || !in.channels[seat].open {
			return place.Shard
		}
	}
	return place.Seats()
}

// condition ranks seats, best first.
type condition int64

const (
	sound condition = iota
	troubled
	// slow is a seat that will not claim at once, but whose channel will be read.
	slow
	absent
)

func (in *ingress) condition(seat int) condition {
	w := in.Board.Seats[seat]
	switch state := w.State(); {
	case in.starting(seat) && w.Advice.Ignored.Load() <= w.Beat.Load():
		return sound // or the first of a tenant's cells to run would get all its connections
	case state == board.Down:
		return absent
	case state != board.Running || w.Ignoring(in.now):
		return slow
	case board.Time(w.Advice.TroubledUntil.Load()) > in.now:
		return troubled
	}
	return sound
}

// starting reports whether a seat is a cell whose process is on its way.
func (in *ingress) starting(seat int) bool {
	if seat < len(in.Board.Workers) {
		return false
	}
	w := in.Board.Seats[seat]
	state := w.State()
	return state == board.Starting || state == board.Down && board.Time(w.Advice.DueAt.Load()) <= in.now
}

// hasRoom reports whether a seat's channel may take another offer. What a stopped
// worker is sent stays queued, and the kernel refuses every send once a user has more
// descriptors queued than it may have open.
func (in *ingress) hasRoom(seat int) bool {
	c := &in.channels[seat]
	if beat := in.Board.Seats[seat].Beat.Load(); c.beat != beat {
		c.beat, c.unanswered = beat, 0
	}
	return !c.full && (c.unanswered < in.window || in.prompt(seat))
}

// choose returns the least loaded seat of those in the best condition, or -1.
func (in *ingress) choose(seats []int) int {
	best, bestCost := -1, int64(absent)<<40
	for i, first := 0, rand.IntN(len(seats)); i < len(seats); i++ {
		seat := seats[(first+i)%len(seats)]
		w := in.Board.Seats[seat]
		cost := int64(in.condition(seat))<<40 + int64(in.channels[seat].unclaimed)
		if w.State() == board.Running {
			cost += w.Connections.Load()
		}
		if cost < bestCost && in.hasRoom(seat) {
			best, bestCost = seat, cost
		}
	}
	return best
}

// prompt reports whether a seat can be expected to claim an offer at once.
func (in *ingress) prompt(seat int) bool {
	w := in.Board.Seats[seat]
	return w.State() == board.Running && !w.Ignoring(in.now)
}

func (in *ingress) anyPrompt(seats []int) bool {
	return slices.ContainsFunc(seats, func(seat int) bool { return in.prompt(seat) && !in.channels[seat].full })
}

// backOff returns how long it is until any of the seats has a process, as far as is known.
func (in *ingress) backOff(seats []int) time.Duration {
	var soonest board.Time
	for i, seat := range seats {
		w := in.Board.Seats[seat]
		due := board.Time(w.Advice.DueAt.Load())
		if w.State() == board.Running || due <= in.now {
			return 0
		}
		if i == 0 || due < soonest {
			soonest = due
		}
	}
	return soonest.Sub(in.now)
}
