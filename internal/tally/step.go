package tally

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Counter is a place in Step.Counts. The numbers are sent and stored, so they never change.
type Counter uint8

// The counters. Each request is in one of the first five.
const (
	Served Counter = iota
	Edge4xx
	Origin4xx
	Edge5xx
	Origin5xx
	BytesIn
	BytesOut
	CacheHits
	CacheMisses
	Blocked
	Challenged
	Detected

	// counters leaves room for more. The histogram of latency follows.
	counters = 16
)

// The histogram has four buckets to each doubling. Its unit makes the last begin at 15 minutes.
const (
	buckets     = 96
	latencyUnit = 32 * time.Microsecond
)

const (
	// MaxRules is how many of the firewall's rules a step tells apart.
	MaxRules = 16
	// maxRuleName is above the length of any rule's name.
	maxRuleName = 128
)

// Step is the requests of one span of time.
type Step struct {
	// At is its start, in Unix seconds.
	At     int64
	Counts [counters + buckets]uint64
	// Rules counts what each of the firewall's rules has stopped or detected.
	Rules map[string]uint64
}

func bucketOf(latency time.Duration) int {
	units := uint64(max(latency, 0) / latencyUnit)
	shift := max(bits.Len64(units)-3, 0)
	return min(4*shift+int(units>>shift), buckets-1)
}

// bucketStart returns the least latency of a bucket.
func bucketStart(bucket int) time.Duration {
	shift := max(bucket/4-1, 0)
	return time.Duration(bucket-4*shift) << shift * latencyUnit
}

func (s *Step) addRule(name string, count uint64) {
	if s.Rules == nil {
		s.Rules = map[string]uint64{}
	}
	s.Rules[name[:min(len(name), maxRuleName)]] += count
}

// Add adds another step's counts.
func (s *Step) Add(other *Step) {
	for i, count := range &other.Counts {
		s.Counts[i] += count
	}
	for name, count := range other.Rules {
		s.addRule(name, count)
	}
}

// Requests counts them all.
func (s *Step) Requests() uint64 {
	return s.Counts[Served] + s.Counts[Edge4xx] + s.Counts[Origin4xx] + s.Failed()
}

// Failed counts the answers of 5xx.
func (s *Step) Failed() uint64 { return s.Counts[Edge5xx] + s.Counts[Origin5xx] }

// TopRules returns up to limit of the most frequent rules, in that order.
func (s *Step) TopRules(limit int) []wire.RuleCount {
	top := make([]wire.RuleCount, 0, len(s.Rules))
	for name, count := range s.Rules {
		top = append(top, wire.RuleCount{Rule: name, Requests: count})
	}
	slices.SortFunc(top, func(a, b wire.RuleCount) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Rule, b.Rule))
	})
	return top[:min(len(top), limit)]
}

// percentile returns milliseconds, as if each bucket's latencies were spread evenly.
func (s *Step) percentile(share float64) float64 {
	histogram, rank := s.Counts[counters:], 0.0
	for _, count := range histogram {
		rank += float64(count) * share
	}
	for bucket, count := range histogram {
		if count > 0 && rank <= float64(count) {
			from, to := bucketStart(bucket), bucketStart(bucket+1)
			micros := float64(from.Microseconds()) + float64((to-from).Microseconds())*rank/float64(count)
			return math.Round(micros) / 1000
		}
		rank -= float64(count)
	}
	return 0
}

// Summary returns the step as the API shows it.
func (s *Step) Summary() wire.TrafficCounts {
	c := &s.Counts
	return wire.TrafficCounts{
		Requests: s.Requests(), BytesIn: c[BytesIn], BytesOut: c[BytesOut],
		Edge4xx: c[Edge4xx], Origin4xx: c[Origin4xx], Edge5xx: c[Edge5xx], Origin5xx: c[Origin5xx],
		CacheHits: c[CacheHits], CacheMisses: c[CacheMisses], Blocked: c[Blocked], Challenged: c[Challenged], Detected: c[Detected],
		P50MS: s.percentile(0.5), P95MS: s.percentile(0.95), P99MS: s.percentile(0.99),
	}
}
