package translate

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Sketch is Image with no certificates for the domains, which are most of its cost. The
// result answers requests as the tenant does, and can complete no handshake.
func Sketch(d *tenant.Document, version uint64) ([]byte, error) {
	bare := *d
	bare.Domains = slices.Clone(d.Domains)
	for i, domain := range bare.Domains {
		bare.Domains[i] = tenant.Domain{Host: domain.Host, TLS: domain.TLS}
	}
	return Image(&bare, Inputs{Version: version})
}
