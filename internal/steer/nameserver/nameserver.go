// Package nameserver is the authoritative DNS server of one zone, over UDP and TCP.
//
// An answer takes no lock, allocates nothing and waits for nothing else in the process. What cannot be
// read as a request gets no reply. The server never recurses. Over UDP no reply is above 512 bytes, or
// outgrows its query by over 128. A refusal is no larger than its query, and nor is any reply to a
// network that is past its Limit.
package nameserver

import (
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
)

// Server answers for a zone. It is safe for concurrent use.
type Server struct {
	zone     *zone
	contents atomic.Pointer[Contents]
	limiter  *limiter
	callers  callers
	// spareDice are for connections, which are too brief to share answers out evenly with their own.
	spareDice sync.Pool
	counts    struct {
		replies                    [badVersion + 1]atomic.Uint64
		malformed, unsent, limited atomic.Uint64
	}
}

// New returns a server that fails questions for addresses and texts until it is given Contents.
func New(zone Zone, limit Limit) *Server {
	return &Server{
		zone: compile(zone), limiter: newLimiter(limit), callers: callers{limit: maxConnections},
		spareDice: sync.Pool{New: func() any { return new(policy.Dice) }},
	}
}

// Publish replaces the contents, which must not change afterwards.
func (s *Server) Publish(contents *Contents) { s.contents.Store(contents) }

// Counts are what a server has done since it started.
type Counts struct {
	// Replies are by the name of their code.
	Replies map[string]uint64
	// Malformed counts what was dropped, Unsent the replies that the kernel refused,
	// and Limited those that were truncated for the Limit.
	Malformed, Unsent, Limited uint64
	// Connections is how many are open.
	Connections int
}

// Counts returns the counts.
func (s *Server) Counts() Counts {
	replies := map[string]uint64{}
	for code, name := range map[rcode]string{
		noError: "NOERROR", formatError: "FORMERR", serverFailure: "SERVFAIL", notImplemented: "NOTIMP", refused: "REFUSED", badVersion: "BADVERS",
	} {
		replies[name] = s.counts.replies[code].Load()
	}
	return Counts{
		Replies: replies, Malformed: s.counts.malformed.Load(), Unsent: s.counts.unsent.Load(), Limited: s.counts.limited.Load(),
		Connections: s.callers.count(),
	}
}
