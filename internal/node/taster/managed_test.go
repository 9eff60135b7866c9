package taster

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestCompilingTheManagedRulesMakesNoSuspect(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector makes any image slow")
	}
	t.Parallel()
	d := document("a", "")
	d.WAF = &tenant.WAF{Managed: &tenant.Managed{Paranoia: 4, Responses: true}}
	for i, verdict := range taste(t, newTestPool(t, false), imageOf(t, d), imageOf(t, d)) {
		if verdict.Err != nil || verdict.Later != nil {
			t.Errorf("image %d did not pass at once: %+v", i, verdict)
		}
	}
}
