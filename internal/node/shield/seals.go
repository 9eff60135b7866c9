package shield

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The guard is told of up to maxSealed quarantines. The rest have no cell, and answer 503.
	maxSealed = 1000
	// Past maxObeyed, the releases that are no longer mandates are forgotten.
	maxObeyed = 4096
)

// keepSeals shows the guard the store's quarantines, and lifts those that the
// operator releases, until ctx ends.
func (s *Shield) keepSeals(ctx context.Context) {
	obeyed := map[string]string{}
	s.store.ReadRecord(store.Releases, &obeyed)
	mandated := changesOf(ctx, &s.child.Board.Mandates)
	for s.showSeals(); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.store.QuarantinesChanged():
			s.showSeals()
		case <-mandated:
			var mandates wire.Mandates
			s.child.Board.Mandates.Read(&mandates)
			s.obey(mandates, obeyed)
		}
	}
}

// changesOf yields a value when a bulletin has been written, or had been before.
func changesOf(ctx context.Context, bulletin *board.Bulletin) <-chan struct{} {
	changed := make(chan struct{}, 1)
	context.AfterFunc(ctx, bulletin.Wake)
	go func() {
		for seen := uint32(0); ctx.Err() == nil; bulletin.Await(seen, time.Minute) {
			if version := bulletin.Version(); version != seen {
				seen = version
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
	}()
	return changed
}

// showSeals writes the Sealed bulletin, with reasons as long as it has room for.
func (s *Shield) showSeals() {
	reasons := s.store.Quarantines(maxSealed)
	for limit := 512; !s.child.Board.Sealed.Write(reasons) && limit > 0; limit /= 2 {
		for tenant, why := range reasons {
			reasons[tenant] = strings.ToValidUTF8(why[:min(len(why), limit)], "")
		}
	}
}

// obey acts on the releases that are not yet in obeyed. One that finds no quarantine
// is used up too, so that it cannot lift a later one.
func (s *Shield) obey(mandates wire.Mandates, obeyed map[string]string) {
	changed := false
	for tenant, mandate := range mandates {
		if mandate.Hold || obeyed[tenant] == mandate.ID || !store.ValidName(tenant) {
			continue
		}
		if err := s.lift(tenant); err != nil {
			s.child.Logger.Error("cannot lift a quarantine; release the tenant again once the node's store can be written", "tenant", tenant, "error", err)
		}
		obeyed[tenant], changed = mandate.ID, true
	}
	if !changed {
		return
	}
	if len(obeyed) > maxObeyed {
		maps.DeleteFunc(obeyed, func(tenant, id string) bool { return mandates[tenant].ID != id })
	}
	_ = s.store.SaveRecord(store.Releases, obeyed) // without it, the next agent lifts once more
}

// lift gives a quarantined release a fresh start.
func (s *Shield) lift(tenant string) error {
	s.looking.Lock()
	defer s.looking.Unlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.store.Quarantined(tenant) == "" {
		return nil
	}
	if err := s.store.Lift(tenant); err != nil {
		return err
	}
	if img, err := s.store.Image(tenant); err == nil {
		s.ledger.acquit(nameOf(img))
	}
	s.child.Board.TenantChanged(tenant)
	s.child.Logger.Info("the operator's release has lifted the shield's quarantine", "tenant", tenant)
	return nil
}
