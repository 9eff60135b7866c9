package action

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// words draws one of the likely texts, or now and then pieces that could break a head.
func words(t *rapid.T, likely ...string) string {
	if rapid.IntRange(0, 7).Draw(t, "kind") < 7 {
		return rapid.SampledFrom(likely).Draw(t, "word")
	}
	pieces := append([]string{"\r\n", "\n", "\r", "\x00", "\t", " ", ":", "?", "#", "é", "\xff", "\x7f", "HTTP/1.1"}, likely...)
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3).Draw(t, "pieces"), "")
}

// meddle is a script that makes a few changes, of any kind, to anything but x-kept.
func meddle(t *rapid.T, e *sandbox.Event) {
	pair := func() sandbox.Pair {
		return sandbox.Pair{
			Name:  words(t, "x-a", "X-A", "x_a", "Host", "set-cookie", "etag", "Content-Length", "transfer-encoding", "x-edge-id"),
			Value: words(t, "1", "b.test", "chunked", ""),
		}
	}
	for range rapid.IntRange(0, 3).Draw(t, "changes") {
		rapid.SampledFrom([]func(){
			func() { e.Method = words(t, "POST", "HEAD", "CONNECT") },
			func() { e.URI = words(t, "/", "/a b") },
			func() { e.Query = words(t, "", "a=1") },
			func() { e.Headers = append(e.Headers, pair()) },
			func() { e.ResponseHeaders = append(e.ResponseHeaders, pair()) },
			func() { e.Cookies = append([]string{words(t, "a=1")}, e.Cookies...) },
			func() {
				e.Status = rapid.SampledFrom([]int{-1, 0, 100, 200, 204, 205, 304, 404, 1000}).Draw(t, "status")
			},
			func() { e.Body, e.HasBody = words(t, "text", ""), true },
		}).Draw(t, "change")()
	}
}

// checkLines holds a header to what any protocol allows, and to the lines that no script has touched.
func checkLines(t *rapid.T, header message.Header, untouched ...string) (text string) {
	for _, f := range header {
		valid := httpguts.ValidHeaderFieldName(string(f.Name)) && httpguts.ValidHeaderFieldValue(string(f.Value))
		if !valid || len(message.TrimSpace(f.Value)) != len(f.Value) || len(message.Header{f}.EndToEnd()) == 0 {
			t.Fatalf("a header has %q: %q", f.Name, f.Value)
		}
		text += fmt.Sprintf("%s: %s\r\n", f.Name, f.Value)
	}
	for _, lines := range untouched {
		if !strings.Contains(text, lines) {
			t.Fatalf("%q is not in %q", lines, text)
		}
	}
	return text
}

const keptLines = "X-Kept: caf\xe9\r\nx-KEPT: 2\r\n"

func checkRequest(t *rapid.T, c *Chain, r *message.Request) {
	changes := c.Edit(r)
	target, host := c.event.URI+"?"+c.event.Query, r.Host
	if changes.Host != nil {
		host = changes.Host
	}
	if failure := message.CheckTarget(r.Method, []byte(target)); failure != nil || r.Is("HEAD") || r.Header.Get(message.EdgeID) != nil {
		t.Fatalf("the origin gets %q %q, with %q: %v", r.Method, target, r.Header, failure)
	}
	in := bufio.NewReader(strings.NewReader(fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", r.Method, target, host, checkLines(t, r.Header, keptLines))))
	if got, err := http.ReadRequest(in); err != nil || got.RequestURI != target || got.Host != string(host) || in.Buffered() > 0 {
		t.Fatalf("the origin reads %v, %v", got, err)
	}
}

func checkResponse(t *rapid.T, c *Chain) {
	response := message.Response{
		Status: rapid.SampledFrom([]int{200, 204, 206, 304, 500}).Draw(t, "origin's status"), Length: 5,
		Header: headerOf("X-Kept", "caf\xe9", "x-KEPT", "2", "ETag", `"e"`, "SET-COOKIE", "k=\xe9"),
	}
	own := []byte("hello")
	if message.Bodiless(&message.Request{}, response.Status) {
		own = []byte{}
	}
	body, _ := c.Response(&response)
	if body == nil {
		body = own
	}
	checkLines(t, response.Header, keptLines, "SET-COOKIE: k=\xe9\r\n")
	response.Length = max(response.Length, 0)
	in := bufio.NewReader(bytes.NewReader(h1.AppendClosing(nil, &response, body)))
	got, err := http.ReadResponse(in, nil)
	if err != nil {
		t.Fatal(err)
	}
	if read, err := io.ReadAll(got.Body); err != nil || got.StatusCode < 200 || got.StatusCode > 599 || !bytes.Equal(read, body) || in.Buffered() > 0 {
		t.Fatalf("the client reads %v with %q, %v", got, read, err)
	}
}

func oneValidMessageEachWay(t *rapid.T) {
	scene := sceneOf(headerOf("X-A", "0", "X-Kept", "caf\xe9", "x-KEPT", "2"))
	c := begin(&stand{script: func(e *sandbox.Event) *sandbox.Failure { meddle(t, e); return nil }}, scene, newAction("a"), newAction("b"))
	if e, _ := c.Request(); contract.Answers(e) {
		if checkLines(t, c.Answer(nil)); e.Status < 200 || e.Status > 599 || contract.Bodiless(e.Status) && e.Body != "" {
			t.Fatalf("the answer is %d, with %q", e.Status, e.Body)
		}
	} else {
		checkRequest(t, c, scene.Request)
	}
	checkResponse(t, c)
}

func TestWhateverScriptsReturnMakesOneValidMessage(t *testing.T) {
	rapid.Check(t, oneValidMessageEachWay)
}

func FuzzWhatScriptsReturn(f *testing.F) { f.Fuzz(rapid.MakeFuzz(oneValidMessageEachWay)) }
