package origin

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// fakeHub opens sockets whose other end is the test's.
type fakeHub struct {
	t     *testing.T
	epoch atomic.Uint64
	ends  []*sock.Conn
	// opened, if set, is given each end.
	opened func(*sock.Conn)
}

func (h *fakeHub) Epoch(tunnel.Name) func() uint64 { return h.epoch.Load }

func (h *fakeHub) Open(tunnel.Name, bool, time.Time) (*sock.Conn, bool, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	testkit.Check(h.t, err)
	end, err := sock.AdoptRelayed(fds[1])
	testkit.Check(h.t, err)
	h.ends = append(h.ends, end)
	h.t.Cleanup(func() { _ = end.Close() })
	if h.opened != nil {
		h.opened(end)
	}
	socket, err := sock.AdoptRelayed(fds[0])
	return socket, false, err
}

var office = &fb.OriginT{Url: "tunnel://office", Scheme: fb.SchemeTunnel, Host: "office", Weight: 1}

func TestATunnelIsItsOwnersAlone(t *testing.T) {
	n := &Network{Hub: &fakeHub{t: t}}
	own := loadGroup(t, n, "shop", egress.Policy{}, office).members[0]
	if again := loadGroup(t, n, "shop", egress.Policy{}, office).members[0]; again.pool != own.pool {
		t.Error("a tenant's next version has another pool")
	}
	for who, g := range map[string]*Group{
		"another tenant":        loadGroup(t, n, "blog", egress.Policy{}, office),
		"the name's next owner": loadGroup(t, n, "shop", egress.Policy{Lineage: 1}, office),
	} {
		if other := g.members[0]; other.pool == own.pool || other.probeKey == own.probeKey {
			t.Errorf("%s shares its connections or its probe", who)
		}
	}
}

func TestIdleConnectionsAreGivenUpWhenATunnelChanges(t *testing.T) {
	hub := &fakeHub{t: t}
	p := loadGroup(t, &Network{Hub: hub, Counters: new(board.Counters)}, "shop", egress.Policy{Restricted: true}, office).members[0].pool
	for i, want := range []bool{false, true, false, true} {
		if i == 2 {
			hub.epoch.Add(1)
		}
		c, reused, failure := p.get(time.Now(), need{timeout: testkit.Patience})
		if failure != nil || reused != want {
			t.Fatalf("request %d: reused %v, %v", i, reused, failure)
		}
		p.put(c)
	}
}

func TestALostConnectorCostsOnlyWhatCannotBeRepeated(t *testing.T) {
	for _, c := range []struct {
		method           string
		lost             bool
		attempts, blamed int
	}{{"GET", true, 2, 0}, {"POST", true, 1, 0}, {"GET", false, 2, 1}, {"POST", false, 1, 1}} {
		hub := &fakeHub{t: t}
		hub.opened = func(end *sock.Conn) {
			if _ = end.Close(); c.lost {
				hub.epoch.Add(1)
			}
		}
		n := &Network{Hub: hub, Probes: new(board.Probes), Counters: new(board.Counters)}
		g := loadGroup(t, n, "shop", egress.Policy{}, office, &fb.OriginT{Url: "spare", Host: "spare", Priority: 2, Weight: 1})
		g.timeout = testkit.Patience
		trip := &Trip{Client: unwatchedClient{}, Start: time.Now(), Request: message.Request{Method: []byte(c.method), Target: []byte("/")}}
		if failure := g.Forward(trip); failure == nil || trip.Attempts != c.attempts || g.members[0].failures != c.blamed {
			t.Errorf("%+v: %v after %d attempts, and %d count against the origin", c, failure, trip.Attempts, g.members[0].failures)
		}
	}
}

func TestAListBarsATunnelThatItDoesNotName(t *testing.T) {
	lists := egress.NewLists(egress.List{Entries: []egress.Entry{{Name: "office"}, {Tunnel: "lab"}}})
	p := loadGroup(t, &Network{Hub: &fakeHub{t: t}}, "shop", egress.Policy{Lists: lists}, office).members[0].pool
	if _, _, failure := p.get(time.Now(), need{}); failure == nil || failure.Cause != message.AddressProhibited {
		t.Errorf("got %v", failure)
	}
}

func TestOnlyAProperEndOfAStreamIsEOF(t *testing.T) {
	for want, end := range map[error]func(*sock.Conn) error{io.EOF: (*sock.Conn).CloseWrite, sock.ErrCutOff: (*sock.Conn).Close} {
		hub := &fakeHub{t: t}
		socket, _, err := hub.Open(tunnel.Name{}, false, time.Time{})
		testkit.Check(t, err)
		testkit.Check(t, end(hub.ends[0]))
		if _, err := socket.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		_ = socket.Close()
	}
}
