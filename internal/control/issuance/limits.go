package issuance

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

// The beginnings of the names of marks. A directory follows, and then any host or domain.
const (
	// These hold what has been spent of a CA's limits.
	ordersMark, domainMark, hostMark, failuresMark = "orders ", "domain ", "host ", "failures "
	// outageMark is control's own pause for a CA that is down, and pauseMark one that a CA has asked for.
	outageMark, pauseMark = "outage ", "pause "
	// suspicionMark holds the host that last met a limit of unknown scope.
	suspicionMark = "suspicion "
	// allowanceMark, and a tenant, hold what it has spent of schedule.Allowance.
	allowanceMark = "allowance "
)

const (
	// importNearEnd is the time left to an imported certificate below which its replacement is urgent.
	importNearEnd = 30 * 24 * time.Hour
	// patientAttempts is how many failures an order survives, while another CA could take a new one.
	patientAttempts = 3
)

type issuer struct {
	*acme.Client
	// downSince is in Unix nanoseconds, and 0 unless the CA has been down, or closed to the account, since it last took an order.
	downSince atomic.Int64
}

func (e *Engine) issuer(directory string) *issuer {
	if n := slices.IndexFunc(e.issuers, func(ca *issuer) bool { return ca.Directory == directory }); n >= 0 {
		return e.issuers[n]
	}
	return nil
}

// limit is a rate that bears on an order, under the name of its mark.
type limit struct {
	mark string
	rate schedule.Rate
	rank schedule.Rank
	// of says what it counts.
	of string
}

func (ca *issuer) orders(rank schedule.Rank) limit {
	return limit{ordersMark + ca.Directory, ca.Limits.Orders, rank, "orders"}
}

func (ca *issuer) failures(host string) limit {
	return limit{failuresMark + ca.Directory + " " + host, ca.Limits.Failures, 0, "failed validations of " + host}
}

func (ca *issuer) certificates(host string) limit {
	return limit{hostMark + ca.Directory + " " + host, ca.Limits.Host, 0, "certificates for " + host}
}

// charges returns the limits that an order counts against from the start.
func (ca *issuer) charges(i *store.Issuance, rank schedule.Rank) []limit {
	if i.Issuer == ca.Directory {
		return []limit{ca.orders(rank)}
	}
	domain := acme.RegisteredDomain(i.Host)
	return []limit{ca.orders(rank), {domainMark + ca.Directory + " " + domain, ca.Limits.Domain, rank, "new hosts under " + domain}}
}

// spend counts one event, or with a negative sign takes one back.
func (l limit) spend(tx *store.Tx, now time.Time, sign int) error {
	if l.rate.Count == 0 {
		return nil
	}
	m, err := tx.Mark(l.mark)
	if err != nil {
		return err
	}
	if sign < 0 {
		return tx.SetMark(l.mark, store.Mark{Ends: latest(now, m.Ends.Add(-l.rate.Step()))})
	}
	return tx.SetMark(l.mark, store.Mark{Ends: l.rate.Spend(m.Ends, now)})
}

// obstacle is what keeps a CA from an order for the longest. The zero obstacle is none.
type obstacle struct {
	store.Mark
	// outage says that the CA is down, and own that other hosts are not held up.
	outage, own bool
}

// obstacles gathers them. Its first error ends its work.
type obstacles struct {
	tx    *store.Tx
	now   time.Time
	worst obstacle
	err   error
}

func (o *obstacles) mark(name string) (m store.Mark) {
	if o.err == nil {
		m, o.err = o.tx.Mark(name)
	}
	return m
}

func (o *obstacles) add(next obstacle) {
	if next.Ends.After(o.now) && next.Ends.After(o.worst.Ends) {
		o.worst = next
	}
}

func (o *obstacles) pauses(ca *issuer) {
	o.add(obstacle{Mark: o.mark(outageMark + ca.Directory), outage: true})
	o.add(obstacle{Mark: o.mark(pauseMark + ca.Directory)})
}

func (o *obstacles) limits(ca *issuer, limits ...limit) {
	for _, l := range limits {
		if l.rate.Count > 0 {
			note := fmt.Sprintf("it waits its turn under the limit of %s on %s with %s", l.rate, l.of, ca.Name)
			o.add(obstacle{Mark: store.Mark{Ends: l.rate.Opens(o.mark(l.mark).Ends, l.rank), Note: note}, own: l.mark != ordersMark+ca.Directory})
		}
	}
}

// obstacleTo returns what keeps a CA from a host's new order, or from going on with the one that it has.
func (ca *issuer) obstacleTo(tx *store.Tx, i *store.Issuance, rank schedule.Rank, now time.Time) (obstacle, error) {
	o := obstacles{tx: tx, now: now}
	o.pauses(ca)
	o.add(obstacle{Mark: o.mark(pauseMark + ca.Directory + " " + i.Host), own: true})
	if i.Progress.OrderAt == ca.Directory {
		return o.worst, o.err
	}
	if i.Issuer != ca.Directory {
		o.add(obstacle{Mark: o.mark(pauseMark + ca.Directory + " ." + acme.RegisteredDomain(i.Host)), own: true})
	}
	o.limits(ca, append(ca.charges(i, rank), ca.failures(i.Host), ca.certificates(i.Host))...)
	return o.worst, o.err
}

// orderRoom returns how many orders of a rank the CAs have room for or, if none, when one will.
func (e *Engine) orderRoom(tx *store.Tx, rank schedule.Rank, now time.Time) (room int, opens time.Time, err error) {
	for n, ca := range e.issuers {
		o, l := obstacles{tx: tx, now: now}, ca.orders(rank)
		o.pauses(ca)
		o.limits(ca, l)
		if n == 0 || o.worst.Ends.Before(opens) {
			opens = o.worst.Ends
		}
		switch {
		case !o.worst.Ends.IsZero():
		case ca.downSince.Load() != 0:
			room++ // to see whether it is back
		default:
			room += l.rate.Room(o.mark(l.mark).Ends, now, rank)
		}
		err = cmp.Or(err, o.err)
	}
	return room, opens, err
}
