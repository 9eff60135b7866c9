package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Standing says how a document stands, whether or not it has been deleted. It reads no body.
func (s *Service) Standing(ctx context.Context, ref wire.Ref) (standing wire.DocumentStanding, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		head, err := knownHead(tx, ref)
		if err != nil {
			return err
		}
		t, err := standingOf(tx, ref)
		if err != nil {
			return err
		}
		standing = wire.DocumentStanding{Ref: ref, Version: head.Version, Deleted: !head.Live, From: t.From, File: head.Source.Path, Quarantined: t.Served.Quarantined}
		served, err := tx.Version(t.Served.Version)
		if err != nil {
			return err
		}
		if served.Live {
			standing.Serving = served.Number
		}
		if standing.Rollout, err = s.rolloutOf(tx, ref, head.Latest); err != nil || ref.Kind != wire.KindTenant {
			return err
		}
		m, err := tx.Mandate(ref.Name)
		if m.Hold {
			standing.Held = &wire.HeldTenant{Tenant: m.Tenant, Reason: m.Reason, Since: m.Created}
		}
		return err
	})
	return standing, err
}

func (s *Service) rolloutOf(tx *store.Tx, ref wire.Ref, number uint64) (wire.Rollout, error) {
	version, err := tx.NumberedVersion(ref, number)
	if err != nil {
		return wire.Rollout{}, err
	}
	view, err := s.rules().View(tx, s.now())
	if err != nil {
		return wire.Rollout{}, err
	}
	rollouts, err := s.describe(view, []store.Version{version})
	if err != nil {
		return wire.Rollout{}, err
	}
	return rollouts[0], nil
}
