package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/share"
)

// This file is a session's part of fair sharing.

// relayed reports whether the connection is another worker's, and not a client's.
func (s *session) relayed() bool { return s.serverName == "" && s.peer.TLS != 0 }

// counts reports whether the connection counts against its tenant's limit.
func (s *session) counts() bool { return !s.relayed() || !s.peer.HTTP2 }

// place makes a plain connection the tenant's that ingress brought it for, since its
// first request may be long in coming. That request repeats any check that fails here.
func (s *session) place() {
	if len(s.nextHost) > 0 {
		if tenant, _ := s.server.Directory.Find(s.nextHost); tenant != nil {
			s.entry.Join(s.server.accountOf(tenant), s.counts())
		}
	}
	s.entry.Fit()
}

// Hold implements h1.Holder and h2.Accountant.
func (s *session) Hold(bytes int) { s.entry.Hold(bytes) }

// What an HTTP/2 frame that makes no request costs, and a stream that is reset at once.
const frameCost, resetCost = 2 * time.Microsecond, 10 * time.Microsecond

// Wasted implements h2.Accountant. The connection pays with its tenant's turn, and so
// waits while others have work.
func (s *session) Wasted(frames, resets int) {
	s.server.Self.Load.Requests.Add(uint64(resets))
	if account := s.entry.Account(); account != nil {
		account.Spend(frames+resets, board.Now())
		if turn, ok := account.Take(share.LaterRequest); ok {
			turn.EndAfter(time.Duration(frames)*frameCost + time.Duration(resets)*resetCost)
		} else {
			s.entry.Evict()
		}
	}
}
