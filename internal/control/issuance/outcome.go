package issuance

import (
	"errors"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// unsupportedFor is long, since only other options, or a new zone, help such a host.
	unsupportedFor = 30 * 24 * time.Hour
	// An order that has outlived stubbornAttempts failures is given up.
	stubbornAttempts = 12
	// A host is not announced as waiting before quietChecks, since its records may be minutes old.
	quietChecks = 3
)

// enter admits the job to a CA, and returns the key for its order. If no CA can take it, it ends the job.
func (j *job) enter() (key []byte, err error) {
	defer j.wake()
	defer j.queued.Store(false)
	fresh, err := acme.NewKey()
	if err != nil {
		return nil, err
	}
	err = j.update(func(b *batch, i *store.Issuance) (err error) {
		if i.State == store.IssuanceRetired {
			return nil
		}
		ca, blocked, rank, err := j.admit(b.tx, i, b.now)
		if j.ca = ca; ca == nil || err != nil {
			b.queue(i, blocked, rank)
			return err
		}
		if i.State == store.IssuanceWaiting || i.State == store.IssuanceLimited || i.State == store.IssuanceUnsupported {
			if i.State == store.IssuanceWaiting {
				i.Attempts = 0
			}
			i.State, i.LastError, i.Progress.Since = store.IssuancePending, "", time.Time{}
		}
		if i.Progress.OrderAt == ca.Directory {
			// A key that cannot be read ends the order, and must not end the transaction.
			if key, _ = b.tx.OrderKey(i.Host); key != nil {
				return nil
			}
		}
		key, i.Progress.OrderAt, i.Progress.Order, i.Progress.Asked = fresh, ca.Directory, "", b.now
		return b.tx.SetOrderKey(i.Host, key)
	})
	return key, err
}

// queue gives up the lease of a host that has to wait for a CA.
func (b *batch) queue(i *store.Issuance, blocked obstacle, rank schedule.Rank) {
	i.Holder, i.State, i.LastError, i.Lane, i.Due = "", store.IssuanceLimited, blocked.Note, queues[rank], blocked.Ends
	if blocked.outage {
		i.State = store.IssuanceFailed
	}
	if blocked.own {
		// Hosts that wait for the same moment do not all come back at it.
		i.Due = i.Due.Add(time.Duration(chance() * float64(min(i.Due.Sub(b.now)/4, time.Hour))))
	}
}

// accepted records that a CA has taken an order.
func (b *batch) accepted(ca *issuer) error {
	if m, err := b.tx.Mark(suspicionMark + ca.Directory); err != nil || m.Ends.IsZero() {
		return err
	}
	return b.tx.SetMark(suspicionMark+ca.Directory, store.Mark{})
}

func lifeOf(i *store.Issuance) schedule.Life {
	return schedule.Life{Begins: i.Progress.Begins, Expires: i.Expires, Hasty: i.Progress.Hasty}
}

// plan sets the time of renewal by a CA's advice, and returns when the host is next to be looked at.
func plan(i *store.Issuance, advice acme.Advice, now time.Time) time.Time {
	p, life := &i.Progress, lifeOf(i)
	moved := !advice.Window[0].IsZero() && (!advice.Window[0].Equal(p.Window[0]) || !advice.Window[1].Equal(p.Window[1]))
	if moved || i.RenewAt.IsZero() {
		at := life.RenewAt(advice.Window, chance())
		if p.Window = advice.Window; !p.Forced || at.Before(i.RenewAt) {
			i.RenewAt = at
		}
	}
	return earliest(i.RenewAt, life.NextLook(now, advice.AskAgain, chance()))
}

// issued stores a certificate. It is the host's, whichever tenant has the host by now, if any.
func (j *job) issued(certificate *acme.Certificate, advice acme.Advice) error {
	return j.finish(func(b *batch, i *store.Issuance) error {
		retired, before := i.State == store.IssuanceRetired, *i
		if err := dropOrder(b.tx, i); err != nil || retired && certs.Local(i.Host) {
			return err // The local CA may have that host again.
		}
		i.Issuer, i.Expires, i.RenewAt, i.Attempts, i.LastError = j.ca.Directory, certificate.Expires, time.Time{}, 0, ""
		i.Progress = store.Progress{ID: certificate.ID, Begins: b.now, Failed: i.Progress.Failed}
		if before.Issuer != "" && !before.Progress.Forced && lifeOf(&before).Young(b.now) {
			i.Progress.Hasty = before.Progress.Hasty + 1
		}
		i.State, i.Lane, i.Due = store.IssuanceIssued, store.LaneRenewal, plan(i, advice, b.now)
		if err := j.ca.certificates(i.Host).spend(b.tx, b.now, 1); err != nil {
			return err
		}
		if !retired {
			kind, verb := wire.EventIssued, "issued"
			if before.Issuer != "" {
				kind, verb = wire.EventRenewed, "renewed"
			}
			b.renewed[i.Tenant] = true
			b.tell(i, kind, fmt.Sprintf("The certificate of %s was %s by %s, until %s.", i.Host, verb, j.ca.Name, i.Expires.UTC().Format(time.RFC3339)))
		}
		return b.tx.SetCertificate(store.Certificate{Host: i.Host, Pair: certificate.Pair, RenewAt: store.NotLocal})
	})
}

func dropOrder(tx *store.Tx, i *store.Issuance) error {
	i.Progress.OrderAt, i.Progress.Order, i.Progress.Asked = "", "", time.Time{}
	return tx.SetOrderKey(i.Host, nil)
}

// failed records why an attempt failed, and when the next is due.
func (j *job) failed(cause error) {
	f := acme.AsFailure(cause)
	_ = j.finish(func(b *batch, i *store.Issuance) error { // If this fails too, the lease ends.
		p := &i.Progress
		if i.Attempts, i.LastError, i.Lane = i.Attempts+1, f.Text, store.LaneRetry; p.Since.IsZero() {
			p.Since = b.now
		}
		if f.Cause == acme.Elsewhere {
			i.State, i.Due = store.IssuanceWaiting, b.now.Add(schedule.Recheck(b.now.Sub(p.Since), chance()))
			if i.Attempts >= quietChecks {
				b.tellOnce(i, wire.EventWaiting, wire.EventWaiting, fmt.Sprintf("No certificate is ordered for %s: %s. (--acme-precheck off orders without this check.)", i.Host, f.Text))
			}
			return nil
		}
		if i.State == store.IssuanceWaiting {
			i.Attempts = 1
		}
		costly := f.Cause != acme.Glitch && f.Cause != acme.Outage
		i.State, i.Due = store.IssuanceFailed, b.now.Add(schedule.Retry(i.Attempts, costly, i.Ends().Sub(b.now), chance()))
		if i.Issuer != "" {
			i.Lane = store.LaneRenewal
		}
		b.tellOnce(i, wire.EventFailed, fmt.Sprint(wire.EventFailed, f.Cause), fmt.Sprintf("No certificate could be had for %s: %s.", i.Host, f.Text))
		if j.ca == nil {
			return nil
		}
		return j.failedAtCA(b, i, f, errors.As(cause, new(unplaced)))
	})
}

func (j *job) failedAtCA(b *batch, i *store.Issuance, f *acme.Failure, unplaced bool) (err error) {
	p := &i.Progress
	if err := j.ca.pause(b.tx, i.Host, f, b.now, i.Due); err != nil {
		return err
	}
	switch f.Cause {
	case acme.Unproved:
		// Another type of challenge is tried before another CA.
		if p.Failed = j.way.Type; i.Attempts > 1 {
			p.Shunned = j.ca.Directory
		}
		err = j.ca.failures(i.Host).spend(b.tx, b.now, 1)
	case acme.Glitch, acme.Refused:
		p.Shunned = j.ca.Directory
	default:
		// The pause holds the host back from this CA, and another may take it at once.
		rank, err := rankOf(b.tx, i, b.now)
		if err != nil {
			return err
		}
		if i.Lane, i.Due = queues[rank], b.now; f.Cause != acme.Outage {
			i.State = store.IssuanceLimited
		} else {
			i.Attempts = min(i.Attempts, patientAttempts) // The fault is not the host's, nor its order's.
		}
	}
	if unplaced {
		for _, l := range j.ca.charges(i, 0) {
			err = errors.Join(err, l.spend(b.tx, b.now, -1))
		}
	}
	if p.Asked = b.now; err == nil && (unplaced || f.Cause == acme.Refused || f.Cause == acme.Unproved || i.Attempts > stubbornAttempts && f.Cause == acme.Glitch) {
		err = dropOrder(b.tx, i)
	}
	return err
}
