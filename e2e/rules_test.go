package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// rulesOrigin answers with a digest of the request's body, or as the path says.
func rulesOrigin(t *testing.T, cached *atomic.Int64) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("X-Origin", "yes"); r.URL.Path {
		case "/cached":
			cached.Add(1)
			w.Header().Set("Cache-Control", "max-age=600")
			_, _ = io.WriteString(w, strings.Repeat("cached ", 1<<15))
		case "/missing":
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(http.StatusNotFound)
			_, _ = w.Write(make([]byte, 100<<10))
		case "/socket":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhello")
			_ = conn.Close()
		default:
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(w, "%s %s %x", r.Host, r.Header.Get("X-Found"), sha256.Sum256(body))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const rulesTenant = `
name: ruled
domains: ruled.test
origin_groups:
  default: {origins: {url: %q, host_header: inner}}
  dead: {origins: %q}
routes:
  - {rule_sets: site}
  - {paths: /cached, cache: true, rule_sets: site}
  - {paths: /small, max_body: 10B, rule_sets: site}
rule_sets:
  site:
    - then: [{response_header: {set: X-Who, value: "{http_req_arg_who}{http_req_header_x-who}"}}, {response_header: {append: X-Origin, value: "!"}}]
    - {name: dead, when: {field: path, equals: /dead}, then: {origin_group: dead}}
    - {when: {field: path, equals: /host}, then: {request_header: {set: Host, value: chosen}}}
    - {when: {field: body, contains: needle}, then: {request_header: {set: X-Found, value: found}}}
    - {when: {field: post_arg, name: user, equals: root}, then: {respond: {status: 403}}}
error_pages:
  - {status: [403, 413, 5xx], file: error.html}
  - {status: 404, body: "lost {url_path}", origin: true}
---
name: moved
domains: moved.test
routes: {rule_sets: away}
rule_sets: {away: {when: {field: method, equals: GET}, then: {redirect: {status: 308, host: ruled.test}}}}
limits: {requests_per_second: 5}
error_pages: {status: 429, body: slow down}
`

func TestRules(t *testing.T) {
	t.Parallel()
	var cached atomic.Int64
	log := filepath.Join(t.TempDir(), "access.log")
	e := newEdge(t, "--access-log", log)
	e.write("error.html", "<p>{status} {request_id}</p>")
	e.write("tenants.yaml", fmt.Sprintf(rulesTenant, rulesOrigin(t, &cached), refusingOrigin(t)))
	e.start()
	isPage := func(t *testing.T, r reply, status int) {
		t.Helper()
		same(t, "the page", fmt.Sprint(r.StatusCode, r.Text), fmt.Sprintf("%d<p>%[1]d %s</p>", status, r.Header.Get("X-Request-Id")))
	}

	t.Run("bodies", func(t *testing.T) {
		filler := strings.Repeat("0123456789abcdef", 4096)
		for _, http2 := range []bool{false, true} {
			client := e.client(http2)
			for _, c := range []struct{ body, found string }{
				{"a needle", "found"}, {"hay", ""}, {filler[6:] + "needle", "found"}, {filler[5:] + "needle", ""}, {"needle" + strings.Repeat(filler, 5), "found"},
			} {
				for _, body := range []io.Reader{strings.NewReader(c.body), iotest.HalfReader(bytes.NewBufferString(c.body))} {
					response, err := client.Post("https://ruled.test/", "text/plain", body)
					same(t, "what the origin got", readReply(t, response, err).Text, fmt.Sprintf("inner %s %x", c.found, sha256.Sum256([]byte(c.body))))
				}
			}
		}
	})
	t.Run("a body that waits for 100", func(t *testing.T) {
		conn := rawDial(t, e.HTTP)
		post := func(target, body string) {
			conn.send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: ruled.test\r\nExpect: 100-continue\r\n"+
				"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n", target, len(body)))
		}
		for _, body := range []string{"needle", "user=root", "needle"} {
			post("/", body)
			same(t, "the interim status", conn.response("POST").StatusCode, 100)
			if conn.send(body); body == "needle" {
				holds(t, conn.reply().Text, "found")
			} else {
				isPage(t, conn.reply(), 403)
			}
		}
		post("/small", "more than ten bytes")
		r := conn.reply()
		isPage(t, r, 413)
		same(t, "a rule's header", r.Header.Get("X-Origin"), "!")
	})
	t.Run("hits get their own headers", func(t *testing.T) {
		conn, asked := rawDial(t, e.HTTP), 0
		testkit.Eventually(t, "a request is a hit", func() bool {
			asked++
			r := conn.ask(fmt.Sprint("ruled.test\r\nX-Who: ", asked), "/cached")
			same(t, "the headers", fmt.Sprint(r.Header["X-Who"], r.Header["X-Origin"], len(r.Text)), fmt.Sprintf("[%d] [yes!] %d", asked, 7<<15))
			return cached.Load() < int64(asked)-1
		})
	})
	t.Run("errors", func(t *testing.T) {
		conn := rawDial(t, e.HTTP)
		r := conn.ask("ruled.test", "/dead?who=a%0d%0aSet-Cookie:%20b")
		isPage(t, r, 502)
		holds(t, r.Header.Get("Proxy-Status"), "connection_refused")
		if r.Header.Get("X-Who") == "" || r.Header["Set-Cookie"] != nil {
			t.Errorf("got %v", r.Header)
		}
		same(t, "the logged rules", awaitLogged(t, log, r)["rules"], "site/1,site/dead")
		r = conn.ask("ruled.test", "/missing")
		same(t, "an origin's error", fmt.Sprint(r.StatusCode, r.Text, r.Header["Content-Encoding"], r.Header["X-Origin"]), "404lost missing[] [yes!]")
		holds(t, conn.ask("ruled.test", "/host").Text, "chosen ")
	})
	t.Run("a switch of protocols", func(t *testing.T) {
		conn := rawDial(t, e.HTTP)
		conn.send("GET /socket?who=me HTTP/1.1\r\nHost: ruled.test\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		holds(t, conn.head(), " 101 ", "X-Who: me\r\n")
		conn.expect("hello")
	})
	t.Run("no origin", func(t *testing.T) {
		conn := rawDial(t, e.HTTP)
		r := conn.ask("moved.test", "/a?b")
		same(t, "the redirect", fmt.Sprint(r.StatusCode, r.Header.Get("Location")), "308http://ruled.test/a?b")
		conn.send("DELETE / HTTP/1.1\r\nHost: moved.test\r\n\r\n")
		checkEdgeError(t, conn.reply(), 404, "destination_not_found")
		testkit.Eventually(t, "the limit is reached", func() bool { r = conn.ask("moved.test", "/"); return r.StatusCode == 429 })
		same(t, "the refusal", r.Text+r.Header.Get("Retry-After"), "slow down1")
	})
}
