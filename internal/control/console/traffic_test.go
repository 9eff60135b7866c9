package console

import (
	"math"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestSteadyTrafficDoesNotFallAtThePlotsEnd(t *testing.T) {
	t.Parallel()
	start := time.Unix(1000, 0)
	for elapsed := 0.0; elapsed < 10; elapsed += 0.5 {
		traffic := &wire.Traffic{StepSeconds: 10, Until: start.Add(time.Duration((20 + elapsed) * float64(time.Second)))}
		for step := range 3 {
			counted := min(max(20+elapsed-countsLag-float64(10*step), 0), 10)
			traffic.Points = append(traffic.Points, wire.TrafficPoint{
				Time: start.Add(time.Duration(step) * 10 * time.Second), TrafficCounts: counts{Requests: uint64(100 * counted)},
			})
		}
		for _, rate := range (trafficView{traffic}).rate(func(c *counts) uint64 { return c.Requests }) {
			if math.Abs(rate-100) > 1 {
				t.Errorf("%v s into a step, 100 a second shows as %v", elapsed, rate)
			}
		}
	}
}

func TestAPlotBeginsShortlyBeforeTheFirstRequest(t *testing.T) {
	t.Parallel()
	for busy, want := range map[int]int{0: 90, 1: fewestSteps, 12: 16, 80: 90, 90: 90} {
		traffic := &wire.Traffic{StepSeconds: 10, Until: time.Unix(895, 0), Total: counts{Requests: 1, Edge5xx: 1}}
		for step := range 90 {
			traffic.Points = append(traffic.Points, wire.TrafficPoint{Time: time.Unix(int64(10*step), 0)})
			if step >= 90-busy {
				traffic.Points[step].TrafficCounts = traffic.Total
			}
		}
		view := trafficView{traffic}
		for _, p := range append(view.Plots(), view.Glance()...) {
			for _, s := range p.Series {
				if len(p.X) != want || len(s.Y) != want || p.X[want-1] != 890 {
					t.Errorf("after %d steps of traffic, %s has %d times and %d values of %s", busy, p.ID, len(p.X), len(s.Y), s.Name)
				}
			}
		}
	}
}
