package store

import (
	"database/sql"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Term says who gave a certificate, and for when. It is zero for no certificate.
type Term struct {
	Issuer          string
	Begins, Expires time.Time
}

// Import is the certificate that a tenant last gave for a host, and that was good then. It
// outlasts the domain. The certificate itself is in the version with the ID Version.
type Import struct {
	Term
	Version uint64
	// Digest tells its text from any other's.
	Digest string
	// Outranks is the digest of the managed certificate that the host had when it was given.
	Outranks string
}

// Import returns the zero Import where there is none.
func (tx *Tx) Import(name, host string) (i Import, err error) {
	var begins, expires int64
	_, err = tx.row(`SELECT version_id, digest, issuer, begins, expires, outranks FROM imports WHERE tenant = $1 AND host = $2`,
		[]any{name, host}, &i.Version, &i.Digest, &i.Issuer, &begins, &expires, &i.Outranks)
	i.Begins, i.Expires = moment(begins), moment(expires)
	return i, err
}

// SaveImport adds or replaces one.
func (tx *Tx) SaveImport(name, host string, i Import) error {
	return tx.exec(`INSERT INTO imports VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (tenant, host) DO UPDATE SET version_id = $3, digest = $4, issuer = $5, begins = $6, expires = $7, outranks = $8`,
		name, host, i.Version, i.Digest, i.Issuer, milliseconds(i.Begins), milliseconds(i.Expires), i.Outranks)
}

// Chain returns a host's managed certificate without its key, or "", and whether it came by ACME.
func (tx *Tx) Chain(host string) (chain string, byACME bool, err error) {
	var renewAt int64
	_, err = tx.row(`SELECT chain, renew_at FROM certificates WHERE host = $1`, []any{host}, &chain, &renewAt)
	return chain, renewAt == NotLocal.UnixMilli(), err
}

// Domain sums up one domain of a stored tenant, so that lists, counts and timers read no document.
type Domain struct {
	Host, Tenant string
	// Managed and Own are what the document says.
	Managed *bool
	Own     Term

	// State is empty until the document has been read, for a domain that is older than the table.
	State   wire.CertificateState
	Trouble bool
	// Serves says which certificate it has, and Expires until when.
	Serves  string
	Expires time.Time
	// Due is when time alone may change any of this, or zero.
	Due time.Time
	// Told stands for the last warning that the webhook was given.
	Told string
}

func (tx *Tx) domains(where string, args ...any) (list []Domain, err error) {
	var (
		d                          Domain
		managed                    sql.NullBool
		begins, ends, expires, due int64
	)
	into := []any{&d.Host, &d.Tenant, &managed, &d.Own.Issuer, &begins, &ends, &d.State, &d.Trouble, &d.Serves, &expires, &due, &d.Told}
	err = tx.rows(`SELECT host, tenant, managed, own_issuer, own_begins, own_expires, state, trouble, serves, expires, due, told
		FROM domains WHERE `+where, args, into, func() error {
		d.Own.Begins, d.Own.Expires, d.Expires, d.Due = moment(begins), moment(ends), moment(expires), moment(due)
		if d.Managed = nil; managed.Valid {
			d.Managed = new(managed.Bool)
		}
		list = append(list, d)
		return nil
	})
	return list, err
}

// Domain returns the zero Domain where the tenant does not list the host.
func (tx *Tx) Domain(name, host string) (Domain, error) {
	return first(tx.domains(`host = $1 AND tenant = $2`, host, name))
}

// Listings returns a host as the first few tenants list it. All but one at most are pending.
func (tx *Tx) Listings(host string, limit int) ([]Domain, error) {
	return tx.domains(`host = $1 ORDER BY tenant LIMIT $2`, host, limit)
}

// Domains lists, in order of host and tenant, those after a pair of the two. It ignores filter.Tenant.
func (tx *Tx) Domains(filter wire.DomainFilter, host, name string, limit int) ([]Domain, error) {
	const page = `(host, tenant) > ($1, $2) ORDER BY host, tenant LIMIT $3`
	switch {
	case filter.Trouble:
		return tx.domains(`trouble AND (state = $4 OR $4 = '') AND `+page, host, name, limit, filter.State)
	case filter.State != "":
		return tx.domains(`state = $4 AND `+page, host, name, limit, filter.State)
	}
	return tx.domains(page, host, name, limit)
}

// ExpiringDomains lists those with a certificate, the first to expire first.
func (tx *Tx) ExpiringDomains(limit int) ([]Domain, error) {
	return tx.domains(`expires > 0 ORDER BY expires LIMIT $1`, limit)
}

// DueDomains lists those with a Due, the earliest first, whether or not it has come.
func (tx *Tx) DueDomains(limit int) ([]Domain, error) {
	return tx.domains(`due > 0 ORDER BY due, tenant LIMIT $1`, limit)
}

// MakeDomainsDue has every domain looked at again.
func (tx *Tx) MakeDomainsDue() error { return tx.exec(`UPDATE domains SET due = 1 WHERE due <> 1`) }

// NoteACME records whether domains are summed up with ACME on, and reports whether that is a change.
func (tx *Tx) NoteACME(on bool) (changed bool, err error) {
	count, err := tx.count(`UPDATE domain_settings SET acme = $1 WHERE acme <> $1`, on)
	return count > 0, err
}

// DomainClass is what domains are counted by.
type DomainClass struct {
	State   wire.CertificateState
	Trouble bool
}

// DomainTally is a number for each class: totals, or changes that are yet to be added to them.
type DomainTally map[DomainClass]int

// SaveDomain replaces a domain as it was, which is zero for a new one, and notes that in tally.
func (tx *Tx) SaveDomain(was, d *Domain, tally DomainTally) error {
	tally[DomainClass{was.State, was.Trouble}]--
	tally[DomainClass{d.State, d.Trouble}]++
	managed := sql.NullBool{Bool: d.Managed != nil && *d.Managed, Valid: d.Managed != nil}
	return tx.exec(`INSERT INTO domains VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
		ON CONFLICT (host, tenant) DO UPDATE SET managed = $3, own_issuer = $4, own_begins = $5, own_expires = $6,
			state = $7, trouble = $8, serves = $9, expires = $10, due = $11, told = $12`,
		d.Host, d.Tenant, managed, d.Own.Issuer, milliseconds(d.Own.Begins), milliseconds(d.Own.Expires),
		d.State, d.Trouble, d.Serves, milliseconds(d.Expires), milliseconds(d.Due), d.Told)
}

// RemoveDomain removes one, and notes that in tally.
func (tx *Tx) RemoveDomain(was *Domain, tally DomainTally) error {
	tally[DomainClass{was.State, was.Trouble}]--
	return tx.exec(`DELETE FROM domains WHERE host = $1 AND tenant = $2`, was.Host, was.Tenant)
}

// AddDomainTally adds changes to the totals.
func (tx *Tx) AddDomainTally(tally DomainTally) error {
	for class, change := range tally {
		if class.State == "" || change == 0 {
			continue
		}
		err := tx.exec(`INSERT INTO domain_counts VALUES ($1, $2, $3) ON CONFLICT (state, trouble) DO UPDATE SET hosts = domain_counts.hosts + $3`,
			class.State, class.Trouble, change)
		if err != nil {
			return err
		}
	}
	return nil
}

// DomainTotals returns the totals. It reads a row for each class.
func (tx *Tx) DomainTotals() (DomainTally, error) {
	var (
		class DomainClass
		hosts int
	)
	totals := DomainTally{}
	return totals, tx.rows(`SELECT state, trouble, hosts FROM domain_counts`, nil, []any{&class.State, &class.Trouble, &hosts}, func() error {
		totals[class] = hosts
		return nil
	})
}
