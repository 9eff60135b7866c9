package worker

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

func TestCompiledRulesCountTowardsTheLoadedLimit(t *testing.T) {
	t.Parallel()
	// Its image is about 0.1 MiB, and its rules are put at 10 MiB.
	heavy := answering()
	heavy.Routes[0].RuleSets, heavy.RuleSets = []string{"s"}, map[string][]tenant.Rule{"s": {{Stop: true, When: []tenant.Condition{
		{Field: "query", Equals: slices.Repeat([]string{"a"}, 100_000)},
	}}}}
	const count = 15
	tenants := map[string]tenant.Document{}
	for i := range count {
		tenants[fmt.Sprint("t", i)] = heavy
	}
	r := newRig(t, tenants)
	r.start(0)
	for name := range tenants {
		r.served(r.visitor(plain, someone, name), name, "/")
	}
	if loaded := r.Seats[0].Tenants.Load(); loaded >= count || loaded < count/2 {
		t.Errorf("the worker holds %d tenants", loaded)
	}
}
