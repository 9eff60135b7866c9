package store

import (
	"encoding/json"
	"math"
	"time"
)

// IssuanceState is where a host stands with ACME. It says nothing of what the host
// serves: one whose renewal has failed still has its certificate, until Expires.
type IssuanceState string

// The states of issuance.
const (
	// IssuancePending is for a host that is being checked or ordered, or is about to be.
	IssuancePending IssuanceState = "pending"
	// IssuanceWaiting is for a host that does not point here.
	IssuanceWaiting IssuanceState = "waiting_for_dns"
	// IssuanceLimited is for a host that waits for room under a rate limit.
	IssuanceLimited IssuanceState = "rate_limited"
	IssuanceFailed  IssuanceState = "failed"
	IssuanceIssued  IssuanceState = "issued"
	// IssuanceUnsupported is for a host that no enabled challenge can prove.
	IssuanceUnsupported IssuanceState = "unsupported"
	// IssuanceRetired is for a host that wants no certificate, and is kept in case it
	// does again. Lists leave it out.
	IssuanceRetired IssuanceState = "retired"
)

// Want says that a host wants a certificate by ACME.
type Want struct {
	Host string
	// Imported is when the host's own certificate expires, and zero if it has none. As that
	// nears, the order ranks as a renewal.
	Imported time.Time
}

// Issuance is one host's dealings with CAs. Times have a precision of a millisecond.
type Issuance struct {
	Want
	Tenant string
	State  IssuanceState
	// Issuer is the URL of the directory that gave the present certificate. It, Expires
	// and RenewAt are zero until there is one, which Tx.Certificate then returns.
	Issuer           string
	Expires, RenewAt time.Time
	// Attempts counts those that have failed in a row, and LastError says how the latest did.
	Attempts  int
	LastError string
	// Due is the time of the next attempt or, for an issued host, of the next look at it.
	// While Holder names a control that works on the host, it is when that lease ends.
	Due    time.Time
	Holder string
	Lane   Lane

	Progress Progress
}

// Progress is what the issuer remembers of a host from one step to the next.
type Progress struct {
	// OrderAt is the directory that is about to be asked for an order, or has been by the time Asked.
	// Order is that order's URL, once it is known.
	OrderAt string    `json:"order_at,omitempty"`
	Asked   time.Time `json:"asked,omitzero"`
	Order   string    `json:"order,omitempty"`
	// Record is the value of a TXT record that may have to be removed.
	Record string `json:"record,omitempty"`

	// Failed is the type of challenge that last failed, and Shunned the directory.
	Failed  string `json:"failed,omitempty"`
	Shunned string `json:"shunned,omitempty"`
	// Since is when the host began to wait or fail, and Told stands for the troubles that have been announced.
	Since time.Time `json:"since,omitzero"`
	Told  []string  `json:"told,omitempty"`

	// ID names the present certificate to its CA, and Begins is when it came.
	ID     string    `json:"id,omitempty"`
	Begins time.Time `json:"begins,omitzero"`
	// Hasty counts the certificates before it, in a row, that the CA wanted replaced at once.
	Hasty int `json:"hasty,omitempty"`
	// Window is the renewal window that the CA last suggested.
	Window [2]time.Time `json:"window,omitzero"`
	// Forced says that the operator has set RenewAt, so the CA cannot put it off.
	Forced bool `json:"forced,omitempty"`
}

// Ends returns when the host is left with no valid certificate, or zero if it never had one.
func (i *Issuance) Ends() time.Time {
	if i.Imported.After(i.Expires) {
		return i.Imported
	}
	return i.Expires
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func moment(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}

func (tx *Tx) issuances(where string, args ...any) (list []Issuance, err error) {
	var (
		i                               Issuance
		state, progress                 string
		lane                            int
		due, imported, expires, renewAt int64
	)
	into := []any{&i.Host, &i.Tenant, &state, &lane, &due, &i.Holder, &imported, &i.Issuer, &expires, &renewAt, &i.Attempts, &i.LastError, &progress}
	err = tx.rows(`SELECT host, tenant, state, lane, due, holder, imported, issuer, expires, renew_at, attempts, last_error, progress
		FROM issuance WHERE `+where, args, into, func() error {
		i.State, i.Lane, i.Progress = IssuanceState(state), Lane(lane), Progress{}
		i.Due, i.Imported, i.Expires, i.RenewAt = moment(due), moment(imported), moment(expires), moment(renewAt)
		err := json.Unmarshal([]byte(progress), &i.Progress)
		list = append(list, i)
		return err
	})
	return list, err
}

// Issuance returns a host's issuance, which may be retired. Its Host is empty where there is none.
func (tx *Tx) Issuance(host string) (Issuance, error) { return first(tx.issuances(`host = $1`, host)) }

// IssuanceFilter narrows a list to those of its fields that are set.
type IssuanceFilter struct {
	Tenant string
	State  IssuanceState
}

// Issuances lists the hosts above after, in order.
func (tx *Tx) Issuances(filter IssuanceFilter, after string, limit int) ([]Issuance, error) {
	const page = `host > $1 AND state <> 'retired' ORDER BY host LIMIT $2`
	switch {
	case filter.Tenant != "":
		return tx.issuances(`tenant = $3 AND (state = $4 OR $4 = '') AND `+page, after, limit, filter.Tenant, filter.State)
	case filter.State != "":
		return tx.issuances(`state = $3 AND `+page, after, limit, filter.State)
	}
	return tx.issuances(page, after, limit)
}

// SaveIssuance writes one that this transaction has read, and sees that its tenant has a turn by its Due.
func (tx *Tx) SaveIssuance(i *Issuance) error {
	progress, err := json.Marshal(i.Progress)
	if err != nil {
		return err
	}
	err = tx.exec(`INSERT INTO issuance VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (host) DO UPDATE SET tenant = $2, state = $3, lane = $4, due = $5, holder = $6, imported = $7,
			issuer = $8, expires = $9, renew_at = $10, attempts = $11, last_error = $12, progress = $13`,
		i.Host, i.Tenant, i.State, i.Lane, milliseconds(i.Due), i.Holder, milliseconds(i.Imported),
		i.Issuer, milliseconds(i.Expires), milliseconds(i.RenewAt), i.Attempts, i.LastError, string(progress))
	if err != nil {
		return err
	}
	return tx.AskTurn(i.Tenant, i.Lane, i.Due)
}

// RemoveIssuance forgets a host, with its certificate and its order's key.
func (tx *Tx) RemoveIssuance(i *Issuance) error {
	if err := tx.exec(`DELETE FROM issuance WHERE host = $1`, i.Host); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM certificates WHERE host = $1 AND renew_at = $2`, i.Host, NotLocal.UnixMilli()); err != nil {
		return err
	}
	return tx.SetOrderKey(i.Host, nil)
}

// NotLocal is the RenewAt of a Certificate that came by ACME, which the local CA never renews.
var NotLocal = time.UnixMilli(math.MaxInt64 >> 12)

const orderKeySecret = "acme-order/"

// OrderKey returns the private key for a host's order, or nil.
func (tx *Tx) OrderKey(host string) ([]byte, error) { return tx.Secret(orderKeySecret + host) }

// SetOrderKey replaces it. nil removes it.
func (tx *Tx) SetOrderKey(host string, key []byte) error {
	return tx.ReplaceSecret(orderKeySecret+host, key)
}

// ReplaceSecret is SetSecret for a name that may be in use. nil removes the secret.
func (tx *Tx) ReplaceSecret(name string, value []byte) error {
	if err := tx.exec(`DELETE FROM secrets WHERE name = $1`, name); err != nil || value == nil {
		return err
	}
	return tx.SetSecret(name, value)
}
