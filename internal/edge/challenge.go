package edge

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/mutual"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// This file answers the challenges of ACME that control has published.

const tokenPath = "/.well-known/acme-challenge/"

// errProved ends a connection that has had its challenge certificate, and may have no more.
var errProved = errors.New("the connection was a CA's challenge")

// certificateService is a Server's.
type certificateService struct {
	certificateBreaker *breaker.Breaker
	// challenges is nil until one is asked for.
	challenges atomic.Pointer[challenges]
}

// challenges is one version of the bulletin. It does not change.
type challenges struct {
	version uint32
	tokens  map[hostToken][]byte
	proofs  map[string]*proof // by host
}

type hostToken struct{ host, token string }

// proof is a TLS-ALPN-01 challenge. Its key is made when it is first asked for.
type proof struct {
	answer string
	config func() (*tls.Config, error)
}

func (s *Server) openCertificates() {
	if s.Board != nil {
		s.certificateBreaker = breaker.New(&s.Board.Breakers, breaker.Certificates, probeCertificates)
	}
}

func probeCertificates() error {
	_, err := proofConfig("probe.invalid", "probe")
	return errors.Join(err, mutual.Probe())
}

// published returns the challenges, and parses them only if they have changed.
func (s *Server) published() *challenges {
	old := s.challenges.Load()
	if old == nil {
		old = new(challenges)
	}
	if s.Board == nil || old.version == s.Board.Challenges.Version() {
		return old
	}
	var list []wire.Challenge
	next := &challenges{tokens: map[hostToken][]byte{}, proofs: map[string]*proof{}}
	next.version, _ = s.Board.Challenges.Read(&list)
	for _, c := range list {
		switch known := old.proofs[c.Host]; {
		case c.Type == "http-01":
			next.tokens[hostToken{c.Host, c.Token}] = []byte(c.Answer)
		case c.Type != "tls-alpn-01":
		case known != nil && known.answer == c.Answer:
			next.proofs[c.Host] = known
		default:
			next.proofs[c.Host] = &proof{c.Answer, sync.OnceValues(func() (*tls.Config, error) { return proofConfig(c.Host, c.Answer) })}
		}
	}
	s.challenges.Store(next)
	return next
}

// tokenAnswer returns the key authorization that a request asks for, or nil.
func (s *Server) tokenAnswer(request *message.Request, host []byte) []byte {
	token, ok := bytes.CutPrefix(request.Target, []byte(tokenPath))
	if !ok || !request.Is("GET") && !request.Is("HEAD") {
		return nil
	}
	token, _, _ = bytes.Cut(token, []byte("?"))
	return s.published().tokens[hostToken{string(host), string(token)}]
}

// challengeAnswer returns the body that a published challenge asks for, or nil.
func (c *call) challengeAnswer() []byte {
	answer := c.server.tokenAnswer(c.request, c.host)
	if answer != nil {
		c.header = append(c.header,
			message.NewField([]byte("Content-Type"), []byte("text/plain")),
			message.NewField([]byte("Cache-Control"), []byte("no-store")))
	}
	return answer
}

// alpnChallenge returns a host's published TLS-ALPN-01 challenge, or nil.
func (s *Server) alpnChallenge(host []byte) *proof { return s.published().proofs[string(host)] }

// prove makes a challenge's handshake, and always returns an error. It takes turns, but
// no limit refuses it. tenant is nil where this worker does not serve the host.
func (s *session) prove(g *gate, tenant *Tenant, p *proof) error {
	if tenant != nil {
		s.entry.Join(s.server.accountOf(tenant), false)
	}
	if g.account = s.entry.Account(); g.account == nil {
		return errShed // it has been evicted
	}
	defer g.close()
	if g.resume(); tenant == nil {
		return s.showProof(g, p, nil)
	}
	var failure *message.Failure
	if g.crumb, failure = s.beginHandshake(tenant); failure != nil {
		return failure
	}
	err := s.showProof(g, p, tenant)
	s.endHandshake(tenant, g.crumb) // not deferred: a panic must leave it in place
	return err
}

func (s *session) showProof(g *gate, p *proof, tenant *Tenant) error {
	var name *board.Name
	if tenant != nil {
		name = &tenant.packed
	}
	var config *tls.Config
	if err := s.server.certificateBreaker.Run(name, func() (err error) {
		config, err = p.config()
		return err
	}); err != nil {
		return err
	}
	secure := tls.Server(g, config)
	if err := secure.Handshake(); err != nil {
		return err
	}
	_ = secure.CloseWrite()
	return errProved
}

// proofConfig returns what serves the certificate of RFC 8737, section 3.
func proofConfig(host, answer string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	digest, now := sha256.Sum256([]byte(answer)), time.Now()
	acmeIdentifier := pkix.Extension{
		Id: asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 31}, Critical: true,
		Value: append([]byte{asn1.TagOctetString, sha256.Size}, digest[:]...),
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ACME challenge"}, DNSNames: []string{host}, ExtraExtensions: []pkix.Extension{acmeIdentifier},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour), KeyUsage: x509.KeyUsageDigitalSignature,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		MinVersion:   tls.VersionTLS12, NextProtos: []string{"acme-tls/1"}, SessionTicketsDisabled: true,
	}, nil
}
