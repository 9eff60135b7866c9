package console

import (
	"fmt"
	"math"
	"strings"
)

const (
	// plotSpan is the width and height of the box in which lines are drawn.
	plotSpan = 1000
	// maxPlotRows bounds the readings that a plot gives as text.
	maxPlotRows = 60
)

// plot is a line or area plot, for the template "plot". Its lines stretch to any
// width, and its text keeps its size.
type plot struct {
	// ID is unique in the page. Unit follows the title, as in "per second".
	ID, Title, Unit string
	// X rises. Each series has a value for each, or NaN for a gap.
	X      []float64
	Series []series
	XAxis  axis
	YAxis  axis
	// Mark, if it is not zero, is an X to draw a rule at.
	Mark float64
	// Empty is said in place of a plot with no values.
	Empty string
}

type series struct {
	Name string
	Y    []float64
	// Tone is good, warn, bad or muted. By default each series has its own colour.
	Tone string
	Area bool
}

// drawing is a plot as its template needs it.
type drawing struct {
	plot
	Lines          []line
	XTicks, YTicks []tick
	Rows           []reading
	MarkAt         string
	Summary        string
}

type line struct{ Name, Class, Path, Fill, Dots, Latest string }

// reading is the values at one X, and the strip of the plot that they stand for.
type reading struct {
	X, Left, Width string
	Values         []string
}

// Drawing returns nil for a plot with no values.
func (p plot) Drawing() *drawing {
	var all []float64
	for _, s := range p.Series {
		all = append(all, s.Y...)
	}
	x, okX := p.XAxis.fit(p.X, false)
	y, okY := p.YAxis.fit(all, true)
	if !okX || !okY {
		return nil
	}
	d := &drawing{plot: p, XTicks: x.ticks(false), YTicks: y.ticks(true), Rows: p.readings(x)}
	var summary []string
	for i, s := range p.Series {
		l := line{Name: s.Name, Class: fmt.Sprintf("series-%d %s", i%5+1, s.Tone)}
		p.trace(&l, s, x, y)
		if low, high, last, ok := extent(s.Y, false); ok {
			l.Latest = p.YAxis.format(last)
			summary = append(summary, fmt.Sprintf("%s: between %s and %s, ending at %s", s.Name, p.YAxis.format(low), p.YAxis.format(high), l.Latest))
		}
		d.Lines = append(d.Lines, l)
	}
	d.Summary = strings.Join(summary, ". ")
	if p.Mark != 0 {
		d.MarkAt = share(x.place(p.Mark))
	}
	return d
}

// trace gives a line its paths: the stroke, the area, and a dot for each point that has no neighbour.
func (p plot) trace(l *line, s series, x, y scale) {
	var stroke, area, dots strings.Builder
	n := min(len(p.X), len(s.Y))
	shown := func(i int) bool { return i >= 0 && i < n && plottable(s.Y[i], y.Log) }
	for i := range n {
		if !shown(i) {
			continue
		}
		across := plotSpan * x.place(p.X[i])
		point := fmt.Sprintf("%.1f %.1f", across, plotSpan*(1-y.place(s.Y[i])))
		if !shown(i - 1) {
			stroke.WriteString("M" + point)
			fmt.Fprintf(&area, "M%.1f %d", across, plotSpan)
		}
		stroke.WriteString("L" + point)
		area.WriteString("L" + point)
		if !shown(i + 1) {
			fmt.Fprintf(&area, "V%dZ", plotSpan)
		}
		if !shown(i-1) && !shown(i+1) {
			dots.WriteString("M" + point + "h0")
		}
	}
	if l.Path, l.Dots = stroke.String(), dots.String(); s.Area {
		l.Fill = area.String()
	}
}

// readings returns evenly spaced ones, of which the last is the newest.
func (p plot) readings(x scale) (rows []reading) {
	step := (len(p.X) + maxPlotRows - 1) / maxPlotRows
	for i := (len(p.X) - 1) % step; i < len(p.X); i += step {
		here := x.place(p.X[i])
		left, right := (x.place(p.X[max(i-step, 0)])+here)/2, (x.place(p.X[min(i+step, len(p.X)-1)])+here)/2
		row := reading{X: p.XAxis.format(p.X[i]), Left: share(left), Width: share(right - left)}
		for _, s := range p.Series {
			value := "–"
			if i < len(s.Y) && plottable(s.Y[i], false) {
				value = p.YAxis.format(s.Y[i])
			}
			row.Values = append(row.Values, value)
		}
		rows = append(rows, row)
	}
	return rows
}

func share(of1 float64) string { return fmt.Sprintf("%.2f%%", 100*of1) }

func plottable(v float64, log bool) bool {
	return !math.IsNaN(v) && !math.IsInf(v, 0) && (!log || v > 0)
}

func extent(values []float64, log bool) (low, high, last float64, ok bool) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if plottable(v, log) {
			low, high, last, ok = min(low, v), max(high, v), v, true
		}
	}
	return low, high, last, ok
}
