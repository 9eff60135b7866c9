package edge

import (
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/trace"
)

// exportSpan ends the request's span, if it has one. Queries, bodies and the details of
// failures are left out, as they can hold secrets.
func (c *call) exportSpan(failure *message.Failure, took time.Duration) {
	if !c.joinTrace().Recorded {
		return
	}
	span := trace.Span{Part: c.part, Start: c.start, Took: took, Name: "HTTP", Attributes: make([]slog.Attr, 0, 40)}
	add := func(attrs ...slog.Attr) { span.Attributes = append(span.Attributes, attrs...) }
	switch method := string(c.request.Method); method {
	case "CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "QUERY", "TRACE":
		span.Name = method
		add(slog.String("http.request.method", method))
	default: // a client could make up any number of names
		add(slog.String("http.request.method", "_OTHER"), slog.String("http.request.method_original", method))
	}
	if c.routed {
		span.Name += " " + string(c.route.Name())
		add(slog.String("http.route", string(c.route.Name())))
	}
	span.Attributes = c.appendEdgeAttributes(c.appendHTTPAttributes(span.Attributes))
	for i, spent := range c.phases(took) {
		if spent.Took > 0 {
			add(slog.Float64("bulkhead.phase."+phase.Phase(i).String()+"_ms", milliseconds(spent.Took)))
		}
	}

	// A client's error is none of a server span's, but a response that the edge cut short is.
	problem := strconv.Itoa(c.client.status)
	span.Failed = c.client.status >= 500
	if failure != nil {
		problem = failure.Cause.String()
		span.Failed = span.Failed || failure.Cause.Status() >= 500
		add(slog.String("bulkhead.cause", problem))
	}
	if span.Failed {
		add(slog.String("error.type", problem))
	}
	c.server.Tracer.End(&span)
}

// appendHTTPAttributes appends what OpenTelemetry's conventions ask of a server.
func (c *call) appendHTTPAttributes(attrs []slog.Attr) []slog.Attr {
	scheme, port := "http", 80
	if c.secure {
		scheme, port = "https", 443
	}
	_, named := message.CutPort(c.request.Host)
	if number, err := strconv.ParseUint(string(named), 10, 16); err == nil {
		port = int(number)
	}
	version := c.version().String()
	if c.version() == message.HTTP2 {
		version = strings.TrimSuffix(version, ".0")
	}
	if c.tenant != nil { // else the host may be any text
		attrs = append(attrs, slog.String("server.address", string(c.host)), slog.Int("server.port", port))
	}
	return append(attrs,
		slog.String("url.scheme", scheme),
		slog.String("url.path", string(c.rawPath())),
		slog.Int("http.response.status_code", c.client.status),
		slog.Int64("http.request.body.size", c.trip.Received),
		slog.Int64("http.response.body.size", c.client.sent),
		slog.String("client.address", c.clientAddress().String()),
		slog.String("network.peer.address", c.peer.Addr.Addr().String()),
		slog.Int("network.peer.port", int(c.peer.Addr.Port())),
		slog.String("network.protocol.version", version),
		slog.String("user_agent.original", string(c.request.Header.Find("User-Agent"))))
}

func (c *call) appendEdgeAttributes(attrs []slog.Attr) []slog.Attr {
	attrs = append(attrs, slog.String("bulkhead.request_id", string(c.client.id)), slog.Int("bulkhead.worker", c.server.Seat))
	if c.tenant != nil {
		attrs = append(attrs, slog.String("bulkhead.tenant", c.tenant.name))
	}
	if c.cached.Result != 0 {
		attrs = append(attrs, slog.String("bulkhead.cache", c.cached.Result.String()))
	}
	if event, reached := c.verdict(); reached {
		attrs = append(attrs, slog.String("bulkhead.waf", verdictNames[event]))
	}
	if c.trip.Attempts > 0 {
		attrs = append(attrs, slog.String("bulkhead.origin", string(c.trip.Origin)), slog.Int("bulkhead.attempts", c.trip.Attempts))
	}
	return attrs
}
