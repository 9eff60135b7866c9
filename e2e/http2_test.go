package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// frameConn is a client's HTTP/2 connection, driven frame by frame.
type frameConn struct {
	*http2.Framer
	t    *testing.T
	host string
}

func (v visit) dialFrames(t *testing.T) *frameConn {
	t.Helper()
	config := v.tlsConfig()
	config.NextProtos = []string{"h2"}
	conn := rawDialTLS(t, v.edge.HTTPS, config)
	conn.send(http2.ClientPreface)
	c := &frameConn{Framer: http2.NewFramer(conn, conn.In), t: t, host: v.host}
	c.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	testkit.Check(t, c.WriteSettings())
	return c
}

// fields sends names and values, in as many frames as they need.
func (c *frameConn) fields(stream uint32, end bool, pairs ...string) {
	c.t.Helper()
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(pairs, 2) {
		testkit.Check(c.t, encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true}))
	}
	const frame = 16 << 10
	first := block.Next(frame)
	testkit.Check(c.t, c.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: first, EndStream: end, EndHeaders: block.Len() == 0}))
	for block.Len() > 0 {
		next := block.Next(frame)
		testkit.Check(c.t, c.WriteContinuation(stream, block.Len() == 0, next))
	}
}

func (c *frameConn) open(stream uint32, end bool, method, target string, pairs ...string) {
	c.t.Helper()
	c.fields(stream, end, append([]string{":method", method, ":scheme", "https", ":authority", c.host, ":path", target}, pairs...)...)
}

// next describes the next frame that says something of a request.
func (c *frameConn) next() string {
	c.t.Helper()
	for {
		frame, err := c.ReadFrame()
		testkit.Check(c.t, err)
		text, end := "", ""
		if frame.Header().Flags.Has(http2.FlagDataEndStream) {
			end = " END"
		}
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			for _, field := range frame.Fields {
				text += " " + field.Name + "=" + field.Value
			}
			return fmt.Sprint(frame.StreamID, " HEADERS", text, end)
		case *http2.DataFrame:
			return fmt.Sprint(frame.StreamID, " DATA ", string(frame.Data()), end)
		case *http2.RSTStreamFrame:
			return fmt.Sprint(frame.StreamID, " RESET ", frame.ErrCode.String())
		case *http2.GoAwayFrame:
			return "GOAWAY " + frame.ErrCode.String()
		}
	}
}

// refused fails the test unless the next frame is a 4xx or a protocol error.
func (c *frameConn) refused() {
	c.t.Helper()
	if frame := c.next(); !strings.Contains(frame, ":status=4") && !strings.Contains(frame, "PROTOCOL_ERROR") {
		c.t.Fatalf("got %.300q, want a refusal", frame)
	}
}

func TestHTTP2Frames(t *testing.T) {
	t.Parallel()
	playScenes(t, http2Ways, map[string]scene{
		"a request becomes HTTP/1.1": func(t *testing.T, v visit, origin *rawOrigin) {
			c, long := v.dialFrames(t), strings.Repeat("c", 30<<10)
			c.open(1, true, "GET", "//a/%2F;b?c=1;d", "cookie", "a=1", "cookie", "b="+long)
			server := origin.accept(t)
			request := server.request()
			same(t, "request", fmt.Sprintln(request.Host, request.RequestURI, request.TransferEncoding), v.host+" //a/%2F;b?c=1;d []\n")
			same(t, "cookies", strings.Join(request.Header["Cookie"], "\n"), "a=1; b="+long)
			holds(t, request.Header.Get("Via"), "2")
			server.send("HTTP/1.1 204 OK\r\nConnection: keep-alive\r\nSet-Cookie: a=1\r\nSet-Cookie: b=" + long + "\r\n\r\n")
			frame := c.next()
			holds(t, frame, ":status=204", " set-cookie=a=1 set-cookie=b="+long, " END")
			omits(t, frame, "connection")
		},
		"103, then unannounced trailers": func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, true, "GET", "/", "te", "trailers")
			server := origin.accept(t)
			holds(t, server.head(), "TE: trailers")
			server.send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
			holds(t, c.next(), ":status=103", "link=</a>")
			server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 1\r\n\r\n")
			omits(t, c.next(), "link", "chunked", " END")
			same(t, "frames", c.next()+", "+c.next(), "1 DATA hi, 1 HEADERS x-sum=1 END")
		},
		"request trailers": func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, false, "POST", "/", "trailer", "x-sum")
			testkit.Check(t, c.WriteData(1, false, []byte("up")))
			c.fields(1, true, "x-sum", "1")
			request := origin.accept(t).request()
			same(t, "body and trailer", bodyText(t, request.Body)+request.Trailer.Get("X-Sum"), "up1")
		},
		"Expect": func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, false, "POST", "/", "expect", "100-continue", "content-length", "2")
			server := origin.accept(t)
			server.head()
			server.send("HTTP/1.1 100 Continue\r\n\r\n")
			holds(t, c.next(), ":status=100")
			testkit.Check(t, c.WriteData(1, true, []byte("up")))
			server.expect("up")
			server.send(emptyOK)
			holds(t, c.next(), ":status=200")
		},
		"an early answer": func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, false, "POST", "/")
			server := origin.accept(t)
			server.head()
			server.send("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")
			holds(t, c.next(), ":status=413", " END")
			same(t, "then", c.next(), "1 RESET NO_ERROR")
		},
		"streams are independent, and a reset reaches the origin": func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, true, "GET", "/slow")
			slow := origin.accept(t)
			slow.head()
			c.open(3, true, "HEAD", "/quick")
			quick := origin.accept(t)
			quick.head()
			quick.send("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n")
			holds(t, c.next(), "3 HEADERS :status=200", "content-length=7", " END")
			testkit.Check(t, c.WriteRSTStream(1, http2.ErrCodeCancel))
			same(t, "the origin's input", slow.rest(), "")
		},
	})
}

func TestBadHTTP2RequestsNeverReachTheOrigin(t *testing.T) {
	t.Parallel()
	scenes := map[string]scene{}
	for name, request := range map[string][]string{
		"a line break in a value": {"GET", "/", "x", "a\r\ny: b"},
		"a colon in a name":       {"GET", "/", "x:y", "a"},
		"a space in the method":   {"GET /x", "/"},
		"a space in the path":     {"GET", "/ HTTP/1.1"},
		"a relative path":         {"GET", "a"},
		"two paths":               {"GET", "/", ":path", "/b"},
		"a transfer coding":       {"POST", "/", "transfer-encoding", "chunked"},
		"a length with no body":   {"POST", "/", "content-length", "5"},
		"a malformed length":      {"POST", "/", "content-length", "x"},
		"a large head":            {"GET", "/", "x", strings.Repeat("v", 40<<10), "y", strings.Repeat("v", 30<<10)},
	} {
		scenes[name] = func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, true, request[0], request[1], request[2:]...)
			c.refused()
			same(t, "connections to the origin", len(origin.Conns), 0)
		}
	}
	for name, rest := range map[string]string{"a body past its length": "pGET /smuggled HTTP/1.1\r\n\r\n", "a body short of its length": ""} {
		scenes[name] = func(t *testing.T, v visit, origin *rawOrigin) {
			c := v.dialFrames(t)
			c.open(1, false, "POST", "/", "content-length", "2")
			testkit.Check(t, c.WriteData(1, false, []byte("u")))
			server := origin.accept(t)
			server.head()
			server.expect("u")
			testkit.Check(t, c.WriteData(1, true, []byte(rest)))
			c.refused()
			same(t, "the origin's input", server.rest(), "")
		}
	}
	playScenes(t, http2Ways[:1], scenes)
}

func TestHTTP2Origins(t *testing.T) {
	t.Parallel()
	origin := startCleartext(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/failed": // net/http adds Content-Length: 0
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", "5")
		case "/cut":
			_, _ = io.WriteString(w, "half")
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		case "/hinted":
			w.Header().Set("Link", "</a>")
			w.WriteHeader(http.StatusEarlyHints)
		case "/expecting":
			w.WriteHeader(http.StatusContinue)
			_, _ = io.Copy(w, r.Body)
		}
	})
	s := startEstate(t, map[string]string{"a": fmt.Sprintf(`origins: "h2c://%s"`, origin.Listener.Addr())})
	s.visitAll(t, "a", http2Ways, func(t *testing.T, v visit) {
		c := v.dialFrames(t)
		c.open(1, true, "POST", "/failed", "content-type", "application/grpc", "te", "trailers")
		holds(t, c.next(), "grpc-status=5", " END")
		c.open(3, true, "GET", "/hinted")
		holds(t, c.next(), ":status=103", "link=</a>")
		holds(t, c.next(), ":status=200")
	})
	s.visitAll(t, "a", everyWay, func(t *testing.T, v visit) {
		got := testkit.Receive(t, "the answer", v.fetch(t, "/cut"))
		if got.err == nil && got.StatusCode == http.StatusOK {
			if text, err := io.ReadAll(got.Body); err == nil {
				t.Fatalf("%q looks whole", text)
			}
		}
	})
	s.visitAll(t, "a", []way{plainWay}, func(t *testing.T, v visit) {
		client := v.dial(t)
		client.send(v.head("POST /expecting", "Content-Length: 2", "Expect: 100-continue"))
		same(t, "status", client.reply().StatusCode, http.StatusContinue)
		client.send("up")
		same(t, "body", client.reply().Text, "up")
	})
}
