// Package mutual judges clients' certificates, and describes them to origins.
//
// It uses neither disk nor network. What a client presents costs a bounded number of
// signature checks, and no text of a certificate can split a header.
package mutual

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const (
	// maxDepth bounds a verified chain, from the client's certificate to the trusted CA.
	maxDepth = 5
	// What a client may present at all.
	maxPresented, maxPresentedSize = 10, 32 << 10
	// maxHint bounds the names of CAs that a handshake sends.
	maxHint = 16 << 10
	// nameMemory is what an allowed name takes, besides its text.
	nameMemory = 96
)

// Flaw is why a client has no verified certificate. The numbers travel between workers.
type Flaw uint8

// The flaws. Sound is none.
const (
	Sound Flaw = iota
	Missing
	Untrusted
	Expired
	WrongUse
	TooDeep
	Revoked
	WrongName
)

var hints = [...]string{
	Missing:   "this site needs a client certificate",
	Untrusted: "the client certificate is not from a CA that this site trusts",
	Expired:   "the client certificate or one of its issuers has expired, or is not valid yet",
	WrongUse:  "the client certificate is not for client authentication",
	TooDeep:   "the client certificate's chain is over 5 long",
	Revoked:   "the client certificate or one of its issuers has been revoked",
	WrongName: "the client certificate has no name that this site allows",
}

// Refusal returns the answer to a client with a flaw.
func (f Flaw) Refusal() *message.Failure {
	return message.Refusal(message.Forbidden, hints[min(int(f), len(hints)-1)])
}

// Verdict is what a Check made of a client. It does not change.
type Verdict struct {
	Flaw Flaw
	// Identity describes the certificate, and is empty where there was none.
	Identity message.Header
	// Until is when a chain that is Sound expires, and otherwise zero.
	Until time.Time
}

// Lapsed reports whether a verdict has to be made again.
func (v *Verdict) Lapsed(now time.Time) bool { return !v.Until.IsZero() && now.After(v.Until) }

// Check is a policy's test of certificates. It is safe for concurrent use.
type Check struct {
	config *fb.ClientCheck
	roots  *x509.CertPool
	// names has the allowed ones as they were written, and hosts in lower case.
	names, hosts map[string]bool
	// Hint has the CAs to name in a handshake. It is nil where any certificate will do,
	// or the names are too long.
	Hint *x509.CertPool
	// Size estimates the bytes that the Check holds beyond its image.
	Size int
}

// NewCheck parses a policy's CAs. It keeps config.
func NewCheck(config *fb.ClientCheck) (*Check, error) {
	authorities, err := x509.ParseCertificates(config.CaBytes())
	if err != nil {
		return nil, fmt.Errorf("the CAs of client certificates: %w", err)
	}
	c, hint := &Check{config: config, roots: x509.NewCertPool(), names: map[string]bool{}, hosts: map[string]bool{}}, 0
	for _, authority := range authorities {
		c.roots.AddCert(authority)
		hint += len(authority.RawSubject)
		c.Size += Memory(authority)
	}
	if config.Enforced() && hint <= maxHint {
		c.Hint = c.roots
	}
	for i := range config.NamesLength() {
		name := string(config.Names(i))
		c.names[name], c.hosts[strings.ToLower(name)] = true, true
		c.Size += nameMemory + 2*len(name)
	}
	return c, nil
}

// Memory estimates the bytes that a parsed certificate takes.
func Memory(certificate *x509.Certificate) int { return 2<<10 + 4*len(certificate.Raw) }

// Admits reports whether a policy serves a client with this flaw.
func Admits(config *fb.ClientCheck, flaw Flaw) bool {
	if flaw == Missing {
		return !config.Needed()
	}
	return flaw == Sound || !config.Enforced()
}

var errOversized = errors.New("the client presented over 10 certificates, or over 32 KiB of them")

// Bound is the VerifyPeerCertificate of a handshake that asks for certificates.
func Bound(presented [][]byte, _ [][]*x509.Certificate) error {
	size := 0
	for _, certificate := range presented {
		size += len(certificate)
	}
	if len(presented) > maxPresented || size > maxPresentedSize {
		return errOversized
	}
	return nil
}

// Judge gives the verdict on what a client presented, its own certificate first. The
// handshake has shown that it holds that one's key.
func (c *Check) Judge(presented []*x509.Certificate, now time.Time) Verdict {
	if len(presented) == 0 {
		return Verdict{Flaw: Missing}
	}
	chain, flaw := c.verify(presented, now)
	if flaw != Sound {
		return Verdict{Flaw: flaw, Identity: describe(presented, false)}
	}
	first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return Verdict{Identity: describe(chain, true), Until: first.NotAfter}
}

func (c *Check) verify(presented []*x509.Certificate, now time.Time) ([]*x509.Certificate, Flaw) {
	options := x509.VerifyOptions{
		Roots: c.roots, Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	// With one issuer of each name, the search for a chain cannot branch.
	issuers := presented[1:]
	for i, issuer := range issuers {
		if !slices.ContainsFunc(issuers[:i], func(other *x509.Certificate) bool { return bytes.Equal(other.RawSubject, issuer.RawSubject) }) {
			options.Intermediates.AddCert(issuer)
		}
	}
	chains, err := presented[0].Verify(options)
	if err != nil {
		return nil, flawOf(err)
	}
	if chains = slices.DeleteFunc(chains, func(chain []*x509.Certificate) bool { return slices.ContainsFunc(chain, c.revoked) }); len(chains) == 0 {
		return nil, Revoked
	}
	switch shortest := slices.MinFunc(chains, func(a, b []*x509.Certificate) int { return len(a) - len(b) }); {
	case len(shortest) > maxDepth:
		return nil, TooDeep
	case !c.allows(presented[0]):
		return nil, WrongName
	default:
		return shortest, Sound
	}
}

func flawOf(err error) Flaw {
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case ok && invalid.Reason == x509.Expired:
		return Expired
	case ok && invalid.Reason == x509.IncompatibleUsage:
		return WrongUse
	}
	return Untrusted
}

func (c *Check) revoked(certificate *x509.Certificate) bool {
	return image.Revoked(c.config, image.NewRevocation(certificate.RawIssuer, certificate.SerialNumber))
}

func (c *Check) allows(leaf *x509.Certificate) bool {
	if len(c.names) == 0 || c.names[leaf.Subject.CommonName] {
		return true
	}
	for kind, name := range alternativeNames(leaf) {
		if c.names[name] {
			return true
		}
		if kind != dnsName {
			continue
		}
		host := []byte(strings.ToLower(name))
		if wildcard, _ := image.AppendWildcard(nil, host); c.hosts[string(host)] || c.hosts[string(wildcard)] {
			return true
		}
	}
	return false
}
