package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
)

func criticallySaying(name, text string) string {
	return "name: " + name + "\ncritical: true\ndomains: [" + name + ".test]\nroutes: [{respond: {body: '" + text + "'}}]\n---\n"
}

// One data folder goes through each role in turn.
func TestStandbyNode(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "", "--bake", "0s")
	nodes := []*edge{f.addNode("main", 0, "--workers", "1"), f.addNode("spare", 0, "--workers", "1")}
	main, spare := nodes[0], nodes[1]
	restart := func(flags ...string) {
		spare.leave()
		spare.Flags = append([]string{"--workers", "1"}, flags...)
		spare.start()
	}
	shows := func(want string, args ...string) {
		t.Helper()
		if text, _ := f.cli(args...); !strings.Contains(text, want) {
			t.Fatalf("%v lacks %q:\n%s", args, want, text)
		}
	}
	f.apply(criticallySaying("shop", "1") + saying("blog", "1"))
	shows("the fleet has no standby node", "status", "shop")

	restart("--standby", "300ms")
	spare.comesToPrint("removed the tenants that a standby node is not to serve")
	f.apply(criticallySaying("shop", "2"))
	spare.comesToSay("shop.test", "2")
	spare.comesToForget("blog.test")
	shows("node spare, stage 0: rebuilt", "rebuild", "--standby")

	// Nothing has aged for a day.
	restart("--standby")
	spare.comesToForget("shop.test")
	f.awaitNode("spare")
	shows("Standby (24h) serves no version; version", "status", "shop")

	restart()
	spare.comesToSay("blog.test", "1")
	spare.comesToSay("shop.test", "2")

	// This stands for a control that does not know the parameter.
	earlier := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			query := r.In.URL.Query()
			query.Del("standby")
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", f.Admin, query.Encode()
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(func() { earlier.CloseClientConnections(); earlier.Close() })
	restart("--standby=1ms", "--control", earlier.URL)
	spare.comesToPrint("would send every tenant with no delay; upgrade control")
	f.apply(criticallySaying("shop", "3"))
	main.says("shop.test", "3")
	spare.says("shop.test", "2")
	spare.leave()
}
