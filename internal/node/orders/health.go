package orders

import (
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// A rate of failure has risen once there are fewFailures, and its share is over
// twice the baseline's and riseMargin. A high baseline need only go half way to 1.
const (
	fewFailures = 10
	riseMargin  = 0.05
)

// Reading is a node's running totals at one moment.
type Reading struct {
	At                           board.Time
	Responses, Errors            uint64
	Handshakes, FailedHandshakes uint64
	FailedLoads, Crashes         uint64
}

// Read takes a Reading.
func Read(b *board.Board) Reading {
	r := Reading{At: board.Now()}
	for _, service := range node.Services {
		if service.Role == node.Agent || service.Role == node.Ingress {
			r.Crashes += uint64(service.On(b).Restarts.Load())
		}
	}
	for i := range b.Workers {
		counters := &b.Workers[i].Counters
		errors, failed := counters.Responses[5].Load(), counters.Events[board.FailedHandshakes].Load()
		r.Errors, r.Responses = r.Errors+errors, r.Responses+errors
		for class := range 5 {
			r.Responses += counters.Responses[class].Load()
		}
		r.FailedHandshakes += failed
		r.Handshakes += failed + counters.Events[board.FullHandshakes].Load() + counters.Events[board.ResumedHandshakes].Load()
		r.FailedLoads += counters.Events[board.FailedTenantLoads].Load()
		r.Crashes += uint64(b.Workers[i].Restarts.Load())
	}
	return r
}

// Baseline is how unhealthy a node already was before an upgrade, which is not held
// against the new binary.
type Baseline struct {
	// Errors and FailedHandshakes are shares of the whole.
	Errors, FailedHandshakes float64
	// FailedLoads and Crashes are counts for each second.
	FailedLoads, Crashes float64
}

// Allow widens the baseline to take in what happened between two readings.
func (b *Baseline) Allow(from, to Reading) {
	seconds := max(to.At.Sub(from.At), time.Second).Seconds()
	b.Errors = max(b.Errors, share(to.Errors-from.Errors, to.Responses-from.Responses))
	b.FailedHandshakes = max(b.FailedHandshakes, share(to.FailedHandshakes-from.FailedHandshakes, to.Handshakes-from.Handshakes))
	b.FailedLoads = max(b.FailedLoads, float64(to.FailedLoads-from.FailedLoads)/seconds)
	b.Crashes = max(b.Crashes, float64(to.Crashes-from.Crashes)/seconds)
}

func share(part, whole uint64) float64 { return float64(part) / float64(max(whole, 1)) }

// Judge says how the node was less healthy between two readings than its baseline,
// or returns "". It overlooks as many crashes and failed loads as slack.
func (b *Baseline) Judge(from, to Reading, slack uint64) string {
	over := func(count uint64, rate float64) bool {
		if rate > 0 {
			return float64(count) > 2*rate*to.At.Sub(from.At).Seconds()+fewFailures
		}
		return count > slack
	}
	risen := func(part, whole uint64, before float64) bool {
		return part >= fewFailures && share(part, whole) > min(2*before, (1+before)/2)+riseMargin
	}
	errors, responses := to.Errors-from.Errors, to.Responses-from.Responses
	failed, handshakes := to.FailedHandshakes-from.FailedHandshakes, to.Handshakes-from.Handshakes
	switch {
	case over(to.Crashes-from.Crashes, b.Crashes):
		return fmt.Sprintf("its processes crashed %d times", to.Crashes-from.Crashes)
	case over(to.FailedLoads-from.FailedLoads, b.FailedLoads):
		return "its workers failed to load tenants"
	case risen(errors, responses, b.Errors):
		return fmt.Sprintf("server errors rose from %.0f%% to %.0f%% of responses", 100*b.Errors, 100*share(errors, responses))
	case risen(failed, handshakes, b.FailedHandshakes):
		return fmt.Sprintf("failed TLS handshakes rose from %.0f%% to %.0f%%", 100*b.FailedHandshakes, 100*share(failed, handshakes))
	}
	return ""
}
