package stock

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The baseline is the tenants of the busyWithin before a commit, and the crashes of the crashedWithin before it.
	busyWithin, crashedWithin = time.Minute, 10 * time.Minute
	// longestHold bounds the time for which one doubt holds a stage.
	longestHold = longHearing + time.Second
)

// judge runs the gates on a version on probation. It returns a failure, or else why it cannot vouch for it yet.
func (s *shelf) judge(now board.Time) (failure *wire.DataFailure, holding string) {
	fail := func(kind wire.FailureKind, reason string) *wire.DataFailure {
		return &wire.DataFailure{DataRef: s.Serving.DataRef, Kind: kind, Reason: reason}
	}
	if file := uint64(s.Serving.File); file != 0 && s.slot.Unusable.Load() == file {
		return fail(wire.FailedCrashing, "a worker could not compile it"), ""
	}
	// Rule sets consult data too, and are in no tally. Only rules are opened with no request.
	s.tried = s.tried || s.kind != wire.Rules && s.slot.Used()
	began := board.Time(s.slot.Began.Load())
	since, before, exits := s.crashes(began, now)
	reason, doubt := judgeCrashes(since, before, len(since) > 1 && s.CountTenants(2) == 1)
	if reason != "" {
		for _, exit := range exits {
			s.Board.Vitals.Exits.Settle(exit)
		}
		s.Board.Platform.Pardon.Store(int64(began))
		return fail(wire.FailedCrashing, reason), ""
	}
	if doubt && s.crashed == 0 {
		s.crashed = now
	}
	if doubt && now.Sub(s.crashed) < longestHold {
		holding = "a worker that had it crashed, and the gates have yet to clear it"
	}

	if s.doubted == 0 {
		s.doubted = now
	}
	switch reason, doubt = judgeBlocks(s.tallies(began), now.Sub(s.doubted)); {
	case reason != "":
		return fail(wire.FailedGate, reason), ""
	case !doubt:
		s.doubted = 0
	case now.Sub(s.doubted) < longestHold && now.Sub(began) < busyWithin:
		holding = "it stops requests that the previous version lets through, and the gates cannot tell yet whether it should"
	}
	return nil, holding
}

func (s *shelf) tallies(began board.Time) (all []tally) {
	for i := range s.slot.Tallies {
		t := &s.slot.Tallies[i]
		if seen := board.Time(t.Seen.Load()); seen == 0 || began.Sub(seen) > busyWithin {
			continue
		}
		// A request reaches these counts in the opposite order.
		harmed, retried, flagged, judged := t.Harmed.Load(), t.Retried.Load(), t.Flagged.Load(), t.Judged.Load()
		harmed = flagged * harmed / max(retried, 1)
		s.tried = s.tried || judged > 0
		all = append(all, tally{
			passable: judged - min(flagged, judged) + harmed, harmed: harmed, clients: t.Clients(), victims: t.Victims.Load(), shutOut: t.ShutOut.Load() > 0,
		})
	}
	return all
}

// crashes returns those on either side of the commit, and the numbers of the later ones' exits.
func (s *shelf) crashes(began, now board.Time) (since, before []crash, exits []uint64) {
	for _, exit := range s.Board.Vitals.Exits.After(0) {
		if exit.Worker < 0 || !exit.Crashed && !exit.Hung || began.Sub(exit.At) > crashedWithin {
			continue
		}
		c := crash{age: now.Sub(exit.At), inCell: exit.Worker >= len(s.Board.Workers), settled: exit.Settled}
		for _, task := range exit.Tasks {
			if c.tenant == "" && !task.Phase.Waits() {
				c.tenant = task.Tenant
			}
		}
		used, opening := s.slot.UsedBy(exit.PID)
		if c.opening = opening; exit.At < began {
			before = append(before, c)
		} else if used {
			since, exits = append(since, c), append(exits, exit.Number)
		}
	}
	return since, before, exits
}
