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
