package edge

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shownText bounds a body or an action's value in an explanation.
const shownText = 1 << 10

// Explain serves a request as a connection from peer would, and writes into out what
// the call then holds. The Directory's tenants must be on a network that is Stubbed.
func (s *Server) Explain(peer message.Peer, request *message.Request, out *wire.Explanation) {
	var client transcript
	c := newCall(newSession(s, Arrival{Peer: peer}), request, &client)
	c.explained = true
	c.arrive()
	failure := c.follow()
	c.finish(failure)
	defer c.release()
	if out.ClientIP = c.clientAddress().String(); c.tenant != nil {
		if c.explainDomain(out); out.Handshake != "" {
			return
		}
	}
	if c.routed {
		out.Route = &wire.ExplainedRoute{Name: string(c.route.Name()), Pattern: string(c.path.Normal[:c.match.Fixed])}
		if out.HTTPSRedirect = c.needsHTTPS(); c.match.Wildcard {
			out.Route.Pattern += "*"
		}
		c.explainFirewall(out)
		c.explainRules(out)
		c.explainSettings(out)
	}
	if failure == nil && c.trip.Attempts > 0 {
		out.Forward = c.explainTrip()
		return
	}
	if out.Response = &client.ExplainedResponse; failure != nil {
		out.Response.Error = failure.Detail()
	}
}

func (c *call) explainDomain(out *wire.Explanation) {
	var domain fb.Domain
	if c.tenant.image.FindDomain(c.host, &domain) < 0 {
		return
	}
	out.Domain = string(domain.Host())
	policy := c.tenant.tlsPolicy(domain.TlsPolicy())
	var asks []string
	if policy.minVersion > tls.VersionTLS12 {
		asks = append(asks, tls.VersionName(policy.minVersion)+" or later")
	}
	if len(policy.hsts) > 0 {
		asks = append(asks, "HSTS "+string(policy.hsts))
	}
	switch {
	case policy.needsCertificate() && c.peer.TLS != 0:
		asks = append(asks, "a client certificate is required: without a valid one the answer is 403, and the rest assumes one")
	case policy.needsCertificate():
		asks = append(asks, "a client certificate is required")
	case policy.clients != nil:
		asks = append(asks, "a client certificate is asked for")
	}
	if out.TLS = strings.Join(asks, "; "); c.peer.TLS != 0 && c.peer.TLS < policy.minVersion {
		out.Handshake = fmt.Sprintf("the domain's policy refuses %s", tls.VersionName(c.peer.TLS))
	}
}

func (c *call) explainTrip() *wire.ExplainedForward {
	var group fb.Group
	c.tenant.image.Groups(&group, int(c.plan.group))
	out := &wire.ExplainedForward{OriginGroup: string(group.Name()), Target: string(c.trip.Request.Target), Headers: headerLines(c.trip.Request.Header)}
	first := math.MaxInt
	for i := range group.OriginsLength() {
		var origin fb.Origin
		group.Origins(&origin, i)
		host := c.request.Host
		if c.trip.KeepHost {
			host = c.trip.Request.Host
		} else if len(origin.HostHeader()) > 0 {
			host = origin.HostHeader()
		}
		first = min(first, int(origin.Priority()))
		out.Origins = append(out.Origins, wire.ExplainedOrigin{
			URL: string(origin.Url()), Host: string(host), Priority: int(origin.Priority()), Weight: int(origin.Weight()),
			Zone: string(origin.Zone()),
		})
	}
	for i := range out.Origins {
		out.Origins[i].Standby = out.Origins[i].Priority > first
	}
	return out
}

func headerLines(header message.Header) []wire.HeaderLine {
	lines := make([]wire.HeaderLine, len(header))
	for i, field := range header {
		lines[i] = wire.HeaderLine{Name: string(field.Name), Value: string(field.Value)}
	}
	return lines
}

// transcript is a message.Responder that keeps the start of a response.
type transcript struct{ wire.ExplainedResponse }

func (t *transcript) Head(response *message.Response) error {
	t.Status, t.Headers = response.Status, headerLines(response.Header)
	return nil
}

func (t *transcript) Write(piece []byte) error {
	t.Body += string(piece[:min(len(piece), shownText-len(t.Body))])
	return nil
}

func (*transcript) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errors.ErrUnsupported
}

func (*transcript) Interim(*message.Response) error { return nil }
func (*transcript) Flush() error                    { return nil }
func (*transcript) End(message.Header) error        { return nil }
func (*transcript) Abort()                          {}
func (*transcript) Watch(sock.Watcher)              {}
