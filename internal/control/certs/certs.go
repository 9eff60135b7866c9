// Package certs makes certificates with no outside party: the local CA's for
// development hosts, and the fleet CA's for control's admin address, whose TLS is
// here too.
//
// The local CA's root is name-constrained to localhost and test and excludes every
// IP address, so a client that trusts it trusts it for no real site.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	day          = 24 * time.Hour
	rootLifetime = 20 * 365 * day
	// leafLifetime is long, since nodes must serve on while control is down, and
	// under the 398 days that browsers allow.
	leafLifetime = 365 * day
	// backdate allows for a client whose clock is behind.
	backdate = time.Hour

	// RenewAfter is the age at which a leaf is to be replaced.
	RenewAfter = leafLifetime * 2 / 3
)

// Local reports whether the local authority signs a canonical host.
func Local(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, ".test")
}

// Authority signs leaves. It is safe for concurrent use.
type Authority struct {
	root *x509.Certificate
	key  crypto.PrivateKey
}

// Generate returns a new root certificate and its private key, as PEM for Load.
func Generate(now time.Time) ([]byte, error) {
	// Trust stores look roots up by subject, so each has its own.
	root := newRoot("Bulkhead local CA "+rand.Text()[:8], now)
	root.PermittedDNSDomainsCritical = true
	root.PermittedDNSDomains = []string{"localhost", "test"}
	root.ExcludedIPRanges = []*net.IPNet{
		{IP: make(net.IP, net.IPv4len), Mask: make(net.IPMask, net.IPv4len)},
		{IP: make(net.IP, net.IPv6len), Mask: make(net.IPMask, net.IPv6len)},
	}
	pair, err := sign(root, root, nil)
	return []byte(pair.Cert + pair.Key), err
}

// Load reads what Generate returned.
func Load(text []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("loading a certificate authority: %w", err)
	}
	return &Authority{root: pair.Leaf, key: pair.PrivateKey}, nil
}

// Root returns the certificate that clients are to trust, as PEM.
func (a *Authority) Root() []byte { return encode("CERTIFICATE", a.root.Raw) }

// Issue returns a new key and certificate for a host of which Local is true.
func (a *Authority) Issue(host string, now time.Time) (tenant.KeyPair, error) {
	if !Local(host) {
		return tenant.KeyPair{}, fmt.Errorf("the local CA does not sign %q, only names under .localhost and .test", host)
	}
	return sign(newLeaf(now, host), a.root, a.key)
}

// sign certifies a new P-256 key. With no signer, the new key signs for itself.
func sign(template, parent *x509.Certificate, signer crypto.PrivateKey) (tenant.KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tenant.KeyPair{}, err
	}
	if signer == nil {
		signer = key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return tenant.KeyPair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tenant.KeyPair{}, err
	}
	return tenant.KeyPair{Cert: string(encode("CERTIFICATE", certDER)), Key: string(encode("PRIVATE KEY", keyDER))}, nil
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
