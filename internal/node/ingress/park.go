package ingress

import (
	"bytes"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/placement"
)

// parkedLookCost spaces out the looks at parked connections, by this much for each
// of them, so that the looks take a small part of the loop's time.
const parkedLookCost = 20 * time.Microsecond

// parking holds the connections whose hosts the agent is fetching. Their sockets
// are not watched: a client that leaves is found out by the worker or the refusal.
type parking struct {
	parked []parked
	// answers is the board's count of them at the last look.
	answers    uint32
	lastLookAt board.Time
}

type parked struct {
	visitor
	host, buffered []byte
}

// park keeps a visitor until its host has a place or a failure.
func (in *ingress) park(v *visitor, host, buffered []byte) *message.Failure {
	if len(in.parked) >= min(placement.MaxWaiting, in.capacity/2+1) {
		return placement.ErrFilling
	}
	in.forget(v)
	p := parked{visitor: *v, host: bytes.Clone(host), buffered: bytes.Clone(buffered)}
	p.since = in.now
	in.parked = append(in.parked, p)
	return nil
}

// reviewParked looks again when the agent has answered, and every slow tick.
func (in *ingress) reviewParked() {
	if len(in.parked) == 0 {
		return
	}
	answers, waited := in.Board.Demand.Answered.Load(), in.now.Sub(in.lastLookAt)
	if waited < time.Duration(len(in.parked))*parkedLookCost || answers == in.answers && waited < slowTick {
		return
	}
	in.answers, in.lastLookAt = answers, in.now
	kept := 0
	for i := range in.parked {
		if p := &in.parked[i]; !in.unpark(p) {
			in.parked[kept] = *p
			kept++
		}
	}
	clear(in.parked[kept:])
	in.parked = in.parked[:kept]
}

// unpark reports whether a connection has gone on: to a worker, or to be refused.
func (in *ingress) unpark(p *parked) bool {
	place, failure := in.places.Try(p.host)
	switch {
	case place != nil:
		failure = in.offerAt(place, &p.visitor, p.buffered)
	case failure != nil:
	case in.now.Sub(p.since) < placement.Patience:
		return false
	default:
		failure = placement.ErrFilling
	}
	if failure != nil {
		in.host, p.since = append(in.host[:0], p.host...), in.now
		in.turnAway(p.visitor, failure)
	}
	return true
}
