package edge

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/h2"
)

// HTTP/1 can tell a client to leave only in a response. An idle connection that is
// closed just as its client sends loses that request, so one goes to the worker's
// successor where it can, and otherwise waits for a request to answer.
const (
	// stoppingPatience is that wait where the node is stopping, and successionPatience
	// where it serves on.
	stoppingPatience   = time.Second
	successionPatience = 5 * time.Second
	// moveEvery spaces out the connections that move, so that ingress keeps up.
	moveEvery = 500 * time.Microsecond
)

// served is an *h1.ServerConn or an *h2.ServerConn.
type served any

func (s *Server) add(c served) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving[c] = struct{}{}; s.draining {
		s.drain(c)
	}
}

func (s *Server) remove(c served) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.serving, c)
	s.closed()
}

func (s *Server) drain(c served) {
	switch c := c.(type) {
	case *h2.ServerConn:
		c.Drain()
	case *h1.ServerConn:
		if s.succeeded {
			c.Drain(rand.N(min(time.Duration(len(s.serving))*moveEvery, successionPatience)), successionPatience)
		} else {
			c.Drain(stoppingPatience, stoppingPatience)
		}
	}
}

// Moves implements h1.Handler. Ingress places an idle connection by its last host,
// and would answer for an unknown one unasked.
func (s *session) Moves() bool {
	s.server.mu.Lock()
	succeeded := s.server.succeeded
	s.server.mu.Unlock()
	if !succeeded || s.peer.TLS != 0 || len(s.nextHost) == 0 {
		return false
	}
	_, failure := s.server.Directory.Find(s.nextHost)
	return failure == nil
}

// Drain asks every client to leave once its requests are answered, and returns
// when all have or ctx ends. succeeded says that other workers serve on.
func (s *Server) Drain(ctx context.Context, succeeded bool) {
	s.mu.Lock()
	s.draining, s.succeeded = true, succeeded
	for c := range s.serving {
		s.drain(c)
	}
	s.mu.Unlock()
	done := make(chan struct{})
	go func() {
		s.open.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
