package backlog

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func lines(count, length int) wire.LogLane {
	lane := wire.LogLane{Lines: make([]wire.LogLine, count)}
	for i := range lane.Lines {
		lane.Lines[i].Text = strings.Repeat("x", length)
	}
	return lane
}

func TestEveryLineIsTakenOrCounted(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const room = 100 << 10
		b, owed := New(room, Standard()), map[string]int{}
		settle := func(logs []wire.TenantLog) {
			for _, log := range logs {
				for kind, lane := range Lanes(&log) {
					owed[fmt.Sprint(log.Tenant, kind)] -= len(lane.Lines) + lane.Dropped
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				log, kind := wire.TenantLog{Tenant: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "tenant")}, rapid.IntRange(0, 1).Draw(t, "kind")
				lane := lines(rapid.IntRange(0, 64).Draw(t, "count"), rapid.IntRange(0, 2048).Draw(t, "length"))
				*Lanes(&log)[kind] = lane
				owed[fmt.Sprint(log.Tenant, kind)] += len(lane.Lines)
				b.Add(log)
			},
			"take": func(t *rapid.T) { settle(b.Take(rapid.IntRange(1, room).Draw(t, "size"))) },
			"lose": func(*rapid.T) { b.Lose(b.Take(1)) },
			"": func(t *rapid.T) {
				if b.held < 0 || b.held > room {
					t.Fatalf("it holds %d bytes", b.held)
				}
			},
		})
		settle(b.Take(1 << 30))
		for lane, count := range owed {
			if count != 0 || b.held != 0 {
				t.Fatalf("%s is owed %d lines, and %d bytes are held", lane, count, b.held)
			}
		}
	})
}

func TestAFloodCostsOnlyItsOwnKind(t *testing.T) {
	t.Parallel()
	b := New(512<<10, Standard())
	b.Add(wire.TenantLog{Tenant: "early", Console: lines(5, 100)})
	for i := range 8 {
		b.Add(wire.TenantLog{Tenant: fmt.Sprint("loud", i), Failures: lines(3, 100), Console: lines(2000, 100)})
	}
	b.Add(wire.TenantLog{Tenant: "late", Console: lines(5, 100)})
	logs := b.Take(1 << 30)
	for _, log := range logs[:10] {
		if loud := strings.HasPrefix(log.Tenant, "loud"); loud && (len(log.Failures.Lines) != 3 || log.Console.Dropped == 0) || !loud && len(log.Console.Lines) != 5 {
			t.Errorf("%s has %d failures and %d console lines, and lost %d", log.Tenant, len(log.Failures.Lines), len(log.Console.Lines), log.Console.Dropped)
		}
	}
	if logs[9].Tenant != "late" {
		t.Errorf("%s has a second turn before the last tenant's first", logs[9].Tenant)
	}
}

func TestTheRateRefillsAndIdleTenantsAreForgotten(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b, limits := New(1<<20, Standard()), Standard()[Console]
		for _, want := range []int{limits.Burst / overhead, limits.PerSecond / overhead} {
			b.Add(wire.TenantLog{Tenant: "a", Console: lines(2000, 0)})
			got := 0
			for _, log := range b.Take(1 << 30) {
				got += len(log.Console.Lines)
			}
			if got != want {
				t.Errorf("%d lines passed, want %d", got, want)
			}
			time.Sleep(time.Second)
		}
		time.Sleep(sweepEvery)
		if b.Add(wire.TenantLog{Tenant: "b"}); len(b.accounts) != 1 {
			t.Errorf("there are %d accounts", len(b.accounts))
		}
	})
}
