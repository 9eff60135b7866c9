package control

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A tenant's token may retry retryBurst times at once, and then once every retrySpacing.
const (
	retryBurst   = 20
	retrySpacing = 3 * time.Second
)

// RetryDomain looks for a pending domain's proof before it returns, or ends the back-off of
// any other's order. host and name are as for Domain.
func (s *Service) RetryDomain(ctx context.Context, host, name string) (wire.Domain, error) {
	actor := ActorOf(ctx)
	if actor.Tenant != "" && !s.proofs.retries.allow(actor.Tenant, retrySpacing, retryBurst) {
		return wire.Domain{}, refuse(TooOften, "", "this tenant has asked for too many retries; wait %v, or leave it to control, which keeps trying", retrySpacing)
	}
	var (
		found store.Domain
		proof store.Proof
	)
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if found, err = findDomain(ctx, tx, host, name); err != nil {
			return err
		}
		if err := audit(tx, actor, "retry domain", "tenant/"+found.Tenant, found.Host); err != nil {
			return err
		}
		if found.State != wire.CertificatePending {
			if _, err := s.retryIssuance(tx, found.Host); err != nil {
				return err
			}
			return s.certificateChanged(tx, found.Host)
		}
		if proof, err = tx.Proof(found.Tenant, found.Host); err != nil {
			return err
		}
		proof.Since, proof.Due = time.Now(), time.Now().Add(shortestPause)
		tx.Stir()
		return tx.SaveProof(&proof)
	})
	if err == nil && proof.State == store.ProofPending {
		err = s.checkProofs(ctx, []store.Proof{proof})
	}
	if err != nil {
		return wire.Domain{}, err
	}
	return s.Domain(ctx, found.Host, found.Tenant)
}

// ApproveDomain lets a pending domain serve with no proof. name may be empty where one tenant alone lists the host.
func (s *Service) ApproveDomain(ctx context.Context, host, name string) (_ wire.Domain, err error) {
	if host, err = CanonicalHost(host); err != nil {
		return wire.Domain{}, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		if name == "" {
			if name, err = soleLister(tx, host); err != nil {
				return err
			}
		}
		proof, err := tx.Proof(name, host)
		if err != nil {
			return err
		}
		holder, err := tx.Holder(host)
		if holder == "" && err == nil {
			holder, err = tx.Vacater(host)
		}
		switch {
		case err != nil || proof.State != store.ProofPending && holder == name:
			return err
		case proof.State != store.ProofPending:
			return refuse(NotFound, "", "tenant %q has no pending domain %s; `bulkhead certs --state pending` lists them", name, host)
		case holder != "" && holder != name:
			return refuse(Conflict, "", "%s belongs to tenant %q; remove it there first, and wait for that to be live", host, holder)
		}
		r := s.newReview(tx)
		if err := r.grant(&proof, store.ProofSettled, ActorOf(ctx), "the operator approved it"); err != nil {
			return err
		}
		return r.finish()
	})
	if err != nil {
		return wire.Domain{}, err
	}
	return s.Domain(ctx, host, name)
}

func soleLister(tx *store.Tx, host string) (string, error) {
	const named = 5
	listings, err := tx.Listings(host, named)
	names := make([]string, len(listings))
	for i, d := range listings {
		names[i] = d.Tenant
	}
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", refuse(NotFound, "", "no tenant lists %s; `bulkhead certs --state pending` shows the domains that await proof", host)
	case len(names) > 1:
		return "", refuse(Conflict, "", "several tenants list %s (%s); name the one that is to have it", host, strings.Join(names, ", "))
	}
	return names[0], nil
}

// Renew has ACME certificates renewed early, at a pace that the CA takes.
func (s *Service) Renew(ctx context.Context, request wire.RenewRequest) (wire.Renewal, error) {
	r := Renewal{Tenant: request.Tenant, Issuer: request.Issuer, Over: time.Duration(request.Over)}
	switch {
	case !request.All && r.Tenant == "" && r.Issuer == "" && len(request.Hosts) == 0:
		return wire.Renewal{}, refuse(Invalid, "", `nothing is chosen; give hosts, a tenant, an issuer, or "all": true`)
	case len(request.Hosts) > wire.MaxApplyChanges:
		return wire.Renewal{}, refuse(Invalid, "hosts", "a request takes up to %d hosts; send fewer, or name their tenant", wire.MaxApplyChanges)
	case r.Over < 0 || r.Over > longestEnd:
		return wire.Renewal{}, refuse(Invalid, "over", "this must be from 0s to %v", longestEnd)
	}
	for _, host := range request.Hosts {
		host, err := CanonicalHost(host)
		if err != nil {
			return wire.Renewal{}, err
		}
		r.Hosts = append(r.Hosts, host)
	}
	if r.Hosts != nil {
		r.Hosts = with(r.Hosts)
	}
	count, last, err := s.renewIssued(ctx, r)
	if err == nil {
		err = s.store.Write(ctx, func(tx *store.Tx) error {
			target := storeTarget
			if r.Tenant != "" {
				target = "tenant/" + r.Tenant
			}
			return audit(tx, ActorOf(ctx), "renew certificates", target, fmt.Sprint("certificates: ", count))
		})
	}
	return wire.Renewal{Renewing: count, Last: last.UTC()}, err
}
