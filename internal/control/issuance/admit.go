package issuance

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

func allowance(name string) limit { return limit{mark: allowanceMark + name, rate: schedule.Allowance} }

func rankOf(tx *store.Tx, i *store.Issuance, now time.Time) (schedule.Rank, error) {
	if i.Issuer != "" {
		return schedule.Renewal, nil
	}
	m, err := tx.Mark(allowance(i.Tenant).mark)
	rank := schedule.New
	if schedule.Allowance.Opens(m.Ends, 0).After(now) {
		rank = schedule.Bulk
	}
	if !i.Imported.IsZero() && i.Imported.Sub(now) < importNearEnd {
		rank--
	}
	return rank, err
}

// candidates returns the CAs that may have a host's order, in order of preference.
func (e *Engine) candidates(i *store.Issuance) []*issuer {
	liking := func(ca *issuer) int {
		switch p := &i.Progress; {
		case ca.Directory == p.Shunned && (p.Order == "" || i.Attempts >= patientAttempts):
			return 2
		case ca.Directory == p.OrderAt:
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(e.issuers), func(a, b *issuer) int { return liking(a) - liking(b) })
}

// admit chooses the CA for a host, and charges a new order to its limits. With none to choose, it returns
// the obstacle that ends first.
func (e *Engine) admit(tx *store.Tx, i *store.Issuance, now time.Time) (_ *issuer, first obstacle, rank schedule.Rank, err error) {
	if rank, err = rankOf(tx, i, now); err != nil {
		return nil, first, rank, err
	}
	for n, ca := range e.candidates(i) {
		o, err := ca.obstacleTo(tx, i, rank, now)
		if err != nil {
			return nil, first, rank, err
		}
		if o.Ends.IsZero() {
			return ca, o, rank, ca.charge(tx, i, rank, now)
		}
		if n == 0 || o.Ends.Before(first.Ends) {
			first = o
		}
	}
	return nil, first, rank, nil
}

func (ca *issuer) charge(tx *store.Tx, i *store.Issuance, rank schedule.Rank, now time.Time) error {
	if i.Progress.OrderAt == ca.Directory {
		return nil
	}
	limits := ca.charges(i, rank)
	// What is spent past the allowance is not owed, so a tenant is not held back for long.
	if m, err := tx.Mark(allowance(i.Tenant).mark); err != nil {
		return err
	} else if i.Issuer == "" && m.Ends.Sub(now) < schedule.Allowance.Per {
		limits = append(limits, allowance(i.Tenant))
	}
	for _, l := range limits {
		if err := l.spend(tx, now, 1); err != nil {
			return err
		}
	}
	return nil
}

// pause records the wait that a failure calls for, for all that it bears on. until is for a CA that has named none.
func (ca *issuer) pause(tx *store.Tx, host string, f *acme.Failure, now, until time.Time) error {
	if !f.RetryAt.IsZero() {
		until = f.RetryAt
	}
	account, cause := pauseMark+ca.Directory, f.Cause
	if cause == acme.Limited {
		// The limit is taken for the account's once two hosts in a row have met it.
		m, err := tx.Mark(suspicionMark + ca.Directory)
		if err == nil {
			err = tx.SetMark(suspicionMark+ca.Directory, store.Mark{Ends: until, Note: host})
		}
		if err != nil {
			return err
		}
		if cause = acme.HostLimited; m.Ends.After(now) && m.Note != host {
			cause = acme.AccountLimited
		}
	}
	names := []string{account + " " + host}
	switch {
	case cause == acme.Outage, cause == acme.AccountLimited:
		ca.downSince.CompareAndSwap(0, now.UnixNano())
		if names = []string{account}; f.RetryAt.IsZero() {
			until = now.Add(schedule.Probe(now.Sub(time.Unix(0, ca.downSince.Load())), chance()))
		}
		if cause == acme.Outage && f.RetryAt.IsZero() {
			names = []string{outageMark + ca.Directory}
		}
	case cause == acme.DomainLimited:
		names = append(names, account+" ."+acme.RegisteredDomain(host))
	case cause != acme.HostLimited && f.RetryAt.IsZero():
		return nil
	}
	for _, name := range names {
		m, err := tx.Mark(name)
		if err == nil && m.Ends.Before(until) {
			err = tx.SetMark(name, store.Mark{Ends: until, Note: f.Text})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
