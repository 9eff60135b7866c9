package control

import (
	"context"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/issuance"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// usesACME reports whether a domain's managed certificate comes by ACME, and not from the
// local CA. That is so also for one that ACME cannot prove, whose issuance then says why.
func (s *Service) usesACME(host string, managed *bool) bool {
	return s.options.ACME.On() && (!certs.Local(host) || strings.HasSuffix(host, ".test") && managed != nil && *managed)
}

// maxOrdered leaves over 4 KiB of a tenant's image for each certificate that comes by ACME. A CA
// chooses their size, and an image that outgrew its limit would get no more renewals.
const maxOrdered = 15_000

// boundOrdered refuses a draft that takes its tenant past maxOrdered, or further past it.
func (s *Service) boundOrdered(d *draft) *Refusal {
	ordered := func(document *tenant.Document) (count int) {
		for _, domain := range document.Domains {
			if !isFalse(domain.Managed) && s.usesACME(domain.Host, domain.Managed) {
				count++
			}
		}
		return count
	}
	if count := ordered(d.next); count > maxOrdered && (d.stored == nil || count > ordered(d.stored)) {
		return refuse(Invalid, "domains", "there are %d domains that may use ACME, and a tenant may have %d; split it into several tenants, or give some managed: false", count, maxOrdered)
	}
	return nil
}

func (s *Service) keepIssuing(ctx context.Context) {
	if s.options.ACME.On() {
		s.logger.Info("ACME is on; a name under .test uses it only with managed: true", "directory", s.options.ACME.Issuers[0].Directory)
		issuance.Run(ctx, issuance.Options{
			ACME: s.options.ACME, Resolver: acme.Resolver(s.options.Domains.Resolver), Store: s.store, Logger: s.logger,
			Zone: s.options.Domains.challengeZone(), PublishText: s.publishText,
			Publish: s.publishChallenges, Changed: s.certificateChanged, Tell: s.tellOfIssuance,
		})
	}
}

func (s *Service) tellOfIssuance(tx *store.Tx, host string, event wire.Event) error {
	if s.outbox == nil {
		return nil
	}
	row, err := tx.Domain(event.Tenant, host)
	if err == nil && row.Host != "" {
		d := s.newDescriber(tx)
		event.Domain = new(wire.Domain)
		*event.Domain, err = d.describe(row)
	}
	if err != nil {
		return err
	}
	return s.outbox.Add(tx, event)
}

// retryIssuance is issuance.Retry.
func (s *Service) retryIssuance(tx *store.Tx, hosts ...string) (found int, err error) {
	return issuance.Retry(tx, s.options.ACME, hosts...)
}

// Renewal selects certificates that came by ACME.
type Renewal = issuance.Renewal

// renewIssued is issuance.Renew.
func (s *Service) renewIssued(ctx context.Context, r Renewal) (count int, last time.Time, err error) {
	if !s.options.ACME.On() {
		return 0, last, refuse(Conflict, "", "ACME is off; start control with --acme-email or --acme-directory")
	}
	return issuance.Renew(ctx, s.store, s.options.ACME, r)
}

func forceRenewal(tx *store.Tx, i *store.Issuance, at time.Time) error {
	return issuance.RenewBy(tx, i, at)
}
