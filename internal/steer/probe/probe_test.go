package probe

import (
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// stub answers probes with a response that can be changed. With an empty one it is frozen.
type stub struct {
	net.Listener
	response atomic.Pointer[[]byte]
}

func newStub(t *testing.T, response []byte) *stub {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &stub{Listener: listener}
	s.response.Store(&response)
	go func() {
		for conn, err := s.Accept(); err == nil; conn, err = s.Accept() {
			go func() {
				defer conn.Close()
				_, _ = conn.Write(*s.response.Load())
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return s
}

func well(name string) []byte { return wire.Sounding{Ready: true}.Response(name) }

func nodeAt(name, ip string, stubs ...*stub) wire.FleetNode {
	endpoint := wire.Endpoint{IP: ip}
	for _, s := range stubs {
		endpoint.Probe = append(endpoint.Probe, s.Addr().String())
	}
	return wire.FleetNode{Name: name, Presence: wire.Presence{Endpoints: []wire.Endpoint{endpoint}}}
}

func TestProbesFollowTheNodes(t *testing.T) {
	t.Parallel()
	key := wire.ReadingKey([]byte("seed"))
	sealed, err := (&wire.Reading{Node: "a", Rate: 42}).Seal(key)
	testkit.Check(t, err)
	a, frozen := newStub(t, wire.Sounding{Ready: true, Sealed: sealed}.Response("a")), newStub(t, nil)
	b, c := newStub(t, well("b")), newStub(t, well("c"))
	fleet := &wire.Fleet{Key: key, Nodes: []wire.FleetNode{
		nodeAt("a", "127.0.0.2", a), nodeAt("b", "127.0.0.3", frozen, b), nodeAt("frozen", "127.0.0.4", frozen), nodeAt("replaced", "127.0.0.5", a),
	}}
	p := New(slog.New(slog.DiscardHandler), nil)
	p.every = Every / 10
	awaitDead := func(want string) {
		t.Helper()
		testkit.Eventually(t, "the dead are "+want, func() bool {
			sights, dead := p.Sights(time.Now())
			return strings.Join(dead, " ") == want && sights["a"].Reading != nil && sights["a"].Reading.Rate == 42
		})
	}
	p.Watch(t.Context(), fleet)
	awaitDead("frozen replaced")
	testkit.Receive(t, "word of the change", p.Changed())
	if sights, _ := p.Sights(time.Now().Add(time.Minute)); sights["a"].Reading != nil {
		t.Error("an old reading counts")
	}

	p.Watch(t.Context(), &wire.Fleet{Key: key, Nodes: append(slices.Clone(fleet.Nodes[:3]), nodeAt("c", "127.0.0.6", c), nodeAt("new", "127.0.0.7", frozen))})
	if _, dead := p.Sights(time.Now()); !slices.Contains(dead, "frozen") || !slices.Contains(dead, "new") {
		t.Errorf("a new fleet has made nodes healthy: the dead are %v", dead)
	}
	awaitDead("frozen new")
	b.response.Store(new(wire.Sounding{}.Response("b")))
	_ = c.Close()
	awaitDead("b c frozen new")
	b.response.Store(new(well("b")))
	awaitDead("c frozen new")
}

// lines is a log's writer.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestTheLogSaysWhyANodeThatJoinsIsNotNamed(t *testing.T) {
	t.Parallel()
	log, other := make(lines, 1), newStub(t, []byte("HTTP/1.1 200 OK\r\n\r\n"))
	p := New(slog.New(slog.NewTextHandler(log, nil)), nil)
	p.Watch(t.Context(), &wire.Fleet{Nodes: []wire.FleetNode{nodeAt("a", "127.0.0.2", newStub(t, well("a")))}})
	p.Watch(t.Context(), &wire.Fleet{Nodes: []wire.FleetNode{nodeAt("b", "127.0.0.3", other)}})
	if line := testkit.Receive(t, "a line", log); !strings.Contains(line, other.Addr().String()) || !strings.Contains(line, "is not a node's") {
		t.Error(line)
	}
}

func TestAStarvedProberBlamesNoNode(t *testing.T) {
	// With one processor and so many goroutines that want it, timers are on time and answers wait.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := New(slog.New(slog.DiscardHandler), nil)
	p.every = Every / 100
	p.Watch(t.Context(), &wire.Fleet{Nodes: []wire.FleetNode{nodeAt("a", "127.0.0.2", newStub(t, well("a")))}})
	var hogs sync.WaitGroup
	for range 20 {
		hogs.Go(func() {
			for range 10 {
				for start, now := time.Now(), time.Now(); now.Sub(start) < time.Millisecond; {
					now = time.Now()
				}
				runtime.Gosched()
			}
		})
	}
	if hogs.Wait(); len(p.Changed()) > 0 {
		t.Error("a healthy node fell")
	}
}

func TestALoadBalancersWordDoesNotWaitForAnAddressThatIsSilent(t *testing.T) {
	t.Parallel()
	addresses := nodeAt("a", "", newStub(t, nil), newStub(t, well("b"))).Endpoints[0].Probe
	testkit.Eventually(t, "another node answers", func() bool { return soundAny(t.Context(), addresses, "a").outcome == otherNode })
}

func TestAnAddressWithNoRouteIsAsHealthyAsItsNode(t *testing.T) {
	seen, unseen := &target{address: netip.MustParseAddr("127.0.0.2")}, &target{address: netip.IPv6Loopback()}
	unseen.status.Store(&status{down: true, blind: true})
	p := &Prober{targets: map[string][]*target{"a": {unseen, seen}}}
	for down, want := range map[bool]int{false: 0, true: 2} {
		seen.status.Store(&status{down: down})
		if sights, dead := p.Sights(time.Now()); len(sights["a"].Down) != want || len(dead) != want/2 {
			t.Errorf("with the other down: %v, these are down: %v", down, sights["a"].Down)
		}
	}
}
