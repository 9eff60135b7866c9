package control

import (
	"crypto/x509"
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// offeredPairs returns the pairs that a tenant's token sends with their keys. One that is
// stored proves nothing, since the operator may have given it for another host.
func (c *change) offeredPairs() map[string][]tenant.KeyPair {
	if c.actor.Tenant == "" || c.note != "" {
		return nil
	}
	offered := map[string][]tenant.KeyPair{}
	for _, domain := range c.draft.next.Domains {
		for _, pair := range pairsOf([]tenant.Domain{domain}) {
			if (c.host == "" || c.host == domain.Host) && !tenant.IsRedacted(pair.Key) {
				offered[domain.Host] = append(offered[domain.Host], pair)
			}
		}
	}
	return offered
}

// vouchesFor reports whether an offered pair of a host chains to one of roots. Validation
// has seen that it covers the host, and that its key fits.
func (d *draft) vouchesFor(host string, roots *x509.CertPool) bool {
	if vouched, known := d.vouched[host]; known || d.offered[host] == nil {
		return vouched
	}
	if d.vouched == nil {
		d.vouched = map[string]bool{}
	}
	d.vouched[host] = slices.ContainsFunc(d.offered[host], func(pair tenant.KeyPair) bool {
		leaves, err := translate.Certificates(tenant.Domain{Cert: pair.Cert, Key: pair.Key})
		if err != nil {
			return false
		}
		intermediates := x509.NewCertPool()
		intermediates.AppendCertsFromPEM([]byte(pair.Cert))
		_, err = leaves[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
		return err == nil
	})
	return d.vouched[host]
}
