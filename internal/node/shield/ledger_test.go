package shield

import (
	"slices"
	"strconv"
	"testing"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestFailuresKeepTheirOrder(t *testing.T) {
	t.Parallel()
	tenants := store.Open(t.TempDir())
	testkit.Check(t, tenants.Tidy())
	var failures []wire.Failure
	for i := range 20 {
		failures = append(failures, wire.Failure{TenantRelease: wire.TenantRelease{Name: "a", Release: strconv.Itoa(i)}})
	}
	l, _ := openLedger(tenants)
	l.refuse(failures)
	l.refuse(failures[:1])
	l.save()
	var report wire.Report
	l.fill(&report)
	if _, saved := openLedger(tenants); !slices.Equal(report.Failures, failures) || !slices.Equal(saved, failures) {
		t.Errorf("reported %v, and saved %v", report.Failures, saved)
	}
}
