package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestStallsEndAtIdleTimeout(t *testing.T) {
	t.Parallel()
	playScenesWith(t, "idle_timeout: 300ms", []way{plainWay, http1Ways[2]}, map[string]scene{
		"the client stops sending": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("POST /", "Content-Length: 2")+"u")
			same(t, "status", client.reply().StatusCode, http.StatusRequestTimeout)
			same(t, "the origin's input", server.rest(), "u")
		},
		"the origin stops reading": func(t *testing.T, v visit, origin *rawOrigin) {
			client, _, _ := v.pass(t, origin, v.head("POST /", "Content-Length: 1000000000000"))
			go func() {
				for piece, err := make([]byte, 64<<10), error(nil); err == nil; {
					_, err = client.Write(piece)
				}
			}()
			same(t, "status", client.reply().StatusCode, http.StatusGatewayTimeout)
		},
		"the origin stops sending": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("GET /"))
			server.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata")
			text, err := io.ReadAll(client.response(http.MethodGet).Body)
			same(t, "body", fmt.Sprint(string(text), " ", err), "data unexpected EOF")
		},
		"a tunnel falls silent": func(t *testing.T, v visit, origin *rawOrigin) {
			client, server, _ := v.pass(t, origin, v.head("GET /", "Connection: Upgrade", "Upgrade: chat"))
			server.send("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\n")
			holds(t, client.head(), " 101 ")
			same(t, "what either end reads", client.rest()+server.rest(), "")
		},
	})
}

func TestTheLogSeesOnlyTheFinalStatus(t *testing.T) {
	t.Parallel()
	origin, log := newRawOrigin(t), filepath.Join(t.TempDir(), "access.log")
	e := startEdge(t, fmt.Sprintf("{name: a, domains: a.test, origins: %q}", origin.URL), "--access-log", log)
	_, server, _ := visit{plainWay, &estate{edge: e}, "a.test"}.pass(t, origin, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
	server.send("HTTP/1.1 103 Early Hints\r\n\r\n" + emptyOK)
	var text []byte
	testkit.Eventually(t, "the request is logged", func() bool {
		text, _ = os.ReadFile(log)
		return strings.HasSuffix(string(text), "\n")
	})
	holds(t, string(text), `"status":200`)
	omits(t, string(text), `"status":103`)
}
