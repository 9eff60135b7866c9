package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/phase"
)

// timing is a call's.
type timing struct {
	// clock is nil unless the request is being timed.
	clock *phase.Clock
}

type timingScratch struct{ stopwatch phase.Clock }

// timePhases has the rest of the request timed. What has gone before counts as phase.Route.
func (c *call) timePhases() {
	if c.clock == nil {
		c.stopwatch.Start(c.start)
		c.clock, c.client.clock = &c.stopwatch, &c.stopwatch
	}
}

// phases returns the times of a finished request. Of one that was not timed, it knows
// only what the trip to the origin has noted, and counts the edge's own work with that.
func (c *call) phases(took time.Duration) (times phase.Times) {
	t := &c.trip
	if c.clock == nil {
		if t.Attempts > 0 {
			times[phase.Transfer].Took = took
			times.Split(phase.Transfer, phase.Actions, t.Start.Sub(c.start))
			if t.Waiting > 0 {
				took = t.Waiting
			}
			times.Split(phase.Transfer, phase.Origin, took)
			times.Split(phase.Origin, phase.Connect, t.Connecting)
		}
		return times
	}
	// The clock has counted all from forward to the response's head as the origin's.
	switch times = c.clock.Until(took); {
	case c.plan.cache == nil:
	case t.Attempts == 0:
		times.Split(phase.Origin, phase.Cache, took)
	case !t.Began.IsZero():
		times.Split(phase.Origin, phase.Cache, t.Began.Sub(c.start)-times[phase.Origin].Began)
	}
	times.Split(phase.Origin, phase.Connect, t.Connecting)
	return times
}
