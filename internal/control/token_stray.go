package control

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// originNode marks a tunnel's token that the store had lost, and a node still had.
const originNode = "node"

// keepStrays takes back the grants that the store has lost, and returns those that are good.
// Every node asks after every revocation, which needs no write.
func (s *Service) keepStrays(ctx context.Context, strays []wire.Grant) (kept []wire.Grant, err error) {
	if len(strays) > wire.MaxStrayGrants {
		return nil, refuse(Invalid, "strays", "there are more than %d; send them in parts", wire.MaxStrayGrants)
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		kept, err = goodStrays(tx, strays)
		return err
	})
	if len(kept) == 0 || err != nil {
		return nil, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		kept, err = goodStrays(tx, strays)
		for i := 0; i < len(kept) && err == nil; i++ {
			err = adoptStray(tx, ActorOf(ctx), kept[i])
		}
		return err
	})
	return kept, err
}

func goodStrays(tx *store.Tx, strays []wire.Grant) (good []wire.Grant, err error) {
	for _, g := range strays {
		if len(g.Digest) != sha256.Size || !tokenTenant().MatchString(g.Tenant) || !tokenTenant().MatchString(g.Tunnel) || g.Lineage >= 1<<53 {
			continue
		}
		if revoked, err := tx.Revoked(g.Digest); err != nil {
			return nil, err
		} else if !revoked {
			good = append(good, g)
		}
	}
	return good, nil
}

func adoptStray(tx *store.Tx, actor Actor, g wire.Grant) error {
	if known, err := tx.TokenByHash(g.Digest); known.Name != "" || err != nil {
		return err
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	about, refusal := describeToken(wire.TokenRequest{Name: g.Name, Tenant: g.Tenant, Tunnel: g.Tunnel}, now)
	namesake, err := tx.Token(about.Name)
	if err != nil {
		return err
	}
	if refusal != nil || namesake.Name != "" {
		about.Name = g.Tenant + "-" + madeUpName()
	}
	about.Expires = g.Expires
	token := store.Token{Token: about, Hash: g.Digest, Origin: originNode, Lineage: g.Lineage}
	if err := tx.SetToken(token); err != nil {
		return err
	}
	// A stray tenant keeps its tunnels when it is applied again.
	head, err := tx.Head(wire.TenantRef(g.Tenant))
	if err == nil && head.Version == 0 {
		err = tx.SetLineage(g.Tenant, 0, g.Lineage)
	}
	if err == nil {
		err = announceToken(tx, token)
	}
	if err != nil {
		return err
	}
	return auditToken(tx, actor, "create", about, scopeDetail(about)+", taken back from a node")
}
