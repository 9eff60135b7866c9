package ingress

import (
	"errors"
	"hash/maphash"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// A connection that comes back with the same note freeReturns times running, each
// within slowTick of the last, waits bouncePause before each further offer. Workers
// that disagree with ingress about its place then cost little until they agree.
const (
	freeReturns = 16
	bouncePause = 10 * time.Millisecond
)

// bounces remembers the latest returns, by their clients.
type bounces struct {
	seed   maphash.Seed
	latest [1024]struct {
		note  uint64
		at    board.Time
		count int
	}
}

// bouncing records a return, and reports whether it is one too many.
func (b *bounces) bouncing(peer message.Peer, note []byte, now board.Time) bool {
	last, sum := &b.latest[maphash.Comparable(b.seed, peer.Addr)%uint64(len(b.latest))], maphash.Bytes(b.seed, note)
	if last.note != sum || now.Sub(last.at) > slowTick {
		last.note, last.count = sum, 0
	}
	last.at, last.count = now, last.count+1
	return last.count > freeReturns
}

// takeReturned places a connection that a worker has sent back or opened as a relay,
// or that the link has brought or could not pass on.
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
	isNewRelay := note.Kind == handoff.Relayed && len(note.Buffered) == 0 // one client has many, all alike
	if !isNewRelay && in.bounces.bouncing(note.Peer, data, in.now) {
		v.notBefore = in.now + board.Time(bouncePause)
	}
	in.host = append(in.host[:0], note.Host...)
	if failure := in.offer(&v, in.host, note.Buffered); failure != nil {
		in.turnAway(v, failure)
	}
}
