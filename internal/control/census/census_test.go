package census

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

func tenants(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("t%06d", i))
	}
	return names
}

// listing gives each page backwards, since a store promises no order within one.
func listing(all []string) Names {
	return func(_ context.Context, after string, limit int) ([]string, string, error) {
		from, _ := slices.BinarySearch(all, after+"\x00")
		page := slices.Clone(all[from:min(from+limit, len(all))])
		if slices.Reverse(page); len(page) == 0 {
			return nil, "", nil
		}
		return page, page[0], nil
	}
}

func neighboursOf(name string, layers, workers, size int) Question {
	q := Question{Except: name}
	for i := range layers {
		seed := []byte{byte(i)}
		q.Layers = append(q.Layers, Layer{Node: fmt.Sprint("n", i), Seed: seed, Workers: workers, ShardSize: size, Chosen: shard.Pick(seed, name, workers, size)})
	}
	return q
}

func take(t *testing.T, b *Bureau, q Question, roll Roll, wait time.Duration) wire.Census {
	t.Helper()
	got, err := b.Take(t.Context(), q, roll, wait)
	testkit.Check(t, err)
	return got
}

// plainly is the census by its definition.
func plainly(q Question, names []string) wire.Census {
	var want wire.Census
	add := func(g *wire.CensusGroup, name string) {
		if g.Count++; len(g.Sample) < wire.CensusSample {
			g.Sample = append(g.Sample, name)
		}
	}
	for _, l := range q.Layers {
		want.Layers = append(want.Layers, wire.CensusLayer{Node: l.Node, Workers: l.Chosen})
	}
	for _, name := range slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == q.Except }) {
		want.Tenants++
		wholes, parts := 0, 0
		for i, l := range q.Layers {
			own := shard.Pick(l.Seed, name, l.Workers, l.ShardSize)
			if left := slices.DeleteFunc(slices.Clone(own), func(w int) bool { return slices.Contains(l.Chosen, w) }); len(left) == 0 {
				wholes++
				add(&want.Layers[i].Whole, name)
			} else if len(left) < len(own) {
				parts++
				add(&want.Layers[i].Part, name)
			}
		}
		groups := []*wire.CensusGroup{&want.All, &want.Some, &want.Part, &want.None}
		add(groups[slices.Index([]bool{wholes == len(q.Layers), wholes > 0, parts > 0, true}, true)], name)
	}
	return want
}

func TestACensusIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 2, 50, 300, pageNames, pageNames + 1} {
		names := tenants(count)
		for range 4 {
			q := neighboursOf(names[random.IntN(count)], 1+random.IntN(3), 1+random.IntN(8), 1+random.IntN(3))
			got := take(t, New(t.Context(), listing(names), Budget), q, Roll{Tenants: count - 1}, time.Minute)
			if want := plainly(q, names); !reflect.DeepEqual(got, want) {
				t.Errorf("%d tenants and %+v:\ngot  %+v\nwant %+v", count, q, got, want)
			}
		}
	}
}

func TestPastItsBudgetOnlyFullCollisionsStayExact(t *testing.T) {
	names, q := tenants(20_000), neighboursOf("t000000", 2, 8, 2)
	got, want := take(t, New(t.Context(), listing(names), 4*5000), q, Roll{Tenants: len(names) - 1}, time.Minute), plainly(q, names)
	if !reflect.DeepEqual(got.All, want.All) || want.All.Count == 0 || got.Counting {
		t.Errorf("got %+v, want %+v", got.All, want.All)
	}
	if !got.None.Estimated || math.Abs(float64(got.None.Count)/float64(want.None.Count)-1) > 0.1 {
		t.Errorf("got %+v, want about %d", got.None, want.None.Count)
	}
}

func TestASlowCensusGivesEstimatesAndIsShared(t *testing.T) {
	names, q, roll := tenants(2*pageNames-1), neighboursOf("t000000", 1, 8, 2), Roll{Tenants: 2*pageNames - 2}
	var starts atomic.Int32
	resume := make(chan error)
	b := New(t.Context(), func(ctx context.Context, after string, limit int) ([]string, string, error) {
		if after == "" {
			starts.Add(1)
		} else if err := <-resume; err != nil {
			return nil, "", err
		}
		return listing(names)(ctx, after, limit)
	}, Budget)
	for range 3 {
		if got := take(t, b, q, roll, 0); !got.Counting || !got.All.Estimated || got.Tenants != roll.Tenants || got.None.Count < pageNames {
			t.Errorf("half way: %+v", got)
		}
	}
	resume <- nil
	exact := take(t, b, q, roll, time.Minute)
	if !reflect.DeepEqual(exact, plainly(q, names)) || starts.Load() != 1 {
		t.Errorf("after %d counts: %+v", starts.Load(), exact)
	}

	roll.Stamp++
	testkit.Eventually(t, "a change has it counted again", func() bool { return take(t, b, q, roll, 0).Counting })
	if got := take(t, b, q, roll, 0); !reflect.DeepEqual(got.All, exact.All) {
		t.Errorf("meanwhile it says %+v, and not %+v", got.All, exact.All)
	}
	broken := errors.New("the store is down")
	r := b.find(q, roll)
	resume <- broken
	if <-r.done; !errors.Is(r.err, broken) {
		t.Errorf("got %v", r.err)
	}
	close(resume)
	if got := take(t, b, q, roll, time.Minute); !reflect.DeepEqual(got, exact) {
		t.Errorf("after a failure: %+v", got)
	}
}
