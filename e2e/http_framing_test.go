package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	const post, get = "POST / HTTP/1.1\r\nHost: @\r\n", "GET / HTTP/1.1\r\nHost: @\r\n"
	scenes := map[string]scene{}
	for name, c := range map[string]struct {
		request string
		status  int
	}{
		"length and chunks":   {post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
		"two lengths":         {post + "Content-Length: 0\r\nContent-Length: 5\r\n\r\n", 400},
		"a list of lengths":   {post + "Content-Length: 0, 0\r\n\r\n", 400},
		"a signed length":     {post + "Content-Length: +0\r\n\r\n", 400},
		"an endless length":   {post + "Content-Length: 18446744073709551616\r\n\r\n", 400},
		"chunked twice":       {post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", 400},
		"chunked not last":    {post + "Transfer-Encoding: chunked, gzip\r\n\r\n", 400},
		"another coding":      {post + "Transfer-Encoding: gzip, chunked\r\n\r\n", 501},
		"chunks in 1.0":       {"POST / HTTP/1.0\r\nHost: @\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
		"space before colon":  {post + "Transfer-Encoding : chunked\r\n\r\n", 400},
		"a folded line":       {get + "X: a\r\n b\r\n\r\n", 400},
		"a bare LF":           {get + "X: a\nY: b\r\n\r\n", 400},
		"a bare CR":           {get + "X: a\rY: b\r\n\r\n", 400},
		"a NUL":               {get + "X: \x00\r\n\r\n", 400},
		"two hosts":           {get + "Host: @\r\n\r\n", 400},
		"no host":             {"GET / HTTP/1.1\r\n\r\n", 400},
		"a space in the URL":  {"GET /a b HTTP/1.1\r\nHost: @\r\n\r\n", 400},
		"a relative URL":      {"GET a HTTP/1.1\r\nHost: @\r\n\r\n", 400},
		"another version":     {"GET / HTTP/3.0\r\nHost: @\r\n\r\n", 505},
		"CONNECT":             {"CONNECT @:443 HTTP/1.1\r\nHost: @\r\n\r\n", 501},
		"another expectation": {post + "Expect: magic\r\n\r\n", 417},
		"a long URL":          {"GET /" + strings.Repeat("u", 33<<10) + " HTTP/1.1\r\nHost: @\r\n\r\n", 414},
		"an endless URL":      {"GET /" + strings.Repeat("u", 80<<10), 414},
		"a large head":        {get + "X: " + strings.Repeat("v", 80<<10) + "\r\n\r\n", 431},
		"many lines":          {get + strings.Repeat("X: v\r\n", 600) + "\r\n", 431},
	} {
		scenes[name] = func(t *testing.T, v visit, origin *rawOrigin) {
			client := v.dial(t)
			client.send(strings.ReplaceAll(c.request, "@", v.host) + v.head("GET /smuggled"))
			r := client.reply()
			same(t, "status", r.StatusCode, c.status)
			holds(t, r.Header.Get("Proxy-Status"), "http_request_error")
			same(t, "after the refusal", client.rest(), "")
			same(t, "connections to the origin", len(origin.Conns), 0)
		}
	}
	for _, chunks := range []string{"g\r\n", "-1\r\n", "0x2\r\nup\r\n", "2\nup\r\n", "2;a\nb\r\nup\r\n", "2\r\nupXX", "10000000000000000\r\n", "0\r\nX\r\n\r\n"} {
		scenes[fmt.Sprintf("chunks %+q", chunks)] = func(t *testing.T, v visit, origin *rawOrigin) {
			client := v.dial(t)
			client.send(v.head("POST /", "Transfer-Encoding: chunked") + chunks + "0\r\n\r\n" + v.head("GET /smuggled"))
			same(t, "status", client.reply().StatusCode, http.StatusBadRequest)
			same(t, "after the refusal", client.rest(), "")
			omits(t, origin.accept(t).rest(), "\n0\r\n", "smuggled")
		}
	}
	playScenes(t, http1Ways[:2], scenes)
}

// fetched is the outcome of a request.
type fetched struct {
	*http.Response
	err error
}

// fetch makes a request in the background, while the test plays the origin.
func (v visit) fetch(t *testing.T, target string) <-chan fetched {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, v.url(target), nil)
	testkit.Check(t, err)
	client, outcome := v.client(), make(chan fetched, 1)
	go func() {
		response, err := client.Do(request)
		outcome <- fetched{response, err}
	}()
	return outcome
}

func TestBadAnswersAre502(t *testing.T) {
	t.Parallel()
	const ok, broken = "HTTP/1.1 200 OK\r\n", "http_protocol_error"
	scenes := map[string]scene{}
	for name, c := range map[string]struct{ answer, cause string }{
		"not HTTP":          {"SSH-2.0-Server\r\n\r\n", broken},
		"a short status":    {"HTTP/1.1 20 OK\r\n\r\n", broken},
		"length and chunks": {ok + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", broken},
		"two lengths":       {ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", broken},
		"another coding":    {ok + "Transfer-Encoding: gzip\r\n\r\n", broken},
		"a bare CR":         {ok + "X: a\rSet-Cookie: b\r\n\r\n", broken},
		"a folded line":     {ok + "X: a\r\n b\r\n\r\n", broken},
		"an unasked switch": {"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", broken},
		"half a head":       {ok + "X: a", "http_response_incomplete"},
		"a large head":      {ok + "X: " + strings.Repeat("v", 64<<10), "http_response_header_section_size"},
	} {
		scenes[name] = func(t *testing.T, v visit, origin *rawOrigin) {
			outcome := v.fetch(t, "/")
			server := origin.accept(t)
			server.head()
			server.send(c.answer)
			_ = server.Close()
			got := testkit.Receive(t, "the answer", outcome)
			r := readReply(t, got.Response, got.err)
			same(t, "status", r.StatusCode, http.StatusBadGateway)
			holds(t, r.Header.Get("Proxy-Status"), c.cause)
		}
	}
	playScenes(t, []way{plainWay, http2Ways[1]}, scenes)
}

func TestACutBodyNeverLooksWhole(t *testing.T) {
	t.Parallel()
	const chunked = "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf"
	scenes := map[string]scene{}
	for name, c := range map[string]struct {
		start, rest string
		reset       bool
	}{
		"counted":        {start: "Content-Length: 8\r\n\r\nhalf"},
		"between chunks": {start: chunked, rest: "\r\n"},
		"in the trailer": {start: chunked, rest: "\r\n0\r\nX: y\r\n"},
		"a bad chunk":    {start: chunked, rest: "\r\nzz\r\n0\r\n\r\n"},
		"reset":          {start: "\r\nhalf", reset: true},
	} {
		cut := func(t *testing.T, server *rawConn, body io.Reader) {
			_, err := io.ReadFull(body, make([]byte, len("half")))
			testkit.Check(t, err)
			if server.send(c.rest); c.reset {
				server.reset()
			}
			_ = server.Close()
			if rest, err := io.ReadAll(body); err == nil || strings.Contains(strings.ToLower(err.Error()), "timeout") {
				t.Fatalf("the body went on with %q and %v, want a failure at once", rest, err)
			}
		}
		scenes[name] = func(t *testing.T, v visit, origin *rawOrigin) {
			outcome := v.fetch(t, "/")
			server := origin.accept(t)
			server.head()
			server.send("HTTP/1.1 200 OK\r\n" + c.start)
			got := testkit.Receive(t, "the answer", outcome)
			testkit.Check(t, got.err)
			if cut(t, server, got.Body); v.http2 {
				return
			}
			client, server, _ := v.pass(t, origin, "GET / HTTP/1.0\r\nHost: "+v.host+"\r\n\r\n")
			server.send("HTTP/1.1 200 OK\r\n" + c.start)
			cut(t, server, client.response(http.MethodGet).Body)
		}
	}
	playScenes(t, everyWay, scenes)
}

func TestInterimAndEarlyAnswers(t *testing.T) {
	t.Parallel()
	const proceed = "HTTP/1.1 100 Continue\r\n\r\n"
	expecting := func(t *testing.T, v visit, origin *rawOrigin) (client, server *rawConn) {
		client, server, head := v.pass(t, origin, v.head("POST /", "Content-Length: 2", "Expect: 100-Continue"))
		holds(t, head, "Expect: 100-continue")
		return client, server
	}
	// final skips the edge's own 100, which a slow machine may have let through.
	final := func(client *rawConn) reply {
		r := client.reply()
		if r.StatusCode == http.StatusContinue {
			return client.reply()
		}
		return r
	}
	playScenes(t, http1Ways, map[string]scene{
		"the origin says 100": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := expecting(t, v, origin)
			server.send(proceed + proceed)
			client.expect(proceed)
			client.send("up")
			server.expect("up")
			server.send(emptyOK)
			same(t, "status", client.reply().StatusCode, http.StatusOK)
		},
		"the origin ignores Expect": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := expecting(t, v, origin)
			client.expect(proceed)
			client.send("up")
			server.expect("up")
			server.send(proceed + emptyOK)
			same(t, "status", client.reply().StatusCode, http.StatusOK)
		},
		"the origin refuses": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := expecting(t, v, origin)
			server.send("HTTP/1.1 400 No\r\nContent-Length: 2\r\n\r\nno")
			r := final(client)
			same(t, "answer", fmt.Sprintln(r.StatusCode, r.Text, r.Close), "400 no true\n")
			same(t, "the origin's input", server.rest(), "")
		},
		"the client does not wait": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("POST /", "Content-Length: 2", "Expect: 100-continue")+"up")
			server.expect("up")
			server.send(emptyOK)
			same(t, "status", final(client).StatusCode, http.StatusOK)
		},
		"an empty Expect asks for nothing": func(t *testing.T, v visit, origin *rawOrigin) {
			_, _, head := v.pass(t, origin, v.head("POST /", "Content-Length: 2", "Expect:"))
			omits(t, head, "expect")
		},
		"103 passes at once": func(t *testing.T, v visit, origin *rawOrigin) {
			const hint = "HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
			client, server, _ := v.pass(t, origin, v.head("GET /"))
			for range 2 {
				server.send(hint)
				client.expect(hint)
			}
			server.send(emptyOK)
			head := client.head()
			holds(t, head, " 200 OK", "X-Request-Id")
			omits(t, head, "link")
		},
		"an answer in the middle of an upload": func(t *testing.T, v visit, origin *rawOrigin) {
			const size = 16 << 20 // more than the sockets hold
			client, server, _ := v.pass(t, origin, v.head("POST /", fmt.Sprint("Content-Length: ", size))+"u")
			server.send("HTTP/1.1 413 Too Much\r\nContent-Length: 2\r\n\r\nno")
			_ = server.Close()
			client.send(strings.Repeat("u", size-1)) // as a client does that reads only afterwards
			r := client.reply()
			same(t, "answer", fmt.Sprintln(r.StatusCode, r.Text), "413 no\n")
		},
	})
}
