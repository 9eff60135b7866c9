package edge

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/recent"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// account puts a finished request into the counters, its tenant's recent errors and
// tails, and the access log.
func (c *call) account(failure *message.Failure, took time.Duration) {
	counters := &c.server.Self.Counters
	counters.CountResponse(c.client.status, took)
	counters.Events[board.BytesSent].Add(uint64(c.client.sent))
	if c.trip.Received > 0 {
		counters.Events[board.BytesReceived].Add(uint64(c.trip.Received))
	}
	if failure != nil {
		counters.Failures[failure.Cause].Add(1)
		// Scanners and impatient clients would push out the errors that matter.
		if c.tenant != nil && failure.Cause != message.ClientGone && failure.Cause != message.NoRoute {
			c.recordError(failure, took)
		}
	}
	if failure == nil && c.scripted {
		c.recordSkipped(took)
	}
	if c.tenant != nil {
		c.server.Self.Load.Callers.Add(c.tenant.Pulse)
		c.takePulse(failure, took)
		c.tally(failure, took)
		if failure == nil && c.client.status >= 500 && !c.maintenance {
			c.recordError(nil, took)
		}
		if watches := c.watches(); len(watches) > 0 {
			c.tell(watches, failure, took)
		}
	}
	if c.server.Tracer != nil {
		c.exportSpan(failure, took)
	}
	log := c.server.Log
	if c.policy != nil || c.firewallError != nil {
		if c.countVerdict(); log == nil {
			log = c.verdictLog()
		}
	}
	if log != nil {
		var tenant *board.Name
		if c.tenant != nil {
			tenant = &c.tenant.packed
		}
		log.Run(tenant, func() { log.Add(c.start, c.logLine(failure, took)) })
	}
}

const (
	// A client that leaves sooner than outwaited says nothing of the origin's speed.
	outwaited = 250 * time.Millisecond
	// With a body over largeUpload, the wait for the origin is the client's doing.
	largeUpload = 64 << 10
)

// takePulse counts the request for or against its tenant's release. What the client
// or the node's load made fail is left out.
func (c *call) takePulse(failure *message.Failure, took time.Duration) {
	sample := board.Sample{At: board.At(c.start) + board.Time(took), Latency: c.trip.Waiting, Route: board.OtherRoute}
	switch {
	case failure == nil:
		sample.Failed = c.client.status >= 500 && !c.maintenance
	case failure.Cause == message.ClientGone && c.trip.Waiting > 0:
		sample.Failed = c.client.status >= 500
	case failure.Cause == message.ClientGone && c.trip.Attempts > 0 && took >= outwaited:
		sample.Latency = took
	case failure.Cause.Culprit() == message.Origin, failure.Cause.Culprit() == message.TenantConfig:
		sample.Failed = true
	default:
		return
	}
	// On a troubled worker, the wait may be for a neighbour.
	if c.trip.Received > largeUpload || board.Time(c.server.Self.Advice.TroubledUntil.Load()) > sample.At-board.Time(took) {
		sample.Latency = 0
	}
	if c.routed {
		sample.Route = uint8(min(c.match.Route, board.OtherRoute))
	}
	if c.weighCache(&sample) {
		c.tenant.Pulse.Count(sample)
	}
}

// Maintenance reports whether a route is a deliberate maintenance page: a `respond`
// of 503 with a Retry-After header. Its answers are not errors.
func Maintenance(route *fb.Route) bool {
	var respond fb.Respond
	if route.Group() >= 0 || route.Respond(&respond) == nil || respond.Status() != 503 {
		return false
	}
	var field fb.Header
	for i := range respond.HeadersLength() {
		if respond.Headers(&field, i); bytes.EqualFold(field.Name(), []byte("Retry-After")) {
			return true
		}
	}
	return false
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (s *Server) recordHandshakeError(tenant *Tenant, start time.Time, host string, err error) {
	recent.Add(s.Errors, &tenant.packed, &wire.EdgeError{
		Time: start, Host: host, Cause: message.Unloadable.String(), Culprit: message.Edge.String(),
		Detail: "TLS handshake for " + host + ": " + err.Error(), Life: tenant.Life(),
	})
}

// logLine returns the request's line. Queries are left out, as they often hold secrets.
func (c *call) logLine(failure *message.Failure, took time.Duration) []slog.Attr {
	attrs := make([]slog.Attr, 0, 24)
	text := func(key string, value []byte) {
		if len(value) > 0 {
			attrs = append(attrs, slog.String(key, string(value)))
		}
	}
	text("request_id", c.client.id)
	attrs = c.appendTrace(attrs)
	if c.tenant != nil {
		attrs = append(attrs, slog.String("tenant", c.tenant.name))
	}
	attrs = append(attrs, slog.String("client_ip", c.clientAddress().String()), slog.String("peer", c.peer.Addr.String()))
	text("method", c.request.Method)
	text("host", c.request.Host[bytes.LastIndexByte(c.request.Host, '@')+1:])
	text("path", c.rawPath())
	attrs = append(attrs, slog.String("protocol", "HTTP/"+c.version().String()))
	if c.peer.TLS != 0 {
		attrs = append(attrs, slog.String("tls", strings.TrimPrefix(tls.VersionName(c.peer.TLS), "TLS ")))
	}
	attrs = append(attrs, slog.Int("status", c.client.status), slog.Int64("bytes_in", c.trip.Received),
		slog.Int64("bytes_out", c.client.sent), slog.Float64("duration_ms", milliseconds(took)))
	if c.routed {
		text("route", c.route.Name())
		text("rules", c.appendMatched(nil))
		text("actions", c.appendRuns(nil))
	}
	if c.cached.Result != 0 {
		attrs = append(attrs, slog.String("cache", c.cached.Result.String()))
	}
	if text("origin", c.trip.Origin); c.trip.Attempts > 0 {
		attrs = append(attrs, slog.Int("attempts", c.trip.Attempts), slog.Float64("connect_ms", milliseconds(c.trip.Connecting)))
	}
	if c.trip.Waiting > 0 {
		attrs = append(attrs, slog.Float64("first_byte_ms", milliseconds(c.trip.Waiting)))
	}
	if failure != nil {
		attrs = append(attrs, slog.String("error", failure.Cause.String()), slog.String("error_detail", failure.Detail()))
	}
	text("referer", withoutSecrets(c.request.Header.Find("Referer")))
	text("user_agent", c.request.Header.Find("User-Agent"))
	return c.appendVerdict(attrs)
}

// withoutSecrets returns a URL less its user, query and fragment.
func withoutSecrets(text []byte) []byte {
	if end := bytes.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	if bytes.IndexByte(text, '@') < 0 {
		return text
	}
	parsed, err := url.Parse(string(text))
	if err != nil {
		return nil
	}
	parsed.User = nil
	return []byte(parsed.String())
}
