package posture

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// unit is what capacity is measured in.
type unit struct {
	size  func(*node) float64
	words func(float64) string
	// how says how to come by more.
	how string
}

// unitOf returns requests a second if every node states a capacity, and otherwise cores.
func unitOf(nodes []*node) unit {
	if slices.ContainsFunc(nodes, func(n *node) bool { return n.Capacity <= 0 }) {
		return unit{
			size: func(n *node) float64 { return n.Cores }, how: "more nodes, or larger ones",
			words: func(cores float64) string { return humanize.CommafWithDigits(roundUp(cores*100)/100, 2) + " cores" },
		}
	}
	return unit{
		size: func(n *node) float64 { return float64(n.Capacity) }, how: "more nodes, or larger ones with a higher `--capacity`",
		words: func(rate float64) string { return humanize.Commaf(roundUp(rate)) + " requests a second" },
	}
}

// slack is more than the error of the arithmetic, and less than anything measured.
const slack = 1e-6

func roundUp(x float64) float64 { return max(math.Ceil(x-slack), 0) }

// peakLoad is the part of the node that its busiest minute took.
func peakLoad(n *node) float64 {
	if n.Capacity > 0 {
		return max(n.Peak.Load, n.Peak.Rate/float64(n.Capacity))
	}
	return n.Peak.Load
}

func hadTraffic(n *node) bool { return n.Peak.Rate > 0 }

func sum(nodes []*node, of func(*node) float64) (total float64) {
	for _, n := range nodes {
		total += of(n)
	}
	return total
}

// capacity checks that the sum of the nodes' peaks fits what is left after the loss of any
// one node, zone or site. The largest is the worst to lose.
func (r *Review) capacity(id, kind string, serving []*node, place func(*node) string) {
	places, u := groupBy(serving, place), unitOf(serving)
	need := sum(serving, func(n *node) float64 { return peakLoad(n) * u.size(n) })
	if len(places) < 2 {
		f := wire.Finding{ID: id, Subject: theFleet, Problem: "Nothing is left after the loss of one " + kind + ".", Fix: "Add a second " + kind}
		if slices.ContainsFunc(serving, hadTraffic) && need > 0 {
			f.Fix += ", with at least " + u.words(r.enough(need)) + " to carry the peak"
		}
		f.Fix += "."
		r.find(f)
		return
	}
	unmeasured := only(serving, func(n *node) bool { return u.size(n) <= 0 })
	for _, n := range unmeasured {
		r.find(wire.Finding{
			ID: id, Subject: "node/" + n.Name, State: wire.PostureUnknown, Problem: "It does not say what it can carry, or how busy it gets.",
			Fix: "Move it to this release with `bulkhead upgrade`.",
		})
	}
	if len(unmeasured) > 0 {
		return
	}
	if !slices.ContainsFunc(serving, hadTraffic) {
		r.find(wire.Finding{
			ID: id, Subject: theFleet, State: wire.PostureUnknown, Severity: wire.SeverityWarning,
			Problem: "The nodes have had no traffic to speak of, so there is no peak to go by.", Fix: "Check again after a busy hour, or a load test.",
		})
	}
	total, worst := sum(serving, u.size), 0.0
	for name, nodes := range places {
		left := total - sum(nodes, u.size)
		worst = max(worst, need/left)
		short := r.enough(need) - left
		if short <= slack {
			continue
		}
		r.find(wire.Finding{
			ID: id, Subject: kind + "/" + name,
			Problem: fmt.Sprintf("Without it, the peak of %s takes %.0f%% of the %s that are left. The most allowed is %d%%.",
				u.words(need), roundUp(100*need/left), u.words(left), r.maxLoad),
			Fix: fmt.Sprintf("Add %s outside this %s: %s.", u.words(short), kind, u.how),
		})
	}
	r.saw(id, fmt.Sprintf("Without the largest %s, the peak of %s takes %.0f%% of what is left.", kind, u.words(need), roundUp(100*worst)))
}

// enough returns the capacity of which a load is no more than may be in use.
func (r *Review) enough(load float64) float64 { return load * 100 / float64(r.maxLoad) }
