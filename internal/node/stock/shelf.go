package stock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// keptFailures is how many verdicts on a kind a node remembers.
	keptFailures = 8
	// switchWithin is how long a commit waits for a worker that is still compiling its rules.
	switchWithin = 15 * time.Second
	// noticeFor is how long status tells of an undoing.
	noticeFor = 24 * time.Hour
)

// shelf is one kind.
type shelf struct {
	*Keeper
	*platform.Record
	kind   wire.DataKind
	slot   *board.DataKind
	target *wire.DataTarget
	fetching

	// damaged says that Serving's file cannot be used, and stale that it is to be fetched again.
	damaged, stale bool
	// tried says that Serving has met requests. The times are those of its commit, and of the
	// start of the gates' doubts.
	tried                       bool
	committed, doubted, crashed board.Time
	// step is the last that has been carried out, and undone the last undoing.
	step, undone string
	undoneAt     board.Time
}

// look moves the shelf towards its target, and judges what it serves.
func (s *shelf) look(ctx context.Context, now board.Time) wire.DataState {
	s.inspect()
	s.follow()
	var holding string
	if s.publish(); s.Trial != 0 {
		var failure *wire.DataFailure
		if failure, holding = s.judge(now); failure != nil {
			s.undo(failure)
		}
	}
	if wanted := s.wanted(); wanted != nil {
		s.fetch(ctx, *wanted, now)
	} else {
		s.rest()
	}
	t := s.target
	switch {
	case t == nil:
	case !s.behind() && s.has(t.Prepare) && !s.switching(now):
		s.step = t.Step
	case s.trouble != nil:
		holding = s.trouble.Error()
	}
	if s.Trial != 0 && s.damaged {
		holding = "its file is damaged, so the gates cannot judge it"
	}
	state := wire.DataState{Kind: s.kind, Step: s.step, Serving: s.Serving.DataRef, Holding: holding, Tried: s.tried}
	for _, f := range s.Failures {
		if t == nil || t.Serve != nil && *t.Serve == f.DataRef || t.Prepare != nil && *t.Prepare == f.DataRef {
			state.Failures = append(state.Failures, f)
		}
	}
	return state
}

// inspect finds damage to the file that serves. Until a worker has used it, it reads none of it.
func (s *shelf) inspect() {
	file := s.Serving.File
	if file == 0 || s.damaged {
		return
	}
	complaint := s.slot.Unreadable.Swap(0) == uint64(file)
	if complaint {
		s.slot.Sound.Store(0)
	}
	if s.damaged = !s.present(file); !s.damaged && (complaint || s.slot.Sound.Load() != 0) {
		opened, err := file.Check(s.folder.Path(s.kind, file), &s.slot.Sound)
		if err == nil {
			_ = opened.Close()
		}
		s.damaged = err != nil && !outOfDescriptors(err)
	}
	if s.damaged {
		s.Logger.Error("platform data is damaged or lost, and is fetched again", "kind", s.kind, "version", s.Serving.Version)
	} else if complaint { // the worker was short of something, or another release prepared the file
		s.Board.Platform.Epoch.Add(1)
	}
	s.stale = s.stale || s.damaged || complaint || s.Trial == 0 && s.slot.Unusable.Swap(0) == uint64(file)
}

func (s *shelf) present(file platform.File) bool {
	info, err := os.Stat(s.folder.Path(s.kind, file))
	return file == 0 || err == nil && info.Size() == file.Size()
}

// follow does what of the target needs no download.
func (s *shelf) follow() {
	if file, mended := s.staged[s.Serving.SHA256]; mended && s.stale {
		s.mend(file)
	}
	t := s.target
	if t == nil || t.Serve == nil || s.failed(*t.Serve) && *t.Serve != s.Serving.DataRef {
		return
	}
	next := *s.Record
	if *t.Serve != s.Serving.DataRef {
		file, found := s.find(*t.Serve)
		if !found {
			return
		}
		if next.Serving = (platform.Held{DataRef: *t.Serve, File: file}); file != s.Serving.File {
			next.Previous, next.Trial = s.Serving, 0
		}
		// What control has undone is nothing to return to.
		if t.Serve.Version < s.Serving.Version && s.Trial != 0 {
			next.Previous = s.Good
		}
	}
	// A verdict needs the version that control would return to, to compare with.
	comparable := t.Fallback == nil
	if t.Watch && !comparable {
		var file platform.File
		if file, comparable = s.find(*t.Fallback); comparable {
			next.Previous = platform.Held{DataRef: *t.Fallback, File: file}
		}
	}
	if !t.Watch {
		next.Trial, next.Good = 0, next.Serving
	} else if next.Trial == 0 && comparable {
		next.Trial = uint64(time.Now().UnixNano())
	}
	if next.Serving != s.Serving || next.Previous != s.Previous || next.Good != s.Good || next.Trial != s.Trial {
		s.commit(next)
	}
}

// commit makes a record the node's. Going back needs no room on the disk.
func (s *shelf) commit(next platform.Record) {
	was := *s.Record
	back := next.Serving != was.Serving && (next.Serving == was.Previous || next.Serving == was.Good) && next.Serving.Version <= was.Serving.Version
	err := errors.Join(s.install(next.Previous), s.install(next.Serving))
	if *s.Record = next; err == nil {
		err = s.save()
	}
	if s.trouble = err; err != nil && !back {
		*s.Record = was
		return
	}
	if next.Serving != was.Serving {
		s.Logger.Info("platform data has changed", "kind", s.kind, "version", next.Serving.Version, "was", was.Serving.Version)
		s.committed, s.tried = board.Now(), s.tried && next.Serving.File == was.Serving.File
	}
	if next.Serving.File != was.Serving.File {
		s.damaged, s.stale = false, false
	}
	s.swept = false
}

// mend puts a fresh file in place of Serving's.
func (s *shelf) mend(file platform.File) {
	next := *s.Record
	for _, held := range []*platform.Held{&next.Serving, &next.Previous, &next.Good} {
		if held.SHA256 == s.Serving.SHA256 {
			held.File = file
		}
	}
	if s.commit(next); s.trouble == nil {
		s.damaged, s.stale = false, false
		s.slot.Mends.Add(1)
		s.publish()
		s.Board.Platform.Epoch.Add(1)
	}
}

func (s *shelf) undo(failure *wire.DataFailure) {
	s.remember(*failure)
	s.Serving, s.Previous, s.Trial = s.Previous, s.Good, 0
	s.damaged, s.stale, s.tried, s.swept = false, false, false, false
	s.publish()
	s.undone = fmt.Sprintf("the node undid version %d of the %s data: %s", failure.Version, s.kind, failure.Reason)
	s.undoneAt = board.Now()
	s.Logger.Warn(s.undone)
}

func (s *shelf) remember(failure wire.DataFailure) {
	s.Failures = append(slices.Clone(s.Failures[max(len(s.Failures)+1-keptFailures, 0):]), failure)
	s.unsaved = true
}

func (s *shelf) failed(ref wire.DataRef) bool {
	return slices.ContainsFunc(s.Failures, func(f wire.DataFailure) bool { return f.DataRef == ref })
}

// behind reports whether the node is yet to serve what its stage does.
func (s *shelf) behind() bool {
	t := s.target
	return t != nil && t.Serve != nil && *t.Serve != s.Serving.DataRef && !s.failed(*t.Serve)
}

// lacking reports whether the node has nothing of a kind of which its stage has had some for a while.
func (s *shelf) lacking() bool {
	t := s.target
	return t != nil && t.Serve != nil && t.Serve.SHA256 != "" && s.Serving.SHA256 == "" && (!t.Watch || t.Fallback != nil && t.Fallback.SHA256 != "")
}

// publish tells workers of whatever has changed.
func (s *shelf) publish() {
	if s.post() {
		s.Board.Platform.Epoch.Add(1)
	}
}

// post writes the kind's slot, and reports whether that has changed it.
func (s *shelf) post() bool {
	slot, damaged := s.slot, s.damaged || s.lacking()
	if s.Trial != 0 && s.Trial != slot.Trial.Load() {
		slot.BeginTrial(s.Trial)
		s.doubted, s.crashed = 0, 0
	} else if slot.Current.Load() == uint64(s.Serving.File) && slot.Previous.Load() == uint64(s.Previous.File) &&
		slot.Version.Load() == s.Serving.Version && slot.Trial.Load() == s.Trial && slot.Damaged.Load() == damaged {
		return false
	}
	slot.Previous.Store(uint64(s.Previous.File))
	slot.Current.Store(uint64(s.Serving.File))
	slot.Version.Store(s.Serving.Version)
	slot.Trial.Store(s.Trial)
	slot.Damaged.Store(damaged)
	return true
}

// switching reports whether a worker has yet to leave the rules that the last commit replaced.
func (s *shelf) switching(now board.Time) bool {
	if s.kind != wire.Rules || s.committed == 0 || now.Sub(s.committed) > switchWithin {
		return false
	}
	for i, seat := range s.Board.Seats {
		if used := s.Board.Platform.Rules[i].Load(); used != 0 && used != uint64(s.Serving.File)+1 && seat.State() == board.Running {
			return true
		}
	}
	return false
}

func (s *shelf) period() time.Duration {
	switch {
	case s.switching(board.Now()):
		return busyLook
	case s.Trial != 0 || s.trouble != nil:
		return trialLook
	}
	return idleLook
}

func (s *shelf) notices() (all []string) {
	switch {
	case s.damaged:
		all = append(all, fmt.Sprintf("version %d of its %s data is damaged; until control sends it again, the previous version serves, or with none each tenant's on_error decides", s.Serving.Version, s.kind))
	case s.lacking() && s.trouble != nil:
		all = append(all, fmt.Sprintf("it has no %s data: %v", s.kind, s.trouble))
	}
	if t := s.target; t != nil && t.Serve != nil && !t.Watch {
		for _, f := range s.Failures {
			if f.DataRef == *t.Serve {
				all = append(all, fmt.Sprintf("it cannot take version %d of the %s data: %s", f.Version, s.kind, f.Reason))
			}
		}
	}
	if s.undone != "" && board.Now().Sub(s.undoneAt) < noticeFor {
		all = append(all, s.undone)
	}
	return all
}
