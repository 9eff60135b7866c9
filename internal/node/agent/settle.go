package agent

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// errOutdated is work that must be done again, since what it began from has changed.
var errOutdated = errors.New("the store or the log changed meanwhile")

// settle gives effect to cooked items: each is served, shelved, held or refused,
// unless a later word on its tenant has come first. What it serves is durable
// after the store's next Sync. A tenant has one item at most that is not for preparing.
func (a *agent) settle(ctx context.Context, items []*item) error {
	for _, it := range items {
		// Before the lock, which an urgent item may need meanwhile.
		if it.staged != nil && !it.Prepare {
			if err := it.staged.Wait(); err != nil {
				return err
			}
		}
	}
	a.writing.Lock()
	defer a.writing.Unlock()
	items, err := a.ledger.current(items)
	if err != nil {
		return err
	}
	if err := a.serve(items); err != nil {
		return err
	}
	// In this order, so that a tenant's deletion leaves alone what is prepared after it.
	for _, it := range items {
		if it.Deletes() && !it.Prepare && !it.standIn {
			a.prepared.drop(it.Name)
		}
	}
	for _, it := range items {
		switch {
		case it.failure != nil:
			a.logRefusal(it)
		case it.later != nil:
			a.holdBack(ctx, it)
		case it.Prepare:
			a.prepared.put(it.release(), it.staged, it.image)
			it.staged = nil
		}
	}
	if a.ledger.record(items) {
		a.announce()
	}
	return nil
}

func (a *agent) logRefusal(it *item) {
	a.Logger.Error("refused a change; the tenant's last version serves on", "tenant", it.Name, "version", it.Version, "error", it.failure.Reason)
}

// serve installs the items that are ready to be served.
func (a *agent) serve(items []*item) error {
	var changes []store.Change
	var releases []wire.TenantRelease
	var reach store.Cursor
	written := 0
	for _, it := range items {
		if it.Prepare || it.failure != nil || it.later != nil {
			continue
		}
		// The shield may have acted since the item was built.
		if failure, refused := a.shield.Refuses(it.release()); refused && it.image != nil {
			it.failure = &failure
			continue
		}
		if it.standIn && !a.damaged(it.Name) {
			continue
		}
		if it.present && !a.stillPresent(it) {
			return errOutdated
		}
		changes = append(changes, store.Change{
			Tenant: it.Name, Image: it.image, Staged: it.staged, Present: it.present,
			Hosts: it.hosts, Yields: slices.Concat(it.Yields, a.ledger.claimedSince(it)),
			Good: it.Good, Quarantined: it.Quarantined, Undoes: it.undoes,
		})
		if it.page != nil && it.image != nil && (it.prepared || !it.Rolling) {
			a.shield.Served(it.release(), it.prepared)
		}
		if it.present || it.standIn {
			continue
		}
		if written++; it.image != nil {
			releases = append(releases, it.release())
		}
		if it.at >= reach.Seq {
			reach = store.Cursor{Log: it.log, Seq: it.at, Stage: a.course()}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := a.markReach(reach); err != nil {
		return err
	}
	if len(releases) > 0 {
		a.shield.Committing(releases)
	}
	if err := a.store.Install(changes, a.Board); err != nil {
		return err
	}
	a.Board.Applied.Add(uint64(written))
	return nil
}

func (a *agent) stillPresent(it *item) bool {
	if a.Board.Generation(it.Name).Load() == it.generation {
		return true
	}
	data, _ := a.store.Read(it.Name)
	return bytes.Equal(data, it.image)
}
