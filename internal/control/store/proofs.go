package store

import (
	"strings"
	"time"
)

// ProofState is how a tenant's right to a host stands.
type ProofState string

// The states of a proof. They are stored.
const (
	// ProofPending is a host that the tenant lists, and neither holds nor serves.
	ProofPending ProofState = "pending"
	// ProofDropped was pending until the tenant stopped listing it. No earlier version may serve it.
	ProofDropped ProofState = "dropped"
	// ProofShown is a host that the tenant holds, and has shown to be its own.
	ProofShown ProofState = "shown"
	// ProofSettled was let through by other means, or has been given up. Only its token still counts.
	ProofSettled ProofState = "settled"
)

// Proof is a tenant's bid for a host. State is empty where it has never had to make one.
type Proof struct {
	Tenant, Host string
	State        ProofState
	// Token is the text that the host's record must hold, from the time Issued.
	Token  string
	Issued time.Time
	// Since is when control began to look for it, and Due when it next does.
	Since, Due time.Time
	LastError  string
}

// Unproved reports whether the tenant must not serve the host.
func (p *Proof) Unproved() bool { return p.State == ProofPending || p.State == ProofDropped }

func (tx *Tx) proofs(where string, args ...any) (list []Proof, err error) {
	var (
		p                  Proof
		issued, since, due int64
	)
	err = tx.rows(`SELECT tenant, host, state, token, issued, since, due, last_error FROM proofs WHERE `+where, args,
		[]any{&p.Tenant, &p.Host, &p.State, &p.Token, &issued, &since, &due, &p.LastError}, func() error {
			p.Issued, p.Since, p.Due = moment(issued), moment(since), moment(due)
			list = append(list, p)
			return nil
		})
	return list, err
}

// Proof returns a tenant's proof of a host.
func (tx *Tx) Proof(name, host string) (Proof, error) {
	p, err := first(tx.proofs(`tenant = $1 AND host = $2`, name, host))
	p.Tenant, p.Host = name, host
	return p, err
}

// PendingProofs lists a tenant's pending proofs, the first to be due first.
func (tx *Tx) PendingProofs(name string, limit int) ([]Proof, error) {
	return tx.proofs(`tenant = $1 AND due > 0 ORDER BY due LIMIT $2`, name, limit)
}

// EachPendingProof visits the tenant and the due time of pending proofs, the earliest first,
// until visit returns false. visit must not use the transaction.
func (tx *Tx) EachPendingProof(visit func(name string, due time.Time) bool) error {
	var (
		name string
		due  int64
	)
	return tx.rows(`SELECT tenant, due FROM proofs WHERE due > 0 ORDER BY due LIMIT 100000`, nil, []any{&name, &due}, func() error {
		if !visit(name, moment(due)) {
			return errEnough
		}
		return nil
	})
}

// SaveProof adds or replaces one.
func (tx *Tx) SaveProof(p *Proof) error {
	if p.State != ProofPending {
		p.Due, p.LastError = time.Time{}, ""
	}
	return tx.exec(`INSERT INTO proofs VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (tenant, host) DO UPDATE SET state = $3, token = $4, issued = $5, since = $6, due = $7, last_error = $8`,
		p.Tenant, p.Host, p.State, p.Token, milliseconds(p.Issued), milliseconds(p.Since), milliseconds(p.Due), p.LastError)
}

// SetProofState changes the state of a proof, if there is one, to any but pending.
func (tx *Tx) SetProofState(name, host string, state ProofState) error {
	return tx.exec(`UPDATE proofs SET state = $3, due = 0, last_error = '' WHERE tenant = $1 AND host = $2`, name, host, state)
}

// HastenProofsBelow makes due a tenant's pending proofs of the names under a host or a wildcard.
func (tx *Tx) HastenProofsBelow(name, host string, now time.Time) error {
	return tx.exec(`UPDATE proofs SET due = $3 WHERE tenant = $1 AND due > 0 AND due > $3 AND host LIKE $2`, name, "%."+strings.TrimPrefix(host, "*."), now.UnixMilli())
}

// NoteClaim records that a host has been claimed with no new version, which outdates plans.
func (tx *Tx) NoteClaim() { tx.noteWrite() }
