package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// confirmEvery is how often a wait for the nodes looks at their reports.
const confirmEvery = 20 * time.Millisecond

// Quarantine holds a tenant in a cell on every node until it is released, and waits for
// up to wait until the running nodes have done so. Repeated, it changes only the reason.
func (s *Service) Quarantine(ctx context.Context, name, reason string, wait time.Duration) (wire.Override, error) {
	if reason = strings.TrimSpace(reason); len(reason) > wire.MaxReason {
		return wire.Override{}, refuse(Invalid, "reason", "it has %d bytes; shorten it to %d", len(reason), wire.MaxReason)
	}
	clause := "quarantined by " + cmp.Or(ActorOf(ctx).Name, controlActor)
	if reason != "" {
		clause += ": " + reason
	}
	var m store.Mandate
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if m, err = mandateOf(tx, name); err != nil || m.Hold && (reason == "" || m.Reason == clause) {
			return err
		}
		return s.hold(ctx, tx, &m, clause, reason)
	})
	if err != nil {
		return wire.Override{}, err
	}
	return s.awaitObedience(ctx, m, wait)
}

// mandateOf returns the mandate, perhaps empty, of a tenant that exists or is held.
func mandateOf(tx *store.Tx, name string) (store.Mandate, error) {
	m, err := tx.Mandate(name)
	if m.Tenant = name; m.Hold || err != nil {
		return m, err
	}
	head, err := tx.Head(wire.TenantRef(name))
	if !head.Live && err == nil {
		return m, notFound(wire.TenantRef(name))
	}
	return m, err
}

func (s *Service) hold(ctx context.Context, tx *store.Tx, m *store.Mandate, clause, detail string) error {
	if !m.Hold {
		if holds, err := tx.Holds(); err != nil {
			return err
		} else if len(holds) >= wire.MaxHolds {
			return refuse(Conflict, "", "%d tenants are held already, which is the limit; release or delete some", wire.MaxHolds)
		}
		m.ID, m.Hold, m.Created = mandateID(), true, s.now()
	}
	m.Reason = clause
	if err := tx.SaveMandate(m); err != nil {
		return err
	}
	return audit(tx, ActorOf(ctx), "quarantine", "tenant/"+m.Tenant, detail)
}

func mandateID() string { return strings.ToLower(rand.Text()[:12]) }

// Release ends a tenant's quarantine on every node, whatever its cause, and waits as
// Quarantine does. A tenant that offends again is quarantined again.
func (s *Service) Release(ctx context.Context, name string, wait time.Duration) (wire.Override, error) {
	var m store.Mandate
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if m, err = mandateOf(tx, name); err != nil {
			return err
		}
		m.Mandate, m.Created = wire.Mandate{ID: mandateID(), Reason: "released by " + cmp.Or(ActorOf(ctx).Name, controlActor)}, s.now()
		if err := tx.SaveMandate(&m); err != nil {
			return err
		}
		if err := tx.PruneReleases(m.Created.Add(-wire.ReleaseLasts), wire.MaxReleases); err != nil {
			return err
		}
		// Or the next reading of the log would quarantine the tenant again.
		t, err := tx.Standing(name)
		if err == nil && t.Served.Quarantined != "" {
			err = tx.Serve(name, t.Served.Release, "")
		}
		if err != nil {
			return err
		}
		return audit(tx, ActorOf(ctx), "release", "tenant/"+name, "")
	})
	if err != nil {
		return wire.Override{}, err
	}
	return s.awaitObedience(ctx, m, wait)
}

func (s *Service) awaitObedience(ctx context.Context, m store.Mandate, wait time.Duration) (result wire.Override, err error) {
	for deadline := time.Now().Add(min(wait, wire.MaxWait)); ; {
		var nodes []store.Node
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			nodes, err = tx.Fleet(s.now())
			return err
		})
		result = obedience(m, nodes)
		// Nodes look dead to a control that has only just started.
		unheard := time.Since(s.opened) < 2*wire.ReportEvery && (len(result.Down) > 0 || len(nodes) == 0)
		if err != nil || len(result.Unconfirmed) == 0 && !unheard || !time.Now().Before(deadline) {
			return result, err
		}
		select {
		case <-time.After(confirmEvery):
		case <-s.closing:
			return result, nil
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

func obedience(m store.Mandate, nodes []store.Node) wire.Override {
	result := wire.Override{Tenant: m.Tenant, Quarantined: m.Hold, Reason: m.Reason, Confirmed: []string{}, Unconfirmed: []string{}, Down: []string{}}
	for i := range nodes {
		switch n := &nodes[i]; {
		case n.State == wire.NodeDead:
			result.Down = append(result.Down, n.Name)
		case n.Mandated >= m.Seq && !slices.Contains(n.Unmet, m.Tenant):
			result.Confirmed = append(result.Confirmed, n.Name)
		default:
			result.Unconfirmed = append(result.Unconfirmed, n.Name)
		}
	}
	return result
}

// restoreHolds holds the tenants that a backup held, as far as there is room. It releases none.
func (s *Service) restoreHolds(ctx context.Context, backup *store.Unpacked) error {
	var holds []store.Mandate
	err := backup.Read(ctx, func(tx *store.Tx) (err error) {
		holds, err = tx.Holds()
		return err
	})
	if len(holds) == 0 || err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		for _, held := range holds {
			m, err := mandateOf(tx, held.Tenant)
			if err == nil && !m.Hold {
				err = s.hold(ctx, tx, &m, held.Reason, "restored from a backup")
			}
			if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
				return err
			}
		}
		return nil
	})
}
