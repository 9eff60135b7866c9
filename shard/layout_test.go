package shard_test

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"testing"

	"github.com/bulkhead/bulkhead/shard"
)

func assertClose(t *testing.T, what string, got, want float64) {
	t.Helper()
	if got != want && !(math.Abs(got-want) <= 1e-11*want) {
		t.Errorf("%s = %g, want %g", what, got, want)
	}
}

func TestOverlapAgainstEnumeration(t *testing.T) {
	for workers := 1; workers <= 10; workers++ {
		for size := 1; size <= workers; size++ {
			first, shards, overlaps := uint(1)<<size-1, 0.0, map[int]float64{}
			for other := range uint(1) << workers {
				if bits.OnesCount(other) == size {
					shards++
					overlaps[bits.OnesCount(first&other)]++
				}
			}
			l := shard.Layout{Layers: 2, Workers: workers, Size: size}
			assertClose(t, fmt.Sprint(l, " Shards"), l.Shards(), shards)
			assertClose(t, fmt.Sprint(l, " Collision"), l.Collision(), 1/shards/shards)
			for shared := -1; shared <= size+1; shared++ {
				assertClose(t, fmt.Sprint(l, " Overlap ", shared), l.Overlap(shared), overlaps[shared]/shards)
			}
		}
	}
}

func TestCollisionsAgainstEnumeration(t *testing.T) {
	const places = 4 // one of two workers, on each of two layers
	l := shard.Layout{Layers: 2, Workers: 2, Size: 1}
	for tenants, worlds := 0, 1; tenants <= 6; tenants, worlds = tenants+1, worlds*places {
		var pairs, unlucky int
		for world := range worlds {
			var occupants [places]int
			before := pairs
			for range tenants {
				pairs += occupants[world%places]
				occupants[world%places]++
				world /= places
			}
			unlucky += min(pairs-before, 1)
		}
		assertClose(t, fmt.Sprint("ExpectedCollisions ", tenants), l.ExpectedCollisions(tenants), float64(pairs)/float64(worlds))
		assertClose(t, fmt.Sprint("AnyCollision ", tenants), l.AnyCollision(tenants), float64(unlucky)/float64(worlds))
	}
}

func TestAnyCollisionAgainstLongArithmetic(t *testing.T) {
	one := big.NewFloat(1).SetPrec(256)
	for _, layers := range []int{6, 7, 8, 30} {
		for _, tenants := range []int{2, 1000, 140_000} {
			l := shard.Layout{Layers: layers, Workers: 8, Size: 2}
			p := new(big.Float).Quo(one, big.NewFloat(math.Pow(28, float64(layers))))
			none, free := new(big.Float).Set(one), new(big.Float).Set(one)
			for range tenants - 1 {
				none.Mul(none, free.Sub(free, p))
			}
			want, _ := none.Sub(one, none).Float64()
			assertClose(t, fmt.Sprint(l, " AnyCollision ", tenants), l.AnyCollision(tenants), want)
		}
	}
}

func TestExtremeLayouts(t *testing.T) {
	huge := shard.Layout{Layers: 1, Workers: 4000, Size: 2000}
	var total float64
	for shared := range huge.Size + 1 {
		total += huge.Overlap(shared)
	}
	assertClose(t, "sum of overlaps", total, 1)
	if !math.IsInf(huge.Shards(), 1) || huge.AnyCollision(math.MaxInt) != 0 {
		t.Errorf("%v: %g shards, AnyCollision %g", huge, huge.Shards(), huge.AnyCollision(math.MaxInt))
	}
	assertClose(t, "oversized shards", shard.Layout{Layers: 3, Workers: 2, Size: 5}.Collision(), 1)

	for _, l := range []shard.Layout{{}, {Workers: 8, Size: 2}, {Layers: 1, Size: 2}, {Layers: 1, Workers: 8, Size: -1}} {
		if got := l.AnyCollision(1); !math.IsNaN(got) {
			t.Errorf("%v: AnyCollision = %g, want NaN", l, got)
		}
	}
}
