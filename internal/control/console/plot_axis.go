package console

import (
	"math"
	"time"
)

// mostSteps is how many steps an axis has at most, which is what a phone has room for.
const mostSteps = 5

// axis describes one side of a plot. The zero value is linear, and writes 12.3k.
type axis struct {
	Label string
	// Format writes a value: percent, seconds, or another.
	Format func(float64) string
	// Log leaves out values that are not positive.
	Log bool
	// Time takes values as Unix seconds, and writes them in UTC.
	Time bool
	// Whole keeps ticks to whole numbers.
	Whole bool
	// Max, if set, is the least top of the axis: 1 for a share, say.
	Max float64
}

func (a axis) format(v float64) string {
	switch {
	case a.Format != nil:
		return a.Format(v)
	case a.Time:
		return time.Unix(int64(v), 0).UTC().Format(time.TimeOnly)
	}
	return short(v)
}

// scale is an axis with its range. Where it is logarithmic, its numbers are exponents.
type scale struct {
	axis
	low, high, step float64
}

// fit returns the scale for values. A padded one includes zero, and ends on ticks.
func (a axis) fit(values []float64, padded bool) (scale, bool) {
	low, high, _, ok := extent(values, a.Log)
	if !ok {
		return scale{}, false
	}
	if a.Max != 0 {
		high = max(high, a.Max)
	}
	if a.Log {
		low, high = math.Log10(low), math.Log10(high)
	} else if padded {
		low, high = min(low, 0), max(high, 0)
	}
	if high <= low {
		high = low + 1
	}
	s := scale{a, low, high, a.roundStep((high - low) / mostSteps)}
	if padded {
		s.low, s.high = math.Floor(low/s.step)*s.step, math.Ceil(high/s.step)*s.step
	}
	return s, true
}

// roundStep returns the first round step that is no less than least.
func (a axis) roundStep(least float64) float64 {
	if a.Log {
		return math.Ceil(least)
	}
	if a.Time {
		for _, step := range []float64{1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600} {
			if step >= least {
				return step
			}
		}
		return math.Ceil(least/86400) * 86400
	}
	if a.Whole {
		least = max(least, 1)
	}
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, times := range []float64{1, 2, 5} {
		if times*power >= least {
			return times * power
		}
	}
	return 10 * power
}

// place returns how far along the axis v is, from 0 to 1.
func (s scale) place(v float64) float64 {
	if s.Log {
		v = math.Log10(v)
	}
	return (v - s.low) / (s.high - s.low)
}

type tick struct{ At, Label string }

func (s scale) ticks(downward bool) (ticks []tick) {
	const slack = 1e-9
	first := math.Ceil(s.low/s.step - slack)
	for i := range 2 * mostSteps {
		v := (first + float64(i)) * s.step
		at := (v - s.low) / (s.high - s.low)
		if at > 1+slack {
			break
		}
		if s.Log {
			v = math.Pow(10, v)
		}
		if downward {
			at = 1 - at
		}
		label := s.format(v)
		if s.Time && s.Format == nil && s.step >= 60 {
			label = label[:len("15:04")]
		}
		ticks = append(ticks, tick{share(at), label})
	}
	return ticks
}
