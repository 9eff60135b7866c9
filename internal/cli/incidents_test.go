package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestStatusShowsContainmentAsText(t *testing.T) {
	node := startControl(t)
	inFolder(t, map[string]string{"shop.yaml": "{domains: shop.test, origins: 'http://127.0.0.1:9000'}"})
	invoke(t, 1, "apply", "shop.yaml", "--timeout", "1ms")
	const path = "GET /\x1b[2J"
	testkit.Check(t, node.Report(t.Context(), "edge-1", wire.Report{OpenIncidents: []string{"a", "b"}, Incidents: []wire.Incident{
		{
			ID: "a", Kind: wire.Crash, State: wire.Contained, Tenant: "shop", Started: time.Now(), Summary: "it crashed", Blocks: []string{path},
			Evidence: []wire.Evidence{{Process: "cell 8", Detail: path}},
		},
		{ID: "b", Kind: wire.HeavyLoad, State: wire.Contained, Tenant: "big", Started: time.Now()},
	}}))
	invoke(t, 0, "status").prints("2 incidents open", "shop quarantined edge-1", "expanded", "it crashed", `GET /\x1b[2J`)
	invoke(t, 0, "status", "shop").prints(`edge-1 cell 8: GET /\x1b[2J`)
	invoke(t, 0, "status", "shop", "--json").prints(`"quarantined": true`, `"evidence"`)
	invoke(t, 0, "incidents", "--open", "--limit", "1").prints("big").warns("older incidents")
	invoke(t, 0, "incidents", "a").prints(`Blocked: GET /\x1b[2J`)
	invoke(t, 1, "quarantine", "shop", "--timeout", "0").warns("node edge-1 did not confirm")
	invoke(t, 1, "release", "nobody").warns(`there is no tenant "nobody"`)
}

func TestAWrongWebhookIsNotRepeated(t *testing.T) {
	if got := invoke(t, 2, "control", "--webhook", "ftp://hush").warns("not an http or https URL"); strings.Contains(got.err, "hush") {
		t.Error(got.err)
	}
}
