package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func numberedTenants(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "---\nname: t%d\ndomains: [t%[1]d.localhost]\n%s", i, anOrigin)
	}
	return text.String()
}

func TestHistoryAndRollback(t *testing.T) {
	startFeedReader(t, startControl(t))
	inFolder(t, map[string]string{"shop.yaml": shopFile})
	invoke(t, 0, "apply", ".")
	invoke(t, 1, "rollback", "shop").warns("no earlier version")
	save(t, "shop.yaml", strings.Replace(shopFile, "9000", "9001", 1))
	invoke(t, 0, "apply", ".")
	invoke(t, 0, "rollback", "shop", "--dry-run").prints("would return to version 1", "+++ tenant shop (version 1)")
	invoke(t, 0, "rollback", "shop").prints("tenant shop: back to version 1, live as version 3")
	invoke(t, 0, "rollback", "shop", "--to", "v1").prints("unchanged")
	invoke(t, 0, "get", "shop").prints("9000")
	invoke(t, 0, "get", "shop", "--at", "2").prints("9001")
	invoke(t, 0, "history", "shop").prints("live stored, serving rollback to version 1", "was live")
	invoke(t, 0, "status", "shop").prints("Version 3 is live")

	invoke(t, 0, "delete", "shop")
	invoke(t, 1, "get", "shop", "--at", "4").warns("deletion")
	if got := decodeOutput[wire.History](invoke(t, 0, "history", "shop", "--json", "--limit", "1")); len(got.Items) != 1 || !got.Items[0].Deleted {
		t.Errorf("the history is %+v", got)
	}
	if got := decodeOutput[submission](invoke(t, 0, "rollback", "shop", "--to", "2", "--json")); got.Version != 5 || got.State != wire.Live {
		t.Errorf("the rollback is %+v", got)
	}
	invoke(t, 1, "history", "nobody").warns("nobody")
	for _, args := range [][]string{{}, {"--all"}, {"--all", "--to", "3"}, {"shop", "--all", "--to", "1m"}, {"shop", "--to", "1m"}} {
		invoke(t, 2, append([]string{"rollback"}, args...)...)
	}
}

func TestDeletingManyAsks(t *testing.T) {
	startFeedReader(t, startControl(t))
	inFolder(t, map[string]string{"shop.yaml": shopFile, "many.yaml": numberedTenants(6)})
	invoke(t, 0, "apply", "shop.yaml")
	then := time.Now().Format(time.RFC3339Nano)
	invoke(t, 0, "apply", "many.yaml")
	invoke(t, 1, "rollback", "--all", "--to", "2999-01-01").warns("in the future")
	invoke(t, 1, "rollback", "--all", "--to", then).warns("6 tenants: t0, t1", "nothing was changed", "--yes")
	invoke(t, 0, "rollback", "--all", "--to", then, "--dry-run").prints("tenant t5: would be deleted")
	invoke(t, 1, "delete", "t0", "t1", "t2", "t3", "t4").warns("5 tenants", "--yes")
	invoke(t, 0, "status").prints("7 tenants")
	invoke(t, 1, "delete", "nobody", "t0").warns("nobody").prints("tenant t0: deleted")
	invoke(t, 0, "rollback", "--all", "--to", then, "--yes").prints("5 deleted")

	save(t, "many.yaml", numberedTenants(1))
	invoke(t, 0, "apply", "many.yaml")
	invoke(t, 1, "delete", "shop", "t0").warns("--yes")
	invoke(t, 0, "rollback", "--all", "--to", then).prints("1 deleted")
	invoke(t, 1, "rollback", "--all", "--to", "1h").warns("1 tenant: shop")
}

func TestStatusAndForget(t *testing.T) {
	node := startControl(t)
	startFeedReader(t, node)
	unfit := wire.NodeInfo{Stage: 1, Unfit: "its disk is full", Strays: 1, StrayNames: []string{"lost"}, Notices: []string{"the shield acted"}}
	for _, name := range []string{"b", "c"} {
		if err := node.Report(t.Context(), name, wire.Report{NodeInfo: unfit}); err != nil {
			t.Fatal(err)
		}
	}
	invoke(t, 0, "status").prints("b 1 unfit", "its disk is full", "1 stray tenant", "the shield acted")
	inFolder(t, map[string]string{"shop.yaml": shopFile, "cursed.yaml": "domains: [cursed.localhost]\n" + anOrigin})
	invoke(t, 1, "apply", "cursed.yaml").warns("rejected")
	invoke(t, 1, "apply", "shop.yaml", "--timeout", "2s").warns("stage 1 has no live node")
	invoke(t, 0, "status").prints("stage 0: passed", "waiting: stage 1 has no live node", "rejected the taster died")
	invoke(t, 0, "status", "cursed").prints("Version 1 was rejected")
	invoke(t, 1, "forget", "nobody").warns("no node")
	invoke(t, 0, "forget", "b")
	invoke(t, 1, "forget", "c").warns("last of stage 1", "--yes")
	invoke(t, 0, "forget", "c", "--yes").prints("node c: forgotten")
	invoke(t, 0, "apply", "shop.yaml")
}

func TestApplyOutwaitsControl(t *testing.T) {
	startFeedReader(t, startControl(t))
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Getenv("BULKHEAD_ADMIN")})
	var waits atomic.Int32
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/rollouts/wait" && waits.Add(1) < 3 {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer flaky.Close()
	t.Setenv("BULKHEAD_ADMIN", flaky.URL)
	inFolder(t, map[string]string{"shop.yaml": shopFile})
	invoke(t, 0, "apply", ".").warns("trying again").prints("version 1 is live")
}

func TestApplyNamesTenantsLeftBehind(t *testing.T) {
	answers := map[string]string{
		"/v1/apply":         `{"results": [{"kind": "template", "name": "app", "outcome": "updated", "version": 2, "rollout": "r"}]}`,
		"/v1/rollouts/wait": `{"live": 1}`,
		"/v1/rollouts/r":    `{"state": "live", "left_behind": 1, "failures": [{"name": "acme", "reason": "errors rose"}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, answers[r.URL.Path]) }))
	defer server.Close()
	t.Setenv("BULKHEAD_TOKEN", "any")
	inFolder(t, map[string]string{"app.yaml": appFile})
	invoke(t, 1, "apply", ".", "--admin", server.URL).warns("failed for 1 tenant", "tenant acme: errors rose")
}

func TestProgressIsBounded(t *testing.T) {
	var text strings.Builder
	shown := newStageProgress(&console{err: &text}, 1000)
	in := func(first, second wire.StageState) wire.Rollout {
		return wire.Rollout{Stages: []wire.StageProgress{
			{Stage: 0, State: first, Nodes: 2, LiveNodes: 2, Until: time.Now().Add(time.Hour)}, {Stage: 5, State: second, Nodes: 1, LiveNodes: 1},
		}}
	}
	for range 100 {
		shown.update([]wire.Rollout{in(wire.StagePassed, wire.StagePending), in(wire.StageBaking, wire.StagePending)}, 0)
	}
	shown.finish()
	outcome{t: t, err: text.String()}.warns("stage 0: baking, ", " left (2 of 2 nodes) stage 0: passed (2 of 2 nodes) stage 5: passed (1 of 1 node)")
	if strings.Count(text.String(), "\n") != 3 {
		t.Errorf("got:\n%s", &text)
	}
}
