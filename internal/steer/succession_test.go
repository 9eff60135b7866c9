package steer

import (
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestCriticalTenantsOutlastTheStoreThatListedThem(t *testing.T) {
	var fleet *wire.Fleet
	now := time.Unix(1000, 0)
	// A star marks a tenant that is whole.
	for i, step := range []struct {
		after               time.Duration
		store, listed, want string
	}{
		{0, "first", "a b c d", "a* b* c* d*"},
		{0, "first", "a b c", "a* b* c*"},
		{0, "second", "", "a b c"},
		{time.Hour, "second", "b", "a b* c"},
		{time.Hour, "second", "c", "a c*"},
		{wire.MaxStandby, "second", "c", "c*"},
	} {
		listed := fleetOf("n s")
		listed.Store, now = step.store, now.Add(step.after)
		for name := range strings.FieldsSeq(step.listed) {
			listed.Critical = append(listed.Critical, wire.CriticalTenant{Name: name, Whole: true})
		}
		fleet = withFormerCritical(fleet, listed, now)
		var got []string
		for _, c := range fleet.Critical {
			got = append(got, c.Name+map[bool]string{true: "*"}[c.Whole])
		}
		if strings.Join(got, " ") != step.want {
			t.Fatalf("step %d: got %v, want %s", i, got, step.want)
		}
	}
}
