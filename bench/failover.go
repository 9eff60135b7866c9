//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill"
)

const (
	steeredTTL = 5 * time.Second
	// calmFor is how long an overload must stay settled.
	calmFor = time.Minute
)

func (l *lab) failover(ctx context.Context) error {
	var cases []drillCase
	for _, name := range []string{"zone-down", "site-down", "fleet-down"} {
		cases = append(cases, drillCase{name, "killed", 2 * time.Second}, drillCase{name, "frozen", 2 * time.Second})
	}
	return l.drillFigures(ctx, "Nodes are lost, and clients resolve through bulkhead dns", cases)
}

func (l *lab) overload(ctx context.Context) error {
	return l.drillFigures(ctx, "A site is offered twice its capacity", []drillCase{{"overload", "", calmFor}})
}

type drillCase struct {
	name, variant string
	duration      time.Duration
}

func (c drillCase) String() string {
	if c.variant == "" {
		return c.name
	}
	return c.name + ", " + c.variant
}

// drillFigures holds each drill several times, and tabulates the figures of its reports.
func (l *lab) drillFigures(ctx context.Context, title string, cases []drillCase) error {
	var columns []string
	for _, c := range cases {
		columns = append(columns, c.String())
	}
	repeats := min(l.Repeats, slowRepeats)
	results := newTable(fmt.Sprintf("%s; TTL %v; the median and the worst of %d drills", title, steeredTTL, repeats), columns)
	defer results.print()
	for _, c := range cases {
		d, _, _ := drill.Find(c.name)
		var figures []drill.Figure
		values := map[string][]float64{}
		for range repeats {
			options := drill.Options{Binary: l.Binary, Variant: c.variant, Tenants: d.DefaultTenants(), Rate: bystanderRate, Duration: c.duration, TTL: steeredTTL}
			report, err := d.Run(ctx, options)
			if err != nil {
				return fmt.Errorf("%s: %w", c, err)
			}
			if !report.Passed {
				return fmt.Errorf("%s broke a guarantee: %+v", c, report.Guarantees)
			}
			figures = report.Figures
			for _, f := range figures {
				values[f.Name] = append(values[f.Name], f.Value)
			}
		}
		for _, f := range figures {
			line := row{title: f.Name}
			if f.Target > 0 {
				line.target = "under " + f.Unit.Format(f.Target)
			}
			results.record(line, c.String(), f.Unit.Format(median(values[f.Name]))+"; "+f.Unit.Format(slices.Max(values[f.Name])))
		}
	}
	return nil
}
