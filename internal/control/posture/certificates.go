package posture

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Certificate is the one that a domain serves.
type Certificate struct {
	Host, Tenant string
	// Expires is zero where the domain has none.
	Expires time.Time
	// Unread says that control has yet to look at the domain.
	Unread bool
	// Managed says that control is to get the next one, and Troubled that this is late or has failed.
	Managed, Troubled bool
}

// Certificate makes the checks that are FromCertificates, for one domain.
func (r *Review) Certificate(c Certificate) {
	if c.Expires.IsZero() && !c.Unread {
		return
	}
	r.certificates++
	left := c.Expires.Sub(r.now)
	if left > r.certificateEnd || left > 0 && c.Managed && !c.Troubled {
		return
	}
	f := wire.Finding{
		ID: expiringCerts, Subject: "tenant/" + c.Tenant, Part: c.Host,
		Problem: "The certificate of " + c.Host + " expires in " + span(left) + ".",
		Fix:     "Give the domain a new `cert` and `key`, or have it renewed by ACME: control's `--acme-email`, and no `managed: false`.",
	}
	if left <= 0 {
		f.Problem = "The certificate of " + c.Host + " expired " + r.ago(c.Expires) + "."
	}
	if host := argument(c.Host); c.Unread {
		f.State, f.Problem, f.Fix = wire.PostureUnknown, "Control has yet to read the certificate of "+c.Host+".", "Check again shortly."
	} else if c.Managed {
		f.Fix = "See why it was not renewed with `bulkhead certs " + host + "`, and then run `bulkhead certs retry " + host + "`."
	}
	r.find(f, "domain/"+c.Host)
}

func (r *Review) sumUpCertificates() {
	r.saw(expiringCerts, count(r.certificates, "certificate")+" checked. Each has at least "+span(r.certificateEnd)+" left, or is being renewed.")
}
