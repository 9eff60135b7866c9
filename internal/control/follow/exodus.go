package follow

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// longestExodus is how many grace periods an orphan waits for a removal to end.
	longestExodus = 30
	// namedInExodus is how many documents the complaint names.
	namedInExodus = 3
)

// exodus is a removal of most documents at once. That is as likely a mistake as
// meant, and there is nobody to ask, so it waits for the operator's consent.
type exodus struct {
	// abandonedAt is when the latest orphan was made.
	abandonedAt time.Time
	// detained are the orphans that wait, and objection says so while there are any.
	detained  []*orphan
	objection string
	reviewAt  time.Time
}

// detain returns those of the doomed that may be deleted now.
func (f *follower) detain(doomed []*orphan) []*orphan {
	if len(doomed) == 0 || len(f.orphans) <= f.exodusSize && len(f.detained) == 0 {
		return doomed
	}
	leaving := 0
	for _, o := range f.orphans {
		if !o.doubtful && !o.consented {
			leaving++
		}
	}
	mass := len(f.detained) > 0 || leaving > f.exodusSize && leaving > len(f.holders)
	// A large removal takes a while, and is judged as a whole.
	growing := leaving > f.exodusSize && time.Since(f.abandonedAt) < f.grace
	return slices.DeleteFunc(doomed, func(o *orphan) bool {
		switch {
		case o.consented:
			return false
		case growing && time.Since(o.since) < longestExodus*f.grace:
			f.expiry.postpone(o, f.abandonedAt.Add(f.grace))
		case mass:
			if f.objection == "" && len(f.detained) == 0 {
				_ = os.Remove(f.Control.ConsentFile()) // It was not given for this removal.
				f.reviewAt = time.Time{}
			}
			f.detained = append(f.detained, o)
		default:
			return false
		}
		return true
	})
}

// reviewExodus lets the detained go once there is consent, or once so many have their
// files back that few are left. It reports whether a review was due.
func (f *follower) reviewExodus() bool {
	if len(f.detained) == 0 || !f.reached(f.reviewAt) {
		return false
	}
	f.reviewAt = time.Now().Add(f.grace)
	f.detained = slices.DeleteFunc(f.detained, func(o *orphan) bool { return f.orphans[o.name] != o })
	consented := f.objection != "" && os.Remove(f.Control.ConsentFile()) == nil
	if consented || f.objection != "" && len(f.detained) <= f.exodusSize || len(f.detained) == 0 {
		f.Logger.Info("a mass removal waits no longer", "confirmed", consented, "documents", len(f.detained))
		for _, o := range f.detained {
			o.consented = consented
			f.expiry.postpone(o, f.reviewAt)
		}
		f.detained, f.objection, f.recount = nil, "", true
		return true
	}
	var names []string
	for _, o := range f.detained[:min(len(f.detained), namedInExodus)] {
		names = append(names, o.name.ref().Name)
	}
	objection := fmt.Sprintf("%d documents have left the tenant files at once, among them %s, and none has been deleted; "+
		"put the files back, or confirm with `touch %s`", len(f.detained), strings.Join(names, ", "), f.Control.ConsentFile())
	if f.objection == "" {
		f.print(objection)
	}
	f.objection, f.recount = objection, f.recount || objection != f.objection
	return true
}
