package issuance

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	// jobTimeout bounds one attempt. The next takes up its order.
	jobTimeout = 10 * time.Minute
	// A new host's addresses have firstPatience to answer, so that those that hang soon give up their places.
	firstPatience = 2 * time.Second
	laterPatience = 8 * time.Second
	// adviceTimeout bounds a request for a renewal window, which can be done without.
	adviceTimeout = 3 * time.Second
)

func chance() float64 { return rand.Float64() } //nolint:gosec // It is for jitter.

// errOver ends a job that has nothing more to record: it has given up its lease, or lost it.
var errOver = errors.New("the job is over")

// job is one attempt at a host, under a lease.
type job struct {
	*Engine
	host, tenant string
	class        class
	// queued is true while the job counts against the room that let it out of a queue.
	queued atomic.Bool

	// row is the host as it was last read or written.
	row store.Issuance
	// life ends when control stops.
	life context.Context
	// ca is nil until the job is admitted to one.
	ca     *issuer
	prover acme.Prover
	// zones are those that the fleet's DNS servers had when the job looked.
	zones []string
	// misdelegated says why the host's delegation to one of them cannot be used.
	misdelegated error
	// way is that in which the host has passed its check, or is being proved.
	way acme.Way
}

func (j *job) run(life context.Context) {
	defer func() {
		j.mutex.Lock()
		delete(j.jobs, j.host)
		j.mutex.Unlock()
		j.wake()
	}()
	j.life = life
	j.prover = acme.Prover{Options: j.ACME, Resolver: j.Resolver, Publish: j.Publish, PublishText: j.PublishText, Edges: j.edges}
	ctx, cancel := context.WithTimeout(life, jobTimeout)
	defer cancel()
	if err := j.attempt(ctx); err != nil && !errors.Is(err, errOver) && life.Err() == nil {
		j.failed(err)
	}
}

func (j *job) attempt(ctx context.Context) error {
	if j.row.State == store.IssuanceRetired {
		return j.finish(func(*batch, *store.Issuance) error { return nil })
	}
	if j.row.State == store.IssuanceIssued && j.row.Progress.OrderAt == "" {
		if err := j.consider(ctx); err != nil {
			return err
		}
	}
	if err := j.survey(ctx); err != nil {
		return err
	}
	// An order that is under way may need no more of the host than it has had.
	if j.row.Progress.Order == "" || j.row.State == store.IssuanceWaiting {
		if err := j.check(ctx, j.types()); err != nil {
			return err
		}
	}
	order, key, err := j.order(ctx)
	if err != nil {
		return err
	}
	if err := j.prove(ctx, order); err != nil {
		return err
	}
	certificate, err := order.Finish(ctx, key)
	if err != nil {
		return err
	}
	return j.issued(certificate, j.ca.advise(ctx, certificate.ID))
}

func (ca *issuer) advise(ctx context.Context, id string) acme.Advice {
	if ca == nil {
		return acme.Advice{}
	}
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	return ca.Advise(ctx, id)
}

// consider reads the renewal window of the host's certificate, and ends the job unless that is due.
func (j *job) consider(ctx context.Context) error {
	advice := j.issuer(j.row.Issuer).advise(ctx, j.row.Progress.ID)
	return j.update(func(b *batch, i *store.Issuance) error {
		if due := plan(i, advice, b.now); i.Issuer != "" && i.RenewAt.After(b.now) {
			i.Holder, i.Lane, i.Due = "", store.LaneRenewal, due
		}
		return nil
	})
}

// survey finds the types of challenge that could prove the host, and ends the job if there is none.
func (j *job) survey(ctx context.Context) error {
	err := j.Store.Read(ctx, func(tx *store.Tx) (err error) {
		j.zones, err = tx.Zones(time.Now())
		return err
	})
	if err != nil {
		return err
	}
	if _, err := netip.ParseAddr(strings.Trim(j.host, "[]")); err == nil {
		return j.giveUp("no certificate is ordered for an IP address; give the domain a cert and key")
	}
	if err := j.seekDelegation(ctx); err != nil {
		return err
	}
	if len(j.types()) == 0 && strings.HasPrefix(j.host, "*.") {
		return j.giveUp("a wildcard needs DNS-01; give control --acme-dns-server, or run `bulkhead dns`, or give the domain a cert and key")
	} else if len(j.types()) == 0 {
		return j.giveUp("--acme-challenges allows DNS-01 alone, and no DNS server has registered a zone; run `bulkhead dns`, or give control --acme-dns-server")
	}
	return nil
}

// giveUp ends the job of a host that nothing can prove.
func (j *job) giveUp(reason string) error {
	return j.finish(func(b *batch, i *store.Issuance) error {
		i.State, i.LastError, i.Lane, i.Due = store.IssuanceUnsupported, reason, store.LaneRetry, b.now.Add(unsupportedFor)
		// followSettings passes over a host that is leased.
		zones, err := b.tx.Zones(b.now)
		if !slices.Equal(zones, j.zones) {
			i.Due = b.now
		}
		return err
	})
}

// types returns those of challenge that could prove the host. The one that last failed comes last.
func (j *job) types() []string {
	types := j.prover.Types(j.host)
	if n := slices.Index(types, j.row.Progress.Failed); n >= 0 {
		types = slices.Concat(types[n+1:], types[:n+1])
	}
	return types
}

func (j *job) patience() time.Duration {
	if j.class == firsts {
		return firstPatience
	}
	return laterPatience
}

func (j *job) check(ctx context.Context, types []string) (err error) {
	j.way, err = j.prover.Check(ctx, j.host, types, j.patience())
	if err != nil && j.misdelegated != nil && acme.AsFailure(err).Cause == acme.Elsewhere {
		return &acme.Failure{Cause: acme.Elsewhere, Text: err.Error() + "; also, " + j.misdelegated.Error()}
	}
	return err
}

// order returns the host's order and its key. The key and the intent are stored before a CA is
// asked, and the order's URL as soon as it has answered.
func (j *job) order(ctx context.Context) (order *acme.Order, key []byte, err error) {
	before := j.row.Progress
	if key, err = j.enter(); err != nil {
		return nil, nil, err
	}
	url := j.row.Progress.Order
	if url == "" && before.OrderAt == j.ca.Directory {
		if url, err = j.ca.FindOrder(j.host, before.Asked); err != nil {
			return nil, nil, err
		}
	}
	if url != "" {
		order, err = j.ca.Resume(ctx, j.host, url)
	} else {
		order, err = j.place(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	j.ca.downSince.Store(0)
	if j.row.Progress.Order == "" {
		err = j.update(func(b *batch, i *store.Issuance) error {
			i.Progress.Order = order.URL()
			return b.accepted(j.ca)
		})
	}
	return order, key, err
}

// place asks for a new order. If none has come of that for sure, it is not charged for.
func (j *job) place(ctx context.Context) (*acme.Order, error) {
	if j.way.Type == "" {
		if err := j.check(ctx, j.types()); err != nil {
			return nil, err
		}
	}
	replaces := ""
	if j.row.Issuer == j.ca.Directory {
		replaces = j.row.Progress.ID
	}
	order, err := j.ca.NewOrder(ctx, j.host, replaces)
	if err != nil && !acme.AsFailure(err).Unsure {
		return nil, unplaced{acme.AsFailure(err)}
	}
	return order, err
}

// unplaced is the error of a request that has made no order.
type unplaced struct{ error }

func (u unplaced) Unwrap() error { return u.error }

func (j *job) prove(ctx context.Context, order *acme.Order) error {
	if stale := j.row.Progress.Record; stale != "" {
		defer j.prover.Sweep(j.life, j.host, stale)
	}
	proof, err := order.Proof(ctx)
	if proof == nil {
		return err
	}
	offered := slices.DeleteFunc(j.types(), func(kind string) bool {
		_, ok := proof.Challenge(kind)
		return !ok
	})
	switch {
	case len(offered) == 0:
		return &acme.Failure{Cause: acme.Refused, Text: j.ca.Name + " offers none of the challenges that are enabled; see --acme-challenges"}
	case slices.Contains(offered, proof.Started):
		j.way = acme.Way{Type: proof.Started}
	case !slices.Contains(offered, j.way.Type):
		if err := j.check(ctx, offered); err != nil {
			return err
		}
	}
	challenge, _ := proof.Challenge(j.way.Type)
	if j.way.Type == acme.DNS01 {
		if err := j.update(func(_ *batch, i *store.Issuance) error { i.Progress.Record = challenge.Answer; return nil }); err != nil {
			return err
		}
	}
	withdraw, err := j.prover.Present(ctx, j.host, challenge)
	if err != nil {
		return err
	}
	if err = j.prover.Confirm(ctx, j.host, j.way, challenge); err == nil {
		err = order.Prove(ctx, proof, j.way.Type)
	}
	// If control is stopping, the CA may still be validating, so the answer stays.
	if j.life.Err() == nil {
		withdraw()
	}
	return err
}
