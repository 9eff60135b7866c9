package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// purgeOrigin never gives one answer twice. It tags each with the query's tag.
func purgeOrigin(t *testing.T) string {
	var answers atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Surrogate-Key", "all "+r.URL.Query().Get("tag"))
		fmt.Fprint(w, answers.Add(1))
	}))
	t.Cleanup(origin.Close)
	return origin.URL
}

func purgeTenant(name, origin string) string {
	return fmt.Sprintf("{name: %s, domains: [%[1]s.test, www.%[1]s.test], origins: [%q], routes: [{paths: [\"/*\"], cache: true}]}\n", name, origin)
}

var purgeURLs = []string{
	"http://shop.test/a/B.png", "https://shop.test/a/%62.png?v=2", "http://www.shop.test/a/b.png",
	"http://shop.test/a/c?tag=red", "http://shop.test/ab", "http://blog.test/a/b.png?tag=red",
}

// purgeView is what some nodes last answered for purgeURLs.
type purgeView map[*edge][]string

// changes asks each node again, and expects new answers at just these indexes of purgeURLs.
func (v purgeView) changes(t *testing.T, what string, indexes ...int) {
	t.Helper()
	for node, answers := range v {
		for i, url := range purgeURLs {
			r := node.get(url)
			if changed := r.Text != answers[i]; r.StatusCode != http.StatusOK || changed != slices.Contains(indexes, i) {
				t.Errorf("%s: %s at %s gave %s %q after %q (%s)", what, url, node.HTTP, r.Status, r.Text, answers[i], r.Header.Get("Cache-Status"))
			}
			answers[i] = r.Text
		}
	}
}

func newPurgeView(t *testing.T, nodes ...*edge) purgeView {
	v := purgeView{}
	for _, node := range nodes {
		v[node] = make([]string, len(purgeURLs))
	}
	v.changes(t, "at first", 0, 1, 2, 3, 4, 5)
	v.changes(t, "once cached")
	return v
}

func (e *edge) purges(status int, text string, args ...string) {
	e.t.Helper()
	if got, exit := e.cli(append([]string{"purge"}, args...)...); exit != status || !strings.Contains(got, text) {
		e.t.Fatalf("purge %q: status %d, want %d and %q\n%s", args, exit, status, text, got)
	}
}

func TestPurgeReachesEveryNode(t *testing.T) {
	t.Parallel()
	f, origin := startFleet(t, "", "--bake", "1ms"), purgeOrigin(t)
	nodes := f.addStages(2)
	f.apply(purgeTenant("shop", origin) + "---\n" + purgeTenant("blog", origin))
	view := newPurgeView(t, nodes...)
	for _, c := range []struct {
		args    string
		changed []int
	}{
		{"/A/b.PNG", []int{0, 1, 2}},
		{"/a/*", []int{0, 1, 2, 3}},
		{"--tag red /ab", []int{3, 4}},
		{"https://www.shop.test:8443/a/b.png?x", []int{2}},
		{"--domain shop.test", []int{0, 1, 3, 4}},
		{"", []int{0, 1, 2, 3, 4}},
	} {
		f.purges(0, "purged on nodes n0, n1", strings.Fields("shop "+c.args)...)
		view.changes(t, "purge "+c.args, c.changed...)
	}
	f.purges(1, `there is no tenant "shoop"`, "shoop")
	f.purges(1, "has no domain blog.test", "shop", "http://blog.test/a")
	f.purges(1, "is not a tag", "shop", "--tag", "")
	f.purges(1, "neither a path nor a URL", "shop", "")

	var token wire.NewToken
	testkit.Check(t, json.Unmarshal([]byte(f.api("POST", "/v1/tokens", `{"name": "cms", "scope": "tenant", "tenant": "blog"}`).Text), &token))
	client, err := wire.NewClient(f.Admin, token.Secret)
	testkit.Check(t, err)
	defer client.Close()
	if _, err := client.Purge(t.Context(), "shop", wire.PurgeRequest{}, 0); !wire.IsStatus(err, http.StatusForbidden) {
		t.Errorf("another tenant's token: %v", err)
	}
	_, err = client.Purge(t.Context(), "blog", wire.PurgeRequest{Tags: wire.Texts{"all"}}, testkit.Patience)
	testkit.Check(t, err)
	view.changes(t, "by the tenant's token", 5)

	// A node that is down keeps its cache, but for what it misses.
	nodes[1].leave()
	same(t, "the answer", strings.TrimSpace(f.api("POST", "/v1/tenants/shop/purge", `{"paths": "/ab"}`).Text),
		`{"tenant":"shop","confirmed":["n0"],"unconfirmed":[],"down":["n1"]}`)
	f.purges(0, "to be purged on return: node n1", "shop", "--tag", "red")
	nodes[1].start()
	view.changes(t, "after a node's return", 3, 4)

	// One that sees only the new tenant of a name does not serve the old one's cache.
	f.awaitNode("n1")
	nodes[1].leave()
	f.awaitNodeState("n1", "unfit")
	same(t, "forgetting", f.api("DELETE", "/v1/nodes/n1", "").StatusCode, http.StatusNoContent)
	if text, status := f.cli("delete", "blog", "--yes"); status != 0 {
		t.Fatal(text)
	}
	f.apply(purgeTenant("blog", origin))
	nodes[1].start()
	f.awaitNode("n1")
	view.changes(t, "after a tenant is made anew", 5)

	// What is confirmed is on the node's disk, and the cache serves without control.
	f.purges(0, "purged on nodes n0, n1", "shop", "/ab")
	f.leave()
	nodes[0].leave()
	nodes[0].start()
	view.changes(t, "with control down", 4)
}

func TestANewControlPurgesEverything(t *testing.T) {
	t.Parallel()
	f, origin := startFleet(t, ""), purgeOrigin(t)
	node := f.addNode("n0", 0)
	f.apply(purgeTenant("shop", origin) + "---\n" + purgeTenant("blog", origin))
	view := newPurgeView(t, node)
	f.leave()
	ca := f.Data
	f.Data = t.TempDir()
	f.start()
	node.control = &edge{Data: ca}
	testkit.Eventually(t, "the node misses", func() bool { return node.get("http://shop.test/ab").Text != view[node][4] })
	view.changes(t, "under a new control", 0, 1, 2, 3, 4, 5)
}
