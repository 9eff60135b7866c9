// Package acme gets certificates from CAs by ACME (RFC 8555), and proves hosts to them.
//
// It knows no store and no schedule. An order is a series of steps, each of which may
// be repeated, by another process too, given the order's URL and key. Every failure
// says what it bears on: the host, its registered domain, or the CA as a whole.
// What a CA or a host sends is bounded in size and time, and is checked before use.
package acme

import (
	"crypto/x509"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
)

// LetsEncrypt is the directory of that CA, and LetsEncryptStaging that of its test service.
const (
	LetsEncrypt        = "https://acme-v02.api.letsencrypt.org/directory"
	LetsEncryptStaging = "https://acme-staging-v02.api.letsencrypt.org/directory"
)

// The types of challenge.
const (
	HTTP01    = "http-01"
	TLSALPN01 = "tls-alpn-01"
	DNS01     = "dns-01"
)

// Options say where certificates are ordered, and how hosts are proved.
type Options struct {
	// Issuers are in order of preference. With none, ACME is off.
	Issuers []Issuer
	// Challenges are the types that may be used, in order of preference. The default
	// is HTTP01, TLSALPN01 and, where there is a DNS, DNS01.
	Challenges []string
	// DNS is nil where DNS01 works only by delegation to the fleet's DNS servers.
	DNS DNSProvider
	// HTTPPorts and TLSPorts are those at which the edge may be reached. The defaults are 80 and 443.
	HTTPPorts, TLSPorts []uint16
	// Unchecked has hosts ordered without a check that they point here.
	Unchecked bool
}

// On reports whether certificates are ordered.
func (o *Options) On() bool { return len(o.Issuers) > 0 }

// Allows reports whether a type of challenge may be used.
func (o *Options) Allows(kind string) bool {
	return len(o.Challenges) == 0 || slices.Contains(o.Challenges, kind)
}

// ChallengesFor returns the types that could prove a host or a wildcard, in order of preference.
// DNS01 would prove a host that does not point here, so a host has it only where it comes first.
func (o *Options) ChallengesFor(wildcard bool) []string {
	types := slices.Clone(o.Challenges)
	if len(types) == 0 {
		types = []string{HTTP01, TLSALPN01, DNS01}
	}
	byRecord := o.DNS != nil && (wildcard || types[0] == DNS01)
	return slices.DeleteFunc(types, func(kind string) bool { return kind == DNS01 && !byRecord || kind != DNS01 && wildcard })
}

// Issuer is a CA, and the account there.
type Issuer struct {
	Directory string
	// Roots are trusted for the CA's HTTPS. nil means the system's.
	Roots *x509.CertPool `json:"-"`
	Email string
	// KeyID and MACKey are the external account binding, if there is one.
	KeyID  string
	MACKey []byte
	// Profile names a kind of certificate that the CA offers.
	Profile string
	Limits  schedule.Limits
}
