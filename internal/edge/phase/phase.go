// Package phase is the stopwatch of a request that somebody is looking at. A request is in
// one phase at a time, so its phases add up to all of its time. One that nobody looks at
// has a nil Clock, which reads no time.
package phase

import "time"

// Phase is a part of a request's time.
type Phase uint8

// The phases, in the order in which a request first meets them.
const (
	// Route is finding the tenant and the route, and all that has no phase of its own.
	Route Phase = iota
	// Wait is for the tenant's limits, and for its turn in a busy worker.
	Wait
	Firewall
	// Body is the wait for as much of the client's body as the firewall or a rule reads.
	Body
	Rules
	Actions
	// Cache is the look-up, and any wait for another request's fetch.
	Cache
	// Connect is opening connections to origins: DNS, TCP and TLS.
	Connect
	// Origin is the rest of the wait for the response's head, with the upload and any retries.
	Origin
	// Transfer is from the response's head to its end.
	Transfer
	// Count is the number of phases.
	Count
)

var names = [Count]string{"route", "wait", "firewall", "body", "rules", "actions", "cache", "connect", "origin", "transfer"}

func (p Phase) String() string { return names[p] }

// Span is a request's time in one phase. A phase that it never met has a zero Took.
type Span struct {
	// Began is how long after the request's start it first met the phase, and Took the sum of its stays.
	Began, Took time.Duration
}

// Times has a Span for each phase.
type Times [Count]Span

// Split moves up to took from the start of one phase to another, which was not timed by itself.
func (t *Times) Split(from, to Phase, took time.Duration) {
	if took = min(took, t[from].Took); took > 0 {
		t[to] = Span{t[from].Began, took}
		t[from] = Span{t[from].Began + took, t[from].Took - took}
	}
}

// Clock times one request. It is not safe for concurrent use.
type Clock struct {
	start   time.Time
	current Phase
	entered time.Duration
	times   Times
}

// Start resets the clock, for a request that has been in Route since start.
func (c *Clock) Start(start time.Time) { *c = Clock{start: start} }

// Enter ends the current phase and returns it. On a nil Clock it does nothing.
func (c *Clock) Enter(next Phase) Phase {
	if c == nil {
		return next
	}
	return c.enter(next)
}

func (c *Clock) enter(next Phase) (left Phase) {
	now := time.Since(c.start)
	left, c.times = c.current, c.Until(now)
	c.current, c.entered = next, now
	return left
}

// Until returns the times of a request that has ended after took.
func (c *Clock) Until(took time.Duration) Times {
	times := c.times
	span := &times[c.current]
	if span.Took == 0 {
		span.Began = c.entered
	}
	span.Took += max(took-c.entered, 0)
	return times
}
