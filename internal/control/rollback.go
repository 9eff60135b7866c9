package control

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// rollbackReach is how many versions a rollback looks through for one that differs.
const rollbackReach = 100

// Rollback makes a new version of a document with the content of an earlier one. It is
// a change like any other, except that it overtakes one that is rolling.
func (s *Service) Rollback(ctx context.Context, ref wire.Ref, request wire.RollbackRequest, condition Condition) (wire.Rollback, error) {
	var (
		to store.Version
		c  *change
	)
	err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
		if request.To == 0 {
			to, err = liveBefore(tx, ref)
		} else {
			to, err = chosenVersion(tx, ref, request.To)
		}
		if err == nil {
			c, _, err = returnTo(tx, ref, to.ID)
		}
		return err
	})
	if err != nil {
		return wire.Rollback{}, err
	}
	c.condition = condition
	if err := s.run(ctx, admit([]*change{c}), request.DryRun); err != nil {
		return wire.Rollback{}, err
	}
	if c.refusal != nil {
		lead := tenant.Problem{Message: fmt.Sprintf("%s %q cannot return to version %d as things stand", ref.Kind, ref.Name, to.Number)}
		return wire.Rollback{}, &Refusal{Cause: c.refusal.Cause, Problems: slices.Concat([]tenant.Problem{lead}, c.refusal.Problems)}
	}
	return wire.Rollback{Result: s.result(c, request.DryRun), To: to.Number, File: c.head.Source.Path}, nil
}

// returnTo returns the change that gives a document the content of the version with an
// ID, and the size of that content.
func returnTo(tx *store.Tx, ref wire.Ref, id uint64) (*change, int, error) {
	content, err := tx.Content(id)
	if err != nil {
		return nil, 0, err
	}
	document, err := decode(content.Body)
	return &change{ref: ref, edit: replaceWith(document), revives: content.Number, note: fmt.Sprint("rollback to version ", content.Number)}, len(content.Body), err
}

func chosenVersion(tx *store.Tx, ref wire.Ref, number uint64) (store.Version, error) {
	v, err := numberedVersion(tx, ref, number)
	switch {
	case err != nil:
	case !v.Live:
		err = refuse(Conflict, "to", "version %d of %s %q is its deletion; choose another, or use `bulkhead delete`", number, ref.Kind, ref.Name)
	case v.Failure != "":
		err = refuse(Conflict, "to", "version %d of %s %q was %s: %s; choose another, or apply it anew to try it again",
			number, ref.Kind, ref.Name, strings.ReplaceAll(string(v.Failure), "_", " "), v.Reason)
	}
	return v, err
}

// liveBefore returns the newest version before the stored one that was live and has not
// failed. It passes over deletions, and over those that are the same as what is live now.
func liveBefore(tx *store.Tx, ref wire.Ref) (store.Version, error) {
	head, err := knownHead(tx, ref)
	if err != nil {
		return store.Version{}, err
	}
	v, err := tx.Version(head.VersionID)
	var live []byte
	if err == nil && !v.Landed.IsZero() && !head.Failed {
		live, err = tx.Body(ref, v.ID)
	}
	for i := 0; i < rollbackReach && err == nil; i++ {
		if v, err = tx.LastSound(ref, v.Number, true); v.ID == 0 {
			break
		}
		var body []byte
		if body, err = tx.Body(ref, v.ID); v.Live && !bytes.Equal(body, live) {
			return v, err
		}
	}
	if err != nil {
		return store.Version{}, err
	}
	return store.Version{}, refuse(Conflict, "", "%s %q has no earlier version that was live and has not failed; apply a corrected one, or delete it", ref.Kind, ref.Name)
}
