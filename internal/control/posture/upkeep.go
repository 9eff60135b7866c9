package posture

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// clockSlack is how far ahead of this one another machine's clock may be.
const clockSlack = time.Hour

// recent reports whether t is no older than age. A time in the future proves nothing.
func (r *Review) recent(t time.Time, age time.Duration) bool {
	return !t.IsZero() && r.now.Sub(t) <= age && t.Sub(r.now) <= clockSlack
}

func (r *Review) drains(drains []wire.Drain) {
	r.saw(oldDrain, "No drain is older than "+span(r.drainAge)+".")
	for _, d := range drains {
		if r.now.Sub(d.Since) > r.drainAge {
			r.find(wire.Finding{
				ID: oldDrain, Subject: string(d.Kind) + "/" + d.Name, Problem: "It was drained " + r.ago(d.Since) + ", and has been sent no clients since.",
				Fix: "If its maintenance is over, run `bulkhead drain --undo " + argument(d.Name) + "`.",
			})
		}
	}
}

func (r *Review) backup(began time.Time) {
	f := wire.Finding{ID: staleBackup, Subject: theControl, Fix: "Run `bulkhead backup FILE`, and start control with `--backup-dir DIR` for one each day."}
	switch {
	case r.recent(began, r.backupAge):
		r.saw(staleBackup, "The last backup was made "+r.ago(began)+".")
		return
	case began.IsZero():
		f.Problem = "No backup is on record."
	case began.After(r.now):
		f.State, f.Problem = wire.PostureUnknown, "The last backup is dated in the future, so a clock is wrong or was."
	default:
		f.Problem = "The last backup was made " + r.ago(began) + ". The most allowed is " + span(r.backupAge) + "."
	}
	r.find(f)
}

// drills takes any that has passed lately, and warns unless the goal's own has.
func (r *Review) drills(records []wire.DrillRecord) {
	own := r.goal.String() + "-down"
	run := func(name string) string { return "Run `bulkhead drill " + argument(name) + " --record`" }
	var last, newest wire.DrillRecord
	for _, d := range records {
		if d.Passed.After(last.Passed) && !d.Passed.After(r.now) {
			last = d
		}
		if r.recent(d.Passed, r.drillAge) && d.Passed.After(newest.Passed) {
			newest = d
		}
		if d.Failed.After(d.Passed) && r.recent(d.Failed, r.drillAge) {
			r.find(wire.Finding{
				ID: noDrill, Subject: "drill/" + d.Name, Severity: wire.SeverityWarning,
				Problem: "It failed " + r.ago(d.Failed) + ", and has not passed since.", Fix: run(d.Name) + ", and see which guarantee breaks.",
			})
		}
	}
	f := wire.Finding{ID: noDrill, Subject: theFleet, Fix: run(own) + "."}
	switch {
	case slices.ContainsFunc(records, func(d wire.DrillRecord) bool { return d.Name == own && r.recent(d.Passed, r.drillAge) }):
		r.saw(noDrill, "The drill "+newest.Name+" passed "+r.ago(newest.Passed)+".")
		return
	case newest.Name != "":
		f.Severity = wire.SeverityWarning
		f.Problem = "The drill " + newest.Name + " passed " + r.ago(newest.Passed) + ", but this goal's own has not within " + span(r.drillAge) + "."
	case last.Name != "":
		f.Problem = "The last drill to pass was " + last.Name + ", " + r.ago(last.Passed) + ". The most allowed is " + span(r.drillAge) + "."
	default:
		f.Problem = "No drill that passed is on record."
	}
	r.find(f)
}
