package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Holder returns the tenant that claimed exactly this canonical host, or "".
func (tx *Tx) Holder(host string) (string, error) {
	var name string
	_, err := tx.row(`SELECT tenant FROM claims WHERE host = $1`, []any{host}, &name)
	return name, err
}

// Vacater returns the tenant that has given up exactly this host in a change that
// has yet to land, or "". Some stages may still serve the host for it.
func (tx *Tx) Vacater(host string) (string, error) {
	var name string
	_, err := tx.row(`SELECT tenant FROM vacated WHERE host = $1`, []any{host}, &name)
	return name, err
}

// Claim gives a host to a tenant, and reports whether another may still serve it.
// It fails if the host has a holder.
func (tx *Tx) Claim(host, name string) (contested bool, err error) {
	tx.counters.Domains++
	if err := tx.exec(`INSERT INTO claims VALUES ($1, $2)`, host, name); err != nil {
		return false, err
	}
	if err := tx.holderChanged(host); err != nil {
		return false, err
	}
	vacater, err := tx.Vacater(host)
	if vacater == name {
		return false, tx.exec(`DELETE FROM vacated WHERE host = $1`, host)
	}
	return vacater != "", err
}

// Release frees a host that a tenant has claimed.
func (tx *Tx) Release(host, name string) error {
	tx.counters.Domains--
	if err := tx.exec(`DELETE FROM claims WHERE host = $1`, host); err != nil {
		return err
	}
	if err := tx.holderChanged(host); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO vacated VALUES ($1, $2) ON CONFLICT DO NOTHING`, host, name)
}

// Certificate is a host's managed certificate.
type Certificate struct {
	Host    string
	Pair    tenant.KeyPair
	RenewAt time.Time
}

// Certificate returns a host's managed certificate, and whether it has one.
func (tx *Tx) Certificate(host string) (tenant.KeyPair, bool, error) {
	var (
		chain  string
		sealed []byte
	)
	found, err := tx.row(`SELECT chain, sealed FROM certificates WHERE host = $1`, []any{host}, &chain, &sealed)
	if !found {
		return tenant.KeyPair{}, false, err
	}
	key, err := tx.unseal(sealed, "certificate", host)
	return tenant.KeyPair{Cert: chain, Key: string(key)}, err == nil, err
}

// SetCertificate adds or replaces a managed certificate.
func (tx *Tx) SetCertificate(c Certificate) error {
	return tx.exec(`INSERT INTO certificates VALUES ($1, $2, $3, $4)
		ON CONFLICT (host) DO UPDATE SET renew_at = $2, chain = $3, sealed = $4`,
		c.Host, c.RenewAt.UnixMilli(), c.Pair.Cert, tx.seal([]byte(c.Pair.Key), "certificate", c.Host))
}

// DueCertificates lists hosts whose certificates are due for renewal, most
// overdue first.
func (tx *Tx) DueCertificates(now time.Time, limit int) ([]string, error) {
	var (
		hosts []string
		host  string
	)
	err := tx.rows(`SELECT host FROM certificates WHERE renew_at <= $1 ORDER BY renew_at LIMIT $2`,
		[]any{now.UnixMilli(), limit}, []any{&host}, func() error {
			hosts = append(hosts, host)
			return nil
		})
	return hosts, err
}

// RenewCertificate replaces a managed certificate, and has nodes read its tenant
// again. A certificate outlasts its host's claim, since a stage may still serve the
// host or the change be rolled back; here is where an unclaimed one is removed.
func (tx *Tx) RenewCertificate(c Certificate) error {
	holder, err := tx.Holder(c.Host)
	if err != nil {
		return err
	}
	if holder == "" {
		return tx.exec(`DELETE FROM certificates WHERE host = $1`, c.Host)
	}
	if err := tx.SetCertificate(c); err != nil {
		return err
	}
	return tx.Relog(holder)
}
