package api

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestATenantSeesOnlyItsOwnIncidents(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.node.incidents = []wire.Incident{
		{ID: "own", Tenant: "shop", Summary: "shop, not rival.", Evidence: []wire.Evidence{{Detail: "rival was cleared", Suspects: []string{"shop", "rival"}}}},
		{ID: "other", Tenant: "rival"},
		{ID: "nobodys"},
	}
	own := bearer(f.mint(`{"tenant": "shop"}`))
	for _, line := range []string{"GET /v1/incidents", "GET /v1/incidents/own"} {
		text, _ := f.call(line, "", 200, `"shop, not (another tenant)."`, own)
		if strings.Contains(text, "rival") || strings.Contains(text, "suspects") || strings.Contains(text, "nobodys") {
			t.Errorf("%s: %s", line, text)
		}
	}
	for _, id := range []string{"other", "nobodys", "none"} {
		f.call("GET /v1/incidents/"+id, "", 404, "no such incident", own)
	}
	f.call("GET /v1/incidents?tenant=rival", "", 403, "", own)
	f.call("GET /v1/incidents/own", "", 200, `"suspects":["shop","rival"]`)
	f.call("GET /v1/status", "", 200, `"open_incidents":3`)
	f.call("GET /v1/incidents?state=closed", "", 200, `{"items":[]}`)
	for _, query := range []string{"state=sad", "open=perhaps", "after=x", "limit=1001"} {
		f.call("GET /v1/incidents?"+query, "", 422, "")
	}
}

func TestOnlyTheOperatorQuarantinesOrAddsFaults(t *testing.T) {
	t.Parallel()
	f := start(t)
	const hold, faulty = "/v1/tenants/shop/quarantine", `{"domains": "shop.test", "routes": [{"paths": "/*", "respond": {"status": 200}, "fault": "crash"}]}`
	f.call("PUT "+hold, "", 404, "no tenant")
	f.call("PUT /v1/tenants/shop", faulty, 202, "")
	own := bearer(f.mint(`{"tenant": "shop"}`))
	f.call("PUT /v1/tenants/shop", faulty, 200, "", own)
	f.call("PUT /v1/tenants/shop", strings.Replace(faulty, "crash", "hang", 1), 403, "routes[0].fault", own)

	f.call("PUT "+hold, "", 200, `"quarantined":true`)
	f.call("PUT "+hold, `{"why": "x"}`, 422, "no such field")
	f.call("PUT "+hold, `{"reason": "abuse"}`, 200, "abuse")
	f.call("DELETE "+hold, "", 403, "does not open this route", own)
	f.call("GET /v1/status", "", 200, `"held":[{"tenant":"shop"`)
	f.call("DELETE "+hold, "", 200, `"quarantined":false`)
	f.call("GET /v1/audit?tenant=shop&limit=1", "", 200, `"action":"release"`)
}
