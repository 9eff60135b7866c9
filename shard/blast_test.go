package shard_test

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"testing"

	"github.com/bulkhead/bulkhead/shard"
)

func TestBlastAgainstEnumeration(t *testing.T) {
	for workers := 1; workers <= 7; workers++ {
		for size := 1; size <= workers; size++ {
			victim, taken := uint(1)<<size-1, map[uint]float64{0: 1}
			for culprits := range 5 {
				var all, none float64
				next := map[uint]float64{}
				for set, p := range taken {
					switch set & victim {
					case victim:
						all += p
					case 0:
						none += p
					}
					for other := range uint(1) << workers {
						if bits.OnesCount(other) == size {
							next[set|other] += p / shard.Layout{Workers: workers, Size: size}.Shards()
						}
					}
				}
				taken = next
				for layers := 1; layers <= 3; layers++ {
					l := shard.Layout{Layers: layers, Workers: workers, Size: size}
					got, down, untouched := l.Blast(culprits), math.Pow(all, float64(layers)), math.Pow(none, float64(layers))
					assertClose(t, fmt.Sprint(l, " Down ", culprits), got.Down.Probability(), down)
					assertClose(t, fmt.Sprint(l, " Untouched ", culprits), got.Untouched.Probability(), untouched)
					assertClose(t, fmt.Sprint(l, " in all ", culprits), got.Degraded.Probability()+down+untouched, 1)
				}
			}
		}
	}
}

func TestLogarithmsHoldWhatFloatsCannot(t *testing.T) {
	const tenants = 1_000_000
	for _, size := range []int{2, 8, 512, 1023} {
		l := shard.Layout{Layers: 50, Workers: 1024, Size: size}
		shards, _ := new(big.Int).Binomial(1024, int64(size)).Float64()
		digits := 50 * math.Log10(shards)
		assertClose(t, fmt.Sprint(l, " LogCollision"), -float64(l.LogCollision()), digits)
		assertClose(t, fmt.Sprint(l, " Down"), -float64(l.Blast(1).Down), digits)
		assertClose(t, fmt.Sprint(l, " LogAnyCollision"), -float64(l.LogAnyCollision(tenants)), digits-math.Log10(tenants*(tenants-1)/2))
	}
	// One of two workers is left while all culprits miss it, and the other is not missed too.
	crowd := shard.Layout{Layers: 1, Workers: 8, Size: 2}.Blast(5000)
	assertClose(t, "Degraded by a crowd", -float64(crowd.Degraded), -math.Log10(2)-5000*math.Log10(0.75))

	single := shard.Layout{Layers: 1, Workers: 1000, Size: 1}
	if never := shard.Log10(math.Inf(-1)); single.Blast(3).Degraded != never || single.LogAnyCollision(1) != never {
		t.Errorf("%v: %v, and %v for one tenant", single, single.Blast(3), single.LogAnyCollision(1))
	}
	if none := (shard.Layout{}); !math.IsNaN(float64(none.Blast(1).Down)) || !math.IsNaN(float64(none.LogAnyCollision(5))) {
		t.Error("the zero layout has odds")
	}
}

func TestGoalsAgainstEveryLayout(t *testing.T) {
	for size := 1; size <= 3; size++ {
		most := shard.Layout{Layers: 6, Workers: 20, Size: size}
		for _, goal := range []shard.Goal{{0, 2}, {-2, 2}, {-6, 2}, {-1, 100}, {-6, 1000}, {-3, 1}, {-400, 2}} {
			var fewestLayers, fewestWorkers, smallest shard.Layout
			for layers := most.Layers; layers >= 1; layers-- {
				for workers := most.Workers; workers >= size; workers-- {
					l := shard.Layout{Layers: layers, Workers: workers, Size: size}
					if l.AnyCollision(goal.Tenants) > goal.Risk.Probability()*(1+1e-12) {
						continue
					}
					if workers == most.Workers {
						fewestLayers = l
					}
					if layers == most.Layers {
						fewestWorkers = l
					}
					if smallest.Layers == 0 || layers*workers <= smallest.Layers*smallest.Workers {
						smallest = l
					}
				}
			}
			check := func(want shard.Layout, search func(shard.Layout) (shard.Layout, bool)) {
				t.Helper()
				if got, ok := search(most); got != want || ok != (want.Layers > 0) {
					t.Errorf("%v within %v: %v, %v; want %v", goal, most, got, ok, want)
				}
			}
			check(fewestLayers, goal.FewestLayers)
			check(fewestWorkers, goal.FewestWorkers)
			check(smallest, goal.Smallest)
		}
	}
}
