package control

import (
	"context"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// History returns a page of a document's versions, newest first, whether or not it
// has been deleted. after is the previous page's Next, or empty.
func (s *Service) History(ctx context.Context, ref wire.Ref, after string, limit int) (page wire.History, err error) {
	before := uint64(store.Newest)
	if after != "" {
		if before, err = strconv.ParseUint(after, 10, 63); err != nil {
			return page, refuse(Invalid, "query.after", "this is no place in a history; give the previous page's next")
		}
	}
	limit = pageSize(limit)
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		versions, err := tx.Versions(ref, before, limit+1)
		if err == nil {
			page, err = s.history(tx, ref, versions)
		}
		return err
	})
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], strconv.FormatUint(page.Items[limit-1].Version, 10)
	}
	return page, err
}

// Version is History for one version, with its document.
func (s *Service) Version(ctx context.Context, ref wire.Ref, number uint64) (page wire.History, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		v, err := numberedVersion(tx, ref, number)
		if err != nil {
			return err
		}
		if page, err = s.history(tx, ref, []store.Version{v}); err != nil {
			return err
		}
		document, err := readVersion(tx, v.ID)
		page.Items[0].Document = redacted(document)
		return err
	})
	return page, err
}

// knownHead is the head of a document that exists, or did.
func knownHead(tx *store.Tx, ref wire.Ref) (store.Head, error) {
	head, err := tx.Head(ref)
	if head.Version == 0 && err == nil {
		return head, notFound(ref)
	}
	return head, err
}

func numberedVersion(tx *store.Tx, ref wire.Ref, number uint64) (store.Version, error) {
	head, err := knownHead(tx, ref)
	if err != nil {
		return store.Version{}, err
	}
	v, err := tx.NumberedVersion(ref, number)
	if v.ID == 0 && err == nil {
		return v, refuse(NotFound, "", "%s %q has no version %d; its newest is %d, and `bulkhead history` lists them", ref.Kind, ref.Name, number, head.Latest)
	}
	return v, err
}

func (s *Service) history(tx *store.Tx, ref wire.Ref, versions []store.Version) (page wire.History, err error) {
	t, err := standingOf(tx, ref)
	if err != nil {
		return page, err
	}
	page = wire.History{Ref: ref, Items: make([]wire.Version, len(versions))}
	for i, v := range versions {
		served := v.ID == t.Served.Version
		item := wire.Version{
			Version: v.Number, Rollout: s.store.RolloutID(v.ID), Created: v.Created, Landed: v.Landed, Actor: v.Actor, Note: v.Note,
			State: wire.Live, Reason: v.Reason, Deleted: !v.Live, Stored: v.ID == t.Head,
			Serving: served && v.Live && t.Served.Quarantined == "", Quarantined: served && t.Served.Quarantined != "",
			LastKnownGood: v.ID == t.Served.Good.Version && v.Live && v.Failure == "",
		}
		if v.Failure != "" || item.Stored || v.ID == t.Flight.Version {
			if item.State, err = rollout.State(tx, v); err != nil {
				return page, err
			}
		} else if v.Landed.IsZero() {
			item.State = wire.Overtaken
		}
		page.Items[i] = item
	}
	return page, nil
}

// standingOf returns a tenant's standing. Of a template's, it has the stored and the served version.
func standingOf(tx *store.Tx, ref wire.Ref) (t store.Standing, err error) {
	head, err := knownHead(tx, ref)
	if err != nil {
		return t, err
	}
	if ref.Kind == wire.KindTenant {
		return tx.Standing(ref.Name)
	}
	landed, err := tx.LastSound(ref, store.Newest, true)
	t.Head, t.Served.Version = head.VersionID, landed.ID
	return t, err
}
