package control

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// givenDomain is what a document says of one host's certificate.
type givenDomain struct {
	host    string
	managed *bool
	// own is that of the first of its certificates to expire. It and digest are zero where it has none.
	own    store.Term
	digest string
}

func hasOwnCertificate(d tenant.Domain) bool { return d.Cert != "" || len(d.Certificates) > 0 }

// pairsOf returns the pairs of a host, which is listed once or more.
func pairsOf(listed []tenant.Domain) (pairs []tenant.KeyPair) {
	for _, d := range listed {
		if d.Cert != "" {
			pairs = append(pairs, tenant.KeyPair{Cert: d.Cert, Key: d.Key})
		}
		pairs = append(pairs, d.Certificates...)
	}
	return pairs
}

// outlineOf returns all but own, which is costly to find.
func outlineOf(listed []tenant.Domain) givenDomain {
	g := givenDomain{host: listed[0].Host}
	for _, d := range listed {
		g.managed = cmp.Or(g.managed, d.Managed)
	}
	var chains string
	for _, pair := range pairsOf(listed) {
		chains += pair.Cert
	}
	g.digest = digestOf(chains)
	return g
}

func digestOf(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// readGiven counts a certificate that this release cannot read as long expired, so that it
// costs only its own domain.
func readGiven(listed []tenant.Domain) givenDomain {
	g := outlineOf(listed)
	if g.digest == "" {
		return g
	}
	leaves, err := translate.Certificates(tenant.Domain{Certificates: pairsOf(listed)})
	if err != nil {
		g.own.Begins, g.own.Expires = time.Unix(1, 0), time.Unix(1, 0)
		return g
	}
	g.own = termOf(slices.MinFunc(leaves, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }))
	return g
}

func termOf(leaf *x509.Certificate) store.Term {
	return store.Term{Issuer: leaf.Issuer.String(), Begins: leaf.NotBefore, Expires: leaf.NotAfter}
}

// termOfChain reads a managed certificate, which has its leaf first.
func termOfChain(host, chain string) (store.Term, error) {
	if block, _ := pem.Decode([]byte(chain)); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			return termOf(leaf), nil
		}
	}
	return store.Term{}, fmt.Errorf("the stored certificate of %s is damaged", host)
}

// alteredDomains returns those of next that stored lacks, or certifies otherwise. Either may be nil.
func alteredDomains(stored, next *tenant.Document) (altered []givenDomain) {
	before, after := domainsByHost(stored), domainsByHost(next)
	for _, host := range hostsOf(next) {
		same := slices.EqualFunc(before[host], after[host], func(a, b tenant.Domain) bool {
			return a.Cert == b.Cert && slices.Equal(a.Certificates, b.Certificates) && isTrue(a.Managed) == isTrue(b.Managed) && isFalse(a.Managed) == isFalse(b.Managed)
		})
		if !same {
			altered = append(altered, readGiven(after[host]))
		}
	}
	return altered
}

func isTrue(b *bool) bool  { return b != nil && *b }
func isFalse(b *bool) bool { return b != nil && !*b }

// keptPairs holds the domains of the versions that kept imports are in, so that each is read once.
type keptPairs map[uint64]map[string][]tenant.Domain

// of returns a host's pair in a version; of several, the one that most clients take.
func (k keptPairs) of(tx *store.Tx, host string, version uint64) (tenant.KeyPair, error) {
	if k[version] == nil {
		document, err := readVersion(tx, version)
		if err != nil {
			return tenant.KeyPair{}, err
		}
		k[version] = domainsByHost(document)
	}
	pairs := pairsOf(k[version][host])
	leaves, err := translate.Certificates(tenant.Domain{Certificates: pairs})
	if len(leaves) == 0 {
		return tenant.KeyPair{}, err
	}
	return pairs[max(0, slices.IndexFunc(leaves, func(leaf *x509.Certificate) bool { return leaf.PublicKeyAlgorithm == x509.RSA }))], nil
}
