package acme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rfc "github.com/mholt/acmez/v3/acme"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	maxChainBytes  = 32 << 10
	maxChainLength = 8
	// clockSkew is how far ahead of control's clock a CA's may be.
	clockSkew = 10 * time.Minute
)

// NewKey returns a P-256 private key, as PEM.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func parseKey(text []byte) (crypto.Signer, error) {
	if block, _ := pem.Decode(text); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, errors.New("it is not a private key")
}

// Certificate is one that a CA has issued, for the host and the key that were asked for.
type Certificate struct {
	Pair    tenant.KeyPair
	Expires time.Time
	// ID names it to its CA, and is empty where it cannot be named.
	ID string
}

// readChain checks what a CA sent, and keeps only its certificates.
func readChain(text, key []byte, host string, now time.Time) (*Certificate, error) {
	if len(text) > maxChainBytes {
		return nil, fmt.Errorf("its chain has more than %d bytes", maxChainBytes)
	}
	pair, err := tls.X509KeyPair(text, key)
	if err != nil {
		return nil, err
	}
	leaf := pair.Leaf
	switch {
	case len(pair.Certificate) > maxChainLength:
		return nil, fmt.Errorf("its chain has more than %d certificates", maxChainLength)
	case !slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return strings.EqualFold(name, host) }):
		return nil, fmt.Errorf("it does not name %s", host)
	case !leaf.NotAfter.After(now), leaf.NotBefore.After(now.Add(clockSkew)):
		return nil, fmt.Errorf("it is valid from %s to %s; check control's clock", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	var chain []byte
	for _, der := range pair.Certificate {
		if _, err := x509.ParseCertificate(der); err != nil {
			return nil, err
		}
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	certificate := &Certificate{Pair: tenant.KeyPair{Cert: string(chain), Key: string(key)}, Expires: leaf.NotAfter}
	if len(leaf.AuthorityKeyId) > 0 {
		certificate.ID, _ = rfc.ARIUniqueIdentifier(leaf) // it is empty on failure
	}
	return certificate, nil
}
