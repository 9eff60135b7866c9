package shield

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// This file is the policy of the health gates: samples in, a verdict out.

const (
	// baselineSize is how many of a tenant's last requests before a change it is
	// compared with. Those older than baselineAge do not count.
	baselineSize = 32
	baselineAge  = 10 * time.Minute
	// A route has served well, and its start has passed, after wellAfter good requests
	// with none bad, or fewAfter that span wellFor. So it has after trialSize of any kind.
	wellAfter = 20
	fewAfter  = 3
	wellFor   = time.Second
	trialSize = 256
	// A request is slow at slowFactor times the baseline's median and slowMargin more than it.
	slowFactor = 4
	slowMargin = 150 * time.Millisecond
	// doubtFor is how long after a bad request a release is held for want of more.
	doubtFor = 3 * time.Second
)

// outcome is a gate's answer. A later one is graver.
type outcome int

const (
	// passed is final.
	passed outcome = iota
	// open has nothing against the release yet.
	open
	doubted
	failed
)

// finding is what the gates say of one route.
type finding struct {
	outcome outcome
	reason  string
	// latency is the median of a route that is too slow, and otherwise zero.
	latency time.Duration
}

// gate is one way in which requests can get worse.
type gate struct {
	bad func(board.Sample) bool
	// To fail, at least least requests must be bad, over at least lasting, and
	// their share must exceed the baseline's by rise.
	least   int
	lasting time.Duration
	rise    float64
}

// method is gate.atFirst or gate.lately. With a doubt or a failure, it returns the
// requests that this rests on.
type method func(g gate, baseline, trial []board.Sample, now board.Time) (outcome, []board.Sample)

// judgeRoute compares the requests of a route that a release changed with its
// baseline, which is not empty. Both are in order of time. drag is how much the
// node's other tenants are slowed at present.
func judgeRoute(judge method, baseline, trial []board.Sample, drag time.Duration, now board.Time) finding {
	errors := gate{bad: isFailure, least: 5, rise: 0.25}
	if len(baseline) < fewAfter {
		errors.least = 10
	}
	verdict, evidence := judge(errors, baseline, trial, now)
	result := finding{outcome: verdict}
	if result.outcome >= doubted {
		result.reason = fmt.Sprintf("errors rose: %d of %d requests failed, against %d of %d before the change",
			count(evidence, isFailure), len(evidence), count(baseline, isFailure), len(baseline))
		return result
	}
	if failing(baseline, isFailure) {
		return result // a slow origin is better than none
	}
	baseline, trial = successes(baseline), successes(trial)
	usual := medianLatency(baseline)
	limit := slowLimit(usual) + 2*drag
	latency := gate{bad: func(s board.Sample) bool { return s.Latency > limit }, least: 4, lasting: 500 * time.Millisecond, rise: 0.6}
	verdict, evidence = judge(latency, baseline, trial, now)
	if result.outcome = max(result.outcome, verdict); result.outcome >= doubted {
		result.latency = medianLatency(evidence)
		result.reason = fmt.Sprintf("latency rose: a median of %v over %d requests, against %v before the change",
			result.latency.Round(time.Millisecond), len(evidence), usual.Round(100*time.Microsecond))
	}
	return result
}

func slowLimit(usual time.Duration) time.Duration { return max(slowFactor*usual, usual+slowMargin) }

// atFirst judges a route's first requests.
func (g gate) atFirst(baseline, trial []board.Sample, now board.Time) (outcome, []board.Sample) {
	return g.judge(baseline, trial, now), trial
}

func (g gate) judge(baseline, trial []board.Sample, now board.Time) outcome {
	if failing(baseline, g.bad) {
		return passed
	}
	clean := slices.IndexFunc(trial, g.bad)
	if clean < 0 {
		clean = len(trial)
	}
	if clean >= wellAfter || clean >= fewAfter && trial[clean-1].At.Sub(trial[0].At) >= wellFor {
		return passed
	}
	if clean == len(trial) {
		return open
	}
	last := trial[len(trial)-1]
	// Good requests and then an unbroken run of bad ones are for lately to judge.
	fromTheStart := clean == 0 || runs(trial, g.bad) >= 3
	bad, before := count(trial, g.bad), count(baseline, g.bad)
	worse := fromTheStart && share(bad, len(trial))-share(before, len(baseline)) >= g.rise
	switch {
	case worse && bad >= g.least && last.At.Sub(trial[clean].At) >= g.lasting && significant(before, len(baseline), bad, len(trial)):
		return failed
	case len(trial) >= trialSize && (!worse || last.At.Sub(trial[clean].At) >= g.lasting):
		return passed
	case bad == len(trial) && now.Sub(last.At) < doubtFor+last.Latency:
		return doubted
	}
	return open
}

// failing reports whether a baseline was bad already: half of it, or its last two requests.
func failing(baseline []board.Sample, bad func(board.Sample) bool) bool {
	return 2*count(baseline, bad) >= len(baseline) || count(baseline[max(len(baseline)-2, 0):], bad) == 2
}

// significant is a two-proportion z-test. It is stricter with a tenant that had
// some bad requests anyway, since it is asked again with every request.
func significant(badBefore, before, badAfter, after int) bool {
	pooled := share(badBefore+badAfter, before+after)
	z := (share(badAfter, after) - share(badBefore, before)) / math.Sqrt(pooled*(1-pooled)*(1/float64(before)+1/float64(after)))
	return z >= 3.5 || badBefore == 0 && z >= 2
}

func share(part, whole int) float64 { return float64(part) / float64(whole) }

func isFailure(s board.Sample) bool { return s.Failed }

func successes(samples []board.Sample) []board.Sample {
	return slices.DeleteFunc(slices.Clone(samples), isFailure)
}

func count(samples []board.Sample, is func(board.Sample) bool) (n int) {
	for _, s := range samples {
		if is(s) {
			n++
		}
	}
	return n
}

// runs counts the unbroken runs of bad samples.
func runs(samples []board.Sample, bad func(board.Sample) bool) (n int) {
	for i, s := range samples {
		if bad(s) && (i == 0 || !bad(samples[i-1])) {
			n++
		}
	}
	return n
}

func medianLatency(samples []board.Sample) time.Duration {
	latencies := make([]time.Duration, len(samples))
	for i, s := range samples {
		latencies[i] = s.Latency
	}
	return median(latencies)
}

// median sorts values. It is zero with none.
func median(values []time.Duration) time.Duration {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}
