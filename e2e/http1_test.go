package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func (c *rawConn) closeWrite() {
	c.t.Helper()
	testkit.Check(c.t, c.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

func bodyText(t *testing.T, body io.Reader) string {
	t.Helper()
	text, err := io.ReadAll(body)
	testkit.Check(t, err)
	return string(text)
}

func TestMessagesPassUnchanged(t *testing.T) {
	t.Parallel()
	playScenes(t, http1Ways, map[string]scene{
		"large cookies": func(t *testing.T, v visit, origin *rawOrigin) {
			cookie := "Cookie: a=" + strings.Repeat("c", 9<<10)
			set := fmt.Sprintf("Set-Cookie: a=%s\r\nSet-Cookie: b=%[1]s\r\n", strings.Repeat("s", 3<<10))
			client, server, head := v.pass(t, origin, v.head("GET /", cookie))
			holds(t, head, cookie+"\r\n")
			server.send("HTTP/1.1 204 No Content\r\n" + set + "\r\n")
			holds(t, client.head(), set)
		},
		"spelling and order": func(t *testing.T, v visit, origin *rawOrigin) {
			const fields = "x-lower: 1\r\nX-UPPER: caf\xe9\r\nx-lower: 2\r\nX-Empty: \r\n"
			client, server, head := v.pass(t, origin, v.head("PROPFIND /", strings.TrimSuffix(fields, "\r\n")))
			holds(t, head, "PROPFIND / HTTP/1.1\r\n", fields)
			server.send("HTTP/1.1 299 Quite Fine\r\n" + fields + "Content-Length: 0\r\n\r\n")
			holds(t, client.head(), "HTTP/1.1 299 Quite Fine\r\n"+fields, "\r\nDate: ")
		},
		"hop-by-hop fields": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, head := v.pass(t, origin, v.head("GET /", "Connection: X-Hop, cookie, X-Forwarded-For", "X-Hop: 1", "Cookie: a=1",
				"Keep-Alive: 5", "Proxy-Connection: x", "Proxy-Authorization: x", "TE: gzip", "Upgrade: x", "Transfer_Encoding: chunked", "X-End: 1"))
			omits(t, head, "hop", "cookie", "keep-alive", "proxy-", "\nte:", "upgrade", "chunked", "connection")
			holds(t, head, "X-End: 1", "X-Forwarded-For: 127.0.0.1")
			server.send("HTTP/1.1 204 \r\nConnection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=9\r\nProxy-Authenticate: x\r\nUpgrade: h2\r\nX-End: 1\r\n\r\n")
			head = client.head()
			omits(t, head, "hop", "keep-alive", "proxy-", "upgrade")
			holds(t, head, "X-End: 1")
		},
		"validators, ranges and encodings": func(t *testing.T, v visit, origin *rawOrigin) {
			for _, c := range []struct{ ask, status, fields, body string }{
				{"Accept: text/plain", "200 OK", `ETag: "a"`, "plain text"},
				{"Accept-Encoding: gzip", "200 OK", "ETag: W/\"a\"\r\nContent-Encoding: gzip", "\x1f\x8b\x08 as sent"},
				{"Range: bytes=0-4\r\nIf-Range: \"a\"\r\nAccept-Encoding: gzip", "206 Partial Content", "ETag: \"a\"\r\nContent-Range: bytes 0-4/10", "plain"},
				{`If-None-Match: W/"a"`, "304 Not Modified", `ETag: W/"a"`, ""},
			} {
				client, server, head := v.pass(t, origin, v.head("GET /", c.ask))
				holds(t, head, c.ask+"\r\n")
				same(t, "Accept-Encoding lines", strings.Count(head, "Accept-Encoding"), strings.Count(c.ask, "Accept-Encoding"))
				start := "HTTP/1.1 " + c.status + "\r\nVary: Accept-Encoding\r\n" + c.fields + "\r\n"
				server.send(fmt.Sprintf("%sConnection: close\r\nContent-Length: %d\r\n\r\n%s", start, len(c.body), c.body))
				head = client.head()
				holds(t, head, start)
				same(t, "Content-Encoding lines", strings.Count(head, "Content-Encoding"), strings.Count(start, "Content-Encoding"))
				client.expect(c.body)
			}
		},
		"trailers": func(t *testing.T, v visit, origin *rawOrigin) {
			client := v.dial(t)
			client.send(v.head("POST /", "Transfer-Encoding: chunked", "TE: trailers") + "2 ;x=y\r\nup\r\n0\r\nX-Sum: 1\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n")
			server := origin.accept(t)
			request := server.request()
			same(t, "body", bodyText(t, request.Body), "up")
			same(t, "TE", request.Header.Get("TE"), "trailers")
			same(t, "trailer", fmt.Sprint(request.Trailer), "map[X-Sum:[1]]")
			server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ndown\r\n0\r\nX-Sum: 2\r\n\r\n")
			r := client.reply()
			same(t, "answer", r.Text+fmt.Sprint(r.Trailer), "downmap[X-Sum:[2]]")
		},
		"bodiless answers that claim a body": func(t *testing.T, v visit, origin *rawOrigin) {
			client := v.dial(t)
			for _, c := range []struct{ method, answer string }{
				{"HEAD", "200 OK\r\nTransfer-Encoding: chunked"}, {"GET", "304 Not Modified\r\nTransfer-Encoding: chunked"},
				{"HEAD", "200 OK\r\nContent-Length: 7"}, {"GET", "304 Not Modified\r\nContent-Length: 7"},
				{"GET", "204 No Content\r\nTransfer-Encoding: chunked"}, {"GET", "200 OK\r\nContent-Length: 0"},
			} {
				client.send(v.head(c.method + " /"))
				server := origin.accept(t)
				server.head()
				server.send("HTTP/1.1 " + c.answer + "\r\nConnection: close\r\n\r\n")
				head := client.head()
				same(t, "status", head[:12], "HTTP/1.1 "+c.answer[:3])
				same(t, "length kept", strings.Contains(head, "Content-Length: 7"), strings.HasSuffix(c.answer, "7"))
			}
		},
		"absolute form": func(t *testing.T, v visit, origin *rawOrigin) {
			_, _, head := v.pass(t, origin, "GET http://"+v.host+"?q HTTP/1.1\r\nHost: other.test\r\n\r\n")
			holds(t, head, "GET /?q HTTP/1.1\r\nHost: "+v.host+"\r\n")
			omits(t, head, "other.test")
		},
		"an answer that ends with its connection": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("GET /"))
			server.send("HTTP/1.0 200 OK\nX-Old: 1\n\nall of it")
			server.closeWrite()
			r := client.reply()
			same(t, "answer", fmt.Sprint(r.Text, r.Close, r.Header["X-Old"]), "all of itfalse [1]")
		},
	})
}

func TestHTTP1Connections(t *testing.T) {
	t.Parallel()
	playScenes(t, http1Ways, map[string]scene{
		"1.0 gets no chunks and no interim answers": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, "GET / HTTP/1.0\r\nHost: "+v.host+"\r\nConnection: keep-alive\r\n\r\n")
			server.send("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX: y\r\n\r\n")
			holds(t, client.head(), " 200 OK", "Connection: close")
			same(t, "body", bodyText(t, client.In), "hi")
		},
		"1.0 stays open only if asked": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, "GET / HTTP/1.0\r\nHost: "+v.host+"\r\nConnection: Keep-Alive\r\n\r\n")
			server.send(emptyOK)
			holds(t, client.head(), "Connection: keep-alive")
			client.send("GET / HTTP/1.0\r\nHost: " + v.host + "\r\n\r\n")
			server.head()
			server.send(emptyOK)
			holds(t, client.rest(), " 200 OK", "Connection: close")
		},
		"pipelining": func(t *testing.T, v visit, origin *rawOrigin) {
			client := v.dial(t)
			client.send(v.head("POST /0", "Content-Length: 3") + "one\r\n" + v.head("GET /1") +
				v.head("PUT /2", "Content-Length: 3") + "two" + v.head("GET /3", "Connection: close") + v.head("GET /never"))
			server := origin.accept(t)
			for _, want := range []string{"/0one", "/1", "/2two", "/3"} {
				request := server.request()
				same(t, "request", request.RequestURI+bodyText(t, request.Body), want)
				server.send(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(want), want))
				same(t, "answer", client.reply().Text, want)
			}
			same(t, "after the close", client.rest(), "")
		},
		"a half-closed client is answered": func(t *testing.T, v visit, origin *rawOrigin) {
			client := v.dial(t)
			client.send(v.head("GET /"))
			client.closeWrite()
			server := origin.accept(t)
			server.head()
			server.send(emptyOK)
			holds(t, client.rest(), " 200 OK")
		},
		"a client that resets cancels the request": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("GET /"))
			client.reset()
			same(t, "the origin's input", server.rest(), "")
		},
		"an unfinished upload stays unfinished": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("POST /", "Transfer-Encoding: chunked")+"2\r\nup\r\n")
			server.expect("2\r\nup\r\n")
			client.closeWrite()
			same(t, "the origin's input", server.rest(), "")
			same(t, "status", client.reply().StatusCode, http.StatusBadRequest)
		},
		"no switch to HTTP/2": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, head := v.pass(t, origin, v.head("GET /", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAA"))
			omits(t, head, "h2c", "settings")
			server.send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
			same(t, "status", client.reply().StatusCode, http.StatusBadGateway)
		},
	})
}

func TestPooledOriginConnections(t *testing.T) {
	t.Parallel()
	// pooled leaves one idle connection, whose last answer had these fields.
	pooled := func(t *testing.T, v visit, origin *rawOrigin, fields string) (client, server *rawConn) {
		client, server, _ = v.pass(t, origin, v.head("GET /"))
		server.send("HTTP/1.1 200 OK\r\n" + fields + "Content-Length: 0\r\n\r\n")
		client.reply()
		return client, server
	}
	servedAfresh := func(t *testing.T, client *rawConn, origin *rawOrigin, target string) {
		server := origin.accept(t)
		same(t, "the new connection's request", server.request().RequestURI, target)
		server.send(emptyOK)
		same(t, "status", client.reply().StatusCode, http.StatusOK)
	}
	playScenes(t, []way{plainWay}, map[string]scene{
		"a close is noticed": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := pooled(t, v, origin, "")
			server.closeWrite()
			client.send(v.head("POST /next", "Content-Length: 0"))
			servedAfresh(t, client, origin, "/next")
		},
		"an unasked answer is nobody's": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("GET /"))
			server.send(emptyOK + "HTTP/1.1 418 Surplus\r\nContent-Length: 0\r\n\r\n")
			client.reply()
			client.send(v.head("GET /next"))
			servedAfresh(t, client, origin, "/next")
		},
		"Keep-Alive is honoured": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := pooled(t, v, origin, "Keep-Alive: max=9, timeout=0\r\n")
			client.send(v.head("GET /next"))
			servedAfresh(t, client, origin, "/next")
			same(t, "the old connection's input", server.rest(), "")
		},
		"a GET that meets the close is sent again": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := pooled(t, v, origin, "")
			client.send(v.head("GET /next"))
			server.head()
			server.closeWrite()
			servedAfresh(t, client, origin, "/next")
		},
		"a POST is never sent twice": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := pooled(t, v, origin, "")
			client.send(v.head("POST /once", "Content-Length: 2") + "up")
			if _, err := server.In.Peek(1); err != nil { // idle for too long to be trusted with a POST
				server = origin.accept(t)
			}
			server.head()
			server.closeWrite()
			same(t, "status", client.reply().StatusCode, http.StatusBadGateway)
			client.send(v.head("GET /next"))
			servedAfresh(t, client, origin, "/next")
		},
	})
}

func TestAPlainConnectionChangesTenant(t *testing.T) {
	t.Parallel()
	s := startEstate(t, map[string]string{"a": fmt.Sprintf("origins: %q", startCleartext(t, mirror).URL)})
	v := visit{plainWay, s, "a.shared.test"}
	client, body := v.dial(t), strings.Repeat("0123456789", 9000)
	for range 3 {
		same(t, "the other tenant", client.ask(s.doors[v.host], "/").Text, "door")
		client.send(v.head("POST /echo", fmt.Sprint("Content-Length: ", len(body))) + body +
			"GET / HTTP/1.1\r\nHost: " + s.doors[v.host] + "\r\n\r\n" + v.head("GET /last"))
		same(t, "echo", client.reply().Text, body)
		same(t, "pipelined", client.reply().Text, "door")
		same(t, "pipelined", client.reply().Text, v.host+" /last")
	}
	same(t, "an unknown host", client.ask("nobody.test", "/").StatusCode, http.StatusNotFound)
}
