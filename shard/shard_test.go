package shard_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/shard"
)

// These were computed by a separate implementation of docs/sharding.md, and
// must never change.
func TestGoldenVectors(t *testing.T) {
	for _, c := range []struct {
		seed, key string
		workers   int64
		want      []int64
	}{
		{"", "", 8, []int64{7, 6}},
		{"seed", "shop", 8, []int64{2, 5, 1, 4, 6, 3, 7, 0}},
		{"see", "dshop", 8, []int64{2, 6, 1, 7, 0, 4, 5, 3}},
		{"layer-2", "bücher", 100, []int64{68, 35, 93, 56, 0, 92, 33, 30, 20, 43}},
		{"seed", strings.Repeat("k", 300), 1000, []int64{146, 683, 269, 314, 897}},
		{"seed", "shop", 1<<31 - 1, []int64{849700858, 727396878, 2061170483}},
		// Two words are discarded on the way to this one.
		{"seed", "acme", 3 << 61, []int64{6665971102487612371, 5099696514594468334, 2099500712340791899, 5554809217873518310}},
	} {
		if c.workers > math.MaxInt {
			continue
		}
		got := shard.Pick([]byte(c.seed), c.key, int(c.workers), len(c.want))
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("Pick(%q, %q, %d) = %v, want %v", c.seed, c.key, c.workers, got, c.want)
		}
	}
}

func TestArgumentsOutOfRange(t *testing.T) {
	for _, c := range [][2]int{{0, 2}, {8, 0}, {-1, 2}, {8, -1}, {math.MinInt, math.MinInt}} {
		if got := shard.Pick(nil, "a", c[0], c[1]); got != nil {
			t.Errorf("%d workers, size %d: got %v, want nil", c[0], c[1], got)
		}
	}
	if got, want := shard.Pick(nil, "a", 3, math.MaxInt), shard.Pick(nil, "a", 3, 3); !slices.Equal(got, want) {
		t.Errorf("oversized shard = %v, want %v", got, want)
	}
}

func TestRangeAndPrefix(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.SliceOf(rapid.Byte()).Draw(t, "seed")
		key := rapid.String().Draw(t, "key")
		workers := rapid.OneOf(rapid.IntRange(1, 64), rapid.IntMin(1)).Draw(t, "workers")
		size := rapid.IntRange(1, min(workers, 64)).Draw(t, "size")

		got := shard.Pick(seed, key, workers, size)
		distinct := slices.Compact(slices.Sorted(slices.Values(got)))
		if len(got) != size || len(distinct) != size || distinct[0] < 0 || distinct[size-1] >= workers {
			t.Fatalf("%v is not %d distinct workers in range", got, size)
		}
		if larger := shard.Pick(seed, key, workers, size+1); !slices.Equal(got, larger[:size]) {
			t.Fatalf("%v is not a prefix of %v", got, larger)
		}
	})
}

// assertUniform applies a chi-squared test, at five standard deviations, to the
// outcomes of draw. Inputs are fixed, so a pass or a failure always repeats.
func assertUniform(t *testing.T, outcomes int, draw func(i string) string) {
	t.Helper()
	const each = 100
	counts := map[string]float64{}
	for i := range outcomes * each {
		counts[draw(strconv.Itoa(i))]++
	}
	if len(counts) != outcomes {
		t.Fatalf("saw %d outcomes, want %d", len(counts), outcomes)
	}
	var chi float64
	for _, count := range counts {
		chi += (count - each) * (count - each) / each
	}
	freedom := float64(outcomes - 1)
	if math.Abs(chi-freedom) > 5*math.Sqrt(2*freedom) {
		t.Errorf("chi-squared is %.0f with %.0f degrees of freedom", chi, freedom)
	}
}

func pick(seed, key string, workers, size int) string {
	return fmt.Sprint(shard.Pick([]byte(seed), key, workers, size))
}

func TestSpread(t *testing.T) {
	t.Run("over keys", func(t *testing.T) {
		assertUniform(t, 8*7, func(i string) string { return pick("seed", i, 8, 2) })
	})
	t.Run("over seeds", func(t *testing.T) {
		assertUniform(t, 7*6*5, func(i string) string { return pick(i, "shop", 7, 3) })
	})
	t.Run("whole permutations", func(t *testing.T) {
		assertUniform(t, 720, func(i string) string { return pick("seed", i, 6, 6) })
	})
}

func TestIndependence(t *testing.T) {
	t.Run("seeds one bit apart", func(t *testing.T) {
		assertUniform(t, 20*20, func(i string) string { return pick("layer-0", i, 5, 2) + pick("layer-1", i, 5, 2) })
	})
	t.Run("keys one bit apart", func(t *testing.T) {
		assertUniform(t, 20*20, func(i string) string { return pick(i, "shop0", 5, 2) + pick(i, "shop1", 5, 2) })
	})
}

func BenchmarkPick(b *testing.B) {
	seed := make([]byte, 32)
	b.ReportAllocs()
	for b.Loop() {
		shard.Pick(seed, "shop", 8, 2)
	}
}
