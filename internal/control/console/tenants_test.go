package console

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestManyHoldsHideNoOlderCrash(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	var report wire.Report
	for i := range wire.DefaultPageItems + 1 {
		name := fmt.Sprint("t", i)
		parsed, _ := tenant.ParseText(fmt.Sprintf("{name: %s, domains: %[1]s.test, routes: {respond: {body: x}}}", name))
		_, err := s.api.Put(t.Context(), &parsed.Document, 0)
		testkit.Check(t, err)
		incident := wire.Incident{ID: "of-" + name, Revision: 1, Kind: wire.Crash, State: wire.Contained, Tenant: name, Started: time.Now()}
		if i > 0 {
			incident.Kind = wire.ByOperator
			_, err = s.api.Quarantine(t.Context(), name, "", 0)
			testkit.Check(t, err)
		}
		report.Incidents, report.OpenIncidents = append(report.Incidents, incident), append(report.OpenIncidents, incident.ID)
	}
	joined, err := s.api.NodeToken(t.Context(), "node")
	testkit.Check(t, err)
	testkit.Check(t, s.api.As(joined).Report(t.Context(), "node", report))
	cookie, _ := s.signIn(operatorSecret)
	for _, path := range []string{"/", "/console/tenants?q=t0"} {
		s.shows(s.ask(http.StatusOK, path, nil, cookie), incidentPath("of-t0"))
	}
}
