package board

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const rateStart = Time(1000 << tickBits)

func seededRates(size int, seed uint64) *RateTable {
	table := NewRateTable(size)
	table.secret.Store(rand.New(rand.NewPCG(seed, 0)).Uint64() | 1)
	return table
}

func rateKey(tenant, rule uint32, client int) RateKey {
	return RateKey{NewRateOwner(tenant, rule), uint64(tenant)<<52 | uint64(rule)<<40 | uint64(client)}
}

// passing returns how many of some requests pass a limit of 10 an hour.
func passing(table *RateTable, key RateKey, requests int) (passed int) {
	for range requests {
		if table.Count(key, 10, time.Hour, rateStart) == 0 {
			passed++
		}
	}
	return passed
}

func TestRatesFollowAModel(t *testing.T) {
	type window struct {
		end   Time
		count int
	}
	for seed := range uint64(8) {
		table, random, model := seededRates(4, seed), rand.New(rand.NewPCG(seed, 1)), map[int]window{}
		now := Time(seed%2) * (1<<32 - 2000) << tickBits // every other run sees ticks wrap
		for step := range 5000 {
			now += Time(random.Int64N(int64(40 * time.Millisecond)))
			client := random.IntN(12)
			limit, per := 1+client%5, time.Duration(1+client%3)*time.Second
			w, want := model[client], time.Duration(0)
			if now >= w.end {
				w = window{end: (now + Time(per)) >> tickBits << tickBits}
			}
			if w.count++; w.count > limit {
				want = w.end.Sub(now)
			}
			model[client] = w
			if got := table.Count(rateKey(1, 1, client), uint32(limit), per, now); got != want {
				t.Fatalf("seed %d, step %d: client %d must wait %v, want %v", seed, step, client, got, want)
			}
		}
	}
}

// Racers disagree on whether the last round's slots are free, and so on which to take.
func TestRacersShareOneCount(t *testing.T) {
	const racers, clients, limit = 4, 6, 3
	table := seededRates(1, 1)
	rounds := 1500
	if testkit.Race {
		rounds = 100
	}
	for round := range rounds {
		var passed [clients]atomic.Int32
		var racing sync.WaitGroup
		var ready atomic.Int32
		for racer := range racers {
			now := rateStart + Time(round*100-racer%2)<<tickBits
			racing.Go(func() {
				ready.Add(1)
				for spins := 0; ready.Load() < 2 && spins < 2000; spins++ {
					continue
				}
				for i := range 2 * clients {
					if table.Count(rateKey(1, 1, round*clients+i/2), limit, time.Duration(100+racer%2)<<tickBits, now) == 0 {
						passed[i/2].Add(1)
					}
				}
			})
		}
		racing.Wait()
		for client := range passed {
			if got := passed[client].Load(); got != limit {
				t.Fatalf("round %d: %d of client %d's requests passed, want %d", round, got, client, limit)
			}
		}
	}
}

func TestAClaimThatStopsHalfWayIsFinishedByTheNext(t *testing.T) {
	table, key := seededRates(1, 1), rateKey(1, 1, 1)
	passing(table, rateKey(1, 1, 2), 10)
	_, tag := table.locate(key.Hash)
	table.buckets[0].newest.Store(uint64(tickOf(rateStart)+7)<<32 | uint64(tag)<<slotBits | 1)
	if other, own := passing(table, rateKey(1, 1, 3), 20), passing(table, key, 20); other != 10 || own != 10 {
		t.Errorf("%d and %d requests passed, want 10 each", other, own)
	}
	if got := table.Count(key, 10, time.Hour, rateStart); got != 7<<tickBits {
		t.Errorf("the key must wait %v, which is not the window that was claimed", got)
	}
}

func TestAFloodOfKeysHarmsNoOtherCount(t *testing.T) {
	const size = 64
	table := seededRates(size, 1)
	spent, half := rateKey(1, 1, 0), rateKey(1, 1, 1)
	passing(table, spent, 10)
	passing(table, half, 5)
	const flood = 100 * size
	refused := 0
	for client := range flood {
		refused += 1 - passing(table, rateKey(1, 1, 2+client), 1)
	}
	if a, b := passing(table, spent, 20), passing(table, half, 20); a != 0 || b != 5 {
		t.Errorf("after the flood %d and %d requests passed, want 0 and 5", a, b)
	}
	if refused > flood/100 || table.Grouped.Load() < flood/2 {
		t.Errorf("%d of %d newcomers were refused, and %d grouped", refused, flood, table.Grouped.Load())
	}
	if got := passing(table, rateKey(1, 1, 2*flood), 1000); got < 10 || got > 150 {
		t.Errorf("%d of a busy newcomer's 1000 requests passed", got)
	}
	exact := func(whose string, tenant, rule uint32, clients int) {
		for client := range clients {
			if got := passing(table, rateKey(tenant, rule, client), 12); got != 10 {
				t.Fatalf("%d requests of client %d of %s passed, want 10", got, client, whose)
			}
		}
	}
	exact("another rule", 1, 2, size/4)
	for client := range flood {
		passing(table, rateKey(1, uint32(3+client%20), client), 1)
	}
	exact("another tenant", 2, 1, size/2)
}

func TestRoomComesBackAndItsLackIsCounted(t *testing.T) {
	table := seededRates(1, 1)
	for tenant := range uint32(7) {
		if table.Unplaced.Load() != 0 {
			t.Fatalf("%d floods filled the table", tenant-1)
		}
		for client := range 40 {
			passing(table, rateKey(tenant, 1, client), 1)
		}
	}
	if got := table.Unplaced.Load(); got != 40 {
		t.Errorf("%d requests found no room, want the last tenant's 40", got)
	}
	later := rateStart + Time(time.Hour)
	if table.Count(rateKey(6, 1, 1), 1, time.Hour, later) != 0 || table.Count(rateKey(6, 1, 1), 1, time.Hour, later) == 0 {
		t.Error("the limit does not hold once the floods' windows have ended")
	}
}

func TestNodesTellEachRequestOnce(t *testing.T) {
	for seed := range uint64(20) {
		random, key := rand.New(rand.NewPCG(seed, 2)), rateKey(1, 1, 1)
		nodes := []*RateTable{seededRates(4, seed), seededRates(8, seed+100), seededRates(2, seed+200)}
		clock := func(node int) Time { return rateStart + Time(node)*Time(500*time.Hour) }
		const limit, batch = 160, 9
		passed := 0
		for range 60 {
			for range random.IntN(batch + 1) {
				if node := random.IntN(len(nodes)); nodes[node].Count(key, limit, time.Minute, clock(node)) == 0 {
					passed++
				}
			}
			for from := range nodes {
				for _, news := range nodes[from].TakeNews(10, clock(from)) {
					for _, to := range []int{(from + 1) % 3, (from + 2) % 3} {
						nodes[to].Hear(news, clock(to))
					}
				}
			}
		}
		if passed < limit || passed >= limit+batch {
			t.Errorf("seed %d: %d requests passed a limit of %d", seed, passed, limit)
		}
		for node, table := range nodes {
			if table.TakeNews(10, clock(node)) != nil || table.anyDue.Load() {
				t.Errorf("seed %d: node %d has more to tell", seed, node)
			}
			if table.Count(key, limit, time.Minute, clock(node)) == 0 || table.Count(key, limit, time.Minute, clock(node)+Time(time.Minute)) != 0 {
				t.Errorf("seed %d: the window at node %d is not the site's", seed, node)
			}
		}
	}
}

func TestNewsIsFairAndPutsTheBusiestFirst(t *testing.T) {
	table := seededRates(256, 1)
	for client := range 500 {
		passing(table, rateKey(1, 1, client), 1)
	}
	passing(table, rateKey(1, 1, 250), 5)
	passing(table, rateKey(2, 1, 1), 1)
	table.Count(rateKey(3, 1, 1), 1000, time.Hour, rateStart) // too far from its limit to matter
	told := map[RateKey]uint32{}
	for round := range 51 {
		news := table.TakeNews(10, rateStart)
		for _, item := range news {
			told[item.RateKey] += item.Requests
		}
		if len(news) > 10 || told[rateKey(1, 1, 250)] != 6 || told[rateKey(2, 1, 1)] != 1 {
			t.Fatalf("round %d told %v", round, news)
		}
	}
	if len(told) != 501 || table.Told.Load() != 506 {
		t.Errorf("%d requests of %d keys were told, want 506 of 501", table.Told.Load(), len(told))
	}
}
