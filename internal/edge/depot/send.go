package depot

import (
	"context"
	"errors"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// turnSize is how much is sent before others get a turn.
	turnSize = 1 << 20
	// blindRoom is what is written at once to a Responder that cannot tell how much it would take.
	blindRoom = 2 * blockSize
)

// Send writes n bytes from offset, or all the rest for -1, and returns how many went out.
// It follows a growing item, and flushes whenever it waits. It calls neither Head nor End.
// An ErrLost is the item's failure; any other error is the client's or the context's.
func (it *Item) Send(ctx context.Context, to message.Responder, offset, n int64) (sent int64, err error) {
	b := it.body
	if b.whole.Load() && b.small && offset+max(n, 0) <= b.size {
		piece := b.bytes[offset:]
		if n >= 0 {
			piece = piece[:n]
		}
		if err := to.Write(piece); err != nil {
			return 0, err
		}
		return int64(len(piece)), nil
	}
	s := sender{item: it, to: to}
	defer s.unpin()
	for turn := int64(0); sent != n && err == nil; {
		state, whole := b.latest()
		ready := state.size - offset - sent
		if n >= 0 {
			ready = min(ready, n-sent)
		}
		switch {
		case ready > 0:
			if sent-turn >= turnSize {
				turn = sent
				sock.Yield()
			}
			var took int64
			took, err = s.send(offset+sent, min(ready, turnSize))
			sent += took
		case whole && n < 0:
			return sent, nil
		case whole:
			err = ErrAborted // it is shorter than was asked for
		case state.lost != nil:
			err = state.lost
		default:
			s.pin()
			if err = to.Flush(); err == nil {
				err = b.await(ctx, state.size)
			}
		}
	}
	return sent, err
}

// sender is one Send. It borrows a buffer only for what the client can take at once, so a
// slow client holds none.
type sender struct {
	item *Item
	to   message.Responder
	// room is about how much the client can take without a wait.
	room            int64
	pinned, noFiles bool
}

func (s *sender) pin() {
	if !s.pinned {
		s.pinned = true
		s.item.body.pin()
	}
}

func (s *sender) unpin() {
	if s.pinned {
		s.item.body.unpin()
	}
}

// send writes up to n bytes that the body has.
func (s *sender) send(offset, n int64) (int64, error) {
	b := s.item.body
	if !s.noFiles {
		if c := b.borrowCopy(); c != nil {
			took, err := message.WriteSpan(s.to, c.pages[offset:offset+n])
			c.release()
			if s.noFiles = errors.Is(err, message.ErrNoSpans); !s.noFiles {
				if s.room = 0; err == nil && took < n {
					err = s.awaitRoom()
				}
				return took, err
			}
		}
	}
	if s.room <= 0 {
		if err := s.awaitRoom(); err != nil {
			return 0, err
		}
	}
	if end := offset + s.room; s.room < n && end-end%blockSize > offset {
		s.room -= end % blockSize // so that no block is read twice
	}
	var into loan
	piece := b.read(&into, offset, min(n, s.room))
	if len(piece) == 0 {
		into.end()
		return 0, s.item.lose()
	}
	err := s.to.Write(piece)
	if into.end(); err != nil {
		return 0, err
	}
	took := int64(len(piece))
	s.room -= took
	s.item.serve(took)
	return took, nil
}

func (s *sender) awaitRoom() (err error) {
	s.pin() // the item may be replaced during the wait
	if s.room, err = message.WriteSpan(s.to, nil); errors.Is(err, message.ErrNoSpans) {
		s.room, err = blindRoom, nil
	}
	s.room = max(s.room, 1)
	return err
}
