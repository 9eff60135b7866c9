package translate

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxChain = 16

// keyPair is a checked chain and key. It is immutable, and shared between tenants.
type keyPair struct {
	leaf *x509.Certificate
	// chain is DER, leaf first. key is PKCS#8, or nil where it was redacted.
	chain, key []byte
	// names holds what the leaf covers, sorted.
	names []string
}

// Many tenants may share a wildcard certificate or a CA, and checking an RSA key
// takes longer than the rest of a translation.
var (
	pairCache = newCache[tenant.KeyPair, *keyPair](256)
	caCache   = newCache[string, []byte](32)
)

// maxCachedPair keeps a few outsize chains from filling memory.
const maxCachedPair = 64 << 10

func newCache[K comparable, V any](size int) func() *lru.Cache[K, V] {
	return sync.OnceValue(func() *lru.Cache[K, V] {
		cache, err := lru.New[K, V](size)
		if err != nil {
			panic(err) // Only a size below one is refused.
		}
		return cache
	})
}

// loadPair is parsePair behind the cache.
func loadPair(text tenant.KeyPair) (*keyPair, error) {
	if pair, ok := pairCache().Get(text); ok {
		return pair, nil
	}
	pair, err := parsePair(text)
	if err == nil && len(text.Cert)+len(text.Key) <= maxCachedPair {
		pairCache().Add(text, pair)
	}
	return pair, err
}

// loadCA returns the DER of a bundle's certificates, one after another.
func loadCA(text string) ([]byte, error) {
	if bundle, ok := caCache().Get(text); ok {
		return bundle, nil
	}
	certificates, err := parseCertificates(text)
	if err != nil {
		return nil, err
	}
	bundle := concatenate(certificates)
	caCache().Add(text, bundle)
	return bundle, nil
}

// parsePair returns a keyError where the fault is with the key.
func parsePair(text tenant.KeyPair) (*keyPair, error) {
	text = text.Separated()
	if text.Cert == "" {
		return nil, errors.New("the certificate is missing; give it beside its key")
	}
	certificates, err := parseCertificates(text.Cert)
	if err != nil {
		return nil, err
	}
	if len(certificates) > maxChain {
		return nil, fmt.Errorf("the chain has %d certificates, and may have %d; keep only the leaf and its issuers", len(certificates), maxChain)
	}
	pair := &keyPair{}
	candidates := certificates
	if !tenant.IsRedacted(text.Key) {
		var public crypto.PublicKey
		if public, pair.key, err = parseKey(text.Key); err != nil {
			return nil, err
		}
		candidates = slices.DeleteFunc(slices.Clone(certificates), func(c *x509.Certificate) bool { return !sameKey(c.PublicKey, public) })
	}
	if len(candidates) == 0 {
		return nil, keyError("the key fits no certificate in the chain; use the key that this certificate was issued for")
	}
	pair.leaf = slices.MaxFunc(candidates, compareLeaves)
	pair.chain = concatenate(orderChain(pair.leaf, certificates))
	pair.names = subjectNames(pair.leaf)
	slices.Sort(pair.names)
	return pair, nil
}

func sameKey(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

// compareLeaves ranks certificates that could each be the leaf: any other above
// a CA's, then a renewal above what it renews.
func compareLeaves(a, b *x509.Certificate) int {
	switch {
	case a.IsCA == b.IsCA:
		return a.NotAfter.Compare(b.NotAfter)
	case a.IsCA:
		return -1
	}
	return 1
}

// orderChain returns the leaf, then each issuer in turn, then any other CAs,
// which may be cross-signed ones that old clients need. Repeats and other
// leaves are left out.
func orderChain(leaf *x509.Certificate, all []*x509.Certificate) []*x509.Certificate {
	chain := []*x509.Certificate{leaf}
	unused := func(c *x509.Certificate) bool {
		return !slices.ContainsFunc(chain, c.Equal) && !sameKey(c.PublicKey, leaf.PublicKey)
	}
	for {
		next := slices.IndexFunc(all, func(c *x509.Certificate) bool { return issued(c, chain[len(chain)-1]) && unused(c) })
		if next < 0 {
			break
		}
		chain = append(chain, all[next])
	}
	for _, c := range all {
		if c.IsCA && unused(c) {
			chain = append(chain, c)
		}
	}
	return chain
}

// issued goes by names and key identifiers. Verifying signatures is for clients.
func issued(issuer, subject *x509.Certificate) bool {
	if len(issuer.SubjectKeyId) > 0 && len(subject.AuthorityKeyId) > 0 && !bytes.Equal(issuer.SubjectKeyId, subject.AuthorityKeyId) {
		return false
	}
	return bytes.Equal(issuer.RawSubject, subject.RawIssuer)
}

func concatenate(certificates []*x509.Certificate) []byte {
	var der []byte
	for _, c := range certificates {
		der = append(der, c.Raw...)
	}
	return der
}

// subjectNames returns the hosts of a certificate, spelt as domains are.
func subjectNames(leaf *x509.Certificate) []string {
	var names []string
	for _, name := range leaf.DNSNames {
		// Clients do not take a DNS name for an address.
		if _, err := netip.ParseAddr(name); err != nil {
			names = append(names, strings.ToLower(name))
		}
	}
	for _, address := range leaf.IPAddresses {
		names = append(names, address.String())
	}
	return names
}

// covers reports whether clients accept the leaf for a canonical host, or for
// every host of a wildcard.
func (p *keyPair) covers(host string) bool {
	_, found := slices.BinarySearch(p.names, host)
	if _, parent, ok := strings.Cut(host, "."); ok && !found {
		_, found = slices.BinarySearch(p.names, "*."+parent)
	}
	return found
}

// preference is lowest for the pair to offer first: RSA signs far more slowly.
func (p *keyPair) preference() int {
	return slices.Index([]x509.PublicKeyAlgorithm{x509.ECDSA, x509.Ed25519, x509.RSA}, p.leaf.PublicKeyAlgorithm)
}
