package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestActionLogs(t *testing.T) {
	node := startControl(t)
	startFeedReader(t, node)
	inFolder(t, map[string]string{"shop.yaml": "domains: [shop.localhost]\norigins: [http://127.0.0.1:9000]\n"})
	invoke(t, 0, "apply", "shop.yaml")
	invoke(t, 0, "action", "logs", "shop").warns("no such lines")
	invoke(t, 1, "action", "logs", "shpo").warns("shpo")
	invoke(t, 2, "action", "logs", "shop", "--since", "lately").warns("--since", "10m")

	const sly = "<a>\n\x1b[2J\u009b\x7f\u202e"
	now := time.Now()
	testkit.Check(t, node.SendLogs(t.Context(), wire.LogBatch{ID: "1", Node: "edge-1", Tenants: []wire.TenantLog{{
		Tenant: "shop",
		Console: wire.LogLane{Dropped: 7, Lines: []wire.LogLine{
			{Time: now.Add(-time.Hour), Action: "split", Version: "default", Hook: "request", RequestID: "aa", Level: "info", Text: "old"},
			{Time: now, Action: "guard", Version: "canary", Hook: "request", RequestID: "bb", Level: "info", Text: sly},
		}},
		Failures: wire.LogLane{Lines: []wire.LogLine{
			{Time: now, Action: "guard", Version: "canary", Hook: "request", RequestID: "bb", Level: "error", Text: "oops", Cause: "threw", Line: 4, Repeats: 2},
		}},
	}}}))
	testkit.Eventually(t, "the lines are stored", func() bool { return invoke(t, 0, "action", "logs", "shop").out != "" })
	invoke(t, 0, "action", "logs", "shop").prints("info edge-1 split request aa old", `guard@canary request bb <a>\n\x1b[2J\u009b\x7f\u202e`,
		"failed (threw) at line 4: oops (and 2 more like it)", "console lines dropped: 7")
	for flags, want := range map[string]int{"": 4, "--errors": 1, "--action split": 2, "--request BB": 2, "--since 10m": 3} {
		if out := invoke(t, 0, strings.Fields("action logs shop "+flags)...).out; strings.Count(out, "\n") != want {
			t.Errorf("with %q, want %d lines:\n%s", flags, want, out)
		}
	}
	var page wire.LogPage
	out := invoke(t, 0, "action", "logs", "shop", "--json").out
	if testkit.Check(t, json.Unmarshal([]byte(out), &page)); page.Items[1].Text != sly || strings.ContainsAny(out, "\x1b\u009b\x7f\u202e") {
		t.Errorf("got %q", out)
	}
}
