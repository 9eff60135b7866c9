package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
)

// visitor is a session on a socket, with its place in the worker's ledger.
type visitor struct {
	*session
	entry share.Connection
}

// relayed reports whether the connection is another worker's, and not a client's.
func (s *session) relayed() bool { return s.serverName == "" && s.peer.TLS != 0 }

// counts reports whether the connection counts against its tenant's limit.
func (s *session) counts() bool { return !s.relayed() || !s.peer.HTTP2 }

// place makes a plain connection the tenant's that ingress brought it for, since its
// first request may be long in coming. That request repeats any check that fails here.
func (v *visitor) place(host string) {
	if host != "" {
		v.nextHost = append(v.nextHost[:0], host...)
		if tenant, _ := v.server.Directory.Find(v.nextHost); tenant != nil {
			v.entry.Join(v.server.accountOf(tenant), v.counts())
		}
	}
	v.entry.Fit()
}

// Serve implements message.Handler.
func (v *visitor) Serve(request *message.Request, client message.Responder) {
	request.Connection = &v.entry
	v.session.Serve(request, client)
}

// Hold implements h1.Holder and h2.Accountant.
func (v *visitor) Hold(bytes int) { v.entry.Hold(bytes) }

// What an HTTP/2 frame that makes no request costs, and a stream that is reset at once.
const frameCost, resetCost = 2 * time.Microsecond, 10 * time.Microsecond

// Wasted implements h2.Accountant. The connection pays with its tenant's turn, and so
// waits while others have work.
func (v *visitor) Wasted(frames, resets int) {
	v.server.Self.Load.Requests.Add(uint64(resets))
	if account := v.entry.Account(); account != nil {
		account.Spend(frames+resets, board.Now())
		if turn, ok := account.Take(share.LaterRequest); ok {
			turn.EndAfter(time.Duration(frames)*frameCost + time.Duration(resets)*resetCost)
		} else {
			v.entry.Evict()
		}
	}
}
