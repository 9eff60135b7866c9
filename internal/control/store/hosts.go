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

// Claim gives a host to a tenant. It fails if the host has a holder.
func (tx *Tx) Claim(host, name string) error {
	tx.counters.Domains++
	return tx.exec(`INSERT INTO claims VALUES ($1, $2)`, host, name)
}

// Release frees a claimed host.
func (tx *Tx) Release(host string) error {
	tx.counters.Domains--
	return tx.exec(`DELETE FROM claims WHERE host = $1`, host)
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

// DeleteCertificate removes a host's managed certificate, if it has one.
func (tx *Tx) DeleteCertificate(host string) error {
	return tx.exec(`DELETE FROM certificates WHERE host = $1`, host)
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

// RenewCertificate replaces a managed certificate and moves its tenant to the
// end of the change log. It does nothing where the host no longer has one.
func (tx *Tx) RenewCertificate(c Certificate) error {
	if _, found, err := tx.Certificate(c.Host); !found {
		return err
	}
	if err := tx.SetCertificate(c); err != nil {
		return err
	}
	return tx.exec(`UPDATE documents SET seq = $1 WHERE kind = 'tenant' AND name = (SELECT tenant FROM claims WHERE host = $2)`,
		tx.nextSeq(), c.Host)
}
