// Package tenure decides which of the things that the stages have served has been good for
// long enough to reach the standby fleet. It is pure policy, on lists that are oldest first.
//
// Nothing that happens to the stages changes a choice before the delay has passed: what is
// undone sooner is never chosen, and what is undone later stays until its successor has aged.
package tenure

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// briefKept is how many of the latest tenures are kept though they were too brief to soak.
const briefKept = 32

// Rule is how tenures age.
type Rule struct {
	Delay time.Duration
	// Soak is for how long one that an ordinary edit ended must have lasted, if that is
	// less than Delay. A removal must always last for all of Delay.
	Soak time.Duration
}

// Due returns when a tenure has aged, or will if nothing else happens, or 0 for never.
func (r Rule) Due(t store.Tenure) int64 {
	due := t.Began + r.Delay.Milliseconds()
	switch {
	case t.Undone != 0 && t.Undone < due:
		return 0
	case t.Ended != 0 && t.Ended < due && (t.Removes || r.brief(t)):
		return 0
	}
	return due
}

func (r Rule) brief(t store.Tenure) bool {
	return t.Ended != 0 && t.Ended-t.Began < r.Soak.Milliseconds()
}

// Choose returns the newest tenure that has aged, and the next that is to. Either may be zero.
func (r Rule) Choose(list []store.Tenure, now int64) (aged, next store.Tenure) {
	for _, t := range slices.Backward(list) {
		if due := r.Due(t); due > now {
			next = t
		} else if due != 0 {
			return t, next
		}
	}
	return aged, next
}

// Prune returns a list without those that no rule with this Delay or a shorter one would choose
// from now on, and without the older of the brief ones.
func (r Rule) Prune(list []store.Tenure, now int64) (kept []store.Tenure) {
	aged, _ := r.Choose(list, now)
	for i, t := range list {
		if t.ID == aged.ID || t.ID > aged.ID && (!r.brief(t) || i >= len(list)-briefKept) {
			kept = append(kept, t)
		}
	}
	return kept
}

// Begin returns a copy of a list in which next follows the last. A return to earlier content
// undoes all that came between. With rollback set, one to content that the list lacks undoes all.
func Begin(list []store.Tenure, next store.Tenure, rollback bool, now int64) []store.Tenure {
	list = slices.Clone(list)
	undoFrom := len(list)
	if rollback {
		undoFrom = 0
	}
	for i := range list {
		t := &list[i]
		if t.Ended == 0 {
			t.Ended = now
		}
		if next.ID = t.ID; !t.Removes && !next.Removes && t.Undone == 0 && t.Digest == next.Digest {
			undoFrom = i + 1
		}
	}
	for i := undoFrom; i < len(list); i++ {
		if list[i].Undone == 0 {
			list[i].Undone = now
		}
	}
	next.ID, next.Began = next.ID+1, now
	return append(list, next)
}

// Last returns the newest of a list, or the zero Tenure.
func Last(list []store.Tenure) store.Tenure {
	if len(list) == 0 {
		return store.Tenure{}
	}
	return list[len(list)-1]
}
