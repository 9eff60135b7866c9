package control

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	// A tenant has one round at a time: up to roundProofs look-ups at once, taking roundSpacing at least.
	roundProofs  = 16
	roundSpacing = 250 * time.Millisecond
	// maxRounds bounds those of all tenants.
	maxRounds     = 128
	lookupTimeout = 4 * time.Second
	// The pause between two looks is a tenth of the time since the first, within these bounds.
	shortestPause = 2 * time.Second
	longestPause  = time.Hour
)

// proofChecks runs rounds of look-ups. Each tenant's are apart, so a slow name server holds up no other.
type proofChecks struct {
	*Service
	running sync.WaitGroup
	// ended holds a token once a round has.
	ended chan struct{}

	mu   sync.Mutex
	busy map[string]bool
}

func newProofChecks(s *Service) *proofChecks {
	return &proofChecks{Service: s, ended: make(chan struct{}, 1), busy: map[string]bool{}}
}

// begin starts a round for each tenant that is due, and returns when the next one is, or zero.
func (p *proofChecks) begin(ctx context.Context) (next time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	err = p.store.Read(ctx, func(tx *store.Tx) error {
		return tx.EachPendingProof(func(name string, due time.Time) bool {
			switch {
			case due.After(now):
				next = due
			case !p.busy[name] && len(p.busy) < maxRounds:
				p.busy[name] = true
				p.running.Go(func() { p.round(ctx, name) })
			}
			return next.IsZero() && len(p.busy) < maxRounds
		})
	})
	return next, err
}

func (p *proofChecks) round(ctx context.Context, name string) {
	spaced := time.After(roundSpacing)
	var proofs []store.Proof
	err := p.store.Write(ctx, func(tx *store.Tx) (err error) {
		now := time.Now()
		proofs, err = tx.PendingProofs(name, roundProofs)
		proofs = slices.DeleteFunc(proofs, func(proof store.Proof) bool { return proof.Due.After(now) })
		// Putting them off first keeps other controls from the same look-ups.
		for i := 0; i < len(proofs) && err == nil; i++ {
			proofs[i].Due = now.Add(min(max(now.Sub(proofs[i].Since)/10, shortestPause), longestPause))
			err = tx.SaveProof(&proofs[i])
		}
		return err
	})
	if err == nil && len(proofs) > 0 {
		err = p.checkProofs(ctx, proofs)
	}
	if err != nil && ctx.Err() == nil {
		p.logger.Error("cannot check the ownership of domains", "tenant", name, "error", err)
		spaced = time.After(lookAtLeast)
	}
	select {
	case <-spaced:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.busy, name)
	select {
	case p.ended <- struct{}{}:
	default:
	}
}

// sighting is what a host's record holds, or why that is not known.
type sighting struct {
	values  []string
	failure string
}

// checkProofs looks for records with no transaction open, and then acts on what it found.
func (s *Service) checkProofs(ctx context.Context, proofs []store.Proof) error {
	found := make([]sighting, len(proofs))
	var lookups sync.WaitGroup
	for i, proof := range proofs {
		if !isAddress(proof.Host) && !s.options.Domains.Unproved {
			lookups.Go(func() { found[i] = s.lookUpRecord(ctx, recordName(proof.Host)) })
		}
	}
	lookups.Wait()
	return s.store.Write(ctx, func(tx *store.Tx) error {
		r := s.newReview(tx)
		for i := range proofs {
			proof, err := tx.Proof(proofs[i].Tenant, proofs[i].Host)
			if err == nil && proof.State == store.ProofPending {
				err = r.judge(&proof, found[i])
			}
			if err != nil {
				return err
			}
		}
		return r.finish()
	})
}

func (s *Service) lookUpRecord(ctx context.Context, name string) sighting {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	resolver := &net.Resolver{PreferGo: true, Dial: func(attempt context.Context, network, server string) (net.Conn, error) {
		if chosen := s.options.Domains.Resolver; chosen.IsValid() {
			server = chosen.String()
		}
		conn, err := new(net.Dialer).DialContext(attempt, network, server)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() }) // the resolver heeds only deadlines
		}
		return conn, err
	}}
	// An error's own text names the server, which is not a tenant's to know.
	values, err := resolver.LookupTXT(ctx, name+".")
	switch failed, _ := errors.AsType[*net.DNSError](err); {
	case err == nil:
		return sighting{values: values, failure: "no TXT record at " + name + " has this tenant's token"}
	case failed != nil && failed.IsNotFound:
		return sighting{failure: "there is no TXT record at " + name}
	case ctx.Err() != nil || failed != nil && failed.IsTimeout:
		return sighting{failure: "DNS gave no answer for " + name}
	}
	return sighting{failure: "the look-up of " + name + " failed"}
}

// judge grants a pending host if it is proved and free, and else records why not.
func (r *review) judge(proof *store.Proof, found sighting) error {
	refreshed, before := refreshToken(proof, r.Service.now()), proof.LastError
	row, err := r.tx.Domain(proof.Tenant, proof.Host)
	if err != nil {
		return err
	}
	covered, err := provedAbove(r.tx, proof.Tenant, proof.Host)
	if err != nil {
		return err
	}
	state, how := store.ProofSettled, ""
	switch {
	case slices.ContainsFunc(found.values, func(value string) bool { return strings.EqualFold(strings.Trim(value, `" `), proof.Token) }):
		state, how = store.ProofShown, "its TXT record proves it"
	case covered:
		how = "the tenant has proved a name above it"
	case !r.needsProof(proof.Host, row.Managed):
		how = "it needs no proof"
	}
	if proof.LastError = found.failure; how != "" {
		overlap, err := overlap(r.tx, proof.Host, proof.Tenant)
		if err != nil {
			return err
		}
		if overlap == "" {
			return r.grant(proof, state, Actor{}, how)
		}
		proof.LastError = "it now " + overlap + ", which only the operator can settle"
	}
	if !refreshed && proof.LastError == before {
		return nil
	}
	if err := r.tx.SaveProof(proof); err != nil || !refreshed {
		return err
	}
	return r.tellPending(proof.Tenant, []string{proof.Host})
}
