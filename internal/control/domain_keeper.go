package control

import (
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The keeper looks for what is due no oftener than lookSpacing, and no seldomer than lookAtLeast.
	lookSpacing = 200 * time.Millisecond
	lookAtLeast = 30 * time.Second
)

// keepDomains does what time alone calls for: it looks for proofs, and reviews the domains
// whose certificates near their end. Any number of controls may do so at once.
func (s *Service) keepDomains(ctx context.Context) {
	checks := newProofChecks(s)
	defer checks.running.Wait()
	for adopted := false; ctx.Err() == nil; {
		moved := s.store.Moved()
		var err error
		if !adopted {
			err = s.store.Write(ctx, s.adoptSettings)
			adopted = err == nil
		}
		nextProof, proofErr := checks.begin(ctx)
		nextReview, reviewErr := s.reviewDue(ctx)
		wait := min(until(nextProof), until(nextReview))
		if err = errors.Join(err, proofErr, reviewErr); err != nil && ctx.Err() == nil {
			s.logger.Error("cannot look after domains", "error", err, "retry_in", lookAtLeast)
			wait, moved = lookAtLeast, nil
		}
		if wait <= 0 {
			continue
		}
		spaced := time.After(min(wait, lookSpacing))
		select {
		case <-moved:
		case <-checks.ended:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		select {
		case <-spaced:
		case <-ctx.Done():
		}
	}
}

// until returns the wait for a time, which is zero for never.
func until(at time.Time) time.Duration {
	if at.IsZero() {
		return lookAtLeast
	}
	return min(time.Until(at), lookAtLeast)
}

// adoptSettings has every domain reviewed if ACME has been turned on or off.
func (s *Service) adoptSettings(tx *store.Tx) error {
	if changed, err := tx.NoteACME(s.options.ACME.On()); !changed {
		return err
	}
	return tx.MakeDomainsDue()
}

// reviewDue reviews one transaction's worth of the domains that are due, and returns when more are.
func (s *Service) reviewDue(ctx context.Context) (next time.Time, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		first, err := tx.DueDomains(1)
		if len(first) > 0 {
			next = first[0].Due
		}
		return err
	})
	if next.IsZero() || next.After(time.Now()) || err != nil {
		return next, err
	}
	return next, s.store.Write(ctx, func(tx *store.Tx) error {
		r := s.newReview(tx)
		due, err := tx.DueDomains(transactionChanges)
		for i := 0; i < len(due) && err == nil && !due[i].Due.After(r.now); i++ {
			err = r.revisit(due[i])
		}
		if err != nil {
			return err
		}
		return r.finish()
	})
}

// revisit reviews a domain whose document has not changed, and tells nodes if it is to serve another certificate.
func (r *review) revisit(was store.Domain) error {
	next := was
	if was.State == "" {
		g, version, err := r.complete(&next)
		if _, unreadable := errors.AsType[*Refusal](err); unreadable {
			next.Due = r.now.Add(time.Hour) // a newer control wrote it, and the rest must not wait
			return r.tx.SaveDomain(&was, &next, r.tally)
		}
		if err == nil {
			_, err = r.adopt(was.Tenant, g, version, false)
		}
		if err != nil {
			return err
		}
	}
	c, err := r.choose(&next)
	if err != nil {
		return err
	}
	if err := r.settle(&was, next, c); err != nil || was.State == wire.CertificatePending {
		return err
	}
	now, err := r.tx.Domain(was.Tenant, was.Host)
	if was.State == "" && present(now.Own) {
		was.Serves = string(servesOwn)
	}
	if was.Serves != "" && now.Serves != was.Serves {
		r.relog[was.Tenant] = true
	}
	return err
}
