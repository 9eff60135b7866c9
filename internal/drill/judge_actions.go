package drill

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func ofBystander(run rig.Run) bool { return run.Tenant != culprit }

func ended(run rig.Run, causes ...sandbox.Cause) bool {
	return slices.ContainsFunc(causes, func(cause sandbox.Cause) bool { return run.Outcome == cause.String() })
}

func runaway(run rig.Run) bool {
	return run.Tenant == culprit && slices.Contains(runawayKinds, strings.TrimPrefix(run.Path, runawayPrefix))
}

// stopped reports whether a runaway met one of a sandbox's bounds.
func stopped(run rig.Run) bool {
	return runaway(run) && ended(run, sandbox.TimedOut, sandbox.OutOfMemory, sandbox.OutOfStack)
}

// late reports whether a run got no sandbox, or no processor, by its deadline. That is the
// machine's speed.
func late(run rig.Run) bool { return ended(run, sandbox.Busy, sandbox.Unavailable) }

// allOr holds where one run at least is good, and every other has an excuse.
func allOr(runs rig.Runs, guarantee, verb string, good, excuse func(rig.Run) bool) Verdict {
	count := len(runs.Where(good))
	v := Verdict{guarantee, count > 0, fmt.Sprintf("%s of %s %s", comma(count), comma(len(runs)), verb)}
	if wrong := runs.Where(func(run rig.Run) bool { return !good(run) && !excuse(run) }); len(wrong) > 0 {
		v.Held, v.Detail = false, fmt.Sprintf("%s; %s at %s: %s", v.Detail, wrong[0].Tenant, wrong[0].Path, wrong[0].Outcome)
	} else if count < len(runs) {
		v.Detail += "; the rest missed their deadline on a busy machine"
	}
	return v
}

func runawaysStopped(o *observation) Verdict {
	tried := o.runs.Where(func(run rig.Run) bool { return runaway(run) && !ended(run, sandbox.SwitchedOff) })
	return allOr(tried, "Every runaway is stopped", "stopped", stopped, late)
}

func bystandersActed(o *observation) Verdict {
	return allOr(o.runs.Where(ofBystander), "Bystanders' actions run", "ran", rig.Run.OK, late)
}

func culpritServed(o *observation) Verdict {
	return noneFail(slices.Concat(o.attack, o.own), "The culprit's requests are served")
}

func lenientServed(o *observation) Verdict {
	return noneFail(o.bystanders.Where(func(sample rig.Sample) bool { return !o.strict[sample.Tenant] }), "No request fails under on_error: continue")
}

func strictNeverSkipped(o *observation) Verdict {
	strict := o.bystanders.Where(func(sample rig.Sample) bool { return o.strict[sample.Tenant] })
	v := excused(strict, "Under on_error: fail, the action runs or the answer is 503", func(sample rig.Sample) bool {
		return sample.Status == http.StatusServiceUnavailable
	})
	if skipped := o.runs.Where(func(run rig.Run) bool { return o.strict[run.Tenant] && !run.OK() && run.Status == http.StatusOK }); len(skipped) > 0 {
		v.Held, v.Detail = false, comma(len(skipped))+" passed without it"
	} else if v.Held {
		v.Detail = fmt.Sprintf("%s of %s got 503", comma(len(strict.Failures())), comma(len(strict)))
	}
	return v
}
