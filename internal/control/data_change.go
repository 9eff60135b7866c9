package control

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// dataChange is work on a kind's track. It returns the version that the caller is to follow.
type dataChange func(*store.Tx, *rollout.Pass, *store.Track) (wire.DataVersion, error)

func (s *Service) changeData(ctx context.Context, kind wire.DataKind, change dataChange) (v wire.DataVersion, err error) {
	if err := checkDataKind(kind); err != nil {
		return v, err
	}
	err = s.roll(ctx, func(tx *store.Tx, pass *rollout.Pass) error {
		track, err := tx.Track(kind)
		if err == nil {
			v, err = change(tx, pass, track)
		}
		return err
	})
	if err != nil {
		return v, err
	}
	_ = s.store.PruneDataFiles(ctx) // keepTidying tries again
	if now, err := s.DataVersion(ctx, kind, v.Version, 0); err == nil {
		now.Unchanged = v.Unchanged
		return now, nil
	}
	return v, nil
}

// newestData returns the version that is live, or will be if nothing fails.
func newestData(track *store.Track) wire.DataRef {
	if track.Flight != nil {
		return cmp.Or(track.Next, track.Flight.DataRef)
	}
	return cmp.Or(track.Next, track.Live)
}

func unchangedData(tx *store.Tx, pass *rollout.Pass, track *store.Track) (wire.DataVersion, error) {
	v, err := tx.DataVersion(track.Kind, newestData(track).Version)
	if v.Unchanged = true; err == nil {
		err = tx.AdoptDataFile(v.DataRef)
	}
	if err != nil {
		return v, err
	}
	return v, pass.DropHeldData(track, fmt.Sprintf("version %d was asked for again", v.Version))
}

// addData gives a version the track's next number, and launches it.
func (s *Service) addData(ctx context.Context, tx *store.Tx, pass *rollout.Pass, track *store.Track, v wire.DataVersion, action string) (wire.DataVersion, error) {
	if err := tx.AdoptDataFile(v.DataRef); errors.Is(err, store.ErrNoFile) {
		return v, refuse(Conflict, "", "that file is no longer kept; put it again")
	} else if err != nil {
		return v, err
	}
	track.Last++
	v.Version, v.Created, v.Actor = track.Last, s.now().UTC().Truncate(time.Millisecond), cmp.Or(ActorOf(ctx).Name, controlActor)
	detail := fmt.Sprintf("version %d: %s", v.Version, cmp.Or(v.Note, v.Summary))
	if v.State == wire.Unconfirmed {
		detail += "; held, since " + v.Reason
	} else if v.State = wire.Rolling; v.Reason != "" {
		detail += "; confirmed, though " + v.Reason
	}
	if err := audit(tx, ActorOf(ctx), action, "data/"+string(v.Kind), detail); err != nil {
		return v, err
	}
	if err := tx.SaveDataVersion(&v); err != nil {
		return v, err
	}
	if err := pass.LaunchData(track, &v, action != "put"); err != nil {
		return v, err
	}
	return v, tx.PruneDataVersions(track, wire.DataVersionsKept)
}

// ConfirmData lets the version of a kind that is held set out.
func (s *Service) ConfirmData(ctx context.Context, kind wire.DataKind, request wire.DataConfirmation) (wire.DataVersion, error) {
	return s.changeData(ctx, kind, func(tx *store.Tx, pass *rollout.Pass, track *store.Track) (v wire.DataVersion, _ error) {
		switch held := track.Held.Version; {
		case held == 0:
			return v, refuse(Conflict, "", "no version of %s is held; `bulkhead data history %[1]s` shows what became of each", kind)
		case request.Version != 0 && request.Version != held:
			return v, refuse(Conflict, "", "it is version %d of %s that is held, not %d; look at it with `bulkhead data history %[2]s`", held, kind, request.Version)
		}
		return confirmData(ctx, tx, pass, track)
	})
}

func confirmData(ctx context.Context, tx *store.Tx, pass *rollout.Pass, track *store.Track) (wire.DataVersion, error) {
	v, err := tx.DataVersion(track.Kind, track.Held.Version)
	if err == nil {
		err = audit(tx, ActorOf(ctx), "confirm", "data/"+string(v.Kind), fmt.Sprintf("version %d, though %s", v.Version, v.Reason))
	}
	if err != nil {
		return v, err
	}
	v.State = wire.Rolling
	return v, pass.LaunchData(track, &v, false)
}

// RollBackData sends the file of a version that has been live through the stages, as a new version.
func (s *Service) RollBackData(ctx context.Context, kind wire.DataKind, request wire.DataRollback) (wire.DataVersion, error) {
	return s.changeData(ctx, kind, func(tx *store.Tx, pass *rollout.Pass, track *store.Track) (wire.DataVersion, error) {
		to, err := rollbackTarget(tx, track, request.To)
		if err != nil {
			return to, err
		}
		if to.Version == 0 {
			to.Summary = wire.NoDataFile(kind)
		}
		return s.returnToData(ctx, tx, pass, track, &to, "rollback", fmt.Sprintf("rollback to %d", to.Version))
	})
}

func rollbackTarget(tx *store.Tx, track *store.Track, to *uint64) (v wire.DataVersion, err error) {
	switch {
	case to != nil:
		v, err = tx.DataVersion(track.Kind, *to)
		if err == nil && *to != 0 && v.State != wire.Live && v.State != wire.Replaced {
			err = refuse(Invalid, "to", "%s has no version %d that was live and has not failed; `bulkhead data history %[1]s` lists them", track.Kind, *to)
		}
		return v, err
	case newestData(track) != track.Live:
		return tx.DataVersion(track.Kind, track.Live.Version)
	case track.Live.Version == 0:
		return v, refuse(Conflict, "", "no version of %s is live, so there is nothing to roll back", track.Kind)
	case len(track.Earlier) > 0:
		return tx.DataVersion(track.Kind, track.Earlier[len(track.Earlier)-1].Version)
	}
	history, err := tx.DataVersions(track.Kind, wire.DataVersionsKept)
	if i := slices.IndexFunc(history, func(v wire.DataVersion) bool { return v.State == wire.Replaced && v.Version < track.Live.Version }); i >= 0 {
		v = history[i]
	}
	return v, err
}

// returnToData makes an earlier version's file the newest, unless it is.
func (s *Service) returnToData(ctx context.Context, tx *store.Tx, pass *rollout.Pass, track *store.Track, to *wire.DataVersion, action, note string) (wire.DataVersion, error) {
	if newest := newestData(track); newest.Version != 0 && newest.SHA256 == to.SHA256 {
		return unchangedData(tx, pass, track)
	}
	return s.addData(ctx, tx, pass, track, wire.DataVersion{Kind: track.Kind, DataRef: to.DataRef, Entries: to.Entries, Summary: to.Summary, Note: note}, action)
}

// restoreData brings back the version of each kind that was live in a backup, if any was.
func (s *Service) restoreData(ctx context.Context, backup *store.Unpacked) error {
	for _, kind := range wire.DataKinds {
		var live wire.DataVersion
		err := backup.Read(ctx, func(tx *store.Tx) error {
			track, err := tx.Track(kind)
			if err == nil {
				live, err = tx.DataVersion(kind, track.Live.Version)
			}
			return err
		})
		if err == nil && live.Version != 0 {
			err = s.restoreDataVersion(ctx, backup, &live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) restoreDataVersion(ctx context.Context, backup *store.Unpacked, v *wire.DataVersion) error {
	file := bytes.NewBuffer(make([]byte, 0, v.Size))
	if err := backup.CopyDataFile(ctx, v.DataRef, file); err != nil {
		return err
	}
	if err := s.store.PutDataFile(ctx, v.SHA256, file.Bytes()); err != nil {
		return err
	}
	_, err := s.changeData(ctx, v.Kind, func(tx *store.Tx, pass *rollout.Pass, track *store.Track) (wire.DataVersion, error) {
		return s.returnToData(ctx, tx, pass, track, v, restoreNote, restoreNote)
	})
	return err
}

// recordDataVerdicts raises an incident for each failure. It ends at once, since the version is undone.
func (s *Service) recordDataVerdicts(tx *store.Tx, verdicts []rollout.DataVerdict) error {
	for _, v := range verdicts {
		now, remains := s.now().UTC().Truncate(time.Millisecond), fmt.Sprintf("version %d is live", v.Remains.Version)
		if v.Remains.SHA256 == "" {
			remains = "the nodes have " + wire.NoDataFile(v.Kind)
		}
		incident := bounded(wire.Incident{
			ID: "data-" + strings.ToLower(rand.Text()[:10]), Revision: 1, Kind: wire.BadData, State: wire.Resolved, Started: now, Updated: now, Ended: now,
			Summary:  fmt.Sprintf("%s version %d was %s, and %s: %s", v.Kind, v.Version, strings.ReplaceAll(string(v.State), "_", " "), remains, v.Reason),
			Evidence: []wire.Evidence{{Time: v.Created, Detail: fmt.Sprintf("%s made version %d: %s", v.Actor, v.Version, v.Summary)}, {Time: now, Detail: v.Reason}},
		}, v.Node)
		err := s.reviseIncident(tx, v.Node, incident.ID, func(i *store.Incident) bool {
			i.Incident = incident
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
