package control

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

// renewalStep is the time between two renewals in bulk, at a CA with no known limit.
const renewalStep = 10 * time.Millisecond

// usesACME reports whether a domain's managed certificate comes by ACME, and not from the
// local CA. That is so also for one that ACME cannot prove, whose issuance then says why.
func (s *Service) usesACME(host string, managed *bool) bool {
	return s.options.ACME.On() && (!certs.Local(host) || strings.HasSuffix(host, ".test") && managed != nil && *managed)
}

// retryIssuance ends the back-off of hosts, and returns how many of them want a certificate.
// One that has its certificate has its renewal window read again. A wait that a CA
// has asked for, or that a rate limit sets, still holds.
func (s *Service) retryIssuance(tx *store.Tx, hosts ...string) (found int, err error) {
	now := time.Now()
	for _, host := range hosts {
		i, err := tx.Issuance(host)
		if err != nil {
			return 0, err
		}
		if i.Host == "" || i.State == store.IssuanceRetired {
			continue
		}
		found++
		i.Attempts, i.Progress.Since, i.Progress.Shunned = 0, time.Time{}, ""
		if i.Holder == "" {
			if i.Due, i.Lane = now, store.LaneNew; i.Issuer != "" {
				i.Lane = store.LaneRenewal
			}
		}
		if err := tx.SaveIssuance(&i); err != nil {
			return 0, err
		}
	}
	if found == 0 {
		return 0, nil
	}
	tx.Stir()
	for _, issuer := range s.options.ACME.Issuers {
		if err := tx.SetMark(outageMark+issuer.Directory, store.Mark{}); err != nil {
			return 0, err
		}
	}
	return found, nil
}

// outageMark, and a directory, name the pause after that CA was found to be down.
const outageMark = "outage "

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

// renewIssued has certificates renewed early, at no more than half of the first CA's order
// rate. It returns how many it selected, and when the last is due.
func (s *Service) renewIssued(ctx context.Context, r Renewal) (count int, last time.Time, err error) {
	issuers := s.options.ACME.Issuers
	if len(issuers) == 0 {
		return 0, last, refuse(Conflict, "", "ACME is off; start control with --acme-email or --acme-directory")
	}
	if r.Issuer == "primary" {
		r.Issuer = issuers[0].Directory
	} else if r.Issuer == "fallback" && len(issuers) > 1 {
		r.Issuer = issuers[1].Directory
	}
	start, rate := time.Now(), issuers[0].Limits.Orders
	for after, more := "", true; more && err == nil; {
		err = s.store.Write(ctx, func(tx *store.Tx) error {
			page, err := r.page(tx, after)
			if more = len(page) > 0 || len(r.Hosts) > 0; err != nil {
				return err
			}
			for _, i := range page {
				if after = i.Host; i.Issuer == "" || !strings.Contains(i.Issuer, r.Issuer) || r.Tenant != "" && i.Tenant != r.Tenant {
					continue
				}
				at := start.Add(max(schedule.Spread(count, rate, renewalStep), time.Duration(rand.Float64()*float64(r.Over)))) //nolint:gosec // It is jitter.
				if count++; at.After(last) {
					last = at
				}
				if err := forceRenewal(tx, &i, at); err != nil {
					return err
				}
			}
			tx.Stir()
			return nil
		})
	}
	return count, last, err
}

// page returns the next hosts to consider, and takes them from r.Hosts if it names any.
func (r *Renewal) page(tx *store.Tx, after string) (page []store.Issuance, err error) {
	if r.Hosts == nil {
		return tx.Issuances(store.IssuanceFilter{Tenant: r.Tenant}, after, transactionChanges)
	}
	for ; len(r.Hosts) > 0 && len(page) < transactionChanges; r.Hosts = r.Hosts[1:] {
		i, err := tx.Issuance(r.Hosts[0])
		if err != nil {
			return nil, err
		}
		if i.State != store.IssuanceRetired {
			page = append(page, i)
		}
	}
	return page, nil
}

func forceRenewal(tx *store.Tx, i *store.Issuance, at time.Time) error {
	if i.Progress.Forced = true; at.Before(i.RenewAt) {
		i.RenewAt = at
	}
	if i.Holder == "" && at.Before(i.Due) {
		i.Due = at
	}
	return tx.SaveIssuance(i)
}
