package reading

import (
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// bench is a node of two workers and a cell, whose process IDs are their seats plus one.
type bench struct {
	*Taker
	now board.Time
	cpu map[int]time.Duration
}

func newBench(t *testing.T, presence wire.Presence) *bench {
	t.Helper()
	shared, file, err := board.Create(2)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	b := &bench{Taker: New(shared, "n", presence), now: board.Time(time.Hour), cpu: map[int]time.Duration{}}
	b.Taker.cpu = func(pid int) time.Duration { return b.cpu[pid] }
	for i := range 3 {
		shared.Seats[i].PID.Store(int32(i + 1))
	}
	b.serve(0, "earlier", 1000, time.Minute)
	b.take(b.now)
	return b
}

func (b *bench) serve(seat int, tenant string, requests int, cpu time.Duration) {
	pulse, load := b.board.Vitals.Begin(board.Stay{Tenant: board.NewName(tenant), Loaded: 1}), &b.board.Seats[seat].Load
	for range requests {
		load.Requests.Add(1)
		load.Callers.Add(pulse)
	}
	b.cpu[seat+1] += cpu
}

func (b *bench) second() *wire.Reading {
	b.now += board.Time(time.Second)
	return b.take(b.now)
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-6 {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestLoadIsTheGreaterOfRateAndCPU(t *testing.T) {
	b := newBench(t, wire.Presence{Capacity: 1000, Cores: 2})
	b.serve(0, "a", 100, 100*time.Millisecond)
	r := b.second()
	near(t, "the rate", r.Rate, 100)
	near(t, "load by rate", r.Load, 0.1)
	if r.Heavy != nil {
		t.Errorf("an idle node names %v", r.Heavy)
	}
	b.serve(0, "a", 100, time.Second)
	near(t, "load by CPU", b.second().Load, 0.5)
	b.serve(1, "a", 2000, 3*time.Second)
	near(t, "load past capacity", b.second().Load, 2)
}

func TestTenantsAreWeighedThoughOnlySomeRequestsAreKept(t *testing.T) {
	b := newBench(t, wire.Presence{Capacity: 1000, Cores: 2})
	b.serve(0, "big", 5000, 0)
	b.serve(1, "small", 30, 0)
	b.serve(1, "middle", 70, 0)
	heavy := b.second().Heavy
	for i, want := range []wire.TenantRate{{Tenant: "big", Rate: 5000}, {Tenant: "middle", Rate: 70}, {Tenant: "small", Rate: 30}} {
		if len(heavy) != 3 || heavy[i].Tenant != want.Tenant {
			t.Fatalf("the heaviest are %v", heavy)
		}
		near(t, want.Tenant, heavy[i].Rate, want.Rate)
	}
}

func TestOnlyAnInnocentCellCounts(t *testing.T) {
	for standing, want := range map[wire.Standing]float64{wire.Quarantined: 0, wire.Suspected: 0, wire.Expanded: 1} {
		b := newBench(t, wire.Presence{Cores: 1})
		b.board.Rulings.Write(wire.Rulings{"a": {State: standing, Cells: []int{2}}})
		b.serve(2, "a", 1, time.Second)
		r := b.second()
		near(t, string(standing)+" load", r.Load, want)
		near(t, string(standing)+" rate", r.Rate, want)
	}
}

func TestAReplacedWorkerTakesNoTimeAway(t *testing.T) {
	b := newBench(t, wire.Presence{Cores: 1})
	b.board.Seats[0].PID.Store(9)
	b.serve(1, "a", 1, time.Second/2)
	near(t, "the load", b.second().Load, 0.5)
}

func TestTheFullestReadingFitsTheBoardAndOpensOnlyWithItsKey(t *testing.T) {
	b := newBench(t, wire.Presence{Capacity: 1, Cores: 1})
	b.name = strings.Repeat("n", 253)
	for i := range 2 * wire.MaxHeavy {
		b.serve(i%2, string(rune('0'+i))+"123456789012345678901234567890123456789012345678901234567890ab", 1+i%3, 0)
	}
	b.publish(b.second(), []byte("seed"))
	var sealed []byte
	b.board.Steering.Readings[b.board.Steering.Taken.Load()%2].Read(&sealed)
	r, err := wire.OpenReading(wire.ReadingKey([]byte("seed")), sealed)
	testkit.Check(t, err)
	if len(r.Heavy) != wire.MaxHeavy || len(sealed) > wire.MaxSealedReading {
		t.Errorf("%d tenants in %d bytes", len(r.Heavy), len(sealed))
	}
	if _, err := wire.OpenReading(wire.ReadingKey([]byte("other")), sealed); err == nil {
		t.Error("another fleet's key opened it")
	}
}

func TestAPeakLastsADay(t *testing.T) {
	var p peaks
	now := board.Time(0)
	hold := func(d time.Duration, rate float64) float64 {
		for end := now + board.Time(d); now < end; now += board.Time(unwatchedEvery) {
			p.add(now, unwatchedEvery, &wire.Reading{Rate: rate})
		}
		return p.highest().Rate
	}
	near(t, "the first seconds", hold(unwatchedEvery, 40), 40)
	near(t, "a quiet hour", hold(time.Hour, 40), 40)
	near(t, "a busy time", hold(10*time.Minute, 900), 900)
	near(t, "a day later", hold(23*time.Hour, 10), 900)
	near(t, "after that", hold(3*time.Hour, 10), 10)
}

func TestCoresFollowTheTightestQuota(t *testing.T) {
	for want, files := range map[float64]map[string]string{
		8:   {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"},
		0.5: {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/cpu.max": "200000 100000\n", "sys/fs/cgroup/a/cpu.max": "50000 100000\n"},
		1.5: {
			"proc/self/cgroup":                   "3:cpuset:/\n2:cpu,cpuacct:/seen/from/the/host\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "150000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		near(t, files["proc/self/cgroup"], coresIn(root, 8), want)
	}
}
