package chute

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	// A worker sends up to about sendSize bytes, and rests for sendGap. That bounds what
	// one backlog costs it.
	sendSize = 128 << 10
	sendGap  = 100 * time.Millisecond
	// redialAfter is the rest while there is no agent.
	redialAfter = 500 * time.Millisecond
)

// sender is a worker's way to the agent. It waits for as long as the agent is frozen.
type sender[T any] struct {
	from Source[T]
	dial func() (net.Conn, error)
	conn net.Conn
	// unsent has been taken, and has yet to be written.
	unsent []T
}

// Send returns when ctx has ended, and all is sent or the agent has gone.
func Send[T any](ctx context.Context, from Source[T], dial func() (net.Conn, error)) {
	s := &sender[T]{from: from, dial: dial}
	defer s.hangUp()
	for s.unsent != nil || s.from.Await(ctx) {
		// A connection that fails may be to an earlier agent, so a new one is tried at once.
		if connected := s.conn != nil; s.send() || connected && s.send() {
			pace.Sleep(ctx, sendGap)
		} else if !pace.Sleep(ctx, redialAfter) {
			return
		}
	}
	if s.conn != nil {
		_, _ = io.WriteString(s.conn, "[]\n") // which says that nothing is left
	}
}

func (s *sender[T]) send() bool {
	if s.conn == nil {
		conn, err := s.dial()
		if err != nil {
			return false
		}
		s.conn = conn
	}
	if s.unsent == nil {
		s.unsent = s.from.Take(sendSize)
	}
	if json.NewEncoder(s.conn).Encode(s.unsent) != nil {
		s.hangUp()
		return false
	}
	s.unsent = nil
	return true
}

func (s *sender[T]) hangUp() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}
