// Package plan works out a layout's blast radius, and the smallest layouts for a
// risk. The plan command and the console both show its reports.
package plan

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/shard"
)

// The limits of a plan.
const (
	MaxLayers    = 1000
	maxWorkers   = 1_000_000
	maxShardSize = 1024
	maxCulprits  = 1000
	maxTenants   = 1_000_000_000
	// NodeWorkers is the most workers that a node can have.
	NodeWorkers = 1024
)

// Question is what to work out. Culprits take down all of their workers at once.
type Question struct {
	shard.Layout
	Tenants, Culprits int
	Target            Risk
}

// RangeError is a number of a Question that is out of range. Name is its flag's, with no dashes before it.
type RangeError struct{ Name, Most string }

func (e *RangeError) Error() string { return e.Name + " must be from 1 to " + e.Most }

// Check returns a *RangeError, or nil.
func (q Question) Check() error {
	for _, n := range []struct {
		name        string
		value, most int
	}{
		{"layers", q.Layers, MaxLayers}, {"workers", q.Workers, maxWorkers}, {"shard-size", q.Size, maxShardSize},
		{"tenants", q.Tenants, maxTenants}, {"culprits", q.Culprits, maxCulprits},
	} {
		if n.value < 1 || n.value > n.most {
			return &RangeError{n.name, humanize.Comma(int64(n.most))}
		}
	}
	switch {
	case q.Size > q.Workers:
		return &RangeError{"shard-size", fmt.Sprint("the number of workers, ", q.Workers)}
	case q.Culprits > q.Tenants:
		return &RangeError{"culprits", fmt.Sprint("the number of tenants, ", q.Tenants)}
	}
	return nil
}

// Report answers a Question. The last of Schemes is Bulkhead's.
type Report struct {
	Layout
	Tenants  int          `json:"tenants"`
	Culprits int          `json:"culprits"`
	Schemes  []Scheme     `json:"schemes"`
	Target   Chance       `json:"target"`
	Smallest []Suggestion `json:"smallest"`
}

// Others counts the tenants that are no culprits.
func (r Report) Others() int { return r.Tenants - r.Culprits }

// Layout is a shard.Layout in a report.
type Layout struct {
	Layers    int `json:"layers"`
	Workers   int `json:"workers"`
	ShardSize int `json:"shard_size"`
}

func layoutOf(l shard.Layout) Layout { return Layout{l.Layers, l.Workers, l.Size} }

// Scheme is one way to place tenants on the fleet's workers.
type Scheme struct {
	Name      string `json:"name"`
	Down      Share  `json:"down"`
	Degraded  Share  `json:"degraded"`
	Untouched Share  `json:"untouched"`
	Pair      Chance `json:"pair"`
	AnyPair   Chance `json:"any_pair"`
}

// Share is a part of the tenants that are no culprits, and their expected number.
type Share struct {
	Chance
	Tenants float64 `json:"tenants"`
}

// Suggestion is the smallest layout, in one sense, that keeps one risk within the target.
type Suggestion struct {
	Of     string `json:"of"`
	Fewest string `json:"fewest"`
	Layout
	Risk Chance `json:"risk"`
}

// Whom words Of.
func (s Suggestion) Whom() string {
	return map[string]string{"pair": "two given tenants", "any_pair": "any pair"}[s.Of]
}

// Saves words Fewest.
func (s Suggestion) Saves() string {
	return map[string]string{"layers": "layers", "workers": "workers a layer", "total_workers": "workers in all"}[s.Fewest]
}

// Partitions returns a layout that behaves as fixed groups of workers do.
func Partitions(l shard.Layout) shard.Layout {
	return shard.Layout{Layers: 1, Workers: l.Workers / l.Size, Size: 1}
}

// Answer takes a question that has passed Check.
func (q Question) Answer() Report {
	return Report{
		Layout: layoutOf(q.Layout), Tenants: q.Tenants, Culprits: q.Culprits,
		Schemes: []Scheme{
			q.scheme("no sharding", shard.Layout{Layers: 1, Workers: 1, Size: 1}),
			q.scheme("partitions", Partitions(q.Layout)),
			q.scheme("shuffle shards", shard.Layout{Layers: 1, Workers: q.Workers, Size: q.Size}),
			q.scheme("layered shards", q.Layout),
		},
		Target:   ChanceOf(shard.Log10(q.Target)),
		Smallest: append(q.suggest("pair", 2), q.suggest("any_pair", q.Tenants)...),
	}
}

// scheme describes a layout. Layers that all place a tenant alike count as one.
func (q Question) scheme(name string, l shard.Layout) Scheme {
	share := func(p shard.Log10) Share {
		return Share{ChanceOf(p), Rounded(p.Probability() * float64(q.Tenants-q.Culprits))}
	}
	blast := l.Blast(q.Culprits)
	return Scheme{
		Name: name, Down: share(blast.Down), Degraded: share(blast.Degraded), Untouched: share(blast.Untouched),
		Pair: ChanceOf(l.LogCollision()), AnyPair: ChanceOf(l.LogAnyCollision(q.Tenants)),
	}
}

// suggest leaves out what no layout within a plan's limits, and a node's, can do.
func (q Question) suggest(of string, tenants int) []Suggestion {
	goal := shard.Goal{Risk: shard.Log10(q.Target), Tenants: tenants}
	workers, suggestions := max(NodeWorkers, q.Workers), []Suggestion{}
	for _, way := range []struct {
		fewest          string
		search          func(shard.Layout) (shard.Layout, bool)
		layers, workers int
	}{
		{"layers", goal.FewestLayers, MaxLayers, q.Workers},
		{"workers", goal.FewestWorkers, q.Layers, workers},
		{"total_workers", goal.Smallest, MaxLayers, workers},
	} {
		if found, ok := way.search(shard.Layout{Layers: way.layers, Workers: way.workers, Size: q.Size}); ok {
			suggestions = append(suggestions, Suggestion{of, way.fewest, layoutOf(found), ChanceOf(found.LogAnyCollision(tenants))})
		}
	}
	return suggestions
}
