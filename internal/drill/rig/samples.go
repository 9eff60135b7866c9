package rig

import (
	"slices"
	"sync"
	"time"
)

// Record collects samples. It is safe for concurrent use.
type Record struct {
	mu      sync.Mutex
	samples Samples
}

func (r *Record) add(sample Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = append(r.samples, sample)
}

// Samples returns those so far, which must not be changed.
func (r *Record) Samples() Samples {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.samples)
}

// Samples are in the order in which they ended.
type Samples []Sample

// Where returns those that fit.
func (s Samples) Where(fits func(Sample) bool) (found Samples) {
	for _, sample := range s {
		if fits(sample) {
			found = append(found, sample)
		}
	}
	return found
}

// Failures returns those that failed.
func (s Samples) Failures() Samples { return s.Where(Sample.Failed) }

// Served counts those that did not fail.
func (s Samples) Served() int { return len(s) - len(s.Failures()) }

// Before returns those that fell due before a time.
func (s Samples) Before(t time.Time) Samples {
	return s.Where(func(sample Sample) bool { return sample.Due.Before(t) })
}

// Since returns those that fell due at a time or later.
func (s Samples) Since(t time.Time) Samples {
	return s.Where(func(sample Sample) bool { return !sample.Due.Before(t) })
}

// Percentile returns the latency that p in 100 did not exceed, failures included,
// or 0 where there is no sample.
func (s Samples) Percentile(p int) time.Duration { return percentile(s, p, Sample.Latency) }

func percentile[T any](items []T, p int, timeOf func(T) time.Duration) time.Duration {
	if len(items) == 0 {
		return 0
	}
	times := make([]time.Duration, len(items))
	for i, item := range items {
		times[i] = timeOf(item)
	}
	slices.Sort(times)
	return times[(len(items)*p+99)/100-1]
}
