package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	interop "google.golang.org/grpc/interop/grpc_testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// hubToken makes a token for a tenant's tunnel named office, and returns its name and its secret.
func (e *edge) hubToken(tenant string) (name, secret string) {
	e.t.Helper()
	var made wire.NewToken
	r := e.api(http.MethodPost, "/v1/tokens", fmt.Sprintf(`{"tenant": %q, "tunnel": "office"}`, tenant))
	if json.Unmarshal([]byte(r.Text), &made) != nil || made.Secret == "" {
		e.t.Fatalf("no token: %s, %s", r.Status, r.Text)
	}
	return made.Name, made.Secret
}

// hubConnect starts a connector, and waits until the tenant has so many.
func (e *edge) hubConnect(tenant, token, origin string, total int) *edge {
	e.t.Helper()
	cmd := exec.Command(binary, "connect", "--control", "http://"+e.Admin, "--origin", origin)
	cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+token)
	connector := &edge{t: e.t}
	connector.spawn(cmd)
	e.awaitConnectors(tenant, total)
	return connector
}

func (e *edge) awaitConnectors(tenant string, want int) {
	e.t.Helper()
	pulse := time.Tick(50 * time.Millisecond) // the hub lists them only four times a second
	testkit.Eventually(e.t, fmt.Sprint(tenant, " has ", want, " connectors"), func() bool {
		<-pulse
		var n wire.Node
		if e.read("/v1/node", &n); n.Tunnels == nil {
			return want == 0
		}
		i := slices.IndexFunc(n.Tunnels.Listed, func(t wire.NodeTunnel) bool { return t.Tenant == tenant })
		return i < 0 && want == 0 || i >= 0 && n.Tunnels.Listed[i].Connectors == want
	})
}

func (e *edge) hubPost(host string) reply {
	e.t.Helper()
	client := e.client(false)
	defer client.CloseIdleConnections()
	response, err := client.Post("http://"+host, "text/plain", strings.NewReader("once"))
	return readReply(e.t, response, err)
}

// The cases share one node, and so come one after another.
func TestOriginsBehindTunnels(t *testing.T) {
	t.Parallel()
	shop, blog, direct := newWitness(t, "shop"), newWitness(t, "blog"), newWitness(t, "direct")
	e := startEdge(t, groupTenant("shop", `origins: {url: "tunnel://office", host_header: app.internal}, probe: {path: /up, interval: 1s}`)+
		groupTenant("blog", `origins: ["tunnel://office", {url: %q, priority: 2}]`, direct.URL)+
		groupTenant("mirror", `origins: "tunnel://office"`)+groupTenant("grpc", `origins: "tunnel://office"`)+
		groupTenant("slow", `origins: "tunnel://office"`),
		"--workers", "1", "--shard-size", "1", "--drain-delay", "0s")

	// With no token there is no hub.
	same(t, "hubs", len(e.processes("hub")), 0)
	checkEdgeError(t, e.get("http://mirror.test/"), http.StatusBadGateway, `destination_unavailable; details="no connector`)
	e.orders(0, "tunnel://office: no connector is running", "status", "mirror")
	if conn := tls.Client(dial(t, e.HTTPS), e.tlsConfig(tunnel.ServerName)); conn.Handshake() == nil {
		t.Error("a node with no tunnels took a connector")
	}

	_, shopToken := e.hubToken("shop")
	first := e.hubConnect("shop", shopToken, shop.URL, 1)
	same(t, "the Host", sighted(t, e.get("http://shop.test/")).Host, "app.internal")
	e.checkStreamsThroughTunnels()
	testkit.Eventually(t, "the origin is probed", func() bool { return shop.Probes.Load() > 0 })

	// This comes late, since a new hub waits for connectors. The worker's end below undoes the ejection.
	same(t, "who answers for another tenant's tunnel of that name", sighted(t, e.get("http://blog.test/")).Origin, "direct")
	blogName, blogToken := e.hubToken("blog")
	e.hubConnect("blog", blogToken, blog.URL, 1)
	e.orders(0, "Tunnels: 3 connected", "status")
	same(t, "the metric", e.scrape()["bulkhead_tunnel_connectors"], 3)

	for _, role := range []string{"worker", "hub"} {
		admitted, old := e.scrape()["bulkhead_tunnel_calls_total{result=admitted}"], e.processes(role)[0]
		testkit.Check(t, syscall.Kill(old.PID, syscall.SIGKILL))
		e.successor(old)
		same(t, "who answers after the end of the "+role, sighted(t, e.hubPost("shop.test")).Origin, "shop")
		same(t, "whether connectors dialled again", e.scrape()["bulkhead_tunnel_calls_total{result=admitted}"] > admitted, role == "hub")
		testkit.Eventually(t, "the tunnel is preferred", func() bool { return sighted(t, e.get("http://blog.test/")).Origin == "blog" })
	}

	// The worker is left with an idle connection through the connector that is killed.
	e.hubConnect("shop", shopToken, shop.URL, 2)
	e.hubPost("shop.test")
	testkit.Check(t, first.Cmd.Process.Kill())
	e.awaitConnectors("shop", 1)
	same(t, "who answers beside a dead connector", sighted(t, e.hubPost("shop.test")).Origin, "shop")

	_, token := e.hubToken("slow")
	pulse := time.Tick(20 * time.Millisecond) // which spares the processor
	e.hubConnect("slow", token, startCleartext(t, func(http.ResponseWriter, *http.Request) { <-pulse }).URL, 1)
	stop := e.postAllTheTime("slow.test")
	old := e.processes("hub")[0]
	e.orders(0, "upgraded", "upgrade", binary)
	stop()
	e.successor(old)

	e.awaitConnectors("blog", 1)
	e.orders(0, "", "token", "revoke", blogName)
	e.awaitConnectors("blog", 0)
	same(t, "who answers for a revoked tunnel", sighted(t, e.get("http://blog.test/")).Origin, "direct")

	testkit.Check(t, e.Cmd.Process.Signal(syscall.SIGTERM))
	testkit.Receive(t, "every process ends", e.Silent)
}

func (e *edge) checkStreamsThroughTunnels() {
	t := e.t
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	_, token := e.hubToken("mirror")
	cut := make(chan struct{})
	connector := e.hubConnect("mirror", token, startCleartext(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/unframed" {
			mirror(w, r)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			if _, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nsome"); r.URL.RawQuery != "" {
				<-cut
			}
		}
	}).URL, 1)
	defer close(cut)

	large := seededBytes(6 << 20)
	response, err := e.client(true).Post("https://mirror.test/echo", "text/plain", bytes.NewReader(large))
	same(t, "whether a large body comes back", readReply(t, response, err).Text == string(large), true)

	socket, _, err := websocket.Dial(ctx, "ws://mirror.test/socket", &websocket.DialOptions{HTTPClient: e.client(false)})
	testkit.Check(t, err)
	testkit.Check(t, socket.Write(ctx, websocket.MessageText, []byte("hello")))
	_, message, err := socket.Read(ctx)
	same(t, "the WebSocket's message", fmt.Sprint(string(message), err), "hello<nil>")
	_ = socket.CloseNow()

	// A body that ends with its connection is whole only if the origin ended it.
	same(t, "a body with no length", e.get("http://mirror.test/unframed").Text, "some")
	response, err = e.client(false).Get("http://mirror.test/unframed?wait")
	testkit.Check(t, err)
	defer response.Body.Close()
	testkit.Check(t, connector.Cmd.Process.Kill())
	if body, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("a body that was cut off at %q looks whole", body)
	}

	_, token = e.hubToken("grpc")
	e.hubConnect("grpc", token, fmt.Sprint("h2c://", new(grpcMirror).listen(t)), 1)
	conn, err := grpc.NewClient("passthrough:///"+e.HTTPS, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(e.tlsConfig("grpc.test"))))
	testkit.Check(t, err)
	defer conn.Close()
	stream, err := interop.NewTestServiceClient(conn).FullDuplexCall(ctx)
	testkit.Check(t, err)
	for _, word := range []string{"one", "two"} {
		testkit.Check(t, stream.Send(&interop.StreamingOutputCallRequest{Payload: &interop.Payload{Body: []byte(word)}}))
		answer, err := stream.Recv()
		same(t, "the gRPC message", fmt.Sprint(string(answer.GetPayload().GetBody()), err), word+"<nil>")
	}
}
