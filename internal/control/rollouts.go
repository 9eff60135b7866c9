package control

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Status shows statusRollouts rollouts that are under way, and as many that failed within failuresShown.
const (
	statusRollouts = 20
	failuresShown  = 24 * time.Hour
)

// Rollouts returns the rollouts with these IDs, in the same order, once none of
// them is rolling or wait has passed.
func (s *Service) Rollouts(ctx context.Context, ids []string, wait time.Duration) ([]wire.Rollout, error) {
	// Reading all first refuses an unknown ID before any waiting.
	rollouts, err := s.describeAll(ctx, ids)
	if err != nil || wait <= 0 {
		return rollouts, err
	}
	var rolling []string
	for _, r := range rollouts {
		if r.State == wire.Rolling {
			rolling = append(rolling, r.ID)
		}
	}
	if len(rolling) == 0 {
		return rollouts, nil
	}
	// Each look stops at one that still rolls, so a long list costs almost nothing.
	err = s.await(ctx, wait, func() (bool, error) {
		err := s.store.Read(ctx, func(tx *store.Tx) error {
			for ; len(rolling) > 0; rolling = rolling[1:] {
				version, err := s.versionOf(tx, rolling[0])
				if err != nil {
					return err
				}
				if state, err := rollout.State(tx, version); state == wire.Rolling || err != nil {
					return err
				}
			}
			return nil
		})
		return len(rolling) == 0, err
	})
	if err != nil || s.closed() {
		return rollouts, err
	}
	return s.describeAll(ctx, ids)
}

// ListRollouts returns a page of one tenant's rollouts or, with "", of all that the actor
// may see, newest first.
func (s *Service) ListRollouts(ctx context.Context, tenant, after string, limit int) (page wire.RolloutPage, err error) {
	if tenant, err = ownName(ctx, tenant); err != nil {
		return page, err
	}
	before, err := strconv.ParseUint(cmp.Or(after, strconv.FormatUint(store.Newest, 10)), 10, 63)
	if err != nil {
		return page, refuse(Invalid, "query.after", "this is no place among the rollouts; give the previous page's next")
	}
	limit = pageSize(limit)
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		var versions []store.Version
		if tenant == "" {
			versions, err = tx.AllVersions(before, limit+1)
		} else {
			versions, err = tx.Versions(wire.TenantRef(tenant), before, limit+1)
		}
		if err != nil {
			return err
		}
		if len(versions) > limit {
			place := versions[limit-1].ID
			if tenant != "" {
				place = versions[limit-1].Number
			}
			versions, page.Next = versions[:limit], strconv.FormatUint(place, 10)
		}
		view, err := s.rules().View(tx, s.now())
		if err == nil {
			page.Items, err = s.describe(view, versions)
		}
		return err
	})
	return page, err
}

func (s *Service) closed() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

func (s *Service) versionOf(tx *store.Tx, id string) (store.Version, error) {
	version, err := tx.Version(s.store.ParseRolloutID(id))
	if version.ID == 0 && err == nil {
		return version, refuse(NotFound, "", "there is no rollout %q; use the ID that the change was answered with", id)
	}
	return version, err
}

func (s *Service) describeAll(ctx context.Context, ids []string) (rollouts []wire.Rollout, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		versions := make([]store.Version, len(ids))
		for i, id := range ids {
			if versions[i], err = s.versionOf(tx, id); err != nil {
				return err
			}
		}
		view, err := s.rules().View(tx, s.now())
		if err == nil {
			rollouts, err = s.describe(view, versions)
		}
		return err
	})
	return rollouts, err
}

func (s *Service) describe(view *rollout.Viewer, versions []store.Version) (rollouts []wire.Rollout, err error) {
	rollouts = make([]wire.Rollout, len(versions))
	for i, version := range versions {
		if rollouts[i], err = view.Describe(version); err != nil {
			return nil, err
		}
		rollouts[i].ID = s.store.RolloutID(version.ID)
	}
	return rollouts, nil
}

// addRollouts gives a status the templates that are rolling, the oldest of the tenants
// that are, and the latest failures.
func (s *Service) addRollouts(tx *store.Tx, status *wire.Status) error {
	view, err := s.rules().View(tx, s.now())
	if err != nil {
		return err
	}
	ids := view.Templates()
	oldest, tenants, err := tx.OldestFlights(statusRollouts)
	if err != nil {
		return err
	}
	status.Rolling = len(ids) + tenants
	for _, t := range oldest {
		ids = append(ids, t.Flight.Version)
	}
	ids = ids[:min(len(ids), statusRollouts)]
	slices.Sort(ids)
	versions := make([]store.Version, len(ids))
	for i, id := range ids {
		if versions[i], err = tx.Version(id); err != nil {
			return err
		}
	}
	if status.Rollouts, err = s.describe(view, versions); err != nil {
		return err
	}
	if versions, err = tx.Failed(s.now().Add(-failuresShown), statusRollouts); err != nil {
		return err
	}
	if status.Failed, err = s.describe(view, versions); err != nil {
		return err
	}
	status.Data, err = view.Data()
	return err
}
