package control

import (
	"fmt"
	"testing"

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
