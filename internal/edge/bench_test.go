package edge_test

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// oneTenant is a directory in which every host is one tenant's.
type oneTenant struct {
	edge.Directory
	tenant *edge.Tenant
}

func (d oneTenant) Find([]byte) (*edge.Tenant, *message.Failure) { return d.tenant, nil }

// plainOrigin answers each read with 1 KiB, and allocates nothing to do so.
func plainOrigin(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	response := []byte("HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: text/plain\r\n" +
		"Connection: keep-alive\r\nContent-Length: 1024\r\n\r\n" + strings.Repeat("x", 1024))
	go func() {
		conn, err := listener.Accept()
		for request := make([]byte, 4096); err == nil; {
			if _, err = conn.Read(request); err == nil {
				_, err = conn.Write(response)
			}
		}
	}()
	return "http://" + listener.Addr().String()
}

// proxiedRequest returns a function that takes one keep-alive request through the
// whole pipeline to an origin and back.
func proxiedRequest(t testing.TB) func() {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	defer file.Close()
	data, err := translate.Image(&tenant.Document{
		Name: "a", Domains: []tenant.Domain{{Host: "a.test"}}, Origins: []tenant.Origin{{URL: plainOrigin(t)}},
	}, translate.Inputs{Version: 1})
	testkit.Check(t, err)
	img, err := image.Open(data)
	testkit.Check(t, err)
	self := b.Workers[0]
	loaded, err := edge.Load(img, &origin.Network{Probes: &b.Probes, Counters: &self.Counters})
	testkit.Check(t, err)
	server := edge.NewServer(edge.Options{
		Directory: oneTenant{tenant: loaded}, Tickets: &b.Tickets, Self: self, Trail: self.Crumbs.NewTrail(), Errors: self.Errors.NewLog(),
	})

	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	testkit.Check(t, err)
	client, err := sock.Adopt(ends[0])
	testkit.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	conn, err := sock.Adopt(ends[1])
	testkit.Check(t, err)
	server.Accept(conn, edge.Arrival{Peer: message.Peer{Addr: netip.MustParseAddrPort("192.0.2.1:1234")}})

	request := []byte("GET /some/path?q=1 HTTP/1.1\r\nHost: a.test\r\nUser-Agent: test\r\nAccept: */*\r\nConnection: keep-alive\r\n\r\n")
	response := make([]byte, 4096)
	return func() {
		_, err := client.Write(request)
		if err == nil {
			_, err = io.ReadAtLeast(client, response, 1024)
		}
		if err != nil || !bytes.HasPrefix(response, []byte("HTTP/1.1 200 ")) {
			t.Fatalf("%v: %.200s", err, response)
		}
	}
}

func BenchmarkProxy(b *testing.B) {
	request := proxiedRequest(b)
	request()
	b.ReportAllocs()
	for b.Loop() {
		request()
	}
}

func TestAProxiedRequestAllocatesNothing(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector empties pools at random")
	}
	if allocations := testing.AllocsPerRun(2000, proxiedRequest(t)); allocations != 0 {
		t.Errorf("a request makes %v allocations", allocations)
	}
}
