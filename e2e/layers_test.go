package e2e

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// layersClient is the address that clients of a frozen node come from.
const layersClient = "127.0.0.77"

func (e *edge) layersOf(host string) (layers []string) {
	e.t.Helper()
	var placement wire.Placement
	e.read("/v1/where/"+host, &placement)
	for _, layer := range placement.Layers {
		layers = append(layers, fmt.Sprint(layer.Node, layer.Workers))
	}
	return layers
}

func (e *edge) layersComeToBe(host string, want ...string) {
	e.t.Helper()
	testkit.Eventually(e.t, fmt.Sprint("the layers are ", want), func() bool { return slices.Equal(e.layersOf(host), want) })
}

// layersFreeze stops a node's supervisor and all its workers.
func (e *edge) layersFreeze() (thaw func()) {
	e.t.Helper()
	frozen := slices.DeleteFunc(e.wholeTree(), func(p wire.Process) bool { return p.Role != "supervisor" && p.Role != "worker" })
	for _, p := range frozen {
		freezeProcess(e.t, p.PID)
	}
	return func() {
		for _, p := range slices.Backward(frozen) {
			signalProcess(e.t, p.PID, syscall.SIGCONT)
		}
	}
}

// layersVisitor returns a client that comes from layersClient, and keeps no connection.
func (e *edge) layersVisitor(http2 bool) *http.Client {
	client := e.client(http2)
	transport := client.Transport.(*http.Transport)
	transport.DisableKeepAlives = true
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(layersClient)}}
		if strings.HasSuffix(address, ":443") {
			return dialer.DialContext(ctx, "tcp", e.HTTPS)
		}
		return dialer.DialContext(ctx, "tcp", e.HTTP)
	}
	return client
}

// layersServe requires new connections of every kind to reach seen.test's origin as the client's.
func (e *edge) layersServe() {
	e.t.Helper()
	for _, way := range []struct {
		scheme string
		http2  bool
	}{{"http", false}, {"https", false}, {"https", true}} {
		client := e.layersVisitor(way.http2)
		for range 5 {
			response, err := client.Get(way.scheme + "://seen.test/")
			seen := sighted(e.t, readReply(e.t, response, err))
			same(e.t, "HTTP/2", response.ProtoMajor == 2, way.http2)
			same(e.t, "the client", seen.Header.Get("X-Forwarded-For"), layersClient)
			same(e.t, "the scheme", seen.Header.Get("X-Forwarded-Proto"), way.scheme)
		}
	}
}

func TestLayersServeAFrozenNodesClients(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	log := filepath.Join(t.TempDir(), "access.log")
	a := f.newNode("a", 0, "--site", "here", "--peer", "127.0.0.1:0")
	b := f.newNode("b", 0, "--site", "here", "--peer", layersFreeAddress(t), "--workers", "3", "--access-log", log)
	elsewhere := f.newNode("elsewhere", 0, "--site", "there", "--peer", "127.0.0.1:0", "--workers", "1")
	for _, n := range f.Nodes {
		n.launch()
	}
	for _, n := range f.Nodes {
		n.awaitGreeting()
	}
	f.apply(proxying("seen", newWitness(t, "origin").URL) + proxying("mirror", startCleartext(t, mirror).URL) +
		"---\n{name: moved, domains: moved.test, routes: [{https_redirect: true, respond: {body: secure}}]}\n")
	ofA, ofB := a.layersOf("seen.test")[0], b.layersOf("seen.test")[0]
	a.layersComeToBe("seen.test", ofA, ofB)
	b.layersComeToBe("seen.test", ofB, ofA)
	same(t, "layers at another site", len(elsewhere.layersOf("seen.test")), 1)
	elsewhere.killGroup()
	text, _ := a.cli("where", "seen.test")
	holds(t, strings.Join(strings.Fields(text), " "), "seen a ", "seen b ")

	thaw := a.layersFreeze()
	a.layersServe()
	layersCarryStreams(t, a)
	_, port, _ := net.SplitHostPort(a.HTTP)
	_, securePort, _ := net.SplitHostPort(a.HTTPS)
	same(t, "the redirect", a.answerAt("moved.test:"+port).Header.Get("Location"), "https://moved.test:"+securePort+"/")
	testkit.Eventually(t, "the access log has the client", func() bool {
		lines, _ := os.ReadFile(log)
		return bytes.Contains(lines, []byte(layersClient))
	})
	layersRefuseAStranger(t, f)

	// With both frozen, a connection waits, and is served once the peer wakes.
	thawB := b.layersFreeze()
	waiting := rawDial(t, a.HTTP)
	waiting.send("GET / HTTP/1.1\r\nHost: seen.test\r\n\r\n")
	thawB()
	same(t, "the status after a wait", waiting.reply().StatusCode, http.StatusOK)
	thaw()

	for _, n := range []*edge{f.edge, a, b} {
		n.killGroup()
	}
	a.start()
	same(t, "the layers, with control and the peer down", strings.Join(a.layersOf("seen.test"), " "), ofA+" "+ofB)
	b.start() // it can find a only by a's call, since a has a new port
	a.layersFreeze()
	a.layersServe()
	a.killGroup()

	f.start()
	f.awaitNode("b")
	same(t, "layers, with one dead", len(b.layersOf("seen.test")), 2)
	f.awaitNodeState("a", "dead")
	same(t, "forgetting", f.api(http.MethodDelete, "/v1/nodes/a", "").StatusCode, http.StatusNoContent)
	b.layersComeToBe("seen.test", ofB)
}

// layersFreeAddress returns an address that stays the same across a node's restart.
func layersFreeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", layersClient+":0")
	testkit.Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func layersCarryStreams(t *testing.T, e *edge) {
	large := seededBytes(2<<20 + 1)
	for _, url := range []string{"http://mirror.test", "https://mirror.test"} {
		response, err := e.layersVisitor(true).Post(url+"/echo", "application/octet-stream", bytes.NewReader(large))
		same(t, "the echo", sha256.Sum256([]byte(readReply(t, response, err).Text)), sha256.Sum256(large))

		ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
		defer cancel()
		socket, _, err := websocket.Dial(ctx, url+"/socket", &websocket.DialOptions{HTTPClient: e.client(false)})
		testkit.Check(t, err)
		testkit.Check(t, socket.Write(ctx, websocket.MessageText, []byte("hello")))
		_, message, err := socket.Read(ctx)
		testkit.Check(t, err)
		same(t, "the message", string(message), "hello")
		testkit.Check(t, socket.Close(websocket.StatusNormalClosure, ""))
	}
	conn := rawDial(t, e.HTTP)
	conn.send("GET /last HTTP/1.1\r\nHost: mirror.test\r\nConnection: close\r\n\r\n")
	holds(t, conn.rest(), "mirror.test /last") // it ends, though frozen workers may hold the socket
}

func layersRefuseAStranger(t *testing.T, f *fleet) {
	var nodes wire.NodeList
	f.read("/v1/nodes", &nodes)
	_, key, _ := ed25519.GenerateKey(nil)
	pair := testkit.NewAuthority(t).IssueFor(t, key, "a")
	conn := tls.Client(dial(t, nodes.Items[1].Peer), &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{pair.TLS}})
	text, err := io.ReadAll(conn)
	if len(text) > 0 || err == nil || !strings.Contains(err.Error(), "bad certificate") {
		t.Fatalf("a stranger got %q, %v", text, err)
	}
}

func TestLayersIncludeRun(t *testing.T) {
	t.Parallel()
	f := &fleet{edge: startEdge(t, proxying("seen", newWitness(t, "origin").URL), "--peer", ":0", "--workers", "2")}
	f.Controls = []*edge{f.edge}
	second := f.addNode("second", 0, "--peer", "0.0.0.0:0")
	second.layersComeToBe("seen.test", second.layersOf("seen.test")[0], f.layersOf("seen.test")[0])
	second.layersFreeze()
	second.layersServe()
}
