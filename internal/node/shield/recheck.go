package shield

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// This file is the policy for a route that goes bad after it has served well.

const (
	// A route's window has its last windowSize requests that were windowStep apart or
	// more, so that it spans over a second however busy the route is.
	windowSize = 64
	windowStep = 25 * time.Millisecond
	// A window is judged with every request, so it takes more to fail: a share of at
	// least lateRise over the baseline's, and lateLasting more time.
	lateRise    = 0.4
	lateLasting = 500 * time.Millisecond
)

// slide adds a route's latest request to its window.
func slide(window []board.Sample, latest board.Sample) []board.Sample {
	if len(window) > 0 && latest.At.Sub(window[len(window)-1].At) < windowStep {
		return window
	}
	return append(slices.Delete(window, 0, max(len(window)+1-windowSize, 0)), latest)
}

// lately judges each stretch from a bad request to the end of a window.
func (g gate) lately(baseline, window []board.Sample, now board.Time) (outcome, []board.Sample) {
	if failing(baseline, g.bad) {
		return passed, nil
	}
	if len(window) == 0 || !g.bad(window[len(window)-1]) {
		return open, nil
	}
	last, before := window[len(window)-1], count(baseline, g.bad)
	if before > 0 {
		g.least *= 3 // a tenant that has bad requests anyway has runs of them by chance
	}
	var run []board.Sample
	for i, bad := len(window)-1, 0; i >= 0; i-- {
		if !g.bad(window[i]) {
			continue
		}
		stretch := window[i:]
		if bad++; bad == len(stretch) {
			run = stretch
		}
		worse := share(bad, len(stretch))-share(before, len(baseline)) >= max(g.rise, lateRise)
		if worse && bad >= g.least && last.At.Sub(window[i].At) >= g.lasting+lateLasting && significant(before, len(baseline), bad, len(stretch)) {
			return failed, stretch
		}
	}
	if len(run) >= 2 && now.Sub(last.At) < doubtFor+last.Latency {
		return doubted, run
	}
	return open, nil
}
