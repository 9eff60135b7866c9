package edge

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/mutual"
)

// This file keeps what a connection has shown, and takes that along where a request is relayed.

// credentials are a session's.
type credentials struct {
	// standing is nil on a connection that is under no policy's terms.
	standing atomic.Pointer[standing]
	// The rest is from the handshake, if this worker made it. solicited says that it asked
	// for a certificate.
	presented []*x509.Certificate
	suite     uint16
	solicited bool
}

// standing is how a connection fares under a policy's terms. It does not change.
type standing struct {
	terms string
	mutual.Verdict
}

// takeCredentials follows a handshake, and verifies in the tenant's turn. Where that
// fails, the first request tries again and reports it.
func (s *session) takeCredentials(g *gate, secure *tls.Conn, tenant *Tenant, policy *tlsPolicy) {
	state := secure.ConnectionState()
	s.presented, s.suite, s.solicited, s.peer.Vouched = state.PeerCertificates, state.CipherSuite, policy.clients != nil, true
	if len(s.presented) > 0 {
		g.resume()
	}
	for _, certificate := range s.presented {
		s.entry.Hold(mutual.Memory(certificate))
	}
	_, _ = s.judge(tenant, policy, time.Now())
}

// judge sets and returns the connection's standing under a policy.
func (s *session) judge(tenant *Tenant, policy *tlsPolicy, now time.Time) (*standing, *message.Failure) {
	var held *standing
	if policy.terms != "" {
		held = &standing{policy.terms, mutual.Verdict{Flaw: mutual.Missing}}
	}
	if policy.clients != nil && len(s.presented) > 0 {
		err := s.server.certificateBreaker.Run(&tenant.packed, func() error {
			check, err := policy.check()
			if err == nil {
				held.Verdict = check.Judge(s.presented, now)
			}
			return err
		})
		if err != nil {
			return nil, &message.Failure{Cause: message.SwitchedOff, Hint: "client certificates cannot be checked at present", Err: err}
		}
	}
	s.standing.Store(held)
	return held, nil
}

// standingUnder returns a TLS connection's standing under a policy, given the one that it
// has. It is nil only for a policy with no terms.
func (c *call) standingUnder(policy *tlsPolicy, held *standing) (*standing, *message.Failure) {
	switch same := held == nil && policy.terms == "" || held != nil && held.terms == policy.terms; {
	case same && (held == nil || !held.Lapsed(c.start)):
		return held, nil
	case same:
	case c.serverName != string(c.host):
		return nil, errOtherPolicy
	// From here on, the policy has changed since the handshake.
	case !policy.permits(c.peer.TLS, c.suite), policy.needsCertificate() && !c.solicited:
		c.leave()
		return nil, errOtherPolicy
	case policy.clients != nil && !c.solicited:
		c.leave() // the client may have a certificate to show
	}
	return c.judge(c.tenant, policy, c.start)
}

// A relayed request starts with its client's identity, and then a voucher: a digit for
// the flaw, and the terms. It counts only with Peer.Vouched, which says that the sender
// has removed any that the client wrote.
const voucherName = "X-Forwarded-Tls-Standing"

func isVoucher(field message.Field) bool { return message.EqualFold(field.Name, voucherName) }

// vouch readies a request's header to be relayed.
func (c *call) vouch() {
	if !c.peer.Vouched || c.vouched {
		return
	}
	c.vouched, c.request.Header = true, slices.DeleteFunc(c.request.Header, isVoucher)
	held := c.standing.Load()
	if held == nil {
		return
	}
	if held.Lapsed(c.start) {
		c.leave()
		return // which gets 421, and a verdict on the next connection
	}
	voucher := message.Field{Name: []byte(voucherName), Value: append([]byte{'0' + byte(held.Flaw)}, held.terms...)}
	c.request.Header = slices.Concat(held.Identity, message.Header{voucher}, c.request.Header)
}

// takeVoucher gives a relay the standing of its client's connection.
func (c *call) takeVoucher() {
	var held *standing
	header := c.request.Header
	if at := slices.IndexFunc(header, isVoucher); at >= 0 && len(header[at].Value) > 0 {
		voucher := header[at].Value
		held = &standing{string(voucher[1:]), mutual.Verdict{Flaw: mutual.Flaw(voucher[0] - '0')}}
		for _, field := range header[:at] {
			held.Identity = append(held.Identity, message.NewField(bytes.Clone(field.Name), bytes.Clone(field.Value)))
		}
		c.request.Header = slices.Delete(header, 0, at+1)
	}
	c.standing.Store(held)
}
