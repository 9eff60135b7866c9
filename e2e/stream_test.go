package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// startCleartext starts an origin for both HTTP/1.1 and cleartext HTTP/2.
func startCleartext(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

// mirror sends back what it gets.
func mirror(w http.ResponseWriter, r *http.Request) {
	controller := http.NewResponseController(w)
	switch r.URL.Path {
	case "/echo": // once it has all come
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Trailer", r.Trailer.Get("X-Sum"))
		_, _ = w.Write(body)
	case "/duplex": // as it comes
		_ = controller.EnableFullDuplex()
		for piece := make([]byte, 32<<10); controller.Flush() == nil; {
			n, err := r.Body.Read(piece)
			if _, _ = w.Write(piece[:n]); err != nil {
				return
			}
		}
	case "/socket":
		if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mirror"}}); err == nil {
			socket.SetReadLimit(-1)
			for err == nil {
				kind, message, readErr := socket.Read(r.Context())
				if err = readErr; err == nil {
					err = socket.Write(r.Context(), kind, message)
				}
			}
			_ = socket.CloseNow()
		}
	default:
		_, _ = io.WriteString(w, r.Host+" "+r.RequestURI)
	}
}

// startMirrors serves the tenants h1 and h2c, named for how they reach one mirror.
func startMirrors(t *testing.T) *estate {
	address := startCleartext(t, mirror).Listener.Addr()
	return startEstate(t, map[string]string{
		"h1":  fmt.Sprintf(`origins: "http://%s"`, address),
		"h2c": fmt.Sprintf(`origins: "h2c://%s"`, address),
	})
}

func seededBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

// This has an edge of its own: under load a tenant expands, and its TLS connections close.
func TestTargetsAndHostsAreAsSent(t *testing.T) {
	t.Parallel()
	s := startMirrors(t)
	test := func(t *testing.T, v visit) {
		client := v.dial(t)
		for _, target := range []string{"/t/http%3A%2F%2Fh/", "/a//b", "/?a=1;b=2", "/in;to=%2Fx", "/x/../y", "/%61", "/?", "//a/b", `//a/"{b}"?c`, "/caf\xc3\xa9"} {
			same(t, "target", client.ask(v.host, target).Text, v.host+" "+target)
		}
		for _, host := range []string{v.host + ".", v.host + ":31234", strings.ToUpper(v.host)} {
			same(t, "host", client.ask(host, "//").Text, host+" //")
			same(t, "host of a first request", v.dial(t).ask(host, "/").Text, host+" /")
		}
	}
	s.visitAll(t, "h1", http1Ways, test)
	s.visitAll(t, "h2c", http1Ways, test)
}

func TestStreamsThroughRealOrigins(t *testing.T) {
	t.Parallel()
	s, large := startMirrors(t), seededBytes(6<<20+1)
	each := func(name string, ways []way, test func(*testing.T, visit)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.visitAll(t, "h1", ways, test)
			s.visitAll(t, "h2c", ways, test)
		})
	}
	each("bodies are intact", everyWay, func(t *testing.T, v visit) {
		client := v.client()
		for _, size := range []int{0, 1, 8 << 10, 64<<10 - 1, len(large)} {
			for target, body := range map[string]io.Reader{
				"/echo":   bytes.NewReader(large[:size]),
				"/duplex": io.MultiReader(bytes.NewReader(large[:size])), // of unknown length
			} {
				response, err := client.Post(v.url(target), "application/octet-stream", body)
				r := readReply(t, response, err)
				same(t, "HTTP/2", r.ProtoMajor == 2, v.http2)
				same(t, fmt.Sprint(target, " ", size), sha256.Sum256([]byte(r.Text)), sha256.Sum256(large[:size]))
			}
		}
	})
	each("full duplex", everyWay, func(t *testing.T, v visit) {
		body, upload := io.Pipe()
		defer upload.Close()
		go func() { _, _ = io.WriteString(upload, "0") }()
		response, err := v.client().Post(v.url("/duplex"), "text/plain", body)
		testkit.Check(t, err)
		defer response.Body.Close()
		for turn, got := byte('0'), make([]byte, 1); turn < '5'; turn++ {
			_, err = io.ReadFull(response.Body, got)
			testkit.Check(t, err)
			same(t, "turn", got[0], turn)
			_, err = upload.Write([]byte{turn + 1})
			testkit.Check(t, err)
		}
		testkit.Check(t, upload.Close())
		same(t, "the end", bodyText(t, response.Body), "5")
	})
	each("a trailer with no body before it", http1Ways, func(t *testing.T, v visit) {
		client := v.dial(t)
		client.send(v.head("POST /echo", "Transfer-Encoding: chunked", "Trailer: X-Sum") + "0\r\nX-Sum: 7\r\n\r\n")
		same(t, "trailer", client.reply().Header.Get("X-Trailer"), "7")
	})
	t.Run("WebSocket", func(t *testing.T) {
		t.Parallel()
		s.visitAll(t, "h1", http1Ways, func(t *testing.T, v visit) {
			ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
			defer cancel()
			socket, _, err := websocket.Dial(ctx, v.url("/socket"), &websocket.DialOptions{HTTPClient: v.client(), Subprotocols: []string{"mirror"}})
			testkit.Check(t, err)
			same(t, "subprotocol", socket.Subprotocol(), "mirror")
			socket.SetReadLimit(-1)
			for _, size := range []int{0, 5, 1 << 20} {
				testkit.Check(t, socket.Write(ctx, websocket.MessageBinary, large[:size]))
				_, message, err := socket.Read(ctx)
				testkit.Check(t, err)
				same(t, "message", sha256.Sum256(message), sha256.Sum256(large[:size]))
			}
			testkit.Check(t, socket.Close(websocket.StatusNormalClosure, ""))
		})
	})
}

func TestEventsArriveAsTheyAreSent(t *testing.T) {
	t.Parallel()
	scenes := map[string]scene{}
	for name, c := range map[string]struct{ field, format string }{
		"chunked":     {"Transfer-Encoding: chunked\r\n", "9\r\n%s\r\n"},
		"until close": {"", "%s"},
	} {
		scenes[name] = func(t *testing.T, v visit, origin *rawOrigin) {
			outcome := v.fetch(t, "/")
			server := origin.accept(t)
			server.head()
			server.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n" + c.field + "\r\n")
			got := testkit.Receive(t, "the head, before any event", outcome)
			testkit.Check(t, got.err)
			for i := range 3 {
				event := fmt.Sprintf("data: %d\n\n", i)
				server.send(fmt.Sprintf(c.format, event))
				same(t, "event", bodyText(t, io.LimitReader(got.Body, int64(len(event)))), event)
			}
			if v.http2 || v.way == plainWay && c.field != "" { // an HTTP/1 close could be a half-close, and takes 2 s to tell
				testkit.Check(t, got.Body.Close())
				same(t, "the origin's input once the client has left", server.rest(), "")
			}
		}
	}
	playScenes(t, everyWay, scenes)
}

func TestTunnels(t *testing.T) {
	t.Parallel()
	open := func(t *testing.T, v visit, origin *rawOrigin) (client, server *rawConn) {
		client, server, head := v.pass(t, origin, v.head("GET /", "Connection: keep-alive, Upgrade", "Upgrade: chat")+"eager client")
		holds(t, head, "Connection: Upgrade\r\nUpgrade: chat\r\n")
		server.send("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: chat\r\n\r\neager origin")
		holds(t, client.head(), " 101 ", "Upgrade: chat")
		client.expect("eager origin")
		server.expect("eager client")
		return client, server
	}
	// outlast has one end stop sending, and the other then send its last words.
	outlast := func(t *testing.T, first, last *rawConn) {
		words := strings.Repeat("last words", 3000)
		first.closeWrite()
		same(t, "after the first end", last.rest(), "")
		last.send(words)
		last.closeWrite()
		same(t, "the last words' length", len(first.rest()), len(words))
	}
	playScenes(t, http1Ways, map[string]scene{
		"the client ends first": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := open(t, v, origin)
			outlast(t, client, server)
		},
		"the origin ends first": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := open(t, v, origin)
			outlast(t, server, client)
		},
		"the origin fails": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server := open(t, v, origin)
			server.reset()
			same(t, "the client's input", client.rest(), "")
		},
		"the origin declines": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("GET /", "Connection: Upgrade", "Upgrade: chat"))
			server.send(emptyOK)
			same(t, "status", client.reply().StatusCode, http.StatusOK)
			client.send(v.head("GET /next"))
			holds(t, server.head(), "GET /next ", "X-Forwarded-For") // still through the pipeline
		},
	})
}
