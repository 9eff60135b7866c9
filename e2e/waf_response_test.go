package e2e

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/crstest"
)

const leakyTenant = `
name: leaky
domains: leaky.test
origins: %q
routes:
  - {paths: /*}
  - {paths: /cached/*, cache: true, compress: true}
  - {paths: /watched/*, waf: {mode: detect}}
  - {paths: /flagged/*, waf: {managed: {responses: true, do: log}}}
  - {paths: /unseen/*, waf: {managed: owasp}}
  - {paths: /challenged/*, waf: {managed: {responses: true, do: challenge}, block_response: {status: 502, body: withheld}}}
waf:
  managed: {responses: true}
  rules: {name: staff, when: {field: path, begins_with: /staff/}, do: allow}
---
`

const leak = "You have an error in your SQL syntax; check the manual that corresponds to your MySQL server version"

var longPage = strings.Repeat("a plain page\n", 20_000)

// leakyOrigin answers by the last part of the path. Its streams last until their clients leave.
func leakyOrigin(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	w.Header().Set("Cache-Control", "max-age=600")
	stream := func(text string) {
		_, _ = io.WriteString(w, text+"\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	text := leak
	switch filepath.Base(r.URL.Path) {
	case "long":
		text = longPage
	case "late":
		text = longPage + leak
	case "codings":
		text = r.Header.Get("Accept-Encoding")
	case "image":
		w.Header().Set("Content-Type", "image/png")
	case "paused":
		_ = http.NewResponseController(w).Flush()
	case "gzip":
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = io.WriteString(packer, leak+longPage)
		_ = packer.Close()
		return
	case "events":
		w.Header().Set("Content-Type", "text/event-stream")
		stream(leak)
	case "stalled":
		stream("so far")
	case "stalled-leak":
		stream(leak)
	}
	_, _ = io.WriteString(w, text)
}

func TestResponsesAreInspected(t *testing.T) {
	t.Parallel()
	cases, err := crstest.Load(func(file string) bool {
		return strings.Contains(file, "/9421") || strings.Contains(file, "/9511") || strings.Contains(file, "/9501")
	})
	testkit.Check(t, err)
	origin, reflecting := httptest.NewServer(http.HandlerFunc(leakyOrigin)), httptest.NewServer(http.HandlerFunc(crstest.Origin))
	t.Cleanup(origin.Close)
	t.Cleanup(reflecting.Close)
	log := filepath.Join(t.TempDir(), "access.log")
	e := startEdge(t, fmt.Sprintf(leakyTenant, origin.URL)+crstest.Tenant(cases, reflecting.URL), "--access-log", log)
	const site = "https://leaky.test"

	t.Run("verdicts", func(t *testing.T) {
		const blocked = "403 blocked 951230 response_body"
		for _, c := range [][3]string{
			{"/leak", blocked}, {"/paused", blocked}, {"/gzip", blocked}, {"/stalled-leak", blocked},
			{"/cached/leak", blocked}, {"/cached/leak", blocked},
			{"/challenged/leak", "502 blocked 951230", "withheld"},
			{"/long", "200 passed", longPage}, {"/late", "200 passed", longPage + leak}, {"/image", "200 passed", leak},
			{"/cached/long", "200 passed", longPage}, {"/cached/long", "200 passed", longPage},
			{"/watched/leak", "200 detected 951230", leak}, {"/staff/leak", "200 allowed", leak}, {"/unseen/leak", "200 passed", leak},
		} {
			r := e.browse(site+c[0], nil)
			line := awaitLogged(t, log, r)
			holds(t, fmt.Sprint(c[0], " ", r.StatusCode, " ", line["waf"], " ", line["waf_rule"], " ", line["waf_field"]), c[1])
			if c[2] != "" && r.Text != c[2] || c[2] == "" && strings.Contains(r.Text, "SQL") {
				t.Errorf("%s: got %.80q, of %d bytes", c[0], r.Text, len(r.Text))
			}
		}
		same(t, "the blocks", e.scrape()[`bulkhead_waf_requests_total{result=blocked}`], 7)
	})
	t.Run("a flagged request that goes on", func(t *testing.T) {
		for _, path := range []string{"/watched/leak", "/flagged/leak"} {
			line := awaitLogged(t, log, e.browse(site+path+injection, nil))
			holds(t, fmt.Sprint(line["status"], " ", line["waf_rule"]), "200 942100")
			holds(t, fmt.Sprint(line["waf_matches"]), "951230")
		}
	})
	t.Run("the request line as it was sent", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		c.send("GET http://leaky.test HTTP/1.1\r\nHost: leaky.test\r\n\r\n")
		holds(t, fmt.Sprint(awaitLogged(t, log, c.reply())["waf_matches"]), "920100")
	})
	t.Run("codings", func(t *testing.T) {
		same(t, "a browser's", e.browse(site+"/codings", nil, "Accept-Encoding", "gzip, deflate, br, zstd").Text, "gzip, deflate")
		same(t, "none that is read", e.browse(site+"/codings", nil, "Accept-Encoding", "br").Text, "identity")
		for range 2 { // the second is the stored variant
			r := e.browse(site+"/cached/long", nil, "Accept-Encoding", "gzip")
			unpacker, err := gzip.NewReader(strings.NewReader(r.Text))
			testkit.Check(t, err)
			text, err := io.ReadAll(unpacker)
			same(t, "the edge's own compression", err == nil && string(text) == longPage, true)
		}
	})
	t.Run("streams", func(t *testing.T) {
		for url, want := range map[string]string{site + "/events": leak, "http://leaky.test/cached/stalled": "so far"} {
			response, err := e.client(true).Get(url)
			testkit.Check(t, err)
			line, _ := bufio.NewReader(response.Body).ReadString('\n')
			_ = response.Body.Close()
			same(t, url, line, want+"\n")
		}
	})
	t.Run("regression cases", func(t *testing.T) {
		var outcomes []*crstest.Outcome
		for i := 0; i < len(cases); i += 5 {
			o, err := crstest.Send(e.HTTP, &cases[i].Stages[0], time.Minute)
			testkit.Check(t, err)
			outcomes = append(outcomes, &o)
		}
		testkit.Eventually(t, "all are logged", func() bool { return crstest.CompleteFromLog(log, outcomes) })
		for i, o := range outcomes {
			if c := cases[5*i]; !o.Meets(c.Stages[0].Expect) {
				t.Errorf("%s: got %+v, want %+v", c.Name, *o, c.Stages[0].Expect)
			}
		}
	})
}
