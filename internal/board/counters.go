package board

import (
	"sync/atomic"
	"time"
)

// DurationBounds are the upper bounds of the buckets of Counters.Durations.
var DurationBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// Counters are a worker's totals. None is by tenant, so their number is fixed.
type Counters struct {
	// Responses is indexed by the status's first digit. A status over 599 counts
	// as a server error, as RFC 9110 says.
	Responses [6]atomic.Uint64
	// Failures is indexed by the pipeline's causes.
	Failures [64]atomic.Uint64
	// Durations has a last bucket for what is over every bound.
	Durations    [len(DurationBounds) + 1]atomic.Uint64
	Microseconds atomic.Uint64
	// Events is last, so that it can grow.
	Events [WorkerEvents]atomic.Uint64
}

// CountResponse counts one finished request.
func (c *Counters) CountResponse(status int, took time.Duration) {
	bucket := 0
	for bucket < len(DurationBounds) && took > DurationBounds[bucket] {
		bucket++
	}
	c.Responses[min(status/100, 5)].Add(1)
	c.Durations[bucket].Add(1)
	c.Microseconds.Add(uint64(took.Microseconds()))
}

// The indices of Counters.Events.
const (
	BytesReceived = iota
	BytesSent
	FullHandshakes
	ResumedHandshakes
	FailedHandshakes
	TenantLoads
	FailedTenantLoads
	OriginConnections
	OriginRetries
	OriginEjections
	RelayedRequests
	CacheHits
	CacheStaleHits
	CacheRevalidations
	CacheCollapsed
	CacheMisses
	CacheBypasses
	CacheFills
	CacheFailedFills
	CompressedResponses
	// What has become of requests on routes with a firewall.
	WAFPassed
	WAFAllowed
	WAFLogged
	WAFDetected
	WAFBlocked
	WAFRedirected
	WAFChallenged
	WAFErrorsRefused
	WAFErrorsAllowed
	// The kinds of rule that have stopped them, or in detect mode would have.
	WAFCustomHits
	WAFRateHits
	WAFBotHits
	WAFReputationHits
	WAFManagedHits
	// What has become of sampled requests' spans.
	SpansExported
	SpansOverRate
	SpansOverQueue
	SpansUndelivered
	WorkerEvents
)

// The indices of Ingress.Counters: what became of a connection.
const (
	HandedOff = iota
	TakenBack
	Returned
	UnknownHost
	Malformed
	TimedOut
	Shed
	Forwarded
	Evicted
	IngressEvents
)
