package drill

import (
	"fmt"
	"math"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Figure is something that a drill has measured. No verdict rests on it.
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  Unit    `json:"unit"`
	// Target, unless zero, is the most that it should be on a quiet machine.
	Target float64 `json:"target,omitempty"`
}

// Unit is that of a Figure.
type Unit string

// The units.
const (
	Count        Unit = "count"
	Milliseconds Unit = "ms"
	Ratio        Unit = "ratio"
	Percent      Unit = "percent"
)

// Format gives a value as a person reads it.
func (u Unit) Format(value float64) string {
	switch u {
	case Milliseconds:
		return Millis(value).String()
	case Ratio:
		return fmt.Sprintf("%.1fx", value)
	case Percent:
		return fmt.Sprintf("%.3g%%", value)
	default:
		return comma(int(value))
	}
}

const (
	stopWithin    = sandbox.DefaultTimeout + 10*time.Millisecond
	slowdownLimit = 2
)

func counted(name string, n int) Figure { return Figure{Name: name, Value: float64(n), Unit: Count} }

func timed(name string, d, target time.Duration) Figure {
	return Figure{name, float64(millis(d)), Milliseconds, float64(millis(target))}
}

func runawayFigures(o *observation) (figures []Figure) {
	all := o.runs.Where(stopped)
	for _, kind := range runawayKinds {
		if runs := all.Where(func(run rig.Run) bool { return run.Path == runawayPrefix+kind }); len(runs) > 0 {
			figures = append(figures, timed(kind+": stopped after, median", runs.Percentile(50), stopWithin))
		}
	}
	before, during := o.before(o.bystanders).Percentile(99), o.during(o.bystanders).Percentile(99)
	figures = append(figures,
		timed("any runaway: stopped after, worst", all.Percentile(100), stopWithin),
		counted("runs that the breaker spared", len(o.runs.Where(func(run rig.Run) bool { return ended(run, sandbox.SwitchedOff) }))),
		timed("bystanders' p99 before", before, 0), timed("bystanders' p99 during", during, 0),
	)
	if before > 0 {
		figures = append(figures, Figure{"bystanders' p99, during over before", math.Round(100*during.Seconds()/before.Seconds()) / 100, Ratio, slowdownLimit})
	}
	return figures
}

func outageFigures(o *observation) []Figure {
	carried := o.runs.Where(func(run rig.Run) bool { return run.OK() && run.Peer != "" })
	failed := o.runs.Where(func(run rig.Run) bool { return !run.OK() })
	refused := len(failed.Where(func(run rig.Run) bool { return o.strict[run.Tenant] }))
	figures := []Figure{
		counted("sandboxes killed or frozen", o.sandboxes),
		counted("runs that the peer carried", len(carried)),
		timed("a run on the peer, median", carried.Percentile(50), 0),
		counted("runs skipped under on_error: continue", len(failed)-refused),
		counted("requests refused under on_error: fail", refused),
	}
	if !o.contained.IsZero() {
		figures = append(figures, timed("time to recover", o.contained.Sub(o.released), 0))
	}
	return figures
}
