package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestBreakerSwitchesOffAnAccessLogThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path := filepath.Join(folder, "access.log")
	e := startEdge(t, saying("shop", "open"), "--access-log", path)
	reported := func(state wire.IncidentState) {
		t.Helper()
		testkit.Eventually(t, "the node's breaker is "+string(state), func() bool {
			var list struct{ Items []wire.Incident }
			e.read("/v1/incidents", &list)
			return slices.ContainsFunc(list.Items, func(i wire.Incident) bool {
				return i.Kind == wire.FeatureOff && i.Feature == "access_log" && i.Tenant == "" && i.State == state
			})
		})
	}
	testkit.Check(t, os.RemoveAll(folder))
	e.says("shop.test", "open")
	reported(wire.Contained)
	dropped := func() float64 { return e.scrape()["bulkhead_access_log_dropped_total"] }
	before := dropped()
	e.says("shop.test", "open")
	testkit.Eventually(t, "the line is counted", func() bool { return dropped() > before })
	testkit.Check(t, os.Mkdir(folder, 0o700))
	reported(wire.Resolved)
	e.says("shop.test/again", "open")
	testkit.Eventually(t, "requests are logged again", func() bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), "/again")
	})
}
