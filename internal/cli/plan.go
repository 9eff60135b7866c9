package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/bulkhead/bulkhead/internal/plan"
	"github.com/bulkhead/bulkhead/shard"
)

type planCommand struct {
	Layers    plan.Count  `default:"3" placeholder:"L" help:"The number of nodes in a site (default 3)."`
	Workers   plan.Count  `default:"8" placeholder:"N" help:"The number of workers on each (default 8)."`
	ShardSize *plan.Count `placeholder:"K" help:"The number of workers that serve a tenant on each (default 2)."`
	Tenants   plan.Count  `default:"1000" placeholder:"T" help:"The number of tenants (default 1000)."`
	Culprits  plan.Count  `default:"1" placeholder:"N" help:"The number of tenants that take down all of their workers at once (default 1)."`
	Target    plan.Risk   `default:"1e-6" aliases:"risk,target-risk" placeholder:"RISK" help:"The risk to find the smallest layouts for: 1e-6 (the default), 0.0001% or \"1 in 1000000\". Also --risk."`
	Simulate  bool        `help:"Check the arithmetic by placing tenants as nodes do."`
	Seed      *uint64     `placeholder:"N" help:"Repeat the simulation that printed this seed."`
	JSON      bool        `help:"Print the result as JSON."`
}

func (c *planCommand) question() plan.Question {
	l := shard.Layout{Layers: int(c.Layers), Workers: int(c.Workers), Size: min(2, int(c.Workers))}
	if c.ShardSize != nil {
		l.Size = int(*c.ShardSize)
	}
	return plan.Question{Layout: l, Tenants: int(c.Tenants), Culprits: int(c.Culprits), Target: c.Target}
}

func (c *planCommand) Validate() error {
	if err := c.question().Check(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	return nil
}

// planReport is what plan prints.
type planReport struct {
	plan.Report
	Simulation *simulation `json:"simulation,omitempty"`
}

func (c *planCommand) Run(con *console) error {
	question := c.question()
	report := planReport{Report: question.Answer()}
	if c.Simulate {
		seed := uint64(rand.Uint32())
		if c.Seed != nil {
			seed = *c.Seed
		}
		report.Simulation = simulate(question.Layout, report.Tenants, report.Culprits, seed, con.progress())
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
