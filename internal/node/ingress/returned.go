package ingress

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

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
	in.host = append(in.host[:0], note.Host...)
	if failure := in.offer(&v, in.host, note.Buffered); failure != nil {
		in.turnAway(v, failure)
	}
}
