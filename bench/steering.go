//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/simulation"
)

type steeringOptions struct {
	Sites        int       `group:"steering" default:"200" help:"Simulated sites."`
	SiteTenants  int       `group:"steering" default:"1000000" help:"Simulated tenants."`
	Utilisations []float64 `group:"steering" default:"0.5,0.65,0.8" help:"The fleet's loads before the fault."`
}

const (
	// A simulated fault is followed for followFor, and must be dealt with in settleWithin.
	followFor    = 60 * time.Second
	settleWithin = 20 * time.Second
)

// steering simulates two faults of the largest site, with the shield and with plain failover.
func (l *lab) steering(ctx context.Context) error {
	if l.Sites < 2 || l.Sites > 1000 || l.SiteTenants < 1 {
		return errors.New("--sites must be from 2 to 1000, and --site-tenants above zero")
	}
	var columns []string
	for _, load := range l.Utilisations {
		if !(load > 0 && load < 1) {
			return errors.New("--utilisations must be above 0 and below 1")
		}
		columns = append(columns, steeringColumn(load, false), steeringColumn(load, true))
	}
	for _, fault := range []struct {
		title string
		cause func(*simulation.World)
	}{
		{"is lost", func(w *simulation.World) { w.Kill(0) }},
		{"is offered twice its capacity", func(w *simulation.World) { w.Scale(0, 2/w.Sites[0].Load()) }},
	} {
		results := newTable(fmt.Sprintf("Simulated: the largest of %d sites %s, with %s tenants", l.Sites, fault.title, comma(l.SiteTenants)), columns)
		for _, load := range l.Utilisations {
			for _, plain := range []bool{false, true} {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				config := simulation.Globe(l.Sites, l.SiteTenants, load, l.Seed)
				config.Plain = plain
				w := simulation.New(config)
				w.Run(10*time.Second, nil)
				fault.cause(w)
				followFault(w, results, steeringColumn(load, plain))
			}
		}
		results.print()
	}
	return nil
}

func steeringColumn(load float64, plain bool) string {
	if plain {
		return fmt.Sprintf("plain, %.0f%%", 100*load)
	}
	return fmt.Sprintf("shield, %.0f%%", 100*load)
}

func followFault(w *simulation.World, results *table, column string) {
	start, failedBefore := w.Now, w.Failed
	var peak, demand float64
	var over, lastOver time.Duration
	for _, c := range w.Clients {
		if c.Home == 0 {
			demand += c.Rate
		}
	}
	watch := func() {
		for i, site := range w.Sites {
			if site.Dead() {
				continue
			}
			if i > 0 {
				peak = max(peak, site.Load())
			}
			if site.Load() > 1 {
				over, lastOver = over+simulation.Tick, w.Now-start
			}
		}
	}
	w.Run(settleWithin, watch)
	later := w.Failed
	w.Run(followFor-settleWithin, watch)
	results.record(row{"Other sites' peak load", ""}, column, fmt.Sprintf("%.0f%%", 100*peak))
	results.set(row{"Sites that fell", "0"}, column, comma(w.Fallen))
	results.set(row{"Time over capacity, all sites' added up", ""}, column, fmt.Sprintf("%.1f s", over.Seconds()))
	results.set(row{"Last moment that a site was over capacity", "20 s"}, column, fmt.Sprintf("%.1f s", lastOver.Seconds()))
	results.set(row{"Failed, in seconds of the site's traffic", ""}, column, fmt.Sprintf("%.1f s", (w.Failed-failedBefore)/demand))
	results.set(row{"Failed after 20 s, against the site's traffic", "1%"}, column,
		fmt.Sprintf("%.2f%%", 100*(w.Failed-later)/demand/(followFor-settleWithin).Seconds()))
}
