package drill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// observation is all that a drill has seen.
type observation struct {
	hasCulprit bool
	// mates share a worker with the culprit, or have the worker that was hit. It is nil
	// where the fault is not a shard's.
	mates  map[string]bool
	harmed rig.Edge
	// contained is zero if the fault never was.
	struck, contained time.Time
	blows             []blow

	// own are the requests to the culprit's healthy route.
	bystanders, own, attack rig.Samples
	events                  []event
	reached                 map[milestone]time.Time
	workersLost             int
	incidents               []wire.Incident
	// held are the bystanders that were in quarantine at the end.
	held []string

	// strict are the bystanders whose actions have `on_error: fail`.
	strict map[string]bool
	// runs are those of the harmed node's actions since the fault.
	runs rig.Runs
	// released is when the drill left the sandboxes alone, having struck so many.
	released  time.Time
	sandboxes int

	steering
}

// blow is a signal, from before it was sent until it was seen to have taken effect.
type blow struct{ began, landed time.Time }

// before returns the samples that had ended before the fault.
func (o *observation) before(samples rig.Samples) rig.Samples {
	return samples.Where(func(sample rig.Sample) bool { return sample.Done.Before(o.struck) })
}

// during returns those that are neither before nor after.
func (o *observation) during(samples rig.Samples) rig.Samples {
	return samples.Where(func(sample rig.Sample) bool {
		return !sample.Done.Before(o.struck) && (o.contained.IsZero() || sample.Due.Before(o.contained))
	})
}

// after returns the samples that fell due after containment.
func (o *observation) after(samples rig.Samples) rig.Samples {
	if o.contained.IsZero() {
		return nil
	}
	return samples.Since(o.contained)
}

// sentAfter returns those that were sent after containment, whenever they fell due: a
// culprit's client may be far behind.
func (o *observation) sentAfter(samples rig.Samples) rig.Samples {
	return samples.Where(func(sample rig.Sample) bool { return !o.contained.IsZero() && sample.Sent.After(o.contained) })
}

// caught reports whether a sample was under way when a blow fell, counting from a start.
func (o *observation) caught(start time.Time, sample rig.Sample) bool {
	return slices.ContainsFunc(o.blows, func(b blow) bool { return start.Before(b.landed) && sample.Done.After(b.began) })
}

// Verdict says whether a guarantee held.
type Verdict struct {
	Guarantee string `json:"guarantee"`
	Held      bool   `json:"held"`
	Detail    string `json:"detail"`
}

// check is one guarantee. It is pure.
type check func(*observation) Verdict

func reached(m milestone, guarantee string) check {
	return func(o *observation) Verdict {
		if o.reached[m].IsZero() {
			return Verdict{guarantee, false, "it did not happen"}
		}
		return Verdict{guarantee, true, "at " + Readable(o.reached[m].Sub(o.struck))}
	}
}

func culpritNamed(o *observation) Verdict {
	v := reached(quarantined, "The culprit is quarantined, and an incident names it")(o)
	switch {
	case v.Held && o.contained.IsZero():
		v.Held, v.Detail = false, "only "+v.Detail
	case v.Held && !slices.Contains(o.blamed(), culprit):
		v.Held, v.Detail = false, "no incident names it"
	}
	return v
}

func (o *observation) blamed() []string {
	names := slices.Clone(o.held)
	for _, incident := range o.incidents {
		if rig.Blames(incident) {
			names = append(names, incident.Tenant)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func nobodyBlamed(o *observation) Verdict { return nobodyOf(o.blamed(), "No tenant is blamed") }

func nobodyElseBlamed(o *observation) Verdict {
	return nobodyOf(slices.DeleteFunc(o.blamed(), func(name string) bool { return name == culprit }), "No other tenant is blamed")
}

func nobodyOf(names []string, guarantee string) Verdict {
	if len(names) == 0 {
		return Verdict{guarantee, true, "0 blamed"}
	}
	return Verdict{guarantee, false, fmt.Sprintf("%d blamed, such as %s", len(names), strings.Join(names[:min(3, len(names))], ", "))}
}

func noWorkerLost(o *observation) Verdict {
	return Verdict{"No worker dies", o.workersLost == 0, fmt.Sprintf("%d died", o.workersLost)}
}

// noneFail holds where no sample has failed, and one at least was taken.
func noneFail(samples rig.Samples, guarantee string) Verdict {
	v := excused(samples, guarantee, func(rig.Sample) bool { return false })
	if len(samples) == 0 {
		v.Held, v.Detail = false, "no request was measured"
	}
	return v
}

// excused holds where every failure has an excuse.
func excused(samples rig.Samples, guarantee string, excuse func(rig.Sample) bool) Verdict {
	failures := samples.Failures()
	detail := fmt.Sprintf("%s of %s failed", comma(len(failures)), comma(len(samples)))
	wrong := failures.Where(func(sample rig.Sample) bool { return !excuse(sample) })
	if len(wrong) == 0 {
		return Verdict{guarantee, true, detail}
	}
	if len(wrong) < len(failures) {
		detail += fmt.Sprintf(", %s of them wrongly", comma(len(wrong)))
	}
	return Verdict{guarantee, false, fmt.Sprintf("%s; %s: %s", detail, wrong[0].Tenant, wrong[0].Failure)}
}

func noneAtAll(o *observation) Verdict { return noneFail(o.bystanders, "No bystander's request fails") }

func noneAfter(o *observation) Verdict {
	return noneFail(o.after(o.bystanders), "No bystander's request fails after containment")
}

// noneOutsideShard holds with no sample too: a few tenants may all be shard-mates.
func noneOutsideShard(o *observation) Verdict {
	outside := o.bystanders.Where(func(sample rig.Sample) bool { return !o.mates[sample.Tenant] })
	return excused(outside, "No request fails outside the shard", func(rig.Sample) bool { return false })
}

func onlyInFlight(o *observation) Verdict {
	return excused(o.bystanders, "Only requests in flight on it fail", func(sample rig.Sample) bool {
		return o.mates[sample.Tenant] && o.caught(sample.Sent, sample)
	})
}

func onlyItsConnections(o *observation) Verdict {
	return excused(o.bystanders, "Only connections that it already had fail", func(sample rig.Sample) bool {
		return o.mates[sample.Tenant] && o.caught(sample.Opened, sample)
	})
}

// onlyUnpassed excuses no request but its connection's first.
func onlyUnpassed(o *observation) Verdict {
	return excused(o.bystanders, "Only connections not yet passed on fail", func(sample rig.Sample) bool {
		return !sample.Opened.Before(sample.Sent) && o.caught(sample.Opened, sample)
	})
}

func newConnectionsServed(o *observation) Verdict {
	return noneFail(o.bystanders.Where(func(sample rig.Sample) bool {
		return sample.Fresh && slices.ContainsFunc(o.blows, func(b blow) bool { return sample.Opened.After(b.landed) })
	}), "No new connection fails, or loses its address")
}

func otherNodeUnharmed(o *observation) Verdict {
	other := o.bystanders.Where(func(sample rig.Sample) bool { return sample.Edge != o.harmed })
	return excused(other, "No request to the other node fails", func(rig.Sample) bool { return false })
}

func earlierVersionServed(o *observation) Verdict {
	return noneFail(o.own, "The tenant's earlier version serves throughout")
}

func someServed(samples rig.Samples, guarantee string) Verdict {
	return Verdict{guarantee, samples.Served() > 0, fmt.Sprintf("%s of %s served", comma(samples.Served()), comma(len(samples)))}
}

func healthyRouteServed(o *observation) Verdict {
	return someServed(o.sentAfter(o.own), "The culprit's healthy route is still served")
}

func attackStillServed(o *observation) Verdict {
	return someServed(o.sentAfter(o.attack), "The flooder still gets idle CPU")
}

func comma(n int) string { return humanize.Comma(int64(n)) }
