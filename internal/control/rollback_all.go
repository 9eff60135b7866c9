package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A batch of a rollback ends at retreatItems documents, or with the one that passes
// retreatBytes. Changes that must see each other get the larger limits.
const (
	retreatItems, retreatBytes = 500, 8 << 20
	jointItems, jointBytes     = wire.MaxApplyChanges, 64 << 20
)

// retreat is one document's way back to a time.
type retreat struct {
	wire.Ref
	// id and number are those of the version to return to, and 0 for a deletion.
	id, number uint64
}

// rank orders retreats: deleted tenants free their hosts, tenants need their templates,
// and a template can go only when nothing uses it.
func (r retreat) rank() int {
	switch {
	case r.Kind == wire.KindTenant && r.id == 0:
		return 0
	case r.Kind == wire.KindTemplate && r.id != 0:
		return 1
	case r.Kind == wire.KindTenant:
		return 2
	}
	return 3
}

// RollbackAll returns every document to what was live at a time, by ordinary changes,
// each accepted or refused alone. After an error, the same request completes it.
func (s *Service) RollbackAll(ctx context.Context, request wire.RollbackAllRequest) (wire.RollbackAllResponse, error) {
	now := s.now()
	at, err := wire.ParseMoment(request.To, now, time.UTC)
	if err != nil {
		return wire.RollbackAllResponse{}, refuse(Invalid, "to", "%v", err)
	}
	if at.After(now) {
		return wire.RollbackAllResponse{}, refuse(Invalid, "to", "%s is in the future, since control's clock says %s; give a time that has passed",
			at.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	retreats, tenants, err := s.planRetreats(ctx, at)
	if err != nil {
		return wire.RollbackAllResponse{}, err
	}
	response := wire.RollbackAllResponse{To: at.UTC().Format(wire.MomentLayout), Results: []wire.Rollback{}}
	var named []string
	for _, r := range retreats {
		if r.rank() == 0 {
			if response.Deletes++; len(named) < wire.FewTenants {
				named = append(named, r.Name)
			}
		}
	}
	if !request.DryRun && wire.ManyTenants(response.Deletes, tenants) && request.Confirm < response.Deletes {
		return wire.RollbackAllResponse{}, refuse(Conflict, "confirm",
			"this would delete %d of the %d tenants, among them %s, so nothing was changed; to go ahead, send \"confirm\": %[1]d",
			response.Deletes, tenants, strings.Join(named, ", "))
	}
	if err := s.retreatAll(ctx, retreats, request.DryRun, &response); err != nil {
		return wire.RollbackAllResponse{}, fmt.Errorf("the rollback may be partly done, so run it again with the time %s: %w", response.To, err)
	}
	return response, nil
}

// planRetreats lists, in a working order, the documents that are not at the version
// which was live at a time. It also counts all tenants.
func (s *Service) planRetreats(ctx context.Context, at time.Time) (retreats []retreat, tenants int, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		tenants = tx.Counters().Tenants
		refs, err := tx.ChangedSince(at)
		for i := 0; i < len(refs) && err == nil; i++ {
			var r *retreat
			if r, err = planRetreat(tx, refs[i], at); r != nil {
				retreats = append(retreats, *r)
			}
		}
		return err
	})
	slices.SortFunc(retreats, func(a, b retreat) int { return cmp.Or(a.rank()-b.rank(), strings.Compare(a.Name, b.Name)) })
	return retreats, tenants, err
}

// planRetreat returns nil for a document that stays as it is. A version that has failed
// since gives way to the one before it; with none, the document stays.
func planRetreat(tx *store.Tx, ref wire.Ref, at time.Time) (*retreat, error) {
	then, err := tx.LandedBy(ref, at)
	if then.Failure != "" {
		if then, err = tx.LastSound(ref, then.Number, true); !then.Live {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	switch head, err := tx.Head(ref); {
	case err != nil || head.VersionID == then.ID || !head.Live && !then.Live:
		return nil, err
	case !then.Live:
		return &retreat{Ref: ref}, nil
	}
	return &retreat{Ref: ref, id: then.ID, number: then.Number}, nil
}

// retreatAll makes the changes in batches. Some are valid only together, as when two
// tenants swap hosts, so the refused go again in larger batches while that helps.
func (s *Service) retreatAll(ctx context.Context, pending []retreat, dryRun bool, response *wire.RollbackAllResponse) error {
	items, size := retreatItems, retreatBytes
	if dryRun {
		items, size = jointItems, jointBytes
	}
	for round := 0; ; round++ {
		var (
			again    []retreat
			refusals []wire.Rollback
		)
		for rest := pending; len(rest) > 0; {
			changes, err := s.retreatBatch(ctx, rest[:min(len(rest), items)], size, "rollback to "+response.To)
			if err == nil {
				err = s.run(ctx, admit(changes), dryRun)
			}
			if err != nil {
				return err
			}
			for i, c := range changes {
				result := wire.Rollback{Result: s.result(c, dryRun), To: rest[i].number, File: c.head.Source.Path}
				if len(response.Results) >= wire.MaxDifferences {
					result.Before, result.After = nil, nil
				}
				if c.refusal != nil {
					again, refusals = append(again, rest[i]), append(refusals, result)
				} else {
					response.Results = append(response.Results, result)
				}
			}
			rest = rest[len(changes):]
		}
		if dryRun || len(again) == 0 || round > 0 && len(again) == len(pending) {
			response.Results = append(response.Results, refusals...)
			return nil
		}
		pending, items, size = again, jointItems, jointBytes
	}
}

// retreatBatch returns the changes for the first retreats, up to the one that passes size.
func (s *Service) retreatBatch(ctx context.Context, retreats []retreat, size int, deletionNote string) (changes []*change, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		for ; len(retreats) > 0 && size > 0; retreats = retreats[1:] {
			r := retreats[0]
			if r.id == 0 {
				changes = append(changes, &change{ref: r.Ref, edit: replaceWith(nil), note: deletionNote})
				continue
			}
			c, length, err := returnTo(tx, r.Ref, r.id)
			if err != nil {
				return err
			}
			changes, size = append(changes, c), size-length
		}
		return nil
	})
	return changes, err
}
