package ingress

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/placement"
)

const (
	// claimWithin is how long a worker has to claim a connection before another
	// of the shard gets it.
	claimWithin = 100 * time.Millisecond
	// placeWithin is how long a connection waits for any worker of its shard.
	placeWithin = 10 * time.Second
	// maxStranded bounds one tenant's connections that no channel has room for.
	maxStranded = 2048
)

var errNoWorker = message.Refusal(message.Overloaded, "no worker could take the connection")

// offer is a connection on its way to a worker. Ingress keeps its copy of the socket
// until a worker has claimed it, so one that dies or freezes first loses nothing.
type offer struct {
	fd     int
	note   handoff.Note // with no ticket while the offer is stranded
	tenant string
	shard  []int
	worker int
	since  board.Time
	sent   board.Time
}

type offers struct {
	queue    []offer
	workers  []workerView
	stranded map[string]int // by tenant
	reviewed board.Time
}

// workerView is what this ingress has seen of a worker.
type workerView struct {
	unclaimed int
	// ignored is when it last let an offer run out. It is avoided until it next beats.
	ignored board.Time
	// full means that its channel has refused a send since the last review.
	full bool
}

// offer sends a visitor on its way to a worker. After a failure it is still the caller's.
func (in *ingress) offer(v *visitor, host, buffered []byte) *message.Failure {
	place, failure := in.places.Try(host)
	switch {
	case failure != nil:
		return failure
	case place == nil:
		return in.park(v, host, buffered)
	}
	return in.offerAt(place, v, host, buffered)
}

func (in *ingress) offerAt(place *placement.Place, v *visitor, host, buffered []byte) *message.Failure {
	o := offer{fd: v.fd, tenant: place.Tenant, shard: place.Shard, since: in.now, note: handoff.Note{Kind: v.kind, Peer: v.peer}}
	if v.kind == handoff.Secure {
		o.note.Host = bytes.Clone(host)
	}
	if len(buffered) > 0 {
		o.note.Buffered = bytes.Clone(buffered)
	}
	if !in.send(&o) {
		if in.stranded[o.tenant] >= min(maxStranded, in.capacity/4+1) {
			return errNoWorker
		}
		in.strand(&o, 1)
	}
	in.forget(v)
	in.queue = append(in.queue, o)
	return nil
}

func (in *ingress) strand(o *offer, change int) {
	if in.stranded == nil {
		in.stranded = map[string]int{}
	}
	if in.stranded[o.tenant] += change; in.stranded[o.tenant] == 0 {
		delete(in.stranded, o.tenant)
	}
}

// healthy reports whether a worker can be expected to claim an offer at once.
func (in *ingress) healthy(index int) bool {
	worker := in.Board.Workers[index]
	return worker.State() == board.Running && board.Time(worker.Beat.Load()) >= in.workers[index].ignored
}

// choose returns the shard's least loaded healthy worker, or failing that any with
// room in its channel, or -1.
func (in *ingress) choose(shard []int) int {
	best, bestCost := -1, int64(0)
	for i, first := 0, rand.IntN(len(shard)); i < len(shard); i++ {
		index := shard[(first+i)%len(shard)]
		cost := in.Board.Workers[index].Connections.Load() + int64(in.workers[index].unclaimed)
		if !in.healthy(index) {
			cost += 1 << 40
		}
		if !in.workers[index].full && (best < 0 || cost < bestCost) {
			best, bestCost = index, cost
		}
	}
	return best
}

func (in *ingress) send(o *offer) bool {
	for o.worker = in.choose(o.shard); o.worker >= 0; o.worker = in.choose(o.shard) {
		ticket, ok := in.Board.Offer(in.Index, in.isQueued)
		if !ok {
			return false
		}
		o.note.Ticket, o.sent = ticket, in.now
		in.note = o.note.Append(in.note[:0])
		if handoff.Send(node.FirstChannelFD+o.worker, in.note, o.fd) == nil {
			in.workers[o.worker].unclaimed++
			return true
		}
		in.Board.CloseOffer(ticket)
		o.note.Ticket, in.workers[o.worker].full = 0, true
	}
	return false
}

func (in *ingress) isQueued(ticket board.Ticket) bool {
	return slices.ContainsFunc(in.queue, func(o offer) bool { return o.note.Ticket == ticket })
}

func (in *ingress) review() {
	if in.now.Sub(in.reviewed) >= busyTick {
		in.settle()
	}
}

// settle lets go of the connections that have been claimed, and moves those that
// have waited too long.
func (in *ingress) settle() {
	in.reviewed = in.now
	for i := range in.workers {
		in.workers[i].full = false
	}
	kept := 0
	for i := range in.queue {
		if o := &in.queue[i]; in.pursue(o) {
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
	if o.note.Ticket == 0 {
		in.strand(o, -1)
	} else {
		open := in.Board.IsOpen(o.note.Ticket)
		if open && !late && !in.worthMoving(o) {
			return true
		}
		in.workers[o.worker].unclaimed--
		if !open || !in.Board.CloseOffer(o.note.Ticket) {
			in.count(board.HandedOff)
			closeFD(o.fd)
			return false
		}
		in.count(board.TakenBack)
		o.note.Ticket = 0
	}
	if late {
		in.host = append(in.host[:0], o.note.Host...)
		in.turnAway(visitor{fd: o.fd, kind: o.note.Kind, peer: o.note.Peer, since: in.now}, errNoWorker)
		return false
	}
	if !in.send(o) {
		in.strand(o, 1)
	}
	return true
}

func (in *ingress) worthMoving(o *offer) bool {
	if in.now.Sub(o.sent) > claimWithin {
		in.workers[o.worker].ignored = in.now
	}
	if in.healthy(o.worker) {
		return false
	}
	// A worker that had no descriptor free has dropped its copy, so even with no
	// better worker the offer is made afresh now and then.
	return in.now.Sub(o.sent) > 10*claimWithin ||
		slices.ContainsFunc(o.shard, func(index int) bool { return in.healthy(index) && !in.workers[index].full })
}

func (in *ingress) turnAway(v visitor, failure *message.Failure) {
	if in.refuse(&v, failure); !in.discard(&v) {
		in.keep(v)
	}
}

// takeReturned places a connection that a worker has sent back, or opened as a relay.
func (in *ingress) takeReturned() {
	if in.held() >= in.capacity && !in.makeRoom() {
		return
	}
	data, fd, err := handoff.Receive(node.ReturnedFD, in.buffer)
	if errors.Is(err, handoff.ErrClosed) {
		in.unwatch(node.ReturnedFD)
	}
	if fd < 0 {
		return
	}
	note, ok := handoff.Parse(data)
	if !ok {
		_ = unix.Close(fd)
		return
	}
	in.count(board.Returned)
	v := visitor{fd: fd, kind: note.Kind, peer: note.Peer, since: in.now, head: message.HasPrefixFold(note.Buffered, "HEAD ")}
	in.host = append(in.host[:0], note.Host...)
	if failure := in.offer(&v, in.host, note.Buffered); failure != nil {
		in.turnAway(v, failure)
	}
}
