package link

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// consider answers a peer's offer and, if both agree, carries the connection to this
// node's ingress. It reports whether the lane is fit for another offer.
func (l *link) consider(contact context.Context, ln *line, offer []byte) bool {
	decline := func() bool { return ln.send(frameDecline, nil) == nil }
	if l.draining.Err() != nil {
		return false // a new lane reaches the successor
	}
	note, ok := parseOffer(offer)
	if !ok || !l.takesConnections(board.Now()) {
		return decline()
	}
	// A rollout may not have brought the tenant here yet.
	place, _ := l.places.Try(note.Host)
	if place == nil || !l.anyClaims(place.Seats()) || !l.load.take(place.Tenant) {
		return decline()
	}
	defer l.load.release(place.Tenant)
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return decline()
	}
	// The offer may hold a whole request, which the peer may have given to another by now.
	placed := agree(ln) && handoff.Return(l.returns, &note, ends[1]) == nil
	if _ = unix.Close(ends[1]); !placed {
		_ = unix.Close(ends[0])
		return false
	}
	return splice(contact, ln, ends[0])
}

// agree accepts an offer, and reports whether the peer stands by it.
func agree(ln *line) bool {
	_ = ln.SetDeadline(time.Now().Add(forwardWithin))
	defer func() { _ = ln.SetDeadline(time.Time{}) }()
	if ln.send(frameAccept, nil) != nil {
		return false
	}
	k, _, err := ln.receive(0)
	return err == nil && k == frameCommit
}
