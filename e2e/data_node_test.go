package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const dataTenants = `
name: listed
domains: [listed.test]
routes: {respond: {}}
waf: {reputation: block, bots: true, rules: [{when: {field: country, equals: SE}, do: block}]}
---
name: lenient
domains: [lenient.test]
routes: {respond: {}}
waf: {reputation: block, on_error: allow}
---
name: managed
domains: [managed.test]
routes: {respond: {}}
waf: {managed: owasp}
`

func TestANodeServesAndJudgesPlatformDataByItself(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "", "--bake", "0s")
	node := f.addNode("n", 0, "--trusted-proxies", "127.0.0.1", "--workers", "1", "--shard-size", "1")
	f.apply(dataTenants)
	put := func(kind, path string) {
		t.Helper()
		if text, status := f.cli("data", "put", kind, path, "--yes"); status != 0 {
			t.Fatalf("data put %s: status %d\n%s", kind, status, text)
		}
	}
	status := func(url, from, agent string) int {
		t.Helper()
		request, err := http.NewRequest(http.MethodGet, url, nil)
		testkit.Check(t, err)
		request.Header = http.Header{"X-Forwarded-For": {from}, "User-Agent": {agent}, "Accept": {"*/*"}}
		client := node.client(false)
		defer client.CloseIdleConnections()
		response, err := client.Do(request)
		return readReply(t, response, err).StatusCode
	}
	const plain, browser = "198.51.100.1", "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"
	kinds := []struct{ kind, file, url, from, agent string }{
		{"geoip", conditionsGeoIP(t), "http://listed.test/", "192.0.2.1", browser},
		{"reputation", f.tenantFile("203.0.113.0/24\n"), "http://listed.test/", "203.0.113.1", browser},
		{"bots", f.tenantFile("bad gobbler: Gobbler\n"), "http://listed.test/", plain, browser + " Gobbler/1"},
		{"rules", f.tenantFile(`SecRule REQUEST_FILENAME "@streq /patched" "id:10001,phase:1,deny"`), "http://managed.test/patched", plain, browser},
	}
	expect := func(when string, want int) {
		t.Helper()
		for _, k := range kinds {
			same(t, k.kind+" "+when, status(k.url, k.from, k.agent), want)
			same(t, "an ordinary request "+when, status(strings.TrimSuffix(k.url, "patched"), plain, browser), 200)
		}
	}
	expect("with no data", 200)
	for _, k := range kinds {
		put(k.kind, k.file)
	}
	expect("once it is live", 403)
	if text, _ := node.cli("explain", "http://managed.test/patched"); !strings.Contains(text, "10001") {
		t.Errorf("explain does not know the node's rules:\n%s", text)
	}
	same(t, "the metric", strings.Contains(node.api(http.MethodGet, "/metrics", "").Text, `bulkhead_node_data_version{kind="rules"} 1`), true)

	// No taster can know that these rules shut a tenant out, and no request meets them until control is dead.
	put("rules", f.tenantFile(`SecRule REQUEST_HEADERS:Host "@endsWith .test" "id:10002,phase:1,deny"`))
	f.killGroup()
	node.killGroup()
	node.start()
	same(t, "under the bad rules", status("http://managed.test/", plain, browser), 403)
	testkit.Eventually(t, "the node undoes them", func() bool { return status("http://managed.test/", plain, browser) == 200 })
	expect("with no control", 403)

	lists, _ := filepath.Glob(filepath.Join(node.Data, "node", "data", "reputation-*"))
	testkit.Check(t, os.Truncate(lists[0], 0))
	same(t, "with no list", status("http://listed.test/", plain, browser), 503)
	same(t, "with no list, and on_error: allow", status("http://lenient.test/", plain, browser), 200)

	f.start()
	testkit.Eventually(t, "the list is mended", func() bool { return status("http://lenient.test/", "203.0.113.1", browser) == 403 })
	testkit.Eventually(t, "control hears of the bad rules", func() bool {
		var version wire.DataVersion
		f.read("/v1/data/rules/versions/2", &version)
		return version.State == wire.RolledBack && strings.Contains(version.Reason, "the block rate jumped")
	})
}
