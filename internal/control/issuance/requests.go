package issuance

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

// renewalStep is the least time between two renewals in bulk.
const renewalStep = 10 * time.Millisecond

// Retry ends the back-off of hosts, and returns how many of them want a certificate.
// One that has its certificate has its renewal window read again. A wait that a CA
// has asked for, or that a rate limit sets, still holds.
func Retry(tx *store.Tx, options acme.Options, hosts ...string) (found int, err error) {
	for _, host := range hosts {
		i, err := tx.Issuance(host)
		if err == nil && i.Host != "" && i.State != store.IssuanceRetired {
			found, err = found+1, retry(tx, &i)
		}
		if err != nil {
			return 0, err
		}
	}
	if found == 0 {
		return 0, nil
	}
	tx.Stir()
	return found, endOutages(tx, options)
}

func retry(tx *store.Tx, i *store.Issuance) error {
	i.Attempts, i.Progress.Since, i.Progress.Shunned = 0, time.Time{}, ""
	if i.Holder == "" {
		if i.Due, i.Lane = time.Now(), store.LaneNew; i.Issuer != "" {
			i.Lane = store.LaneRenewal
		}
	}
	return tx.SaveIssuance(i)
}

func endOutages(tx *store.Tx, options acme.Options) error {
	for _, issuer := range options.Issuers {
		if err := tx.SetMark(outageMark+issuer.Directory, store.Mark{}); err != nil {
			return err
		}
	}
	return nil
}

// Renewal selects certificates that came by ACME. Its zero value selects all.
type Renewal struct {
	// Hosts, if there are any, are the only ones.
	Hosts  []string
	Tenant string
	// Issuer is "primary", "fallback", or part of a directory's URL.
	Issuer string
	// Over is the least time over which the renewals are spread.
	Over time.Duration
}

// Renew has certificates renewed early, at no more than half of the first CA's order
// rate. It returns how many it selected, and when the last is due. ACME must be on.
func Renew(ctx context.Context, db *store.Store, options acme.Options, r Renewal) (count int, last time.Time, err error) {
	if n := slices.Index([]string{"primary", "fallback"}, r.Issuer); n >= 0 && n < len(options.Issuers) {
		r.Issuer = options.Issuers[n].Directory
	}
	start := time.Now()
	force := func(tx *store.Tx, i *store.Issuance) error {
		if i.Issuer == "" || i.State == store.IssuanceRetired || !strings.Contains(i.Issuer, r.Issuer) || r.Tenant != "" && i.Tenant != r.Tenant {
			return nil
		}
		at := start.Add(max(schedule.Spread(count, options.Issuers[0].Limits.Orders, renewalStep), time.Duration(chance()*float64(r.Over))))
		count, last = count+1, latest(last, at)
		tx.Stir()
		return RenewBy(tx, i, at)
	}
	if len(r.Hosts) == 0 {
		err = eachPage(ctx, db, store.IssuanceFilter{Tenant: r.Tenant}, force)
	}
	for hosts := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(r.Hosts))), pageHosts) {
		err = db.Write(ctx, func(tx *store.Tx) error {
			for _, host := range hosts {
				i, err := tx.Issuance(host)
				if err == nil {
					err = force(tx, &i)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			break
		}
	}
	return count, last, err
}

// RenewBy has a host's certificate renewed at a time, or before, whatever its CA advises.
func RenewBy(tx *store.Tx, i *store.Issuance, at time.Time) error {
	if i.Progress.Forced, i.RenewAt = true, earliest(i.RenewAt, at); i.Holder == "" {
		i.Due = earliest(i.Due, at)
	}
	return tx.SaveIssuance(i)
}
