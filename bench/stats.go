//go:build linux

package main

import "slices"

// quantile interpolates between the nearest samples. It needs at least one.
func quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	position := q * float64(len(sorted)-1)
	low := int(position)
	high := min(low+1, len(sorted)-1)
	return sorted[low] + (position-float64(low))*(sorted[high]-sorted[low])
}

func median(samples []float64) float64 { return quantile(samples, 0.5) }

// ratios divides round by round, which cancels drift in the machine's speed.
func ratios(samples, base []float64) []float64 {
	each := make([]float64, len(samples))
	for i := range each {
		each[i] = samples[i] / base[i]
	}
	return each
}

func medianRatio(samples, base []float64) float64 { return median(ratios(samples, base)) }
