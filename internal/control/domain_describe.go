package control

import (
	"cmp"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// describer tells how domains stand in one transaction.
type describer struct {
	*Service
	tx  *store.Tx
	now time.Time
	// edge is nil until it has been read.
	edge *edgeNames
	// listed holds the domains of the version with the ID version.
	listed  map[string][]tenant.Domain
	version uint64
}

func (s *Service) newDescriber(tx *store.Tx) describer {
	return describer{Service: s, tx: tx, now: time.Now()}
}

// listing returns the domains of a version's document by host, and remembers the last.
func (d *describer) listing(version uint64, document *tenant.Document) map[string][]tenant.Domain {
	if d.version != version {
		d.version, d.listed = version, domainsByHost(document)
	}
	return d.listed
}

// complete fills in what the document says of a domain that has never been reviewed.
func (d *describer) complete(domain *store.Domain) (g givenDomain, version uint64, err error) {
	head, err := d.tx.Head(wire.TenantRef(domain.Tenant))
	var document *tenant.Document
	if err == nil && head.VersionID != d.version {
		document, err = readVersion(d.tx, head.VersionID)
	}
	if err != nil {
		return g, 0, err
	}
	if listed := d.listing(head.VersionID, document)[domain.Host]; listed != nil {
		g = readGiven(listed)
	}
	domain.Managed, domain.Own = g.managed, g.own
	return g, head.VersionID, nil
}

func (d *describer) choose(domain *store.Domain) (*choice, error) {
	c := d.newChoice(domain.Host, domain.Managed, d.now)
	c.own = domain.Own
	if err := c.loadKept(d.tx, domain.Tenant, domain.Host, present(c.own)); err != nil {
		return c, err
	}
	return c, c.loadManaged(d.tx, domain.Host)
}

func (d *describer) describe(domain store.Domain) (wire.Domain, error) {
	described := wire.Domain{Host: domain.Host, Tenant: domain.Tenant}
	if domain.State == "" {
		if _, _, err := d.complete(&domain); err != nil {
			return described, err
		}
	}
	var err error
	if domain.State == wire.CertificatePending {
		var proof store.Proof
		proof, err = d.tx.Proof(domain.Tenant, domain.Host)
		described = describeProof(&proof)
	} else {
		var c *choice
		if c, err = d.choose(&domain); err == nil {
			described.Certificate, _, err = d.assess(domain.Host, c)
		}
	}
	if err != nil {
		return described, err
	}
	records, err := d.records(&domain)
	described.Records = append(described.Records, records...)
	return described, err
}

// assess describes the certificate of a host that is served, and reports whether someone has to act.
func (d *describer) assess(host string, c *choice) (_ wire.Certificate, trouble bool, err error) {
	term, winner := c.term(), c.winner()
	described := wire.Certificate{State: wire.CertificateValid, Source: wire.SourceTenant, Issuer: term.Issuer, Expires: term.Expires}
	fix := "give the domain a new cert and key"
	switch {
	case winner == servesNone:
		described = wire.Certificate{State: wire.CertificateNone}
	case winner == servesManaged && c.byACME:
		described.Source, fix = wire.SourceACME, "give the domain a cert and key, or have ACME renew it"
	case winner == servesManaged:
		described.Source, fix = wire.SourceLocalCA, "see control's log for why it was not renewed"
	}
	if c.wanted() {
		i, err := d.tx.Issuance(host)
		if err != nil {
			return described, false, err
		}
		addIssuance(&described, &i)
	} else if c.ordered {
		described.NextAttempt, described.Note = endBegins(term), "ACME replaces it near its end, or at once with managed: true"
	}
	trouble = described.LastError != "" || present(term) && !c.now.Before(c.warnFrom())
	switch {
	case present(term) && !c.valid(term):
		described.State, described.LastError = wire.CertificateExpired, "the certificate has expired; "+cmp.Or(described.LastError, fix)
	case winner == servesNone && c.refused:
		described.LastError = "managed is false, so this domain serves plain HTTP only; give it a cert and key"
	case winner == servesNone && !c.ordered:
		described.LastError = "with ACME off, only names under .localhost and .test get a certificate automatically, " +
			"so this domain serves plain HTTP only; give it a cert and key, or start control with --acme-email"
	case described.Source == wire.SourceLocalCA && !c.ordered && !c.refused && d.usesACME(host, new(true)):
		described.Note = "a name under .test gets its certificate by ACME only with managed: true"
	case described.Source == wire.SourceACME && !c.ordered:
		described.Note = "it will not be renewed, since ACME is off for this domain; " + fix
	case winner == servesKept && !present(c.own):
		described.Note = "the tenant's last certificate serves until ACME has replaced it"
	case winner != servesOwn && present(c.own) && c.ending(c.own) && described.Source != wire.SourceACME:
		described.Note = "the certificate that the tenant gives is at or near its end, so a later one serves"
	case winner == servesOwn && trouble && !c.ordered:
		described.Note = "the certificate is near its end; " + fix
	}
	return described, trouble, nil
}

// addIssuance tells how the order of a host's next certificate stands.
func addIssuance(described *wire.Certificate, i *store.Issuance) {
	if described.LastError = i.LastError; i.State == store.IssuanceIssued {
		described.NextAttempt = i.RenewAt
	} else if i.Holder == "" && i.State != store.IssuanceUnsupported {
		described.NextAttempt = i.Due
	}
	if i.State == store.IssuanceWaiting {
		described.Note = wire.CheckNote
	}
	if described.State == wire.CertificateNone {
		described.State = cmp.Or(map[store.IssuanceState]wire.CertificateState{
			store.IssuanceWaiting:     wire.CertificateWaiting,
			store.IssuanceFailed:      wire.CertificateFailed,
			store.IssuanceUnsupported: wire.CertificateNone,
		}[i.State], wire.CertificateIssuing)
	}
}
