package stock

import (
	"math/rand/v2"
	"testing"
	"time"
)

const crowd = 1<<40 - 1

func TestBlockGate(t *testing.T) {
	fine, silent := tally{passable: 100, clients: 1}, tally{clients: 1}
	shut := tally{passable: 5, harmed: 5, clients: 1, victims: 1, shutOut: true}
	once := tally{passable: 1, harmed: 1, clients: 1, victims: 1, shutOut: true}
	busy := tally{passable: 100, clients: crowd}
	for _, c := range []struct {
		name         string
		tallies      []tally
		doubted      time.Duration
		fails, holds bool
	}{
		{"no traffic", nil, time.Hour, false, false},
		{"a lone tenant's handful, all blocked", []tally{shut}, hearing, true, true},
		{"the same, before others could speak", []tally{shut}, hearing / 2, false, true},
		{"an operator tries a new rule", []tally{{1000, 1000, 1, 1, false}}, time.Hour, false, false},
		{"the same, on two tenants and from two addresses", []tally{{90, 60, 3, 3, false}, {90, 60, 3, 3, false}}, time.Hour, false, false},
		{"an operator tries a few listed addresses", []tally{{12, 10, 0x7f, 0x1f, false}}, time.Hour, false, true},
		{"a few clients' steady requests are all blocked", []tally{{20, 20, 7, 7, false}}, hearing, true, true},
		{"a single request", []tally{once}, time.Hour, false, true},
		{"a request each of five tenants", []tally{once, once, once, once, once}, hearing, true, true},
		{"one tenant, while a busy one is silent", []tally{shut, silent}, hearing, false, true},
		{"the same, for long", []tally{shut, silent}, longHearing, true, true},
		{"one tenant of two", []tally{shut, fine}, time.Hour, false, false},
		{"two of three", []tally{shut, shut, fine}, hearing, true, true},
		{"two of seven", []tally{shut, shut, fine, fine, fine, fine, fine}, time.Hour, false, false},
		{"a flood on a lone tenant is stopped", []tally{{passable: 100_000, harmed: 99_900, clients: crowd, victims: 7}}, time.Hour, false, false},
		{"a lone tenant's crowd loses a third of its requests", []tally{{passable: 900, harmed: 300, clients: crowd, victims: crowd}}, hearing, true, true},
		{"a scanner of idle tenants is stopped", []tally{shut, shut, shut, busy}, time.Hour, false, false},
		{"a fifth of everyone's requests", []tally{{100, 20, crowd, 0xff, false}, {50, 10, crowd, 0xff00, false}, busy}, hearing, true, true},
		{"a hundredth of everyone's", []tally{{1000, 10, crowd, 0xff, false}, {1000, 10, crowd, 0xff00, false}}, time.Hour, false, false},
	} {
		if reason, holds := judgeBlocks(c.tallies, c.doubted); (reason != "") != c.fails || holds != c.holds {
			t.Errorf("%s: reason %q, holds %v", c.name, reason, holds)
		}
	}
}

func TestBlockGateProperties(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var served, shut []tally
		for range 1 + random.IntN(30) {
			requests, clients := 5+random.Uint64N(1000), random.Uint64()>>random.IntN(64)|1
			served = append(served, tally{passable: requests, clients: clients})
			shut = append(shut, tally{requests, requests, clients, clients, true})
		}
		hostile := tally{passable: random.Uint64N(1 << 30), clients: random.Uint64(), victims: random.Uint64()}
		hostile.harmed = random.Uint64N(hostile.passable + 1)
		if reason, holds := judgeBlocks(append(served, hostile), time.Hour); reason != "" || holds {
			t.Errorf("seed %d: one tenant fails or holds a version that serves the others: %q", seed, reason)
		}
		if reason, _ := judgeBlocks(shut, hearing); reason == "" {
			t.Errorf("seed %d: a version that blocks everything passes", seed)
		}
		shut = append(shut, tally{100, 100, 7, 7, true}, tally{100, 100, 7, 7, true})
		if reason, _ := judgeBlocks(append(shut, hostile), hearing); reason == "" {
			t.Errorf("seed %d: one tenant saves a version that shuts out the others", seed)
		}
	}
}

func TestCrashGate(t *testing.T) {
	a, b, c := crash{tenant: "a"}, crash{tenant: "b"}, crash{tenant: "c"}
	old, opening := crash{age: crashHold}, crash{opening: true}
	for _, c := range []struct {
		name               string
		since, before      []crash
		lone, fails, holds bool
	}{
		{"none", nil, []crash{a, b}, false, false, false},
		{"one", []crash{a}, nil, false, false, true},
		{"three tenants", []crash{a, b, c}, nil, false, true, true},
		{"two tenants, twice", []crash{a, b, a, b}, nil, false, true, true},
		{"tenants that crashed before", []crash{a, b, a, b}, []crash{a, b}, false, false, false},
		{"the only tenant", []crash{a, a}, nil, true, true, true},
		{"while loading", []crash{opening, opening}, nil, false, true, true},
		{"unexplained", []crash{old, old, old}, nil, false, true, true},
		{"unexplained, as before", []crash{old, old, old}, []crash{old}, false, false, false},
		{"yet to be explained", []crash{{}, {}, {}}, nil, false, false, true},
	} {
		if reason, holds := judgeCrashes(c.since, c.before, c.lone); (reason != "") != c.fails || holds != c.holds {
			t.Errorf("%s: reason %q, holds %v", c.name, reason, holds)
		}
	}
}

func TestOneTenantsCrashesFailNothing(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		since := []crash{{tenant: "bystander"}}
		for range random.IntN(60) {
			one := crash{tenant: "hostile", age: time.Duration(random.Int64N(int64(time.Minute))), inCell: random.IntN(2) == 0, opening: random.IntN(2) == 0}
			if random.IntN(2) == 0 { // after its request, and the guard has found it
				one = crash{age: one.age, inCell: one.inCell, settled: true}
			}
			since = append(since, one)
		}
		if reason, _ := judgeCrashes(since, nil, false); reason != "" {
			t.Errorf("seed %d: %s", seed, reason)
		}
	}
}
