package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/shard"
)

// The limits of a plan.
const (
	maxPlanLayers    = 1000
	maxPlanWorkers   = 1_000_000
	maxPlanShardSize = 1024
	maxPlanCulprits  = 1000
	maxPlanTenants   = 1_000_000_000
)

type planCommand struct {
	Layers    wholeNumber  `default:"3" placeholder:"L" help:"The number of nodes in a site (default 3)."`
	Workers   wholeNumber  `default:"8" placeholder:"N" help:"The number of workers on each (default 8)."`
	ShardSize *wholeNumber `placeholder:"K" help:"The number of workers that serve a tenant on each (default 2)."`
	Tenants   wholeNumber  `default:"1000" placeholder:"T" help:"The number of tenants (default 1000)."`
	Culprits  wholeNumber  `default:"1" placeholder:"N" help:"The number of tenants that take down all of their workers at once (default 1)."`
	Target    targetRisk   `default:"1e-6" aliases:"risk,target-risk" placeholder:"RISK" help:"The risk to find the smallest layouts for: 1e-6 (the default), 0.0001% or \"1 in 1000000\". Also --risk."`
	Simulate  bool         `help:"Check the arithmetic by placing tenants as nodes do."`
	Seed      *uint64      `placeholder:"N" help:"Repeat the simulation that printed this seed."`
	JSON      bool         `help:"Print the result as JSON."`
}

func (c *planCommand) layout() shard.Layout {
	l := shard.Layout{Layers: int(c.Layers), Workers: int(c.Workers), Size: min(2, int(c.Workers))}
	if c.ShardSize != nil {
		l.Size = int(*c.ShardSize)
	}
	return l
}

func (c *planCommand) Validate() error {
	l := c.layout()
	for _, flag := range []struct {
		name        string
		value, most int
	}{
		{"layers", l.Layers, maxPlanLayers}, {"workers", l.Workers, maxPlanWorkers}, {"shard-size", l.Size, maxPlanShardSize},
		{"tenants", int(c.Tenants), maxPlanTenants}, {"culprits", int(c.Culprits), maxPlanCulprits},
	} {
		if flag.value < 1 || flag.value > flag.most {
			return fmt.Errorf("--%s must be from 1 to %s", flag.name, humanize.Comma(int64(flag.most)))
		}
	}
	switch {
	case l.Size > l.Workers:
		return fmt.Errorf("--shard-size must be from 1 to the number of workers, %d", l.Workers)
	case c.Culprits > c.Tenants:
		return fmt.Errorf("--culprits must be from 1 to the number of tenants, %d", c.Tenants)
	}
	return nil
}

// planReport is what plan prints.
type planReport struct {
	planLayout
	Tenants    int              `json:"tenants"`
	Culprits   int              `json:"culprits"`
	Schemes    []planScheme     `json:"schemes"`
	Target     chance           `json:"target"`
	Smallest   []planSuggestion `json:"smallest"`
	Simulation *simulation      `json:"simulation,omitempty"`
}

type planLayout struct {
	Layers    int `json:"layers"`
	Workers   int `json:"workers"`
	ShardSize int `json:"shard_size"`
}

func planLayoutOf(l shard.Layout) planLayout { return planLayout{l.Layers, l.Workers, l.Size} }

// planScheme is one way to place tenants on the fleet's workers.
type planScheme struct {
	Name      string    `json:"name"`
	Down      planShare `json:"down"`
	Degraded  planShare `json:"degraded"`
	Untouched planShare `json:"untouched"`
	Pair      chance    `json:"pair"`
	AnyPair   chance    `json:"any_pair"`
}

// planShare is a part of the tenants that are no culprits, and their expected number.
type planShare struct {
	chance
	Tenants float64 `json:"tenants"`
}

// planSuggestion is the smallest layout, in one sense, that keeps one risk within the target.
type planSuggestion struct {
	Of     string `json:"of"`
	Fewest string `json:"fewest"`
	planLayout
	Risk chance `json:"risk"`
}

// partitionsOf returns a layout that behaves as fixed groups of workers do.
func partitionsOf(l shard.Layout) shard.Layout {
	return shard.Layout{Layers: 1, Workers: l.Workers / l.Size, Size: 1}
}

// scheme describes a layout. Layers that all place a tenant alike count as one.
func (c *planCommand) scheme(name string, l shard.Layout) planScheme {
	share := func(p shard.Log10) planShare {
		return planShare{chanceOf(p), rounded(p.Probability() * float64(c.Tenants-c.Culprits))}
	}
	blast := l.Blast(int(c.Culprits))
	return planScheme{
		Name: name, Down: share(blast.Down), Degraded: share(blast.Degraded), Untouched: share(blast.Untouched),
		Pair: chanceOf(l.LogCollision()), AnyPair: chanceOf(l.LogAnyCollision(int(c.Tenants))),
	}
}

// suggest leaves out what no layout within a plan's limits, and a node's, can do.
func (c *planCommand) suggest(of string, tenants int) []planSuggestion {
	goal, l := shard.Goal{Risk: shard.Log10(c.Target), Tenants: tenants}, c.layout()
	workers, suggestions := max(maxWorkers, l.Workers), []planSuggestion{}
	for _, way := range []struct {
		fewest          string
		search          func(shard.Layout) (shard.Layout, bool)
		layers, workers int
	}{
		{"layers", goal.FewestLayers, maxPlanLayers, l.Workers},
		{"workers", goal.FewestWorkers, l.Layers, workers},
		{"total_workers", goal.Smallest, maxPlanLayers, workers},
	} {
		if found, ok := way.search(shard.Layout{Layers: way.layers, Workers: way.workers, Size: l.Size}); ok {
			suggestions = append(suggestions, planSuggestion{of, way.fewest, planLayoutOf(found), chanceOf(found.LogAnyCollision(tenants))})
		}
	}
	return suggestions
}

func (c *planCommand) Run(con *console) error {
	l := c.layout()
	report := planReport{
		planLayout: planLayoutOf(l), Tenants: int(c.Tenants), Culprits: int(c.Culprits),
		Schemes: []planScheme{
			c.scheme("no sharding", shard.Layout{Layers: 1, Workers: 1, Size: 1}),
			c.scheme("partitions", partitionsOf(l)),
			c.scheme("shuffle shards", shard.Layout{Layers: 1, Workers: l.Workers, Size: l.Size}),
			c.scheme("layered shards", l),
		},
		Target:   chanceOf(shard.Log10(c.Target)),
		Smallest: append(c.suggest("pair", 2), c.suggest("any_pair", int(c.Tenants))...),
	}
	if c.Simulate {
		seed := uint64(rand.Uint32())
		if c.Seed != nil {
			seed = *c.Seed
		}
		report.Simulation = simulate(l, report.Tenants, report.Culprits, seed, con.progress())
	}
	if !c.JSON {
		report.print(con)
	} else if err := con.json(report); err != nil {
		return err
	}
	if report.Simulation != nil && !report.Simulation.Agrees {
		return errors.New("the simulation is further from the arithmetic than chance explains; report that as a bug, with the seed")
	}
	return nil
}
