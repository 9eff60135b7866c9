package tunnel

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var office = Name{Tenant: "shop", Tunnel: "office"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

// listen serves each connection to a new port, and returns its address.
func listen(t testing.TB, serve func(*net.TCPConn)) string {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// node is a hub at an address, where another can take its place.
type node struct {
	testing.TB
	listed Node
	key    ed25519.PrivateKey
	hub    atomic.Pointer[Hub]
	tokens sync.Map
	// asked counts the tokens that it has been shown.
	asked atomic.Int32
}

func startNode(t testing.TB) *node {
	n := &node{TB: t}
	_, n.key, _ = ed25519.GenerateKey(nil)
	n.tokens.Store("good", office)
	n.restart()
	n.listed = Node{Name: "n", Key: KeyText(n.key), Addresses: []string{listen(t, n.serve)}}
	return n
}

func (n *node) serve(conn *net.TCPConn) { n.hub.Load().Serve(conn) }

// restart returns the hub before.
func (n *node) restart() *Hub {
	hub := must(NewHub(HubOptions{Key: n.key, Authority: func(token string) (Name, error) {
		n.asked.Add(1)
		if name, ok := n.tokens.Load(token); ok {
			return name.(Name), nil
		}
		return Name{}, errors.New("unknown")
	}}))
	n.Cleanup(hub.Close)
	return n.hub.Swap(hub)
}

func startDialer(t testing.TB, token, origin string, nodes ...Node) *Dialer {
	d := NewDialer(DialerOptions{Token: token, Origin: must(ParseOrigin(origin, nil, ""))})
	d.Follow(nodes)
	t.Cleanup(func() { kill(d) })
	return d
}

func kill(d *Dialer) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	d.Stop(ctx)
}

// connect starts a connector whose origin is serve, and waits until it has joined.
func (n *node) connect(serve func(*net.TCPConn)) *Dialer {
	return n.connectBy(n.listed.Addresses[0], listen(n, serve))
}

func (n *node) connectBy(address, origin string) *Dialer {
	d := startDialer(n, "good", origin, Node{Key: n.listed.Key, Addresses: []string{address}})
	eventually(n, "the connector", func() bool { return d.Standing().Connected == 1 })
	return d
}

func (n *node) open() Stream {
	n.Helper()
	st, err := n.hub.Load().Open(n.Context(), office, false)
	if err != nil {
		n.Fatal(err)
	}
	n.Cleanup(func() { _ = st.Close() })
	return st
}

// hear opens a stream, and returns all that its origin says.
func (n *node) hear() string {
	n.Helper()
	st := n.open()
	defer st.Close()
	return string(must(io.ReadAll(st)))
}

func (n *node) awaitIdle() {
	n.Helper()
	hub := n.hub.Load()
	eventually(n, "every stream to be forgotten", func() bool {
		return hub.held.Load() == 0 && !slices.ContainsFunc(hub.members(), func(m *member) bool { return m.countStreams()+m.mux.NumStreams() > 0 }) &&
			!slices.ContainsFunc(hub.List(), func(c Connector) bool { return c.Streams > 0 })
	})
}

// rawConnector says hello, and leaves the frames to the test.
func (n *node) rawConnector(token string) (*tls.Conn, error) {
	conn := must(tls.Dial("tcp", n.listed.Addresses[0], connectorTLS()))
	n.Cleanup(func() { _ = conn.Close() })
	return conn, greet(conn, token)
}

func says(text string) func(*net.TCPConn) {
	return func(conn *net.TCPConn) { _, _ = io.WriteString(conn, text) }
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, struct{ io.Reader }{conn}) }

func flood(conn *net.TCPConn) {
	for block := make([]byte, 64<<10); ; {
		if _, err := conn.Write(block); err != nil {
			return
		}
	}
}

// link is a way to an address that delays each direction, and passes nothing once frozen.
type link struct {
	delay  time.Duration
	frozen atomic.Bool
}

func (l *link) to(t testing.TB, address string) string {
	return listen(t, func(near *net.TCPConn) {
		far := must(net.Dial("tcp", address))
		go l.carry(far, near)
		l.carry(near, far)
	})
}

func (l *link) carry(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	go func() {
		defer close(packets)
		for data := make([]byte, 64<<10); ; {
			n, err := from.Read(data)
			if err != nil {
				return
			}
			packets <- packet{slices.Clone(data[:n]), time.Now().Add(l.delay)}
		}
	}()
	defer to.Close()
	for p := range packets {
		if time.Sleep(time.Until(p.due)); !l.frozen.Load() {
			_, _ = to.Write(p.data)
		}
	}
}
