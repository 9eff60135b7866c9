package translate

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// maxDomainPairs bounds the pairs that a handshake has to choose from.
const maxDomainPairs = 4

// Certificates returns the leaves of a domain's own pairs, in the order in which
// they are written. They are shared, and must not be changed.
func Certificates(domain tenant.Domain) ([]*x509.Certificate, error) {
	var leaves []*x509.Certificate
	for _, own := range ownPairs("", domain) {
		pair, err := loadPair(own.KeyPair)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, pair.leaf)
	}
	return leaves, nil
}

// placedPair is a pair, with the paths of its two fields.
type placedPair struct {
	tenant.KeyPair
	certPath, keyPath string
}

func ownPairs(path string, domain tenant.Domain) []placedPair {
	var pairs []placedPair
	if domain.Cert != "" || domain.Key != "" {
		pairs = append(pairs, placedPair{tenant.KeyPair{Cert: domain.Cert, Key: domain.Key}, path + ".cert", path + ".key"})
	}
	for i, pair := range domain.Certificates {
		at := tenant.IndexPath(path+".certificates", i)
		pairs = append(pairs, placedPair{pair, at + ".cert", at + ".key"})
	}
	return pairs
}

func (t *translation) domains(domains []tenant.Domain) {
	t.hosts = make(map[string]*fb.DomainT, len(domains))
	t.stored = map[string]uint32{}
	written := make(map[string][]placedPair, len(domains))
	for i, domain := range domains {
		path := tenant.IndexPath("domains", i)
		host, err := tenant.CanonicalHost(domain.Host)
		if err != nil {
			t.fail(path+".host", "%v", err)
			continue
		}
		pairs := ownPairs(path, domain)
		earlier, again := written[host]
		switch {
		case again && (len(earlier) == 0 || len(pairs) == 0):
			t.fail(path+".host", "the host %q is listed twice; remove one, unless each has a certificate of its own", host)
			continue
		case len(earlier)+len(pairs) > maxDomainPairs:
			t.fail(path, "the host %q has over %d certificates; keep one of each key type", host, maxDomainPairs)
			pairs = nil
		}
		if written[host] = append(earlier, pairs...); !again {
			t.hosts[host] = &fb.DomainT{Host: host}
			t.out.Domains = append(t.out.Domains, t.hosts[host])
			t.grow(len(host))
		}
	}
	for _, domain := range t.out.Domains {
		// Control sends a pair only where it is to win.
		if text, sent := t.managed[domain.Host]; sent {
			t.managedCertificate(domain, text)
		} else if t.ownCertificates(domain, written[domain.Host]); len(domain.KeyPairs) == 0 {
			t.size += managedSize
		}
	}
	slices.SortFunc(t.out.Domains, func(a, b *fb.DomainT) int { return strings.Compare(a.Host, b.Host) })
}

// withhold takes hosts out of a finished translation, so that routes may still name them.
func (t *translation) withhold(hosts []string) {
	for _, host := range hosts {
		delete(t.hosts, host)
	}
	t.out.Domains = slices.DeleteFunc(t.out.Domains, func(d *fb.DomainT) bool { return t.hosts[d.Host] == nil })
}

func (t *translation) ownCertificates(domain *fb.DomainT, written []placedPair) {
	var pairs []*keyPair
	for _, placed := range written {
		pair := t.pair(placed)
		switch {
		case pair == nil:
		case !pair.covers(domain.Host):
			t.fail(placed.certPath, "%s", uncovered(pair.leaf, domain.Host))
		default:
			pairs = append(pairs, pair)
		}
	}
	slices.SortStableFunc(pairs, func(a, b *keyPair) int { return a.preference() - b.preference() })
	for _, pair := range pairs {
		if index := t.store(pair); !slices.Contains(domain.KeyPairs, index) {
			domain.KeyPairs = append(domain.KeyPairs, index)
		}
	}
}

func (t *translation) managedCertificate(domain *fb.DomainT, text tenant.KeyPair) {
	// No other tenant has this pair, so it would only crowd the cache.
	pair, err := parsePair(text)
	if err == nil && pair.key == nil {
		err = errors.New("its key is redacted")
	}
	if err != nil {
		t.fail("", "the managed certificate of %q is unusable: %v", domain.Host, err)
		return
	}
	domain.KeyPairs = []uint32{t.store(pair)}
}

// parsedPair is what came of parsing a pair's text.
type parsedPair struct {
	pair *keyPair
	err  error
}

// pair returns a pair in parsed form, or reports what is wrong and returns nil.
func (t *translation) pair(placed placedPair) *keyPair {
	if t.exhausted() {
		return nil
	}
	parsed, ok := t.pairs[placed.KeyPair]
	if !ok {
		if t.pairs == nil {
			t.pairs = map[tenant.KeyPair]parsedPair{}
		}
		parsed.pair, parsed.err = loadPair(placed.KeyPair)
		t.pairs[placed.KeyPair] = parsed
	}
	switch {
	case errors.As(parsed.err, new(keyError)):
		t.fail(placed.keyPath, "%v", parsed.err)
	case parsed.err != nil:
		t.fail(placed.certPath, "%v", parsed.err)
	case parsed.pair.key == nil && !t.trustRedacted:
		t.fail(placed.keyPath, "the key is redacted; give the private key itself")
	default:
		return parsed.pair
	}
	return nil
}

// store returns the index of a pair in the image, adding it if it is new.
func (t *translation) store(pair *keyPair) uint32 {
	index, ok := t.stored[string(pair.chain)]
	if !ok {
		index = uint32(len(t.out.KeyPairs))
		t.stored[string(pair.chain)] = index
		t.out.KeyPairs = append(t.out.KeyPairs, &fb.KeyPairT{Chain: pair.chain, Key: pair.key})
		t.grow(len(pair.chain) + len(pair.key))
	}
	return index
}

func uncovered(leaf *x509.Certificate, host string) string {
	const shown = 3
	names := subjectNames(leaf)
	if len(names) == 0 {
		return fmt.Sprintf("the certificate has no subject alternative names, and clients ignore its common name; issue it again with %q as one", host)
	}
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, tenant.Quote(name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return fmt.Sprintf("the certificate does not cover %q, only %s; use one that names this host", host, list)
}
