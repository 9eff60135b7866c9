package control

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestTailsDoNotCrowdEachOtherOut(t *testing.T) {
	var open []claim
	fill := func(scope wire.Scope, tenant string, once bool) (opened int) {
		for ; ; opened++ {
			c := claim{wire.Watch{ID: fmt.Sprint(len(open)), Tenant: tenant, Once: once}, scope}
			if c.fitsBeside(open) != nil {
				return opened
			}
			open = append(open, c)
		}
	}
	shares := map[int]int{}
	for i := range 200 {
		shares[fill(wire.ScopeTenant, fmt.Sprint(i), false)]++
	}
	got := fmt.Sprint(shares, fill(wire.ScopeTenant, "0", true), fill(wire.ScopeReadOnly, "0", false), fill(wire.ScopeOperator, "0", false))
	if want := "map[0:56 1:128 8:16] 8 64 64"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := open[len(open)-1].fitsBeside(open); err != nil {
		t.Errorf("a tail at the limit cannot be resumed: %v", err)
	}
}

func TestATenantAsksALargeFleetLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inAMinute := func(who Actor, nodes int) (asked int) {
			w, ctx := newWatchState(), WithActor(context.Background(), who)
			for start := time.Now(); w.pace(ctx, nodes) == nil && time.Since(start) < time.Minute-time.Millisecond; {
				asked++
			}
			return asked
		}
		shop := Actor{Name: "owner", Tenant: "shop"}
		got := fmt.Sprint(inAMinute(shop, 0), inAMinute(shop, 10), inAMinute(shop, 20), inAMinute(shop, 500), inAMinute(Actor{Name: "operator"}, 500))
		if want := "619 619 309 61 619"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
