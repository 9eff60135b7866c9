package store

import "time"

// retiredFor is the least time for which a host that has had dealings with a CA is remembered.
const retiredFor = 24 * time.Hour

// WantCertificates records that a tenant's hosts want certificates by ACME. It changes
// nothing for a host that wants the same already. One that has been retired, or was
// another tenant's, keeps its certificate and its order.
func (tx *Tx) WantCertificates(name string, now time.Time, wants ...Want) error {
	for _, want := range wants {
		i, err := tx.Issuance(want.Host)
		if err != nil {
			return err
		}
		if i.Tenant == name && i.State != IssuanceRetired && milliseconds(i.Imported) == milliseconds(want.Imported) {
			continue
		}
		if i.Issuer != "" {
			// The local CA may have had the host meanwhile.
			kept, err := tx.row(`SELECT 1 FROM certificates WHERE host = $1 AND renew_at = $2`, []any{i.Host, NotLocal.UnixMilli()}, new(int))
			if err != nil {
				return err
			}
			if !kept || !i.Expires.After(now) {
				i.Issuer, i.Expires, i.RenewAt, i.Progress.ID = "", time.Time{}, time.Time{}, ""
			}
		}
		i.Want, i.Tenant, i.Attempts, i.LastError = want, name, 0, ""
		i.Progress.Since, i.Progress.Told = time.Time{}, nil
		if i.State, i.Lane = IssuancePending, LaneNew; i.Issuer != "" {
			i.State, i.Lane = IssuanceIssued, LaneRenewal
		}
		if i.Holder == "" {
			i.Due = now
		}
		if err := tx.SaveIssuance(&i); err != nil {
			return err
		}
	}
	return nil
}

// UnwantCertificates records that hosts no longer want certificates for a tenant. It leaves
// alone any that another tenant has wanted since. A certificate is kept until it expires.
func (tx *Tx) UnwantCertificates(name string, now time.Time, hosts ...string) error {
	for _, host := range hosts {
		i, err := tx.Issuance(host)
		switch {
		case err != nil, i.Tenant != name, i.State == IssuanceRetired:
		case i.Issuer == "" && i.Holder == "" && i.Progress.OrderAt == "":
			err = tx.RemoveIssuance(&i)
		default:
			i.Retire(now)
			err = tx.SaveIssuance(&i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Retire sets the state, and the time at which the host is to be forgotten.
func (i *Issuance) Retire(now time.Time) {
	i.State, i.Lane = IssuanceRetired, LaneRetry
	if i.Holder != "" {
		return
	}
	if i.Due = now.Add(retiredFor); i.Expires.After(i.Due) {
		i.Due = i.Expires
	}
}
