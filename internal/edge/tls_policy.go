package edge

import (
	"crypto/tls"
	"fmt"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/mutual"
	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// This file holds each request to its domain's TLS policy as that is now. The handshake
// is no proof: it may have been for another host, or under an earlier version.

var (
	errOtherPolicy = message.Refusal(message.Misdirected, "that host has another TLS policy than this connection; open a new one")
	errNeedsTLS    = message.Refusal(message.Forbidden, "this site needs a client certificate, and so HTTPS")
)

// tlsPolicy is a domain's. The zero value asks nothing.
type tlsPolicy struct {
	hsts []byte
	// terms is the same for policies that ask the same of a connection, and empty for nothing.
	terms      string
	minVersion uint16
	suites     []uint16
	// clients is nil where no certificate is asked for. check parses its CAs, once.
	clients *fb.ClientCheck
	check   func() (*mutual.Check, error)
}

var noTLSPolicy tlsPolicy

// tlsPolicy returns the policy with the number that a domain holds.
func (t *Tenant) tlsPolicy(number uint32) *tlsPolicy {
	index := int(number) - 1
	if index < 0 {
		return &noTLSPolicy
	}
	if policy := t.tlsPolicies.get(index); policy != nil {
		return policy
	}
	var config fb.TLSPolicy
	t.image.TlsPolicies(&config, index)
	policy := &tlsPolicy{hsts: config.Hsts(), terms: string(config.Terms()), minVersion: config.MinVersion(), clients: config.Clients(nil)}
	for i := range config.CipherSuitesLength() {
		policy.suites = append(policy.suites, config.CipherSuites(i))
	}
	if policy.clients != nil {
		policy.check = sync.OnceValues(func() (*mutual.Check, error) {
			check, err := mutual.NewCheck(policy.clients)
			if err == nil {
				t.grow(check.Size)
			}
			return check, err
		})
	}
	return t.tlsPolicies.keep(index, t.image.TlsPoliciesLength(), policy)
}

// configure makes a handshake follow the policy. No certificate fails it, since a 403
// can say what is wrong and an alert cannot.
func (p *tlsPolicy) configure(config *tls.Config) error {
	config.MinVersion, config.CipherSuites = max(p.minVersion, tls.VersionTLS12), image.CipherSuites
	if p.suites != nil {
		config.CipherSuites = p.suites
	}
	if p.clients == nil {
		return nil
	}
	check, err := p.check()
	if err == nil {
		config.ClientAuth, config.ClientCAs, config.VerifyPeerCertificate = tls.RequestClientCert, check.Hint, mutual.Bound
	}
	return err
}

// permits reports whether a handshake under the policy could have agreed on these.
func (p *tlsPolicy) permits(version, suite uint16) bool {
	return version >= p.minVersion && (version >= tls.VersionTLS13 || p.suites == nil || slices.Contains(p.suites, suite))
}

func (p *tlsPolicy) needsCertificate() bool { return p.clients != nil && p.clients.Needed() }

// vetting is a call's.
type vetting struct {
	// identity is what the request's header says of its client's certificate.
	identity message.Header
	// vouched says that the header is ready to be relayed.
	vouched bool
}

// certified reports whether the request came with a client certificate.
func (c *call) certified() bool { return len(c.identity) > 0 }

// findTLSPolicy does what must precede every answer, a refusal too.
func (c *call) findTLSPolicy() {
	if c.tenant == nil || !c.tenant.policed {
		return
	}
	var domain fb.Domain
	if c.secure && c.tenant.image.FindDomain(c.host, &domain) >= 0 {
		c.client.hsts = c.tenant.tlsPolicy(domain.TlsPolicy()).hsts
	}
	if !c.trusted && c.conn != nil { // or a rule that several domains share could believe them
		c.request.Header = slices.DeleteFunc(c.request.Header, func(f message.Field) bool {
			return f.Known == message.Forwarding && mutual.Claims(f)
		})
	}
}

// meetTLSPolicy refuses a request that its domain's policy does not admit, and otherwise
// puts the client's identity into its header. It may be called twice for a request.
func (c *call) meetTLSPolicy(domain *fb.Domain) *message.Failure {
	held := c.standing.Load()
	if held == nil && domain.TlsPolicy() == 0 {
		return nil
	}
	policy := c.tenant.tlsPolicy(domain.TlsPolicy())
	if policy.clients != nil && c.conn != nil {
		c.identity, c.request.Header = nil, slices.DeleteFunc(c.request.Header, mutual.Claims)
	}
	if c.peer.TLS == 0 {
		if policy.needsCertificate() && !c.redirects(domain) {
			return errNeedsTLS
		}
		return nil
	}
	if c.conn == nil { // a request that is only tried or explained has no client to judge
		return nil
	}
	held, failure := c.standingUnder(policy, held)
	if failure == nil && policy.clients != nil && !mutual.Admits(policy.clients, held.Flaw) {
		c.leave() // only a new connection can bring another certificate
		failure = held.Flaw.Refusal()
	}
	if failure == nil && policy.clients != nil {
		c.identity, c.request.Hop = held.Identity, nil // whose room these fields take
		for _, field := range c.identity {
			field.Known = message.Other // as Forwarding it would be the client's claim, and be dropped
			c.request.Header = append(c.request.Header, field)
		}
	}
	return failure
}

// redirects reports whether a plain request will only be sent to HTTPS.
func (c *call) redirects(domain *fb.Domain) bool {
	var found fb.Route
	match, ok := route.Find(c.tenant.image, domain, c.path.Normal, c.secure)
	return ok && !c.secure && c.tenant.image.Routes(&found, match.Route) && found.HttpsRedirect()
}

var hstsName = []byte("Strict-Transport-Security")

// setHSTS replaces what the origin or a rule said.
func setHSTS(response *message.Response, value []byte) {
	response.Header = slices.DeleteFunc(response.Header, func(f message.Field) bool { return message.EqualFold(f.Name, "Strict-Transport-Security") })
	response.Header = append(response.Header, message.Field{Name: hstsName, Value: value})
}

func (*Server) tasteTLSPolicies(t *Tenant, step func()) error {
	for i := range t.image.TlsPoliciesLength() {
		step()
		policy := t.tlsPolicy(uint32(i + 1))
		err := policy.configure(new(tls.Config))
		if err == nil && policy.clients != nil {
			check, _ := policy.check()
			err = check.Try()
		}
		if err != nil {
			return fmt.Errorf("a TLS policy cannot be used: %w", err)
		}
	}
	return nil
}
