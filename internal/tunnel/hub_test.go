package tunnel

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

func TestConnectorsShareStreamsAndCoverForEachOther(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	first := n.connect(says("a"))
	n.connect(says("b"))
	n.connectBy(n.listed.Addresses[0], "https://"+listen(t, says("this is not TLS")))
	heard := map[string]bool{}
	eventually(t, "both to be used, and the third tried", func() bool {
		heard[n.hear()] = true
		return heard["a"] && heard["b"] && slices.ContainsFunc(n.hub.Load().List(), func(c Connector) bool { return c.OriginDown })
	})
	kill(first)
	for range 6 {
		if got := n.hear(); got != "b" {
			t.Fatalf("heard %q", got)
		}
	}
}

func TestFrozenConnectorIsPassedOverAndThenLost(t *testing.T) {
	t.Parallel()
	n, way := startNode(t), new(link)
	d := n.connectBy(way.to(t, n.listed.Addresses[0]), listen(t, echo))
	caught := n.open()
	n.connect(says("b"))
	way.frozen.Store(true)
	for range 4 {
		if got := n.hear(); got != "b" {
			t.Fatalf("heard %q", got)
		}
	}
	if _, err := io.ReadAll(caught); !errors.Is(err, ErrCutOff) {
		t.Errorf("its stream ended with %v", err)
	}
	eventually(t, "the connector to notice", func() bool { return d.Standing().Connected == 0 })
}

func TestStoppingConnectorFinishesItsStreams(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	d := n.connect(echo)
	st, stopped := n.open(), make(chan int)
	n.connect(says("b"))
	go func() { stopped <- d.Stop(t.Context()) }()
	eventually(t, "the hub to hear", func() bool { return n.hub.Load().List()[0].Leaving })
	if got := n.hear() + n.hear() + n.hear(); got != "bbb" {
		t.Errorf("heard %q", got)
	}
	must(io.WriteString(st, "last"))
	_ = st.CloseWrite()
	if cut := <-stopped; cut != 0 {
		t.Errorf("it cut off %d", cut)
	}
	if got := string(must(io.ReadAll(st))); got != "last" {
		t.Errorf("heard %q", got)
	}
}

func TestHubIsReplacedWhileItServes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.connect(echo)
	st := n.open()
	n.restart().Dismiss()
	n.hub.Load().started = time.Now().Add(time.Minute)
	n.open()
	must(io.WriteString(st, "on"))
	_ = st.CloseWrite()
	if got := string(must(io.ReadAll(st))); got != "on" {
		t.Errorf("heard %q", got)
	}
	_ = st.Close()
}

func TestTokenOpensItsOwnTunnelAlone(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	hub := n.hub.Load()
	hub.started = time.Time{}
	n.tokens.Store("other tenant", Name{Tenant: "blog", Tunnel: "office"})
	n.tokens.Store("other life", Name{Tenant: "shop", Tunnel: "office", Lineage: 2})
	must(n.rawConnector("other tenant"))
	must(n.rawConnector("other life"))
	if _, err := n.rawConnector("wrong"); !errors.Is(err, refusedToken) {
		t.Errorf("a wrong token: %v", err)
	}
	if _, err := hub.Open(t.Context(), office, false); !errors.Is(err, ErrNoConnector) {
		t.Errorf("with others' connectors alone: %v", err)
	}

	d := n.connect(echo)
	st := n.open()
	n.tokens.Delete("good")
	hub.Review()
	if _, err := io.ReadAll(st); !errors.Is(err, ErrCutOff) {
		t.Errorf("after a revocation: %v", err)
	}
	eventually(t, "a refusal", func() bool { return d.Standing().Refuse == 1 })
}

func TestTokenGoesOnlyToAListedKey(t *testing.T) {
	t.Parallel()
	n, other := startNode(t), startNode(t)
	var dials atomic.Int32
	wrong := Node{Name: "n", Key: other.listed.Key, Addresses: []string{listen(t, func(conn *net.TCPConn) {
		n.serve(conn)
		dials.Add(1)
	})}}
	d := startDialer(t, "good", listen(t, says("a")), wrong)
	eventually(t, "two tries", func() bool { return dials.Load() >= 2 })
	if n.asked.Load() != 0 {
		t.Error("it was sent the token")
	}
	wrong.Key = n.listed.Key
	d.Follow([]Node{wrong})
	eventually(t, "the new key", func() bool { return d.Standing().Connected == 1 })
	d.Follow(nil)
	eventually(t, "it to leave", func() bool { return len(n.hub.Load().List()) == 0 })
}

func TestNodesBehindOneAddressAreAllReached(t *testing.T) {
	t.Parallel()
	nodes, turn := []*node{startNode(t), startNode(t), startNode(t)}, new(atomic.Int32)
	shared := []string{listen(t, func(conn *net.TCPConn) { nodes[turn.Add(1)/2%3].serve(conn) })}
	var list []Node
	for _, n := range nodes {
		list = append(list, Node{Key: n.listed.Key, Addresses: shared})
	}
	d := startDialer(t, "good", listen(t, says("a")), list...)
	eventually(t, "all three", func() bool { return d.Standing().Connected == 3 })
	for _, n := range nodes {
		if got := len(n.hub.Load().List()); got != 1 || n.hear() != "a" {
			t.Errorf("a node has %d connectors", got)
		}
	}
	for dead, want := range map[bool]int{false: 4, true: 1} {
		d.Follow(append(list, Node{Key: "absent", Addresses: shared, Dead: dead}))
		if got := d.places[shared[0]].tries(); got != want {
			t.Errorf("with a node whose Dead is %v, a pause has %d dials", dead, got)
		}
	}
}

func TestLimitsAreEachTenantsOwn(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.connect(says("a"))
	hub := n.hub.Load()
	hub.mu.Lock()
	owner := hub.tenants[office.owner()]
	owner.members, owner.streams = MaxConnectorsPerTenant, MaxStreamsPerTenant
	hub.mu.Unlock()
	if _, err := n.rawConnector("good"); !errors.Is(err, refusedFull) {
		t.Errorf("one connector more: %v", err)
	}
	if _, err := hub.Open(t.Context(), office, false); !errors.Is(err, ErrFull) {
		t.Errorf("one stream more: %v", err)
	}
	blog := Name{Tenant: "blog", Tunnel: "office"}
	n.tokens.Store("blog", blog)
	d := startDialer(t, "blog", listen(t, says("b")), n.listed)
	eventually(t, "the other tenant", func() bool { return d.Standing().Connected == 1 })
	_ = must(hub.Open(t.Context(), blog, false)).Close()
}

func frames(list ...header) (b []byte) {
	for _, h := range list {
		if b = h.appendTo(b); h.kind == kindData && h.length <= maxPayload {
			b = append(b, bytes.Repeat([]byte{speakHTTP1}, int(h.length))...)
		}
	}
	return b
}

// badFrames follow the opening of stream 1.
func badFrames() map[string][]byte {
	full := header{kind: kindData, stream: 1, length: maxPayload}
	return map[string][]byte{
		"a stream of its own": frames(header{kind: kindWindow, flags: flagSYN, stream: 2}),
		"a long frame":        frames(header{kind: kindData, stream: 1, length: 1 << 31}),
		"more than a window":  frames(slices.Repeat([]header{full}, baseWindow/maxPayload+1)...),
		"data after its end":  frames(header{kind: kindWindow, flags: flagFIN, stream: 1}, full),
		"an unknown kind":     frames(header{kind: 9}),
	}
}

func TestConnectorThatBreaksTheProtocolIsCutOff(t *testing.T) {
	t.Parallel()
	for name, bad := range badFrames() {
		n := startNode(t)
		conn := must(n.rawConnector("good"))
		m := n.hub.Load().members()[0]
		st := must(m.open())
		_, _ = conn.Write(bad)
		if <-m.ctx.Done(); !errors.Is(context.Cause(m.ctx), errProtocol) {
			t.Errorf("%s: %v", name, context.Cause(m.ctx))
		}
		_ = st.Close()
		n.awaitIdle()
	}
}

func FuzzFrames(f *testing.F) {
	for _, bad := range badFrames() {
		f.Add(bad[:min(len(bad), 100)])
	}
	f.Add(frames(header{kind: kindWindow, flags: flagACK, stream: 1}, header{kind: kindData, stream: 1, length: 5}, header{kind: kindPing, flags: flagSYN},
		header{kind: kindWindow, stream: 1, length: 9}, header{kind: kindGoAway}, header{kind: kindWindow, flags: flagRST, stream: 1}))
	f.Fuzz(func(t *testing.T, sent []byte) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		held, nothing := new(atomic.Int64), func() {}
		s := newSession(sessionOptions{conn: near, socket: near, account: newAccount(held), onLeaving: nothing, onQuiet: nothing, onEnd: nothing})
		st := must(s.open())
		_, _ = far.Write(sent)
		_ = far.Close()
		got, err := io.ReadAll(st)
		if _ = st.Close(); err == nil && !bytes.Contains(sent, frames(header{kind: kindWindow, flags: flagFIN, stream: 1})) {
			t.Error("the stream looked whole")
		}
		if _ = s.mux.Close(); len(got) > min(len(sent), baseWindow) || held.Load() != 0 || s.countStreams() != 0 {
			t.Errorf("read %d bytes; %d are held, by %d streams", len(got), held.Load(), s.countStreams())
		}
	})
}

func FuzzHello(f *testing.F) {
	f.Add(encodeMessage(hello{Version: version, Token: "bh_x"}))
	f.Add(encodeMessage(hello{Token: strconv.Quote(string(make([]byte, maxHelloBytes)))}))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var first, second hello
		r := bytes.NewReader(sent)
		err := readMessage(r, &first)
		if read := len(sent) - r.Len(); read > 2+maxHelloBytes {
			t.Fatalf("read %d bytes", read)
		}
		if err == nil && readMessage(bytes.NewReader(encodeMessage(first)), &second) == nil && first != second {
			t.Errorf("%+v became %+v", first, second)
		}
	})
}
