package origin

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// Trip is one request's way to its origins and back. It can be reused, zeroed.
type Trip struct {
	// Request is what the origin is to get, and Client where its answer goes.
	Request message.Request
	Client  message.Responder
	Start   time.Time
	// MaxBody limits a body of unknown length. Zero is no limit.
	MaxBody int64
	// Secure says that the client came by HTTPS.
	Secure bool
	// KeepHost says that a rule has set Request.Host, which then beats an origin's host_header.
	KeepHost bool
	// Pinned is the origin that a script has chosen. It beats an affinity cookie.
	Pinned Pin
	// Account answers for the descriptors that the trip opens. It may be nil.
	Account *share.Account
	// Timed has Began set, at the cost of a reading of the clock.
	Timed bool

	// Began is when the first origin was tried. Without Timed it may be zero.
	Began time.Time
	// Origin is the URL of the last origin tried.
	Origin   []byte
	Attempts int
	// Connecting is the time spent opening connections.
	Connecting time.Duration
	// Waiting is the time from Start to the final head, or zero without one.
	Waiting time.Duration
	// Received counts the bytes of the request's body.
	Received int64
	// SessionFields counts the fields that end the final head, and are the edge's affinity cookies.
	SessionFields int

	// whole is the body, where all of it came with the head. Any other body is
	// streamed, and cannot be sent twice.
	whole     []byte
	streaming bool
	exchange  exchange
	tried     *member
}

func (t *Trip) prepareBody() {
	if t.Request.Body == nil {
		return
	}
	whole, ok := t.Request.Body.Whole()
	if t.whole, t.streaming = whole, !ok; ok {
		t.Request.ExpectsContinue, t.Received = false, int64(len(whole))
	}
}

func (t *Trip) repeatable() bool { return !t.streaming && t.Request.Idempotent() }

func (t *Trip) mayRetry(failure *message.Failure) bool {
	return failure.Retry == message.Always || failure.Retry == message.IfIdempotent && t.repeatable()
}

// Forward carries out the trip. After a failure the client has had no final head,
// unless it has had part of the response too.
func (g *Group) Forward(t *Trip) (failure *message.Failure) {
	t.prepareBody()
	if !message.EqualFold(t.Request.Method, "TRACE") { // whose answer is the request
		t.Request.EdgeID = g.edgeID
	}
	host, sticky := t.Request.Host, g.sticky(t.Request.Header)
	if t.Pinned.Set() {
		sticky = t.Pinned.member
	}
	tried, now := make([]*member, 0, 4), t.Start
	if t.Timed {
		now = time.Now()
		t.Began = now
	}
	for ; len(tried) <= g.retries; now = time.Now() {
		m := g.pick(now, sticky, tried)
		if m == nil {
			break
		}
		if t.Request.Host = host; len(m.hostHeader) > 0 && !t.KeepHost {
			t.Request.Host = m.hostHeader
		}
		t.Origin, t.tried = m.url, m
		if failure = g.attempt(t, m, now, m != sticky); failure == nil || !t.mayRetry(failure) {
			break
		}
		tried = append(tried, m)
	}
	if t.Attempts > 1 {
		g.network.Counters.Events[board.OriginRetries].Add(uint64(t.Attempts - 1))
	}
	return failure
}

// attempt tries one origin. A pooled connection that turns out to be closed says
// nothing of the origin, so where it is safe the request goes again on a new one. So it
// does once after any connection through a tunnel, which may have ended with its connector.
func (g *Group) attempt(t *Trip, m *member, now time.Time, newSession bool) *message.Failure {
	want := need{timeout: g.connectTimeout, http2: m.pool.negotiates() && t.Request.Header.IsGRPC(), young: !t.repeatable(), account: t.Account}
	for ; ; now, want.unused = time.Now(), true {
		t.Attempts++
		c, reused, failure := m.pool.get(now, want)
		if !reused {
			t.Connecting += time.Since(now)
		}
		if failure != nil {
			g.observe(m, failure, 0)
			return failure
		}
		x := t.begin(m.pool.link(c, want), g.timeout, g.idleTimeout)
		response, failure := x.roundTrip()
		if failure != nil {
			x.end()
			c.drop()
			closed := failure.Cause == message.ConnectionTerminated
			if closed && (reused || m.pool.private != nil && !want.unused) && t.mayRetry(failure) {
				continue
			}
			if stale := closed && (reused || m.pool.outdated(c)); !stale {
				g.observe(m, failure, 0)
			}
			return failure
		}
		t.Waiting = time.Since(t.Start)
		g.observe(m, nil, response.Status)
		own := len(response.Header)
		if g.cookie != "" && newSession {
			g.startSession(response, m, t.Secure)
		}
		t.SessionFields = len(response.Header) - own
		return m.deliver(x, c, response)
	}
}

// deliver frees the connection even if the client panics, which a breaker outlives.
func (m *member) deliver(x *exchange, c *conn, response *message.Response) *message.Failure {
	defer func() {
		if x.end() {
			m.pool.put(c)
		} else {
			c.drop()
		}
	}()
	return x.deliver(response)
}

// Relay carries out the trip over an HTTP/1 connection to another worker, and
// closes it. That worker applies the tenant's timeouts.
func Relay(t *Trip, to *sock.Conn) *message.Failure {
	const patience = 24 * time.Hour
	defer to.Close()
	t.prepareBody()
	t.Attempts++
	x := t.begin(h1.NewClientConn(sock.NewStream(to, nil)), patience, patience)
	defer x.end()
	response, failure := x.roundTrip()
	if failure != nil {
		return failure
	}
	return x.deliver(response)
}
