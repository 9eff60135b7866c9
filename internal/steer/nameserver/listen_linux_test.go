package nameserver

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// serve returns the port.
func serve(t *testing.T, s *Server, address string) string {
	t.Helper()
	listener, err := Listen(address)
	testkit.Check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		s.Serve(ctx, listener)
		close(ended)
	}()
	t.Cleanup(func() {
		stop()
		testkit.Receive(t, "the server ends", ended)
		listener.Close()
	})
	return strconv.Itoa(int(listener.Addr().Port()))
}

func dial(t *testing.T, network, from, to, port string) *dns.Conn {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	if network == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: net.ParseIP(from)}
	}
	conn, err := dialer.Dial(network, net.JoinHostPort(to, port))
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testkit.Check(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return &dns.Conn{Conn: conn}
}

// ask returns the address that the server saw.
func ask(t *testing.T, conn *dns.Conn, kind uint16) string {
	t.Helper()
	testkit.Check(t, conn.WriteMsg(new(dns.Msg).SetQuestion(shop, kind)))
	reply, err := conn.ReadMsg()
	testkit.Check(t, err)
	return dns.Field(reply.Answer[0], 1)
}

func expectClosed(t *testing.T, conn *dns.Conn) {
	t.Helper()
	if reply, err := conn.ReadMsg(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection is open: %v, %v", reply, err)
	}
}

// A connected socket takes only a reply from the address that it asked.
func TestWildcardRepliesFromTheAddressAsked(t *testing.T) {
	port := serve(t, newServer(Limit{}), ":0")
	for _, network := range []string{"udp", "tcp"} {
		for _, to := range []string{"127.0.0.1", "127.0.0.9"} {
			if got := ask(t, dial(t, network, "127.0.0.5", to, port), dns.TypeA); got != "127.0.0.5" {
				t.Errorf("%s to %s came from %s", network, to, got)
			}
		}
		if conn, err := net.Dial("udp", "[::1]:"+port); err == nil {
			_ = conn.Close()
			if got := ask(t, dial(t, network, "::1", "::1", port), dns.TypeAAAA); got != "::1" {
				t.Errorf("%s to ::1 came from %s", network, got)
			}
		}
	}
}

func TestBurstsAreAnsweredInFull(t *testing.T) {
	const count = batchSize + 10
	s := newServer(Limit{})
	port := serve(t, s, "127.0.0.1:0")
	udp, tcp := dial(t, "udp", "127.0.0.1", "127.0.0.1", port), dial(t, "tcp", "127.0.0.1", "127.0.0.1", port)
	var stream []byte
	for id := range uint16(count) {
		packet := question(shop, dns.TypeA, func(m *dns.Msg) { m.Id = id })
		_, first := udp.Write(packet[:id%20])
		_, second := udp.Write(packet)
		testkit.Check(t, errors.Join(first, second))
		stream = append(binary.BigEndian.AppendUint16(stream, uint16(len(packet))), packet...)
	}
	// Half a query at the end holds up none before it.
	_, err := tcp.Conn.Write(append(stream, 0, 30, 1, 2))
	testkit.Check(t, err)
	for _, conn := range []*dns.Conn{udp, tcp} {
		for answered := map[uint16]bool{}; len(answered) < count; {
			reply, err := conn.ReadMsg()
			if testkit.Check(t, err); answered[reply.Id] || len(reply.Answer) != 1 {
				t.Fatalf("a wrong or second reply:\n%v", reply)
			}
			answered[reply.Id] = true
		}
	}
	_, err = tcp.Conn.Write(make([]byte, 28))
	testkit.Check(t, err)
	expectClosed(t, tcp)
	testkit.Eventually(t, "the malformed are counted", func() bool { return s.Counts().Malformed == count+1 })
}

func TestAGreedySourceDisplacesOnlyItself(t *testing.T) {
	s := newServer(Limit{})
	s.callers.limit = 4
	port := serve(t, s, "127.0.0.1:0")
	connect := func(from string) *dns.Conn {
		conn := dial(t, "tcp", from, "127.0.0.1", port)
		ask(t, conn, dns.TypeA)
		return conn
	}
	early := connect("127.0.1.1")
	var greedy []*dns.Conn
	for from := netip.MustParseAddr("127.0.2.1"); len(greedy) < 8; from = from.Next() {
		greedy = append(greedy, connect(from.String()))
	}
	late := connect("127.0.3.1")
	for _, conn := range greedy[:6] {
		expectClosed(t, conn)
	}
	for _, conn := range []*dns.Conn{early, late, greedy[6], greedy[7]} {
		ask(t, conn, dns.TypeA)
		_ = conn.Close()
	}
	testkit.Eventually(t, "none is counted", func() bool { return s.Counts().Connections == 0 })
}
