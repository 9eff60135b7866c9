package grants

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	longPoll = time.Minute
	// The pause before the next request: after an answer, a failure, and the refusal of a
	// control that is from before tunnels.
	answerPause, failurePause, refusalPause = 10 * time.Millisecond, 250 * time.Millisecond, 5 * time.Second
	// idlePause follows a failure on a node that has had no grants.
	idlePause = 2 * time.Second
	// provisional is the stamp of a shelf with strays on it, which is to be fetched again.
	provisional = 1
)

// Control is where grants come from.
type Control interface {
	Grants(ctx context.Context, request wire.GrantRequest, wait time.Duration) (*wire.Grants, error)
}

// follower keeps the disk in step with control. The disk is its only record, so a shelf
// that is lost or damaged is fetched again.
type follower struct {
	folder folder
	board  *board.Tunnels
	logger *slog.Logger
	// shelves have their stamps, without their grants.
	shelves    map[uint8]*copied
	complained bool
}

// Follow keeps a data folder's grants in step with control's, until ctx ends.
func Follow(ctx context.Context, control Control, data string, b *board.Tunnels, logger *slog.Logger) {
	f := &follower{folder: in(data), board: b, logger: logger, shelves: map[uint8]*copied{}}
	if Any(data) {
		b.GrantsChanged() // the last agent may have died before it could say so
	}
	for pause := time.Duration(0); pace.Sleep(ctx, pause); {
		page, err := control.Grants(ctx, wire.GrantRequest{Stamps: f.stamps()}, longPoll)
		if err == nil {
			err = f.keepStrays(ctx, control, page.Shelves)
		}
		switch {
		case wire.IsStatus(err, http.StatusForbidden):
			pause = refusalPause
		case err != nil && len(f.shelves) == 0:
			pause = idlePause
		case err != nil || !f.save(page.Shelves):
			pause = failurePause
		default:
			pause = answerPause
		}
	}
}

func (f *follower) stamps() map[uint8]int64 {
	present, _ := f.folder.present()
	stamps := map[uint8]int64{}
	for _, number := range present {
		if f.shelves[number] == nil {
			f.shelves[number] = new(copied)
		}
		shelf := f.shelves[number]
		if err := f.folder.refresh(shelf, number); err != nil {
			*shelf = copied{Shelf: wire.Shelf{Stamp: damaged}}
		}
		stamps[number], shelf.Grants = shelf.Stamp, nil
	}
	return stamps
}

// keepStrays adds to shelves the grants that control lacks, but has not revoked: its database
// was lost, or has gone back in time.
func (f *follower) keepStrays(ctx context.Context, control Control, shelves []wire.Shelf) error {
	for i := range shelves {
		shelf := &shelves[i]
		strays := slices.DeleteFunc(f.lacking(*shelf), func(g wire.Grant) bool { return g.Outlived })
		for part := range slices.Chunk(strays, wire.MaxStrayGrants) {
			answer, err := control.Grants(ctx, wire.GrantRequest{Strays: part}, 0)
			if err != nil {
				return err
			}
			if len(answer.Kept) > 0 {
				shelf.Stamp, shelf.Grants = provisional, append(shelf.Grants, answer.Kept...)
			}
		}
	}
	return nil
}

// save reports whether the disk took all the shelves.
func (f *follower) save(shelves []wire.Shelf) bool {
	if len(shelves) == 0 {
		return true
	}
	var failure error
	for _, shelf := range shelves {
		if err := f.folder.save(shelf); err != nil {
			failure = errors.Join(err, f.revokeAnyway(shelf))
		}
	}
	f.board.GrantsChanged()
	f.folder.sync()
	if failure != nil && !f.complained {
		f.logger.Error("cannot save tunnels' tokens, so some connectors are refused; check the disk under "+string(f.folder), "error", failure)
	}
	f.complained = failure != nil
	return failure == nil
}

// revokeAnyway removes the file that a shelf could not replace, if that holds a revoked token.
// This works on a full disk, and makes room for the next try.
func (f *follower) revokeAnyway(shelf wire.Shelf) error {
	if len(f.lacking(shelf)) == 0 {
		return nil
	}
	return f.folder.save(wire.Shelf{Number: shelf.Number})
}

// lacking returns the grants that the disk has, and a shelf has not.
func (f *follower) lacking(shelf wire.Shelf) []wire.Grant {
	var old copied
	_ = f.folder.refresh(&old, shelf.Number)
	kept := map[string]bool{}
	for _, grant := range shelf.Grants {
		kept[string(grant.Digest)] = true
	}
	return slices.DeleteFunc(old.Grants, func(g wire.Grant) bool { return kept[string(g.Digest)] })
}
