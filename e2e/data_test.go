package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const guardedTenant = `
name: guarded
domains: [guarded.test]
waf: {reputation: block, managed: owasp}
routes: [{paths: ["/*"], respond: {body: served}}]
`

func TestPlatformDataCommands(t *testing.T) {
	t.Parallel()
	events := make(chan wire.Event, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event wire.Event
		if json.NewDecoder(r.Body).Decode(&event) == nil && strings.Contains(event.Text, "rules version 3") {
			events <- event
		}
	}))
	t.Cleanup(receiver.Close)
	e, folder := startEdge(t, guardedTenant, "--bake", "0s", "--workers", "1", "--shard-size", "1", "--webhook", receiver.URL), t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(folder, name)
		testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	run := func(status int, want string, args ...string) {
		t.Helper()
		if text, got := e.cli(args...); got != status || !strings.Contains(text, want) {
			t.Fatalf("%v: want status %d and %q, got %d:\n%s", args, status, want, got, text)
		}
	}
	answers := func(path string, want int) {
		t.Helper()
		if got := e.get("http://guarded.test" + path).StatusCode; got != want {
			t.Fatalf("%s: status %d, want %d", path, got, want)
		}
	}

	var feed strings.Builder
	for i := range 40 {
		fmt.Fprintf(&feed, "203.0.113.%d ; listed\r\n", 2*i)
	}
	list := file("list.txt", feed.String()+"127.0.0.0/8")
	run(0, "reputation: version 1 is live", "data", "put", "reputation", list)
	for range 30 { // An operator's trials undo nothing.
		answers("/", http.StatusForbidden)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, feed.String())
	testkit.Check(t, packer.Close())
	run(0, "version 2 is live", "data", "put", "reputation", file("list.txt.gz", packed.String()))
	run(0, "unchanged, version 2", "data", "put", "reputation", file("same.txt", feed.String()))
	run(0, feed.String(), "data", "get", "reputation")
	answers("/", http.StatusOK)

	run(1, "bad.txt:41: ", "data", "put", "reputation", file("bad.txt", feed.String()+"203.0.113.999\n"))
	run(1, "list.txt: ", "data", "put", "geoip", list)
	run(1, "`bulkhead data confirm reputation`", "data", "put", "reputation", file("empty.txt", ""))
	run(0, "reputation: version 2 is live, put ", "status")
	run(0, "it is empty", "data", "status")
	run(0, `"state": "live"`, "data", "confirm", "reputation", "--json")
	run(0, "version 4 is live: rollback to 2", "data", "rollback", "reputation")
	run(0, "data/reputation", "audit")

	rule := func(test string) string { return file("rules.conf", "SecRule "+test+` "id:10001,phase:1,deny"`) }
	run(1, "rules.conf:1: ", "data", "put", "rules", rule(`REQUEST_URI "@nonsense"`))
	run(1, "rules: version 1 was rejected", "data", "put", "rules", rule(`REQUEST_URI "@unconditionalMatch"`))
	run(0, "rules: version 2 is live", "data", "put", "rules", rule(`REQUEST_URI "@beginsWith /closed"`))
	answers("/closed", http.StatusForbidden)
	answers("/", http.StatusOK)

	// No request of the taster's comes from loopback, and with no traffic the gates see nothing.
	run(0, "rules: version 3 is live", "data", "put", "rules", rule(`REMOTE_ADDR "@ipMatch 127.0.0.0/8"`))
	answers("/", http.StatusForbidden)
	testkit.Eventually(t, "requests are served again", func() bool { return e.get("http://guarded.test/").StatusCode == http.StatusOK })
	answers("/closed", http.StatusForbidden)
	const summary = "rules version 3 was rolled back, and version 2 is live"
	same(t, "the webhook is told", strings.Contains(testkit.Receive(t, "an event", events).Text, summary), true)
	run(0, summary, "incidents")
	run(0, "rolled back", "data", "history", "rules")
}
