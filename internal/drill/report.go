package drill

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Report is a finished drill: the output of `drill --json`.
type Report struct {
	Drill   string `json:"drill"`
	Variant string `json:"variant,omitempty"`
	Summary string `json:"summary"`
	// Passed says that every guarantee held.
	Passed     bool            `json:"passed"`
	Nodes      int             `json:"nodes"`
	Workers    int             `json:"workers"`
	ShardSize  int             `json:"shard_size"`
	Bystanders int             `json:"bystanders"`
	Rate       int             `json:"rate"`
	TTL        Millis          `json:"ttl_ms,omitempty"`
	Culprit    string          `json:"culprit,omitempty"`
	Timeline   []Event         `json:"timeline"`
	Groups     []Group         `json:"groups"`
	Figures    []Figure        `json:"figures,omitempty"`
	Guarantees []Verdict       `json:"guarantees"`
	Incidents  []wire.Incident `json:"incidents"`
}

// Millis is a time in milliseconds.
type Millis float64

func millis(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

func (m Millis) String() string { return Readable(time.Duration(m * Millis(time.Millisecond))) }

// Readable gives a time in two or three digits.
func Readable(d time.Duration) string {
	switch {
	case d.Abs() >= time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d.Abs() >= 10*time.Millisecond || d == 0:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	default:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
}

// Event is a line of the timeline.
type Event struct {
	// At counts from the fault to when the drill first saw this. Times is how often it did.
	At    Millis `json:"at_ms"`
	Text  string `json:"event"`
	Times int    `json:"times"`
}

// Group is what one kind of client saw, in each phase in which it had requests.
type Group struct {
	Name    string  `json:"name"`
	Tenants int     `json:"tenants"`
	Phases  []Phase `json:"phases"`
}

// NewConnections names the group of the clients that connect for each request.
const NewConnections = "new connections"

// Phase has the requests that had ended before the fault, those that fell due after
// containment, or the rest: those during the fault.
type Phase struct {
	Name     string `json:"phase"`
	Requests int    `json:"requests"`
	Failed   int    `json:"failed"`
	P50      Millis `json:"p50_ms"`
	P99      Millis `json:"p99_ms"`
	Worst    Millis `json:"worst_ms"`
	// Failures counts the failed requests by their reason.
	Failures map[string]int `json:"failures,omitempty"`
}

func (d Drill) report(options Options, o *observation) *Report {
	r := &Report{
		Drill: d.Name, Variant: options.Variant, Summary: d.Summary, Passed: true,
		Nodes: max(1, d.nodes), Workers: rig.Workers, ShardSize: rig.ShardSize, Bystanders: options.Tenants, Rate: options.Rate,
		Timeline: o.timeline(), Groups: o.groups(d.nodes > 1), Incidents: append([]wire.Incident{}, o.incidents...),
	}
	if d.places != nil {
		r.Nodes, r.Workers, r.TTL = len(d.places(options)), steeredWorkers, millis(options.TTL)
	}
	if o.hasCulprit {
		r.Culprit = culprit
	}
	if d.figures != nil {
		r.Figures = d.figures(o)
	}
	for _, check := range d.checks {
		verdict := check(o)
		r.Guarantees, r.Passed = append(r.Guarantees, verdict), r.Passed && verdict.Held
	}
	return r
}

func (o *observation) timeline() (events []Event) {
	slices.SortStableFunc(o.events, func(a, b event) int { return a.at.Compare(b.at) })
	for _, e := range o.events {
		if i := slices.IndexFunc(events, func(earlier Event) bool { return earlier.Text == e.text }); i >= 0 {
			events[i].Times++
		} else {
			events = append(events, Event{At: millis(e.at.Sub(o.struck)), Text: e.text, Times: 1})
		}
	}
	return events
}

func (o *observation) groups(byNode bool) (groups []Group) {
	add := func(name string, samples rig.Samples) {
		if len(samples) > 0 {
			groups = append(groups, o.group(name, samples))
		}
	}
	add("culprit, attack", o.attack)
	add("culprit, healthy route", o.own)
	add("heavy tenant", o.surge)
	byName := map[string]rig.Samples{}
	for _, sample := range o.bystanders {
		name := "everyone else"
		switch {
		case o.kinds != nil:
			name = o.kinds[sample.Tenant]
		case sample.Fresh:
			name = NewConnections
		case o.mates[sample.Tenant]:
			name = "shard-mates"
		case o.strict[sample.Tenant] && sample.Edge == o.harmed:
			name = "node-1, fail"
		case o.strict != nil && sample.Edge == o.harmed:
			name = "node-1, continue"
		case byNode && sample.Edge == o.harmed:
			name = "keep-alive to node-1"
		case byNode:
			name = "keep-alive to node-2"
		case o.mates == nil:
			name = "keep-alive"
		}
		byName[name] = append(byName[name], sample)
	}
	for _, name := range []string{
		steeredKind, criticalKind, ordinaryKind, lightKind,
		"shard-mates", "everyone else", "node-1, continue", "node-1, fail", "keep-alive", "keep-alive to node-1", "keep-alive to node-2", NewConnections,
	} {
		add(name, byName[name])
	}
	return groups
}

func (o *observation) group(name string, samples rig.Samples) Group {
	tenants := map[string]bool{}
	for _, sample := range samples {
		tenants[sample.Tenant] = true
	}
	g := Group{Name: name, Tenants: len(tenants)}
	g.add("before", o.before(samples))
	g.add("during", o.during(samples))
	g.add("after", o.after(samples))
	return g
}

func (g *Group) add(phase string, samples rig.Samples) {
	if len(samples) == 0 {
		return
	}
	p := Phase{
		Name: phase, Requests: len(samples), Failures: map[string]int{},
		P50: millis(samples.Percentile(50)), P99: millis(samples.Percentile(99)), Worst: millis(samples.Percentile(100)),
	}
	for _, sample := range samples.Failures() {
		p.Failed++
		p.Failures[sample.Failure]++
	}
	g.Phases = append(g.Phases, p)
}
