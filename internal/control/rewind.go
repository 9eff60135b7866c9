package control

import (
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const automaticRollback = "automatic rollback"

// rewind returns the documents whose changes have failed to their earlier versions,
// so that the next edit does not start from a bad one. It is a change like any other,
// and can be refused; what the nodes serve has gone back either way.
func (s *Service) rewind(ctx context.Context, tx *store.Tx, pass *rollout.Pass) error {
	rewinds, err := pass.Rewinds()
	if len(rewinds) == 0 {
		return err
	}
	changes := make([]*change, len(rewinds))
	for i, r := range rewinds {
		document, err := readVersion(tx, r.To.ID)
		if err != nil {
			return err
		}
		next, err := tx.Successor(r.To)
		if err != nil {
			return err
		}
		changes[i] = &change{ref: r.To.Ref, edit: replaceWith(document), note: automaticRollback, rewindTo: r.To, suits: next.ID}
	}
	if err := s.replanAndWrite(ctx, tx, pass, s.newPlanner(), admit(changes)); err != nil {
		return err
	}
	for i, c := range changes {
		if c.refusal != nil {
			if err := s.salvage(ctx, tx, pass, rewinds[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// salvage stores an earlier version as a new one, less the hosts that other tenants have taken since.
func (s *Service) salvage(ctx context.Context, tx *store.Tx, pass *rollout.Pass, r rollout.Rewind) error {
	document, err := readVersion(tx, r.To.ID)
	if err != nil {
		return err
	}
	lost, err := heldByOthers(tx, r.To.Name, document)
	if err != nil {
		return err
	}
	if err := pass.Abandon(r); err != nil || len(lost) == 0 || r.To.Kind != wire.KindTenant {
		return err
	}
	// A tenant that serves nothing has no use for its hosts yet, so they stay where they are served.
	if idle, err := allIdle(tx, lost); idle || err != nil {
		return err
	}
	document.Domains = slices.DeleteFunc(document.Domains, func(d tenant.Domain) bool { return slices.Contains(lost, d.Host) })
	c := &change{ref: r.To.Ref, edit: replaceWith(document), note: automaticRollback}
	return s.replanAndWrite(ctx, tx, pass, s.newPlanner(), []*change{c})
}

// allIdle reports whether the holders of all the hosts are new tenants that have failed.
func allIdle(tx *store.Tx, hosts []string) (bool, error) {
	for _, host := range hosts {
		holder, err := tx.Holder(host)
		if err != nil {
			return false, err
		}
		if t, err := tx.Standing(holder); t.Served.Live || t.Flight.Wave != 0 || err != nil {
			return false, err
		}
	}
	return true, nil
}

// readVersion returns the document of the version with an ID: nil for a deletion.
func readVersion(tx *store.Tx, id uint64) (*tenant.Document, error) {
	content, err := tx.Content(id)
	if err != nil {
		return nil, err
	}
	return decode(content.Body)
}
