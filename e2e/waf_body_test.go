package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestBodiesUnderManagedRules(t *testing.T) {
	t.Parallel()
	digest := func(text, trailer string) string { return fmt.Sprintf("%x %s", sha256.Sum256([]byte(text)), trailer) }
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stream" {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_ = http.NewResponseController(w).Flush()
		}
		text, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, digest(string(text), r.Trailer.Get("X-Sum")))
	}))
	origin.Config.Protocols = new(http.Protocols)
	origin.Config.Protocols.SetHTTP1(true)
	origin.Config.Protocols.SetUnencryptedHTTP2(true)
	origin.Start()
	t.Cleanup(origin.Close)
	const rulesOnBody = "routes: [{paths: /*, rule_sets: [s]}]\nrule_sets: {s: [{when: [{field: body, contains: second}], then: [{respond: {status: 418}}]}]}"
	var tenants []string
	for name, fields := range map[string]string{
		// It has no other traffic, so it is never a big tenant.
		"mover":  "waf: {managed: owasp}",
		"start":  "waf: {managed: {oversize: inspect_start}, rules: [{name: word, when: {field: body, contains: forbidden}, do: block}]}",
		"strict": "waf: {managed: {oversize: block, body_limit: 1KiB}}",
		"blind":  "waf: {managed: {body_limit: 0}}",
		"small":  "waf: {managed: {}}\nroutes: [{paths: /*, max_body: 70KiB}]",
		"calls":  "waf: {managed: {content_types: [application/grpc*]}}",
		"ruled":  rulesOnBody,
		"both":   rulesOnBody + "\nwaf: {rules: [{name: word, when: {field: body, contains: forbidden}, do: block}]}",
		"lax":    "waf: {managed: {oversize: block, overrides: [{rules: 920420, do: off}]}}",
	} {
		tenants = append(tenants, fmt.Sprintf("name: %s\ndomains: %[1]s.test\norigins: %s\n%s\n", name, origin.URL, fields))
	}
	e := startEdge(t, strings.Join(tenants, "---\n"), "--workers", "1", "--shard-size", "1")

	for _, tenant := range tenants {
		host := strings.Fields(tenant)[1] + ".test"
		testkit.Eventually(t, "a certificate for "+host, func() bool {
			conn, err := (&tls.Dialer{Config: e.tlsConfig(host)}).DialContext(t.Context(), "tcp", e.HTTPS)
			return err == nil && conn.Close() == nil
		})
	}

	const attack, asJSON, asParts = "1' or '1'='1' -- ", "application/json", "multipart/form-data; boundary=b"
	padding := func(size int) string { return strings.Repeat("plain text", size/10) }
	upload := func(note string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\n" + note +
			"\r\n--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.txt\"\r\n\r\n" + padding(300_000) + "\r\n--b--\r\n"
	}
	exact := `"` + strings.Repeat("a", 1022) + `"`
	for _, c := range []struct {
		name, tenant, contentType, text string
		status                          int
	}{
		{"small", "start", asJSON, `{"a":"b"}`, 200},
		{"upload", "start", asParts, upload("hello"), 200},
		{"attack before an upload", "start", asParts, upload(attack), 403},
		{"custom rule", "start", asJSON, `["forbidden"]`, 403},
		{"attack after what conditions see", "start", asJSON, `["` + padding(70_000) + `","` + attack + `"]`, 403},
		{"deep", "start", asJSON, strings.Repeat("[", 2000), 403},
		{"at the limit", "strict", asJSON, exact, 200},
		{"over the limit", "strict", asJSON, exact + " ", 403},
		{"no limit", "blind", asJSON, `["` + attack, 200},
		{"over max_body", "small", asParts, upload("hello")[:80_000], 413},
	} {
		for _, way := range []string{"h1", "h1 chunked", "h2", "h2 chunked"} {
			t.Run(c.name+"/"+way, func(t *testing.T) {
				request, err := http.NewRequestWithContext(t.Context(), "POST", "https://"+c.tenant+".test/", strings.NewReader(c.text))
				testkit.Check(t, err)
				request.Header.Set("Content-Type", c.contentType)
				if strings.HasSuffix(way, "chunked") {
					request.ContentLength, request.Trailer = -1, http.Header{"X-Sum": {"sum"}}
				}
				response, err := e.client(way[1] == '2').Do(request)
				r := readReply(t, response, err)
				if checkSame(t, "status", r.StatusCode, c.status); c.status == 200 {
					checkSame(t, "what the origin got", r.Text, digest(c.text, request.Trailer.Get("X-Sum")))
				}
			})
		}
	}

	t.Run("expect", func(t *testing.T) {
		const head = "POST / HTTP/1.1\r\nHost: strict.test\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
		conn := rawDialTLS(t, e.HTTPS, e.tlsConfig("strict.test"))
		conn.send(fmt.Sprintf(head, 2))
		holds(t, conn.head(), " 100 ")
		conn.send("{}")
		checkSame(t, "what the origin got", conn.reply().Text, digest("{}", ""))
		conn.send(fmt.Sprintf(head, 2000))
		holds(t, conn.head(), " 403 ")
	})
	t.Run("hop-by-hop fields", func(t *testing.T) {
		conn := rawDialTLS(t, e.HTTPS, e.tlsConfig("start.test"))
		conn.send("GET / HTTP/1.1\r\nHost: start.test\r\nConnection: ${jndi:ldap://a}\r\n\r\n")
		holds(t, conn.head(), " 403 ")
	})
	t.Run("a body that poses as a stream", func(t *testing.T) {
		for tenant, cause := range map[string]string{"calls": "http_request_error", "start": "http_request_denied"} {
			request, err := http.NewRequestWithContext(t.Context(), "POST", "https://"+tenant+".test/", io.MultiReader(strings.NewReader("a="+attack)))
			testkit.Check(t, err)
			request.Header.Set("Content-Type", "application/grpc")
			response, err := e.client(true).Do(request)
			r := readReply(t, response, err)
			holds(t, r.Header.Get("Proxy-Status"), cause)
		}
	})
	t.Run("rule sets see past a call's first message", func(t *testing.T) {
		for _, tenant := range []string{"ruled", "both"} {
			messages := io.MultiReader(strings.NewReader("\x00\x00\x00\x00\x05first"), strings.NewReader("\x00\x00\x00\x00\x06second"))
			request, err := http.NewRequestWithContext(t.Context(), "POST", "https://"+tenant+".test/", messages)
			testkit.Check(t, err)
			request.Header.Set("Content-Type", "application/grpc")
			response, err := e.client(true).Do(request)
			checkSame(t, tenant, readReply(t, response, err).StatusCode, 418)
		}
	})
	t.Run("a stream is not waited for", func(t *testing.T) {
		for tenant, status := range map[string]int{"calls": 200, "lax": 403} {
			open, feed := io.Pipe()
			request, err := http.NewRequestWithContext(t.Context(), "POST", "https://"+tenant+".test/stream", open)
			testkit.Check(t, err)
			request.Header.Set("Content-Type", "application/grpc")
			response, err := e.client(true).Do(request)
			testkit.Check(t, err)
			checkSame(t, tenant, response.StatusCode, status)
			_, _ = feed.Close(), response.Body.Close()
		}
	})
	t.Run("a body follows a tenant that moves", func(t *testing.T) {
		text := upload("hello")
		conn := rawDialTLS(t, e.HTTPS, e.tlsConfig("mover.test"))
		conn.send(fmt.Sprintf("POST / HTTP/1.1\r\nHost: mover.test\r\nContent-Type: %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", asParts, len(text)))
		holds(t, conn.head(), " 100 ")
		idle := rawDialTLS(t, e.HTTPS, e.tlsConfig("mover.test"))
		if output, status := e.cli("quarantine", "mover"); status != 0 {
			t.Fatal(output)
		}
		hurried := make(chan struct{})
		defer close(hurried)
		go hurryCells(e.Cmd.Process.Pid, hurried)
		testkit.Eventually(t, "the worker to give the tenant up", func() bool { return idle.ask("mover.test", "/").Close })
		conn.send(text)
		r := conn.reply()
		checkSame(t, "what the origin got", r.Text, digest(text, ""))
		checkSame(t, "told to move", r.Close, true)
	})
}

// hurryCells gives a node's threads the usual priority, where it may, until done. On a busy
// machine the lowest leaves a cell no time to compile the rules.
func hurryCells(group int, done <-chan struct{}) {
	for tick := time.Tick(20 * time.Millisecond); ; {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, group, 0)
		select {
		case <-done:
			return
		case <-tick:
		}
	}
}
