package shard

import "math"

// Layout describes a fleet in which every tenant has a shard on each layer. Two
// tenants collide when their shards hold the same workers on every layer: only
// then can one take all of the other's workers down.
//
// As in [Pick], a Size above Workers means all of them. If a field that a method
// needs is below 1, the method returns NaN. Tiny probabilities keep their relative
// precision down to about 1e-300; results outside float64's range become 0 or +Inf.
type Layout struct {
	Layers  int // sets of workers, each with its own seed
	Workers int // on each layer
	Size    int // of a shard on each layer
}

// Shards returns the number of different shards on one layer: Workers choose
// Size. It does not need Layers.
func (l Layout) Shards() float64 {
	if l.Workers < 1 || l.Size < 1 {
		return math.NaN()
	}
	return choose(l.Workers, min(l.Size, l.Workers))
}

// Overlap returns the probability that two tenants have exactly shared workers
// in common on one layer. It does not need Layers.
func (l Layout) Overlap(shared int) float64 {
	if l.Workers < 1 || l.Size < 1 {
		return math.NaN()
	}
	size := min(l.Size, l.Workers)
	if shared < 0 || shared > size || size-shared > l.Workers-size {
		return 0
	}
	// The counts may overflow where their quotient does not.
	return math.Exp(logChoose(size, shared) + logChoose(l.Workers-size, size-shared) - logChoose(l.Workers, size))
}

// Collision returns the probability that two given tenants collide.
func (l Layout) Collision() float64 {
	if l.Layers < 1 {
		return math.NaN()
	}
	return math.Pow(l.Shards(), -float64(l.Layers))
}

// ExpectedCollisions returns the mean number of colliding pairs among tenants.
func (l Layout) ExpectedCollisions(tenants int) float64 {
	others := float64(max(tenants, 1) - 1)
	return others * (others + 1) / 2 * l.Collision()
}

// AnyCollision returns the probability that at least one pair among tenants collides.
func (l Layout) AnyCollision(tenants int) float64 {
	const (
		certain    = 40      // expected pairs at which the answer rounds to 1
		longestSum = 1 << 17 // tenants above which the series is as good as the sum
		sparse     = 1e-5    // tenants for each placement below which it is too
	)
	p, pairs := l.Collision(), l.ExpectedCollisions(tenants)
	switch {
	case pairs == 0 || math.IsNaN(pairs):
		return pairs
	case pairs > certain || float64(tenants-1)*p >= 1:
		return 1
	case tenants > longestSum || float64(tenants)*p < sparse:
		// The first three terms of the sum below, expanded in powers of p.
		return -math.Expm1(-pairs * (1 + p*(2*float64(tenants)-1)/6 + p*pairs/3))
	}
	var logNone float64
	for earlier := 1; earlier < tenants; earlier++ {
		logNone += math.Log1p(-float64(earlier) * p)
	}
	return -math.Expm1(logNone)
}

// choose needs 0 <= k <= n. It is exact while k times the result is below 2^53.
func choose(n, k int) float64 {
	count := 1.0
	for i := 0; i < min(k, n-k) && !math.IsInf(count, 1); i++ {
		count = count * float64(n-i) / float64(i+1)
	}
	return count
}

// logChoose needs 0 <= k <= n. A sum, unlike a difference of log-gammas, keeps
// its precision when n is huge and k is small.
func logChoose(n, k int) float64 {
	var sum float64
	for i := range min(k, n-k) {
		sum += math.Log(float64(n-i) / float64(i+1))
	}
	return sum
}
