package drill

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// The groups of bystanders whose clients resolve by DNS.
const (
	steeredKind  = "tenants"
	criticalKind = "critical tenants"
	ordinaryKind = "other tenants"
	lightKind    = "light tenants"
)

const (
	// settleStep is the span in which failures are counted, and fewFailures the share that is allowed.
	settleStep  = 500 * time.Millisecond
	fewFailures = 0.01

	leaveTarget  = 3 * time.Second
	settleTarget = 20 * time.Second
)

// steering is the part of an observation that only the drills with DNS have.
type steering struct {
	ttl time.Duration
	// kinds has each bystander's group.
	kinds map[string]string
	// lost are the nodes that were struck, and spared the one that is for no ordinary client.
	lost   []rig.Edge
	spared rig.Edge
	// sites are the nearest, the next and the fallback ring's, and surge the heavy tenant's requests.
	sites      [3]rig.Edge
	capacities [3]int
	surge      rig.Samples
}

func (s *steering) sort(tenants []string, kind string) {
	if s.kinds == nil {
		s.kinds = map[string]string{}
	}
	for _, tenant := range tenants {
		s.kinds[tenant] = kind
	}
}

func (o *observation) ofKind(kind string) rig.Samples {
	return o.bystanders.Where(func(sample rig.Sample) bool { return o.kinds[sample.Tenant] == kind })
}

func sentTo(samples rig.Samples, edge rig.Edge) rig.Samples {
	return samples.Where(func(sample rig.Sample) bool { return sample.Edge == edge })
}

func onlyLostNodesFail(o *observation) Verdict {
	return excused(o.bystanders, "Only requests to those nodes fail", func(sample rig.Sample) bool {
		return slices.Contains(o.lost, sample.Edge) && sample.Done.After(o.struck)
	})
}

func noneAt(samples rig.Samples, edge rig.Edge, guarantee string) Verdict {
	there := len(sentTo(samples, edge))
	return Verdict{guarantee, there == 0, fmt.Sprintf("%s of %s went there", comma(there), comma(len(samples)))}
}

func sparedIdle(guarantee string) check {
	return func(o *observation) Verdict { return noneAt(o.bystanders, o.spared, guarantee) }
}

func criticalServed(o *observation) Verdict {
	return noneFail(o.after(o.ofKind(criticalKind)), "No critical request fails after the TTL")
}

func othersKeptOff(o *observation) Verdict {
	return noneAt(o.ofKind(ordinaryKind), o.spared, "No other tenant is sent to standby")
}

func lossFigures(o *observation) (figures []Figure) {
	if left := o.reached[steered]; !left.IsZero() {
		figures = append(figures, timed("out of DNS answers after", left.Sub(o.struck), leaveTarget))
	}
	var last time.Duration
	for _, sample := range o.bystanders.Failures() {
		if o.kinds[sample.Tenant] != ordinaryKind {
			last = max(last, sample.Sent.Sub(o.struck))
		}
	}
	name := "the last failed request was sent after"
	if len(o.ofKind(criticalKind)) > 0 {
		name = "the last failed critical request, after"
	}
	return append(figures, timed(name, last, leaveTarget+o.ttl))
}

func failedShare(samples rig.Samples) float64 {
	return float64(len(samples.Failures())) / float64(max(1, len(samples)))
}

// bySpan divides the samples that were sent since a time.
func bySpan(samples rig.Samples, since time.Time, span time.Duration) map[int]rig.Samples {
	spans := map[int]rig.Samples{}
	for _, sample := range samples {
		if !sample.Sent.Before(since) {
			i := int(sample.Sent.Sub(since) / span)
			spans[i] = append(spans[i], sample)
		}
	}
	return spans
}

// settledAt returns the end of the last step in which too many requests failed.
func settledAt(samples rig.Samples, since time.Time) time.Time {
	steps := 0
	for i, step := range bySpan(samples, since, settleStep) {
		if failedShare(step) >= fewFailures {
			steps = max(steps, i+1)
		}
	}
	return since.Add(time.Duration(steps) * settleStep)
}

func (o *observation) offered() rig.Samples { return slices.Concat(o.bystanders, o.surge) }

// peakLoad returns a site's busiest two seconds, as a part of its capacity.
func (o *observation) peakLoad(site int) (peak float64) {
	const span = 2 * time.Second
	for _, samples := range bySpan(sentTo(o.offered(), o.sites[site]), o.struck, span) {
		peak = max(peak, float64(len(samples))/span.Seconds()/float64(o.capacities[site]))
	}
	return peak
}

func overloadFelt(o *observation) Verdict {
	peak := o.peakLoad(0)
	return Verdict{"The site is overloaded at first", peak > 1, fmt.Sprintf("%.0f%% of its capacity", 100*peak)}
}

func fewFail(samples rig.Samples, guarantee string) Verdict {
	detail := fmt.Sprintf("%s of %s failed", comma(len(samples.Failures())), comma(len(samples)))
	return Verdict{guarantee, len(samples) > 0 && failedShare(samples) < fewFailures, detail}
}

func fewFailAfter(o *observation) Verdict {
	return fewFail(o.after(o.offered()), "Under 1% of requests fail after that")
}

func neighbourStands(o *observation) Verdict {
	return fewFail(o.offered().Where(func(sample rig.Sample) bool { return sample.Edge != o.sites[0] }), "Under 1% fail at the sites that help")
}

// movedShare returns the part of the samples after containment that left the nearest site.
func (o *observation) movedShare(samples rig.Samples) float64 {
	after := o.after(samples)
	return float64(len(after)-len(sentTo(after, o.sites[0]))) / float64(max(1, len(after)))
}

func heaviestFirst(o *observation) Verdict {
	heavy, light := o.movedShare(o.surge), o.movedShare(o.bystanders)
	return Verdict{"The heavy tenant moves first", heavy > 2*light, fmt.Sprintf("%.0f%% of it, %.0f%% of the rest", 100*heavy, 100*light)}
}

func percent(name string, share, target float64) Figure {
	return Figure{name, math.Round(10_000*share) / 100, Percent, 100 * target}
}

func overloadFigures(o *observation) (figures []Figure) {
	if !o.contained.IsZero() {
		figures = append(figures,
			timed("settled after", o.contained.Sub(o.struck), settleTarget),
			percent("requests that failed after that", failedShare(o.after(o.offered())), fewFailures),
			percent("the heavy tenant's requests that moved", o.movedShare(o.surge), 0),
			percent("light tenants' requests that moved", o.movedShare(o.bystanders), 0),
		)
	}
	return append(figures, percent("peak load of the next site", o.peakLoad(1), 1), percent("peak load of the fallback ring", o.peakLoad(2), 1))
}
