package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A tenant's own tokens may purge purgeBurst targets at once, and then purgeRate a second.
	purgeBurst = 10_000
	purgeRate  = 100
	// purgeWriters is how many of one tenant's purges share a write. The rest wait their turn.
	purgeWriters = 16
	// keptRations bounds the tenants whose purges are counted.
	keptRations = 4096
	// auditedPurgeBytes is how much of a purge's targets the audit log spells out.
	auditedPurgeBytes = 300
)

// ErrTooManyPurges refuses a purge by a tenant that is over its rate.
var ErrTooManyPurges = errors.New("the tenant is purging too fast")

// rations keep one tenant's purges from delaying another's.
type rations struct {
	mu       sync.Mutex
	byTenant *lru.Cache[string, *ration]
}

type ration struct {
	targets *rate.Limiter
	writers chan struct{}
}

func (r *rations) of(tenant string) *ration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTenant == nil {
		r.byTenant, _ = lru.New[string, *ration](keptRations) // the size is valid
	}
	found, ok := r.byTenant.Get(tenant)
	if !ok {
		found = &ration{targets: rate.NewLimiter(purgeRate, purgeBurst), writers: make(chan struct{}, purgeWriters)}
		r.byTenant.Add(tenant, found)
	}
	return found
}

// Purge drops a tenant's cached responses on every node, and waits for up to wait until the
// running nodes have done so.
func (s *Service) Purge(ctx context.Context, name string, request wire.PurgeRequest, wait time.Duration) (wire.Purged, error) {
	targets, err := purgeTargets(request)
	if err != nil {
		return wire.Purged{}, err
	}
	purge := wire.Purge{Tenant: name, Targets: targets}
	if err := s.store.Read(ctx, func(tx *store.Tx) error { return checkPurge(tx, purge) }); err != nil {
		return wire.Purged{}, err
	}
	seq, err := s.writePurge(ctx, purge)
	if err != nil {
		return wire.Purged{}, err
	}
	d, err := s.awaitDelivery(ctx, seq, wait, nil)
	return wire.Purged{Tenant: name, Confirmed: d.confirmed, Unconfirmed: d.unconfirmed, Down: d.down}, err
}

// checkPurge refuses a tenant or a host that is mistyped, since that would purge nothing.
func checkPurge(tx *store.Tx, purge wire.Purge) error {
	head, err := tx.Head(wire.TenantRef(purge.Tenant))
	if err != nil {
		return err
	}
	aged, err := tx.AgedHosts(purge.Tenant)
	if err != nil {
		return err
	} else if !head.Live && len(aged) == 0 {
		return notFound(wire.TenantRef(purge.Tenant))
	}
	checked := map[string]bool{"": true}
	for _, target := range purge.Targets {
		if checked[target.Host] {
			continue
		}
		checked[target.Host] = true
		_, parent, _ := strings.Cut(target.Host, ".")
		if aged[target.Host] || aged["*."+parent] {
			continue
		}
		holder, err := tx.Holder(target.Host)
		if holder != purge.Tenant && err == nil {
			holder, err = tx.Holder("*." + parent)
		}
		if err != nil {
			return err
		} else if holder != purge.Tenant {
			return refuse(Invalid, "", "tenant %q has no domain %s; name one of its own, or give a path alone to purge it on all", purge.Tenant, target.Host)
		}
	}
	return nil
}

func (s *Service) writePurge(ctx context.Context, purge wire.Purge) (uint64, error) {
	actor, ration := ActorOf(ctx), s.notices.rations.of(purge.Tenant)
	if actor.Tenant != "" && !ration.targets.AllowN(s.now(), max(len(purge.Targets), 1)) {
		return 0, fmt.Errorf("%w: it has used its %d paths and tags, and gains %d a second; wait, or purge by prefix or tag", ErrTooManyPurges, purgeBurst, purgeRate)
	}
	select {
	case ration.writers <- struct{}{}:
		defer func() { <-ration.writers }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	var seq uint64
	batch := s.writeNotice(func(tx *store.Tx) (err error) {
		if seq, err = tx.AddPurge(purge); err != nil {
			return err
		}
		return audit(tx, actor, store.PurgeAction, "tenant/"+purge.Tenant, describePurge(purge.Targets))
	})
	<-batch.done // even if the caller leaves, or leaving would be a way past the writers
	return seq, batch.err
}

func describePurge(targets []wire.PurgeTarget) string {
	if len(targets) == 0 {
		return "everything"
	}
	var parts []string
	room := auditedPurgeBytes
	for i, target := range targets {
		if room <= 0 {
			parts = append(parts, fmt.Sprintf("and %d more", len(targets)-i))
			break
		}
		part := target.Host + target.Path
		if target.Tag != "" {
			part = strings.TrimSpace(target.Host + " tag " + target.Tag)
		}
		parts, room = append(parts, fmt.Sprintf("%.*s", auditedPurgeBytes, part)), room-len(part)
	}
	return strings.Join(parts, ", ")
}
