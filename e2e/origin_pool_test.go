package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const emptyAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

func TestAConnectionThatWasSignedInServesNobodyElse(t *testing.T) {
	t.Parallel()
	origin := newRawOrigin(t)
	e := startEdge(t, fmt.Sprintf("{name: a, domains: a.test, origins: %q}", origin.URL), "--workers", "1")
	client := rawDial(t, e.HTTP)
	for _, scheme := range []string{"NTLM", "negotiate"} {
		client.send("GET / HTTP/1.1\r\nHost: a.test\r\nAuthorization: " + scheme + " YWxpY2U=\r\n\r\n")
		server := origin.accept(t)
		server.head()
		server.send(emptyAnswer)
		checkSame(t, "the status", client.reply().StatusCode, 200)
		checkSame(t, "what came before the close", server.rest(), "")
	}
}

func TestAskingForGRPCDoesNotCostAnHTTP1OriginItsPool(t *testing.T) {
	t.Parallel()
	authority := testkit.NewAuthority(t)
	var handshakes atomic.Int64
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	origin.TLS = &tls.Config{
		Certificates:     []tls.Certificate{authority.Issue(t, "127.0.0.1").TLS},
		VerifyConnection: func(tls.ConnectionState) error { handshakes.Add(1); return nil },
	}
	origin.StartTLS()
	defer origin.Close()
	e := startEdge(t, fmt.Sprintf("{name: a, domains: a.test, origins: {url: %q, ca: %q}}", origin.URL, authority.Cert), "--workers", "1")
	client := rawDial(t, e.HTTP)
	for range 10 {
		client.send("GET / HTTP/1.1\r\nHost: a.test\r\nContent-Type: application/grpc\r\n\r\n")
		checkSame(t, "the status", client.reply().StatusCode, 200)
	}
	if count := handshakes.Load(); count > 2 {
		t.Errorf("ten requests made %d handshakes", count)
	}
}

func TestATunnelOutlastsAnOriginThatPausesItsReading(t *testing.T) {
	t.Parallel()
	const size = 32 << 20 // more than the sockets hold
	origin := newRawOrigin(t)
	e := startEdge(t, groupTenant("a", "origins: %q, timeout: 1s", origin.URL))
	client := rawDial(t, e.HTTP)
	client.send("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
	server := origin.accept(t)
	server.head()
	server.send("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
	client.head()
	go func() { _, _ = io.Copy(client.Conn, strings.NewReader(strings.Repeat("x", size))) }()
	// A request that the origin leaves unanswered shows when the group's timeout has passed.
	checkSame(t, "the status", rawDial(t, e.HTTP).ask("a.test", "/").StatusCode, 504)
	checkSame(t, "the status", rawDial(t, e.HTTP).ask("a.test", "/").StatusCode, 504)
	if n, err := io.CopyN(io.Discard, server.Conn, size); err != nil {
		t.Errorf("the origin got %d bytes: %v", n, err)
	}
}
