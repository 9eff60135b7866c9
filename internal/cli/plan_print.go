package cli

import (
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/plan"
)

func (r *planReport) print(con *console) {
	others, culprits := r.Others(), "one tenant takes down all of its"
	if r.Culprits > 1 {
		culprits = count(r.Culprits, "tenant") + " take down all of their"
	}
	con.printf("%s of %s, shards of %d, %s.", count(r.Layers, "layer"), count(r.Workers, "worker"), r.ShardSize, count(r.Tenants, "tenant"))
	con.printf("")
	con.printf("When %s workers, of the other %s:", culprits, humanize.Comma(int64(others)))
	blast := [][]string{{"SCHEME", "FULLY DOWN", "TENANTS", "DEGRADED", "TENANTS"}}
	pairs := [][]string{{"SCHEME", "TWO GIVEN TENANTS", "ANY PAIR"}}
	for _, s := range r.Schemes {
		blast = append(blast, []string{s.Name, s.Down.Percent(), s.Down.Of(others), s.Degraded.Percent(), s.Degraded.Of(others)})
		pairs = append(pairs, []string{s.Name, s.Pair.Odds(), s.AnyPair.Odds()})
	}
	con.table(blast)
	con.printf("")
	con.printf("The chance of sharing every worker:")
	con.table(pairs)
	con.printf("")
	r.printSmallest(con)
	if r.Simulation != nil {
		con.printf("")
		r.Simulation.print(con)
	}
}

func (r *planReport) printSmallest(con *console) {
	if len(r.Smallest) == 0 {
		con.printf("No layout with shards of %d and up to %s has a risk of %s; raise --shard-size or --target.",
			r.ShardSize, count(plan.MaxLayers, "layer"), r.Target.Odds())
		return
	}
	con.printf("The smallest layouts that keep that risk within %s (--target):", r.Target.Odds())
	rows := [][]string{{"FOR", "FEWEST", "LAYERS", "WORKERS", "SHARD SIZE", "RISK"}}
	for _, s := range r.Smallest {
		rows = append(rows, []string{s.Whom(), s.Saves(), strconv.Itoa(s.Layers), strconv.Itoa(s.Workers), strconv.Itoa(s.ShardSize), s.Risk.Odds()})
	}
	con.table(rows)
}

// print shows each count on the first layers and the last, and wherever it disagrees.
func (s *simulation) print(con *console) {
	const firstLayers = 3
	con.printf("Simulated with --seed %d. One layer is plain shuffle shards:", s.Seed)
	words := map[string]string{
		"down": "tenants fully down", "untouched": "tenants untouched", "pairs": "pairs that share all", "any_pair": "fleets with such a pair",
	}
	last := slices.MaxFunc(s.Checks, func(a, b simulationCheck) int { return a.Layers - b.Layers }).Layers
	rows := [][]string{{"SCHEME", "COUNTED", "OUT OF", "EXPECTED", "SIMULATED", "AGREES"}}
	for _, c := range s.Checks {
		if c.Agrees && c.Layers > firstLayers && c.Layers < last {
			continue
		}
		scheme, expected := count(c.Layers, "layer"), "0"
		if c.Partitions {
			scheme = "partitions"
		}
		if c.Chance.Log10 != nil {
			expected = plan.PowerOfTen(*c.Chance.Log10 + math.Log10(float64(c.Samples)))
		}
		rows = append(rows, []string{
			scheme, words[c.Of], humanize.Comma(c.Samples), expected, humanize.Comma(c.Observed), map[bool]string{true: "yes", false: "NO"}[c.Agrees],
		})
	}
	con.table(rows)
	if s.Agrees {
		con.printf("The simulation agrees with the arithmetic in all %s.", count(len(s.Checks), "count"))
	}
}
