package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

const routedTenants = `
name: paths
domains: a.x.test
routes:
  - {paths: /api/*, respond: {body: /api/*}}
  - {paths: /*, respond: {body: /*}}
  - {paths: /api/v2/*, respond: {body: /api/v2/*}}
  - {paths: /api, respond: {body: /api}}
  - {paths: /doc/, respond: {body: /doc/}}
---
{name: wild, domains: "*.x.test", routes: {respond: {body: wild}}}
---
{name: images, domains: b.x.test, routes: {paths: /img/*, respond: {body: images}}}
---
name: mixed
domains: [one.y.test, "*.y.test"]
routes:
  - {paths: /p, respond: {body: all}}
  - {paths: /p, domains: one.y.test, respond: {body: one}}
  - {paths: /*, domains: "*.y.test", respond: {body: others}}
  - {paths: /s, protocols: https, respond: {body: secure}}
  - {paths: /both, protocols: https, respond: {body: secure}}
  - {paths: /both, protocols: http, respond: {body: plain}}
---
name: app
domains: app.test
origins: URL
origin_groups:
  admin: {origins: {url: URL, host_header: "admin.internal:81"}}
routes:
  - {paths: [/admin, /admin/*], origin_group: admin}
  - {paths: [/app/*, /exact], origin_path: /v1/}
  - {paths: /root/*, origin_path: /}
  - {paths: /small, max_body: 10}
  - {paths: /safe/*, https_redirect: true}
  - {paths: /moved, respond: {status: 301, headers: {Location: /there}, body: gone}}
  - {paths: /empty, respond: {status: 204}}
`

func TestRoutes(t *testing.T) {
	t.Parallel()
	origin := newWitness(t, "app")
	e := startEdge(t, strings.ReplaceAll(routedTenants, "URL", fmt.Sprintf("%q", origin.URL)))

	t.Run("precedence", func(t *testing.T) {
		for url, want := range map[string]string{
			"http://a.x.test/api": "/api", "http://A.X.test:80/API?q=/": "/api",
			"http://a.x.test/api/": "/api/*", "http://a.x.test/api/v2": "/api/*", "http://a.x.test/api/v2/u": "/api/v2/*",
			"http://a.x.test/apix": "/*", "http://a.x.test/doc": "/*", "http://a.x.test/doc/1": "/*", "http://a.x.test/doc/": "/doc/",
			"http://c.x.test/q": "wild", "https://c.x.test/q": "wild", "http://x.test/q": "", "http://d.c.x.test/q": "",
			"http://b.x.test/img/1": "images", "http://b.x.test/q": "", "https://b.x.test/q": "",
			"http://one.y.test/p": "one", "http://two.y.test/p": "all", "http://two.y.test/q": "others", "http://one.y.test/q": "",
			"https://one.y.test/s": "secure", "http://one.y.test/s": "", "http://two.y.test/s": "others",
			"https://one.y.test/both": "secure", "http://one.y.test/both": "plain",
		} {
			if r := e.get(url); want == "" {
				checkEdgeError(t, r, 404, "destination_not_found")
			} else {
				checkSame(t, url, r.Text, want)
			}
		}
	})

	t.Run("every spelling matches, and reaches the origin as it came", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		for host, targets := range map[string][]string{
			"admin.internal:81": {"/x/../admin", "/%61dmin", "//admin", "/ADMIN/a?b=%2F&&", "/./admin/", "/x/%2e%2E/admin", "/admin%2fx", `/admin\x`, "/admin;a/x", "/admin/x%2f..%2fy", "/../admin"},
			"app.test":          {"/admin/../x", "/%2561dmin", "/administer", "/x?/../admin"},
		} {
			for _, target := range targets {
				seen := c.sight("app.test", target)
				checkSame(t, "the request", seen.Host+" "+seen.Target, host+" "+target)
			}
		}
	})

	t.Run("a path that origins could read as another route's is refused", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		for _, target := range []string{"/admin/..%2fx", `/admin/x/..\..\y`, "/admin/..;/x", "/x%2f..%2fadmin", `/x\..\admin`, "/x/..;a/admin"} {
			checkEdgeError(t, c.ask("app.test", target), 400, "http_request_error")
		}
	})

	t.Run("origin_path", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		for target, want := range map[string]string{
			"/app/a/B%2Fc?q=/../": "/v1/a/B%2Fc?q=/../", "/app/": "/v1/", "/exact?q": "/v1/?q", "/root/a/b": "/a/b", "/root//evil.test": "/evil.test",
			"/app/../app/a": "/v1/a", "/app/a/../../app/b": "/v1/b", "/app/a/%2e%2e/b": "/v1/b", "/app/a/..;/": "/v1/", "/app/..%2fapp%2fa": "/v1/a",
		} {
			checkSame(t, target, c.sight("app.test", target).Target, want)
		}
	})

	t.Run("respond", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		c.send("HEAD /moved HTTP/1.1\r\nHost: app.test\r\n\r\n")
		checkSame(t, "the length for HEAD", c.response(http.MethodHead).ContentLength, 4)
		r := c.ask("app.test", "/empty")
		checkSame(t, "no content", fmt.Sprint(r.StatusCode, r.Header["Content-Length"]), "204 []")
		c.send("POST /moved HTTP/1.1\r\nHost: app.test\r\nContent-Length: 2\r\n\r\nhi")
		r = c.reply()
		checkSame(t, "the answer", fmt.Sprint(r.StatusCode, r.Header["Location"], r.Header["Content-Type"], r.Text), "301 [/there] [text/plain; charset=utf-8]gone")
		response, err := e.client(true).Head("https://app.test/moved")
		checkSame(t, "the length for HEAD on HTTP/2", readReply(t, response, err).ContentLength, 4)
	})

	t.Run("https_redirect", func(t *testing.T) {
		_, plainPort, _ := net.SplitHostPort(e.HTTP)
		_, securePort, _ := net.SplitHostPort(e.HTTPS)
		for host, want := range map[string]string{"app.test": "app.test", "app.test:80": "app.test", "app.test:" + plainPort: "app.test:" + securePort} {
			r := rawDial(t, e.HTTP).ask(host+"\r\nX-Forwarded-Proto: https", "/safe/%41?q=1")
			checkSame(t, host, fmt.Sprint(r.StatusCode, r.Header["Location"]), "307 [https://"+want+"/safe/%41?q=1]")
		}
		checkSame(t, "over HTTPS", sighted(t, e.get("https://app.test/safe/a")).Target, "/safe/a")
	})

	t.Run("max_body", func(t *testing.T) {
		for _, http2 := range []bool{false, true} {
			client := e.client(http2)
			for _, size := range []int{10, 11} {
				text := strings.Repeat("x", size)
				declared, chunked := strings.NewReader(text), io.MultiReader(strings.NewReader(text))
				for _, body := range []io.Reader{declared, chunked} {
					response, err := client.Post("https://app.test/small", "text/plain", body)
					if r := readReply(t, response, err); size == 10 {
						checkSame(t, "the body's size", sighted(t, r).BodyBytes, 10)
					} else {
						checkEdgeError(t, r, 413, "http_request_error")
					}
				}
			}
		}
		c := rawDial(t, e.HTTP)
		c.send("PUT /small HTTP/1.1\r\nHost: app.test\r\nExpect: 100-continue\r\nContent-Length: 1000000\r\n\r\n")
		checkEdgeError(t, c.reply(), 413, "http_request_error")
	})
}

func TestForwardingHeaders(t *testing.T) {
	t.Parallel()
	origin := newWitness(t, "app")
	tenant := fmt.Sprintf("{name: app, domains: app.test, origins: %q}", origin.URL)
	const claims = "app.test:8\r\nX-Forwarded-For: 192.0.2.1\r\nx-forwarded-for: 192.0.2.2\r\nX-Forwarded-Proto: https\r\n" +
		"X-Forwarded-Host: front.test\r\nX-Request-Id: mine\r\nForwarded: for=192.0.2.1\r\nX-Real-IP: 192.0.2.1\r\nX-Forwarded-Port: 443\r\n" +
		"X_Forwarded_For: 192.0.2.3\r\nX-Bulkhead-Probe: 1\r\nVia: 1.1 front"
	// forwarded checks the request's identifier, and returns the rest of what the origin saw.
	forwarded := func(t *testing.T, r reply) string {
		t.Helper()
		seen := sighted(t, r)
		checkSame(t, "the client's identifier", fmt.Sprint(r.Header["X-Request-Id"]), fmt.Sprint(seen.Header["X-Request-Id"]))
		seen.Header.Del("X-Request-Id")
		seen.Header.Del("User-Agent")
		checkSame(t, "edge ids", len(seen.Header["X-Edge-Id"]), 1)
		seen.Header.Del("X-Edge-Id")
		return fmt.Sprint(seen.Host, " ", seen.Header)
	}

	t.Run("from a client", func(t *testing.T) {
		e := startEdge(t, tenant, "--trusted-proxies", "192.0.2.0/24")
		c := rawDial(t, e.HTTP)
		first, second := c.ask(claims, "/"), c.ask(claims, "/")
		checkSame(t, "HTTP/1.1", forwarded(t, first),
			"app.test:8 map[Via:[1.1 front 1.1 bulkhead] X-Forwarded-For:[127.0.0.1] X-Forwarded-Host:[app.test:8] X-Forwarded-Proto:[http]]")
		if id := first.Header.Get("X-Request-Id"); id == second.Header.Get("X-Request-Id") || len(id) < 16 {
			t.Errorf("the identifier %q is not the request's own", id)
		}
		response, err := e.client(true).Get("https://app.test/")
		checkSame(t, "HTTP/2", forwarded(t, readReply(t, response, err)),
			"app.test map[Via:[2.0 bulkhead] X-Forwarded-For:[127.0.0.1] X-Forwarded-Host:[app.test] X-Forwarded-Proto:[https]]")
		checkEdgeError(t, c.ask("app.test"+strings.Repeat("\r\nVia: 1.1 bulkhead", 8), "/"), 502, "proxy_loop_detected")
	})

	t.Run("from a trusted proxy", func(t *testing.T) {
		e := startEdge(t, strings.Replace(tenant, "}", ", routes: {paths: /safe, https_redirect: true}}", 1), "--trusted-proxies", "127.0.0.0/8")
		c := rawDial(t, e.HTTP)
		r := c.ask(claims, "/safe")
		checkSame(t, "the identifier", r.Header.Get("X-Request-Id"), "mine")
		checkSame(t, "its claims", forwarded(t, r), "app.test:8 map[Forwarded:[for=192.0.2.1] Via:[1.1 front 1.1 bulkhead] "+
			"X-Forwarded-For:[192.0.2.1, 192.0.2.2, 127.0.0.1] X-Forwarded-Host:[front.test] X-Forwarded-Port:[443] X-Forwarded-Proto:[https] X-Real-Ip:[192.0.2.1]]")
		checkSame(t, "empty claims", forwarded(t, c.ask("app.test\r\nX-Forwarded-For:\r\nX-Forwarded-Host:\r\nX-Forwarded-Proto:\r\nX-Request-Id:", "/")),
			"app.test map[Via:[1.1 bulkhead] X-Forwarded-For:[127.0.0.1] X-Forwarded-Host:[app.test] X-Forwarded-Proto:[http]]")
	})
}
