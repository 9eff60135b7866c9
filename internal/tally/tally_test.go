package tally

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/wire"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func sum(series Series) (total Step) {
	for step := range series.Steps(Fine) {
		total.Add(step)
	}
	return total
}

// collect returns each tenant's sums, and empties the pile.
func collect(book *Book, pile *Pile) map[string]Step {
	book.Collect(noon, pile, NewOriginLog(1))
	sums := map[string]Step{}
	for _, t := range pile.Take(math.MaxInt) {
		sums[t.Tenant] = sum(t.Series)
	}
	return sums
}

func TestPercentilesAreWithinABucketOfTheTruth(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		latencies := rapid.SliceOfN(rapid.Int64Range(0, int64(15*time.Minute)), 1, 200).Draw(t, "latencies")
		book := NewBook()
		sheets := []*Sheet{book.Sheet(Owner{Tenant: "shop"}), book.Sheet(Owner{Tenant: "shop"})}
		for i, latency := range latencies {
			sheets[i%2].End(Served, time.Duration(latency))
		}
		total := collect(book, NewPile(1<<20))["shop"]
		slices.Sort(latencies)
		for _, share := range []float64{0.5, 0.95, 0.99} {
			// Where the rank falls between two requests, either is right.
			at := func(nudge float64) float64 {
				return float64(latencies[int(math.Ceil(share*float64(len(latencies))+nudge))-1]) / 1e6
			}
			if got := total.percentile(share); got < at(-1e-9)*0.8-0.032 || got > at(1e-9)*1.25+0.032 {
				t.Fatalf("at %v: got %v ms, want %v", share, got, at(0))
			}
		}
	})
}

func TestSeriesAddUpInAnyGrouping(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var whole, grouped Series
		var want Step
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			step := Step{At: rapid.Int64Range(0, 90).Draw(t, "at") * Fine}
			step.Counts[rapid.IntRange(0, len(step.Counts)-1).Draw(t, "counter")] = rapid.Uint64Range(0, 1<<50).Draw(t, "count")
			step.addRule(rapid.SampledFrom([]string{"a", "942100", ""}).Draw(t, "rule"), 1)
			want.Add(&step)
			if whole, grouped = whole.Append(&step), grouped.Append(&step); rapid.Bool().Draw(t, "compact") {
				grouped = grouped.Compact(Fine)
			}
		}
		if !slices.Equal(whole.Compact(Coarse), grouped.Compact(Coarse)) || !reflect.DeepEqual(sum(grouped), want) {
			t.Fatalf("got %v, want %v", sum(grouped), want)
		}
	})
}

func FuzzSeries(f *testing.F) {
	f.Add([]byte(Series(nil).Append(&Step{At: 10, Counts: [counters + buckets]uint64{3, 20: 3}, Rules: map[string]uint64{"a": 1}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		once := Series(data).Compact(Fine)
		if twice := once.Compact(Fine); !slices.Equal(once, twice) {
			t.Errorf("%x became %x", once, twice)
		}
		total := sum(once)
		_ = total.Summary()
	})
}

func TestNoCountIsLostWhileSheetsAreCollected(t *testing.T) {
	t.Parallel()
	book, pile := NewBook(), NewPile(1<<20)
	var writers sync.WaitGroup
	shared := book.Sheet(Owner{Tenant: "shop"})
	for range 4 {
		writers.Go(func() {
			for range 2000 {
				shared.End(Served, time.Millisecond)
				book.Sheet(Owner{Tenant: "shop"}).End(Edge5xx, 0) // a load that is evicted at once
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	for running := true; running; {
		select {
		case <-book.Marked:
			book.Collect(noon, pile, nil)
		case <-done:
			running = false
		}
	}
	if total := collect(book, pile)["shop"]; total.Requests() != 16000 || total.Failed() != 8000 {
		t.Errorf("got %+v", total.Summary())
	}
}

func TestCountingAllocatesNothing(t *testing.T) {
	book := NewBook()
	sheet := book.Sheet(Owner{Tenant: "shop"})
	if n := testing.AllocsPerRun(100, func() {
		book.first.Store(nil)
		sheet.listed.Store(false)
		sheet.Add(BytesOut, 5)
		sheet.End(Served, time.Millisecond)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAFloodOfBlocksIsCountedAndSampled(t *testing.T) {
	t.Parallel()
	book, pile, described := NewBook(), NewPile(1<<20), 0
	sheet := book.Sheet(Owner{Tenant: "shop"})
	for range 10 {
		for i := range 100 {
			sheet.Block(Blocked, fmt.Sprint("rule-", min(i, 40)), func() wire.BlockedRequest {
				described++
				return wire.BlockedRequest{Time: noon.Add(time.Duration(described)), Path: strings.Repeat("é\xff", 500)}
			})
			sheet.End(Edge4xx, 0)
		}
		book.Collect(noon, pile, nil)
	}
	got := pile.Take(1)[0]
	total := sum(got.Series)
	if top := total.TopRules(99); total.Counts[Blocked] != 1000 || len(top) != MaxRules || top[0] != (wire.RuleCount{Rule: "rule-40", Requests: 600}) {
		t.Errorf("%d blocks, by %v", total.Counts[Blocked], top)
	}
	if newest := got.Blocks[0]; described != 10*blocksPerSheet || len(got.Blocks) != MaxBlocks ||
		newest.Time != noon.Add(time.Duration(described)) || len(newest.Path) > 256 || !utf8.ValidString(newest.Path) {
		t.Errorf("%d described, %d kept, the newest %+v", described, len(got.Blocks), newest)
	}
}

func TestACrawlOfManyTenantsLeavesABusyOnesCounts(t *testing.T) {
	t.Parallel()
	book, pile := NewBook(), NewPile(16*entrySize)
	busy := book.Sheet(Owner{Tenant: "busy"})
	for i := range 100 {
		busy.End(Served, 0)
		book.Sheet(Owner{Tenant: fmt.Sprint(i)}).End(Served, 0)
	}
	if total := collect(book, pile)["busy"]; total.Requests() != 100 {
		t.Errorf("got %+v", total)
	}
}

func TestOneTenantCannotFillAPile(t *testing.T) {
	t.Parallel()
	pile, step := NewPile(512<<10), Step{}
	for i := range step.Counts {
		step.Counts[i] = 1 << 40
	}
	for range 2000 {
		step.At += Fine
		pile.Add(wire.TenantTally{Tenant: "loud", Series: Series(nil).Append(&step)})
	}
	if pile.Crowded() {
		t.Error("one tenant crowds the pile")
	}
	for i := range 5000 {
		pile.Add(wire.TenantTally{Tenant: fmt.Sprint(i)})
	}
	if !pile.Crowded() || pile.Len() > 512<<10/entrySize {
		t.Errorf("the pile holds %d", pile.Len())
	}
	first := pile.Take(math.MaxInt)
	records := Series(first[0].Series).records(nil)
	if first[1].Tenant != "0" || records[len(records)-1].at != step.At {
		t.Errorf("%s is second, and the last step is at %d", first[1].Tenant, records[len(records)-1].at)
	}
	if pile.Take(math.MaxInt); pile.size != 0 {
		t.Errorf("an empty pile has size %d", pile.size)
	}
}

func TestOriginNewsAddsUpAndIsForgotten(t *testing.T) {
	t.Parallel()
	book, log := NewBook(), NewOriginLog(8)
	origin := Origin{Owner{"shop", 2}, "web", "http://a"}
	sheet, group, url := book.Sheet(origin.Owner), []byte(origin.Group), []byte(origin.URL)
	sheet.OriginFailed(group, url, errors.New("refused"), 0, time.Minute)
	book.Collect(noon, NewPile(1), log)
	sheet.OriginFailed(group, url, nil, 503, 0)
	book.Collect(noon, NewPile(1), log)
	sheet.OriginAnswered(group, url)
	book.Collect(noon, NewPile(1), log)
	for i := range 20 {
		log.Add(OriginNews{Origin: Origin{URL: fmt.Sprint(i)}, Answered: noon}) // these crowd out no failure
	}
	now := time.Now()
	if n := log.Of(origin, now); n.Failures != 2 || n.Ejections != 1 || n.Error != "status 503" || !n.EjectedUntil.After(now) || n.Answered.Before(n.Failed) {
		t.Errorf("got %+v", n)
	}
	if n := log.Of(origin, now.Add(2*time.Hour)); n.Failures != 0 || n.Answered.IsZero() {
		t.Errorf("later: %+v", n)
	}
	if origin.Life++; log.Of(origin, now).Failures != 0 {
		t.Error("the next life has its predecessor's news")
	}
}
