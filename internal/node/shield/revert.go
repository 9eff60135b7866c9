package shield

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// revertsAtOnce share one commit.
	revertsAtOnce = 512
	// toldInFull is how many releases of one action are each logged.
	toldInFull = 5
)

// retreat is how far back a tenant goes where it has both a previous release and
// an older one that is known to be good.
type retreat bool

const (
	toPrevious retreat = false
	toLastGood retreat = true
)

// standing returns that of a release, if it is the one in the store.
func (s *Shield) standing(release releaseOf) (store.Standing, bool) {
	standing, err := s.store.Standing(release.tenant)
	return standing, err == nil && board.KeyOf(string(standing.Image.Release())) == release.release
}

// takeOut refuses releases, and stops the node from serving those that it does. The
// refusals are saved first, so that the next agent finishes what this one could not.
func (s *Shield) takeOut(failures []wire.Failure, how retreat) {
	if len(failures) == 0 {
		return
	}
	s.ledger.refuse(failures)
	s.ledger.save()
	var told []string
	for some := range slices.Chunk(failures, revertsAtOnce) {
		done, err := s.revert(some, how)
		if told = append(told, done...); err == nil {
			continue
		}
		if len(s.unfinished) == 0 && !s.retrying {
			s.child.Logger.Error("the shield cannot write to the node's store, and keeps trying", "tenant", some[0].Name, "error", err)
		}
		s.unfinished = append(s.unfinished, some...)
	}
	if more := len(told) - toldInFull; more > 0 {
		told = append(told[:toldInFull], fmt.Sprintf("the shield took %d more tenants back with those", more))
	}
	for _, text := range told {
		s.child.Logger.Warn(text)
	}
	s.ledger.note(told...)
	s.news.Store(true)
}

// revert returns a sentence for each tenant that it has changed.
func (s *Shield) revert(failures []wire.Failure, how retreat) (told []string, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	var changes []store.Change
	done := map[string]bool{}
	for _, failure := range failures {
		name := failure.Name
		standing, ok := s.standing(keyOf(failure.TenantRelease))
		if !ok || standing.Good || done[name] || s.store.Quarantined(name) != "" {
			continue
		}
		done[name] = true
		data := s.store.Previous(name)
		if good := s.store.LastGood(name); how == toLastGood && good != nil {
			data = good
		}
		earlier, version := openImage(data), standing.Image.Version()
		if earlier == nil && failure.Kind != wire.FailedCrashing {
			continue // failing is better than being refused
		}
		if earlier == nil {
			if err := s.store.Quarantine(name, failure.Reason); err != nil {
				return told, err
			}
			s.child.Board.TenantChanged(name)
			told = append(told, fmt.Sprintf("the shield quarantined tenant %s at version %d, with no earlier one to go back to: %s", name, version, failure.Reason))
			continue
		}
		if better := store.WithCertificates(earlier, standing.Image, time.Now()); better != nil {
			data = better
		}
		// A host that it had then may be another tenant's by now.
		changes = append(changes, store.Change{Tenant: name, Image: data, Hosts: earlier.Hosts(), Yields: earlier.Hosts(), Undoes: true})
		to := fmt.Sprintf("version %d", earlier.Version())
		if inherited(earlier, standing.Image) != "" {
			to += " under its earlier template"
		}
		told = append(told, fmt.Sprintf("the shield reverted tenant %s from version %d to %s: %s", name, version, to, failure.Reason))
	}
	if err := s.store.Commit(changes, s.child.Board); err != nil {
		return nil, err
	}
	s.child.Board.Applied.Add(uint64(len(told)))
	return told, nil
}

// recentChanges returns a failure for each release on probation that replaced
// another between two times, and that is wanted.
func (s *Shield) recentChanges(from, to time.Time, reason string, wanted func(store.Standing, []byte) bool) (failures []wire.Failure) {
	for _, name := range s.store.ReplacedSince(from) {
		standing, err := s.store.Standing(name)
		if err != nil || standing.Good || standing.Committed.After(to) {
			continue
		}
		if earlier := s.store.Previous(name); earlier != nil && wanted(standing, earlier) {
			failures = append(failures, wire.Failure{TenantRelease: nameOf(standing.Image), Kind: wire.FailedCrashing, Reason: reason})
		}
	}
	return failures
}

// cohort returns the releases that one version of a template made, given when one of
// them was committed. It spares itself reading the images of long before.
func (s *Shield) cohort(template string, committed time.Time) []wire.Failure {
	return s.recentChanges(committed.Add(-crashMemory), time.Now(), "its template's change crashed workers",
		func(standing store.Standing, earlier []byte) bool {
			return inherited(openImage(earlier), standing.Image) == template
		})
}

// endAgentLoop undoes what has made the agent crash again and again, if anything has.
func (s *Shield) endAgentLoop() {
	now := board.Now()
	exits := slices.DeleteFunc(s.vitals.Exits.After(0), func(e board.Exit) bool {
		return e.Worker >= 0 || !e.Crashed || e.Settled || now.Sub(e.At) > loopTime
	})
	handled, looping := blameAgent(exits)
	var failures []wire.Failure
	for _, task := range handled {
		failure := wire.Failure{TenantRelease: wire.TenantRelease{Name: task.Tenant, Release: task.Release}, Kind: wire.FailedTasting, Reason: "the agent kept crashing while it handled it"}
		if standing, serving := s.standing(keyOf(failure.TenantRelease)); serving && !standing.Good {
			failure.Kind = wire.FailedCrashing
		} else {
			text := fmt.Sprintf("the shield refused release %s of tenant %s: %s", task.Release, task.Tenant, failure.Reason)
			s.child.Logger.Warn(text)
			s.ledger.note(text)
		}
		failures = append(failures, failure)
	}
	if len(handled) == 0 && looping {
		began := time.Now().Add(exits[0].At.Sub(now))
		reason := fmt.Sprintf("the agent crashed %d times after the change", len(exits))
		failures = s.recentChanges(began.Add(-baselineAge), began, reason, func(store.Standing, []byte) bool { return true })
	}
	if len(failures) == 0 {
		return
	}
	s.takeOut(failures, toLastGood)
	for _, exit := range exits {
		s.vitals.Exits.Settle(exit.Number)
	}
}

// blameAgent takes the agent's recent crashes in order. It returns the one release that
// was in hand at the last two, or all that were at the last loopSize.
func blameAgent(exits []board.Exit) (handled []board.Task, looping bool) {
	if len(exits) < 2 {
		return nil, false
	}
	handled = slices.Clone(exits[len(exits)-1].Tasks)
	for _, exit := range exits[max(len(exits)-loopSize, 0):] {
		handled = slices.DeleteFunc(handled, func(task board.Task) bool { return !slices.Contains(exit.Tasks, task) })
	}
	if looping = len(exits) >= loopSize; len(handled) > 1 && !looping {
		return nil, false
	}
	return handled, looping
}
