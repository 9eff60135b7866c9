package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	tokenLife = 7 * 24 * time.Hour
	// A tenant causes eventBurst events about its domains at once, and then one every eventSpacing.
	eventBurst   = 100
	eventSpacing = 10 * time.Second
	// limitedTenants is how many tenants' allowances are remembered.
	limitedTenants = 4096
)

type proofState struct{ events, retries allowances }

// allowances limit how often each tenant does something, in this process. The zero value is ready.
type allowances struct {
	mu       sync.Mutex
	byTenant *simplelru.LRU[string, *rate.Limiter]
}

func (a *allowances) allow(name string, spacing time.Duration, burst int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byTenant == nil {
		a.byTenant, _ = simplelru.NewLRU[string, *rate.Limiter](limitedTenants, nil)
	}
	limiter, known := a.byTenant.Get(name)
	if !known {
		limiter = rate.NewLimiter(rate.Every(spacing), burst)
		a.byTenant.Add(name, limiter)
	}
	return limiter.Allow()
}

// recordProofs stores what a change's plan has made of its tenant's proofs.
func (r *review) recordProofs(c *change) error {
	name, plan := c.ref.Name, &c.hosts
	if !c.written.Restricted {
		return nil
	}
	for state, hosts := range map[store.ProofState][]string{
		store.ProofDropped: plan.dropped, store.ProofSettled: slices.Concat(plan.released, without(slices.Clone(plan.claimed), plan.shown)),
	} {
		for _, host := range hosts {
			if err := r.tx.SetProofState(name, host, state); err != nil {
				return err
			}
		}
	}
	for state, hosts := range map[store.ProofState][]string{store.ProofShown: plan.shown, store.ProofPending: plan.pending} {
		for _, host := range hosts {
			// A token that is still good stays, and so does a record that holds it.
			proof, err := r.tx.Proof(name, host)
			if err != nil {
				return err
			}
			proof.State, proof.Since, proof.Due = state, r.now, r.now
			refreshToken(&proof, r.Service.now())
			if err := r.tx.SaveProof(&proof); err != nil {
				return err
			}
		}
	}
	// Past these, the names below wait for their next look.
	for _, host := range plan.shown[:min(len(plan.shown), roundProofs)] {
		if err := r.tx.HastenProofsBelow(name, host, r.now); err != nil {
			return err
		}
	}
	return nil
}

// refreshToken gives a proof a new token unless it has a good one, and reports whether it did.
func refreshToken(proof *store.Proof, now time.Time) bool {
	if now.Before(proof.Issued.Add(tokenLife)) {
		return false
	}
	proof.Token, proof.Issued = "bulkhead-"+strings.ToLower(rand.Text()), now
	return true
}

func recordName(host string) string { return "_dnsauth." + strings.TrimPrefix(host, "*.") }

// describeProof describes a pending domain.
func describeProof(proof *store.Proof) wire.Domain {
	d := wire.Domain{Host: proof.Host, Tenant: proof.Tenant}
	fix := "give it a certificate from a public CA, or ask the operator to approve it"
	switch {
	case isAddress(proof.Host):
	case proof.Token == "":
		fix = "once it is applied, create the TXT record that the answer gives"
	default:
		record := wire.DNSRecord{
			Purpose: wire.ForOwnership, Type: "TXT", Name: recordName(proof.Host), Value: proof.Token, Expires: proof.Issued.Add(tokenLife).UTC(),
		}
		d.Records, fix = []wire.DNSRecord{record}, "create the DNS record "+record.String()
	}
	problem := "the domain is not served until its ownership is proved"
	if proof.LastError != "" {
		problem += ", and " + proof.LastError
	}
	d.Certificate = wire.Certificate{State: wire.CertificatePending, LastError: problem + "; " + fix, NextAttempt: proof.Due}
	return d
}

// tellPending announces that hosts await proof, with the tokens that they now have.
func (r *review) tellPending(name string, hosts []string) error {
	for i := 0; i < min(len(hosts), eventBurst) && r.outbox != nil; i++ {
		proof, err := r.tx.Proof(name, hosts[i])
		if err != nil {
			return err
		}
		d := describeProof(&proof)
		text := fmt.Sprintf("%s (tenant %s): %s", d.Host, name, d.Certificate.LastError)
		if err := r.tell(wire.Event{Type: wire.DomainPending, Tenant: name, Domain: &d, Text: text}); err != nil {
			return err
		}
	}
	return nil
}

// grant gives a tenant its pending host, and has nodes serve it. how is for the audit log and the webhook.
func (r *review) grant(proof *store.Proof, state store.ProofState, actor Actor, how string) error {
	name, host := proof.Tenant, proof.Host
	r.tx.NoteClaim()
	r.relog[name], proof.State = true, state
	if _, err := r.tx.Claim(host, name); err != nil {
		return err
	}
	if err := r.tx.SaveProof(proof); err != nil {
		return err
	}
	if err := r.tx.HastenProofsBelow(name, host, r.now); err != nil {
		return err
	}
	if err := r.admit(name, host); err != nil {
		return err
	}
	if err := audit(r.tx, actor, "admit domain", "tenant/"+name, host+": "+how); err != nil || r.outbox == nil {
		return err
	}
	row, err := r.tx.Domain(name, host)
	if err != nil {
		return err
	}
	d, err := r.describe(row)
	if err != nil {
		return err
	}
	return r.tell(wire.Event{Type: wire.DomainProved, Tenant: name, Domain: &d, Text: fmt.Sprintf("%s now serves for tenant %s: %s", host, name, how)})
}

// listPending gives each change that has gone through the domains that then await proof.
func (s *Service) listPending(ctx context.Context, changes []*change, dryRun bool) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *change) bool {
		return c.refusal != nil || c.source.Path != "" || !c.mayHavePending()
	})
	if len(changes) == 0 {
		return nil
	}
	return s.store.Read(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for _, c := range changes {
			proofs, err := tx.PendingProofs(c.ref.Name, store.Newest)
			if err != nil {
				return err
			}
			var gone []string
			if dryRun {
				gone = with(c.hosts.dropped, c.hosts.claimed...)
				for _, host := range c.hosts.pending {
					proofs = append(proofs, store.Proof{Tenant: c.ref.Name, Host: host})
				}
			}
			slices.SortFunc(proofs, func(a, b store.Proof) int { return strings.Compare(a.Host, b.Host) })
			for _, proof := range proofs {
				if _, isGone := slices.BinarySearch(gone, proof.Host); !isGone && (c.host == "" || c.host == proof.Host) {
					c.pending = append(c.pending, describeProof(&proof))
				}
			}
		}
		return nil
	})
}
