package console

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/plan"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

func (c *Console) planRoutes() {
	// The largest plans take a core for seconds, so they take turns.
	queue := turns.Single(time.Minute)
	c.page(prefix+"plan", page{view: "plan", title: "Plan", section: "plan", scripts: []string{"plan.js"}, load: func(v *visit) (any, error) {
		sheet, question, err := readPlan(v)
		if err != nil || sheet.Wrong {
			return sheet, err
		}
		err = queue.Do(v.ctx, turns.Party(v.who), func() error {
			sheet.Report = question.Answer()
			sheet.Ours = sheet.Schemes[len(sheet.Schemes)-1]
			sheet.Plot = planPlot(question, sheet.Ours.Down.Chance)
			return nil
		})
		return sheet, err
	}})
}

// planSheet is the calculator's form and, unless a field is Wrong, its answer.
type planSheet struct {
	Fields []planField
	Wrong  bool
	plan.Report
	Ours plan.Scheme
	Plot plot
}

type planField struct{ Name, Label, Help, Value, Problem string }

// readPlan fills the fields that the address leaves out from the fleet as it is.
func readPlan(v *visit) (sheet planSheet, q plan.Question, err error) {
	if q, err = currentLayout(v); err != nil {
		return sheet, q, err
	}
	asked := v.r.URL.Query()
	add := func(name, label, help, usual string, read func([]byte) error) {
		field := planField{Name: name, Label: label, Help: help, Value: cmp.Or(strings.TrimSpace(asked.Get(name)), usual)}
		if err := read([]byte(field.Value)); err != nil {
			field.Problem, sheet.Wrong = err.Error(), true
		}
		sheet.Fields = append(sheet.Fields, field)
	}
	number := func(name, label, help string, n *int) {
		add(name, label, help, strconv.Itoa(*n), (*plan.Count)(n).UnmarshalText)
	}
	number("layers", "Layers", "Nodes in a site", &q.Layers)
	number("workers", "Workers", "On each node", &q.Workers)
	q.Size = max(min(q.Size, q.Workers), 1)
	number("shard-size", "Shard size", "Workers for a tenant", &q.Size)
	number("tenants", "Tenants", "Such as 5,000 or 1M", &q.Tenants)
	number("culprits", "Culprits", "Failing at once", &q.Culprits)
	add("target", "Target risk", "Such as 1e-6", "1 in 1M", q.Target.UnmarshalText)
	if wrong, ok := errors.AsType[*plan.RangeError](q.Check()); ok {
		for i := range sheet.Fields {
			if sheet.Fields[i].Name == wrong.Name {
				sheet.Fields[i].Problem, sheet.Wrong = "use from 1 to "+wrong.Most, true
			}
		}
	}
	return sheet, q, nil
}

// currentLayout describes the fleet's largest site, or a usual one if it has no nodes.
func currentLayout(v *visit) (plan.Question, error) {
	q := plan.Question{Layout: shard.Layout{Layers: 3, Workers: 8, Size: 2}, Tenants: 1000, Culprits: 1}
	if v.who.Scope == wire.ScopeTenant {
		return q, refusal(http.StatusForbidden, "the calculator is for planning the fleet; use an operator's or a read-only token")
	}
	status, err := v.api.Status(v.ctx)
	if err != nil {
		return q, err
	}
	if status.Tenants > 1 {
		q.Tenants = status.Tenants
	}
	sites, most := map[string]int{}, 0
	for _, node := range status.Nodes {
		if node.Standby != 0 || node.Workers == 0 {
			continue
		}
		if sites[node.Site]++; sites[node.Site] > most {
			most = sites[node.Site]
			q.Layout = shard.Layout{Layers: min(most, plan.MaxLayers), Workers: node.Workers, Size: node.ShardSize}
		}
	}
	return q, nil
}

// planPlot shows what each layer buys. Its values are exponents of ten, since the chances
// can be too small for a float.
func planPlot(q plan.Question, down plan.Chance) plot {
	const leastLayers, mostPoints = 8, 60
	one := shard.Layout{Layers: 1, Workers: q.Workers, Size: q.Size}
	downOnOne := *down.Log10 / float64(q.Layers) // Layers are independent, and the chance is never 0.
	p := plot{
		ID: "risk", Title: "Risk", Unit: "by the number of layers", Mark: float64(q.Layers),
		XAxis:  axis{Label: "Layers", Whole: true},
		YAxis:  axis{Whole: true, Format: chanceOfExponent},
		Series: []series{{Name: "A given tenant is fully down"}, {Name: "Any pair shares every worker"}, {Name: "Target", Tone: "muted"}},
	}
	last := min(max(leastLayers, q.Layers+q.Layers/2), plan.MaxLayers)
	for l := one; l.Layers <= last; l.Layers += (last + mostPoints - 1) / mostPoints {
		p.X = append(p.X, float64(l.Layers))
		for i, y := range []float64{downOnOne * float64(l.Layers), float64(l.LogAnyCollision(q.Tenants)), float64(q.Target)} {
			p.Series[i].Y = append(p.Series[i].Y, y)
		}
	}
	return p
}

func chanceOfExponent(exponent float64) string {
	if exponent >= -4 {
		return percent(math.Pow(10, exponent))
	}
	return plan.PowerOfTen(exponent)
}
