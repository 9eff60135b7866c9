package control

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

// provedAbove reports whether a tenant holds the wildcard that covers a host, or has shown
// that it owns a name above it. No name reaches past a public suffix.
func provedAbove(tx *store.Tx, name, host string) (bool, error) {
	if isAddress(host) {
		return false, nil
	}
	for below := host; !isApex(below); {
		label, parent, found := strings.Cut(below, ".")
		if !found {
			break
		}
		if below == host && label != "*" {
			if held, err := holdsInEarnest(tx, name, "*."+parent); held || err != nil {
				return true, err
			}
		}
		for _, above := range []string{parent, "*." + parent} {
			if proof, err := tx.Proof(name, above); proof.State == store.ProofShown || err != nil {
				return true, err
			}
		}
		below = parent
	}
	return false, nil
}

// holdsInEarnest does not count a name of the local CA's, which any tenant may take.
func holdsInEarnest(tx *store.Tx, name, host string) (bool, error) {
	holder, err := tx.Holder(host)
	if holder != name || !certs.Local(host) {
		return holder == name, err
	}
	row, err := tx.Domain(name, host)
	return isTrue(row.Managed), err
}
