package shard

import "math"

// Log10 is the base-10 logarithm of a probability, which no layout makes too small
// to hold. Zero is certainty, and -Inf is never.
type Log10 float64

// Probability returns the probability itself, or 0 where that is under float64's range.
func (p Log10) Probability() float64 { return math.Pow(10, float64(p)) }

func fromLog(natural float64) Log10 {
	if natural >= 0 { // by rounding
		return 0
	}
	return Log10(natural / math.Ln10)
}

func (l Layout) valid() bool { return l.Layers >= 1 && l.Workers >= 1 && l.Size >= 1 }

// LogCollision is [Layout.Collision] as a logarithm.
func (l Layout) LogCollision() Log10 {
	if !l.valid() {
		return Log10(math.NaN())
	}
	return fromLog(-float64(l.Layers) * logChoose(l.Workers, min(l.Size, l.Workers)))
}

// LogAnyCollision is [Layout.AnyCollision] as a logarithm.
func (l Layout) LogAnyCollision(tenants int) Log10 {
	const negligible = -17 // expected pairs below which a second pair changes no digit
	others := float64(max(tenants, 1) - 1)
	if pairs := l.LogCollision() + Log10(math.Log10(others*(others+1)/2)); pairs < negligible {
		return pairs
	}
	return fromLog(math.Log(l.AnyCollision(tenants)))
}

// Blast is what becomes of a tenant when others take down all of their workers, on
// every layer. The three chances add up to 1, and each is also the expected share
// of the tenants that are no culprits.
type Blast struct {
	Down      Log10 // it has no worker left
	Degraded  Log10 // it has lost some workers, and has some left
	Untouched Log10 // it has lost none
}

// Blast returns the effect of a number of culprits. It takes time in proportion to
// Layers + culprits × Size².
func (l Layout) Blast(culprits int) Blast {
	if !l.valid() {
		nan := Log10(math.NaN())
		return Blast{nan, nan, nan}
	}
	lost := logLost(l.Workers, min(l.Size, l.Workers), culprits)
	none, some, all := lost[0], math.Inf(-1), lost[len(lost)-1]
	for _, p := range lost[1 : len(lost)-1] {
		some = logAdd(some, p)
	}
	// A sum over the first layer that breaks the pattern. 1 - Down - Untouched would
	// lose every digit of a small result.
	degraded := some
	for before := 1.0; before < float64(l.Layers); before++ {
		degraded = logAdd(degraded, logAdd(before*all+logAdd(none, some), before*none+logAdd(all, some)))
	}
	return Blast{Down: fromLog(float64(l.Layers) * all), Degraded: fromLog(degraded), Untouched: fromLog(float64(l.Layers) * none)}
}

// logLost returns, for each n up to size, the natural logarithm of the chance that
// the culprits' shards on one layer hold exactly n of a tenant's workers.
func logLost(workers, size, culprits int) []float64 {
	lost := make([]float64, size+1)
	for n := 1; n <= size; n++ {
		lost[n] = math.Inf(-1)
	}
	// steps[n][more] is the chance that a culprit takes more, with n lost already.
	steps, shards := make([][]float64, size+1), logChoose(workers, size)
	for range culprits {
		for n := size; n >= 0; n-- { // downwards, so that it can be done in place
			before := lost[n]
			if math.IsInf(before, -1) {
				continue
			}
			if steps[n] == nil {
				taken, rest := logChooseEach(size-n, size-n), logChooseEach(workers-size+n, size)
				for more := range taken {
					taken[more] += rest[size-more] - shards
				}
				steps[n] = taken
			}
			lost[n] = math.Inf(-1)
			for more, step := range steps[n] {
				lost[n+more] = logAdd(lost[n+more], before+step)
			}
		}
	}
	return lost
}

// logChooseEach returns logChoose(n, k) for each k up to most, and -Inf past n.
func logChooseEach(n, most int) []float64 {
	row := make([]float64, most+1)
	for k := 1; k <= most; k++ {
		switch {
		case k > n:
			row[k] = math.Inf(-1)
		case n-k < k:
			row[k] = row[n-k]
		default:
			row[k] = row[k-1] + math.Log(float64(n-k+1)/float64(k))
		}
	}
	return row
}

// logAdd returns log(exp(a) + exp(b)).
func logAdd(a, b float64) float64 {
	const negligible = -50
	if a < b {
		a, b = b, a
	}
	if math.IsInf(b, -1) || b-a < negligible {
		return a
	}
	return a + math.Log1p(math.Exp(b-a))
}
