package ingress

import (
	"bytes"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/placement"
)

const (
	// renewAfter is when an offer is made afresh even with no better seat: a worker
	// that had no descriptor free has dropped its copy.
	renewAfter = time.Second
	// placeWithin is how long a connection waits for any seat.
	placeWithin = 10 * time.Second
	// maxStranded bounds one tenant's connections that no channel has room for.
	maxStranded = 2048
)

var (
	errNoWorker   = message.Refusal(message.Overloaded, "no worker could take the connection")
	errBackingOff = message.Refusal(message.Overloaded, "the worker for this site is waiting to restart")
)

// offer is a connection on its way to a seat or to the link. Ingress keeps its copy of
// the socket until it is claimed, so a reader that dies or freezes first loses nothing.
type offer struct {
	fd    int
	note  handoff.Note // with no ticket while the offer is stranded
	place *placement.Place
	// to is the index of its channel.
	to    int
	since board.Time
	sent  board.Time
	// moves counts the times that it was taken back for being slow.
	moves uint8
	head  bool
}

type offers struct {
	queue    []offer
	channels []channel
	// window is how many offers a seat that is not prompt takes between two beats.
	window      int
	stranded    map[string]int // by tenant
	allStranded int
	reviewed    board.Time
	// rulings is the version of those that the queue was last reviewed under.
	rulings uint32
}

// offer sends a visitor on its way to a worker. After a failure it is still the caller's.
func (in *ingress) offer(v *visitor, host, buffered []byte) *message.Failure {
	place, failure := in.places.Try(host)
	if instead := in.placeChallenge(v, host, place); instead != nil {
		place, failure = instead, nil
	}
	switch {
	case failure != nil:
		return failure
	case place == nil:
		return in.park(v, host, buffered)
	}
	return in.offerAt(place, v, buffered)
}

func (in *ingress) offerAt(place *placement.Place, v *visitor, buffered []byte) *message.Failure {
	o := offer{
		fd: v.fd, place: place, since: in.now, head: v.head,
		note: handoff.Note{Kind: v.kind, Peer: v.peer, Host: place.Host},
	}
	if len(buffered) > 0 {
		o.note.Buffered = bytes.Clone(buffered)
	}
	if !in.send(&o) {
		if v.retryAfter = in.backOff(in.seats(place)); v.retryAfter > dueWithin {
			return errBackingOff
		}
		// A part of what is left, so that many tenants together leave room too.
		if in.stranded[place.Tenant] >= min(maxStranded, (in.capacity-in.allStranded)/4+1) {
			return errNoWorker
		}
		in.strand(&o, 1)
	}
	in.forget(v)
	in.queue = append(in.queue, o)
	return nil
}

func (in *ingress) strand(o *offer, change int) {
	in.allStranded += change
	if in.stranded[o.place.Tenant] += change; in.stranded[o.place.Tenant] == 0 {
		delete(in.stranded, o.place.Tenant)
	}
}

// route returns the channel for an offer, or -1 where it has to wait.
func (in *ingress) route(o *offer) int {
	seats := in.seats(o.place)
	switch {
	case !in.forwards(o, seats):
		return in.choose(seats)
	case !in.channels[in.link].full:
		return in.link
	}
	return -1
}

func (in *ingress) send(o *offer) bool {
	for o.to = in.route(o); o.to >= 0; o.to = in.route(o) {
		ticket, ok := in.Board.Offer(in.Index, in.isQueued)
		if !ok {
			return false
		}
		o.note.Ticket, o.sent = ticket, in.now
		in.note = o.note.Append(in.note[:0])
		c := &in.channels[o.to]
		if handoff.Send(c.fd, in.note, o.fd) == nil {
			c.unclaimed++
			c.unanswered++
			return true
		}
		in.Board.CloseOffer(ticket)
		o.note.Ticket, c.full = 0, true
	}
	return false
}

func (in *ingress) isQueued(ticket board.Ticket) bool {
	return slices.ContainsFunc(in.queue, func(o offer) bool { return o.note.Ticket == ticket })
}

func (in *ingress) review() {
	if in.now.Sub(in.reviewed) >= busyTick || in.rulings != in.Board.Rulings.Version() {
		in.settle()
	}
}

// settle lets go of the connections that have been claimed, and moves those that
// are better off elsewhere.
func (in *ingress) settle() {
	rulings := in.Board.Rulings.Version()
	ruled := rulings != in.rulings
	in.reviewed, in.rulings = in.now, rulings
	for i := range in.channels {
		in.channels[i].full = false
	}
	kept := 0
	for i := range in.queue {
		o := &in.queue[i]
		if ruled {
			o.place = in.places.Review(o.place)
		}
		if in.pursue(o) {
			in.queue[kept] = *o
			kept++
		}
	}
	clear(in.queue[kept:])
	in.queue = in.queue[:kept]
}

// pursue reports whether the offer is still to be watched.
func (in *ingress) pursue(o *offer) bool {
	late := in.now.Sub(o.since) > placeWithin
	if o.note.Ticket != 0 {
		open := in.Board.IsOpen(o.note.Ticket)
		if open && !late && !in.worthMoving(o) {
			return true
		}
		in.channels[o.to].unclaimed--
		if !open || !in.Board.CloseOffer(o.note.Ticket) {
			if o.to == in.link {
				in.count(board.Forwarded)
			} else {
				in.count(board.HandedOff)
			}
			closeFD(o.fd)
			return false
		}
		in.count(board.TakenBack)
		o.note.Ticket = 0
		in.strand(o, 1)
	}
	if !late && in.send(o) {
		in.strand(o, -1)
		return true
	}
	failure, backOff := errNoWorker, in.backOff(in.seats(o.place))
	if backOff > dueWithin {
		failure = errBackingOff
	} else if !late {
		return true
	}
	in.strand(o, -1)
	in.host = append(in.host[:0], o.note.Host...)
	in.turnAway(visitor{fd: o.fd, kind: o.note.Kind, peer: o.note.Peer, since: in.now, head: o.head, retryAfter: backOff}, failure)
	return false
}

// worthMoving reports whether an open offer is to be taken back.
func (in *ingress) worthMoving(o *offer) bool {
	seats, waited := in.seats(o.place), in.now.Sub(o.sent)
	if o.to == in.link {
		return o.place.Ruling.Confined() || waited > renewAfter || waited > board.ClaimWithin && in.anyPrompt(seats)
	}
	if !slices.Contains(seats, o.to) {
		return true
	}
	w, patience := in.Board.Seats[o.to], board.ClaimWithin
	if in.starting(o.to) {
		patience = startWithin
	}
	if waited > patience {
		w.Ignore(in.now)
	}
	switch condition := in.condition(o.to); {
	case condition == absent || waited > renewAfter || in.forwards(o, seats):
		return true
	case condition != slow:
		return false
	// Each move doubles the wait, or two busy workers could each lose it just before their turn.
	case o.moves > 0 && w.State() == board.Running && waited < board.ClaimWithin<<o.moves || !in.anyPrompt(seats):
		return false
	}
	o.moves = min(o.moves+1, 4)
	return true
}
