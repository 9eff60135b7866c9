package translate

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// derive returns a tenant's value for one purpose. No value tells anything of another.
// Origins store what it gives, so it must never change.
func derive(seed []byte, purpose, name string, life uint64) []byte {
	mac := hmac.New(sha256.New, seed)
	_, _ = fmt.Fprintf(mac, "%s\x00%s\x00%d", purpose, name, life)
	return mac.Sum(nil)
}

// EdgeID returns what origins know a tenant's requests by, at one version of its id.
func EdgeID(seed []byte, name string, life uint64, version int) string {
	return hex.EncodeToString(derive(seed, fmt.Sprint("edge id ", version), name, life)[:16])
}

// IDVersion returns the version of its edge id that a tenant uses.
func IDVersion(d *tenant.Document) int {
	if d.Egress == nil {
		return 1
	}
	return max(d.Egress.IDVersion, 1)
}

func (t *translation) credentials(d *tenant.Document, in Inputs) {
	if len(in.Seed) > 0 {
		t.out.Secret, t.out.EdgeId = derive(in.Seed, "secret", d.Name, in.Life), EdgeID(in.Seed, d.Name, in.Life, IDVersion(d))
	}
}
