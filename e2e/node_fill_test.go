package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// fillValve stands between a node and control.
type fillValve struct {
	// stalled holds requests for the log, and shut fails all requests.
	stalled, shut atomic.Bool
}

// behindValve returns a node, not yet started, that reaches control through a valve.
func (f *fleet) behindValve(name string) (*edge, *fillValve) {
	valve, proxy := new(fillValve), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.Admin})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if valve.shut.Load() || valve.stalled.Load() && r.URL.Path == "/v1/feed" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	node := f.newNode(name, 0)
	node.Env = []string{"BULKHEAD_CONTROL=" + server.URL}
	return node, valve
}

func TestEmptyNodeServesOnDemand(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	f.addNode("first", 0)
	f.apply(crowd() + saying("wild", "wild", `"*.shop.test"`) + saying("exact", "exact", "one.shop.test"))
	node, valve := f.behindValve("empty")
	valve.stalled.Store(true)
	node.start()
	status := func(host string, want int) {
		t.Helper()
		same(t, "the status of "+host, node.answerAt(host).StatusCode, want)
	}

	node.says("two.shop.test", "wild")
	node.says("one.shop.test", "exact")
	same(t, "a first request over TLS", node.get("https://t1.test").Text, "t1")
	conn := rawDial(t, node.HTTP)
	for _, name := range []string{"t1", "t2", "t3"} {
		same(t, "a request on a kept connection", conn.ask(name+".test", "/").Text, name)
	}
	status("none.test", http.StatusNotFound)

	node.killGroup()
	node.start()
	node.says("t4.test", "t4")

	valve.shut.Store(true)
	status("t5.test", http.StatusServiceUnavailable)
	status("three.shop.test", http.StatusServiceUnavailable)
	node.says("t4.test", "t4")

	valve.shut.Store(false)
	valve.stalled.Store(false)
	f.awaitNode("empty")
	testkit.Eventually(t, "the node is full", func() bool {
		_, err := os.Stat(filepath.Join(node.Data, "node", "filling"))
		return err != nil
	})
	valve.shut.Store(true)
	node.says("t5.test", "t5")
	status("other.test", http.StatusNotFound)
}

func TestEmptyNodeServesWhileItFills(t *testing.T) {
	t.Parallel()
	const tenants = 2000
	f := startFleet(t, "")
	first := f.addNode("first", 0)
	var file strings.Builder
	file.WriteString("template: app\nroutes: [{respond: {body: app}}]\n")
	for i := range tenants {
		fmt.Fprintf(&file, "---\n{name: t%d, from: app, domains: t%[1]d.example}\n", i)
	}
	f.apply(file.String())
	first.leave()
	node := f.newNode("empty", 0)
	node.start()
	for i := tenants - 1; i >= 0; i -= 50 {
		same(t, "the answer", node.answerAt(fmt.Sprintf("t%d.example", i)).Text, "app")
	}
	f.awaitNode("empty")
	images, err := os.ReadDir(filepath.Join(node.Data, "node", "images"))
	testkit.Check(t, err)
	same(t, "the number of images", len(images), tenants)
}

func TestNodeServesThePreviousImageWhileControlIsAway(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	node, valve := f.behindValve("edge")
	node.start()
	f.apply(saying("a", "one") + saying("b", "b"))
	f.apply(saying("a", "two"))
	node.killGroup()
	testkit.Check(t, os.Remove(filepath.Join(node.Data, "node", "images", "a")))
	testkit.Check(t, os.Remove(filepath.Join(node.Data, "node", "hosts", "b.test")))
	valve.shut.Store(true)
	node.start()
	node.comesToSay("a.test", "one")
	valve.shut.Store(false)
	node.comesToSay("a.test", "two")
	node.comesToSay("b.test", "b")
}
