package worker

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func twoTenants(t *testing.T, seats ...int) *rig {
	r := newRig(t, map[string]tenant.Document{"a": answering(), "b": answering()})
	r.start(seats...)
	return r
}

func eachWay(t *testing.T, test func(t *testing.T, w way)) {
	for name, w := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

// empties keeps asking until a seat holds no connection.
func (r *rig) empties(seat int, v *visitor, name string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the connection has left", func() bool {
		r.served(v, name, "/")
		return r.Seats[seat].Connections.Load() == 0
	})
}

func TestConnectionsFollowATenantIntoACellAndBack(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		r := twoTenants(t, 0, firstCell)
		v := r.visitor(w, someone, "a")
		r.served(v, "a", "/")
		r.rule("a", inCell(firstCell))
		moved := board.Now()
		r.empties(0, v, "a")
		same(t, "work in the old worker", r.pieces(0, "a", moved), 0)
		testkit.Eventually(t, "the tenant is released", func() bool { return r.Seats[0].Tenants.Load() == 0 })

		stop := r.flow(v, "a", "/", time.Millisecond)
		r.Rulings.Write(wire.Rulings{})
		testkit.Check(t, r.processes[firstCell].Process.Signal(unix.SIGTERM))
		testkit.Check(t, r.processes[firstCell].Wait())
		stop()
		r.served(v, "a", "/")
	})
}

func TestNoRequestFailsWhileRulingsChange(t *testing.T) {
	t.Parallel()
	r := twoTenants(t, 0, firstCell, firstCell+1)
	for _, w := range ways {
		r.flow(r.visitor(w, someone, "a"), "a", "/", time.Millisecond)
		r.flow(r.visitor(w, someone, "b"), "a", "/", time.Millisecond)
	}
	for i := range 30 {
		r.rule("a", []wire.Ruling{inCell(firstCell), inCell(firstCell + 1), {}}[i%3])
		seat := r.Seats[[]int{firstCell, firstCell + 1, 0}[i%3]]
		before := seat.Load.Requests.Load()
		testkit.Eventually(t, "the seat serves", func() bool { return t.Failed() || seat.Load.Requests.Load() > before+3 })
	}
}

func TestABystanderDoesNotStayOnACulpritsCell(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		r := twoTenants(t, 0)
		r.rule("a", inCell(firstCell))
		r.start(firstCell)
		v := r.visitor(w, someone, "a")
		r.served(v, "a", "/")
		r.served(v, "b", "/")
		testkit.Eventually(t, "the connection has left", func() bool { return r.Seats[firstCell].Connections.Load() == 0 })
		same(t, "the bystander's work in the cell", r.pieces(firstCell, "b", 0), 0)
	})
}

func TestARelayLeavesNoBreadcrumbAndOutlivesAWorkerThatNeverClaimedIt(t *testing.T) {
	t.Parallel()
	r := twoTenants(t, 0, firstCell)
	r.rule("a", inCell(firstCell))
	v := r.visitor(ways["h2"], someone, "b")
	r.served(v, "b", "/")
	_, _ = r.processes[firstCell].Process.Kill(), r.processes[firstCell].Wait()
	began, answer := board.Now(), make(chan string)
	go func() { answer <- v.ask("a", "/") }()
	// The first is lost unread, as with a worker that dies just after its claim.
	testkit.Eventually(t, "the request is relayed", func() bool {
		_, fd, err := handoff.Receive(r.channels[firstCell][1], make([]byte, handoff.MaxSize))
		if err == nil {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(testkit.Patience.Milliseconds()))
			_ = unix.Close(fd)
		}
		return err == nil
	})
	r.start(firstCell)
	same(t, "the answer", testkit.Receive(t, "the answer", answer), "200")
	same(t, "breadcrumbs of the relay", r.pieces(0, "a", began)+r.pieces(0, "b", began), 0)
	r.served(v, "b", "/")
	same(t, "connections", r.dialled.Load(), 1)
}

func TestBystandersLeaveATroubledWorkerOnlyForASoundOne(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		r := twoTenants(t, 0)
		v, forLong := r.visitor(w, someone, "a"), int64(board.Now())+int64(time.Hour)
		stays := func(why string) {
			for range 3 {
				r.served(v, "a", "/")
			}
			same(t, "moves with "+why, r.dialled.Load()-1+r.returned.Load(), 0)
		}
		stays("no trouble")
		r.Seats[0].Advice.TroubledUntil.Store(forLong)
		stays("the other seat down")
		r.Seats[1].Advice.TroubledUntil.Store(forLong)
		r.start(1)
		stays("the other seat troubled")
		r.Seats[1].Advice.TroubledUntil.Store(0)
		r.empties(0, v, "a")
		r.served(v, "a", "/")
		same(t, "moves", r.dialled.Load()-1+r.returned.Load(), 1)
	})
}

func TestAConnectionWaitsOutAnIngressThatDisagrees(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		r := twoTenants(t, 0, firstCell)
		r.rule("a", inCell(firstCell))
		r.deaf.Store(true)
		answer := make(chan string)
		go func() { answer <- r.visitor(w, someone, "a").ask("a", "/") }()
		testkit.Eventually(t, "it bounces", func() bool { return r.returned.Load() > 5 })
		r.deaf.Store(false)
		same(t, "the answer", testkit.Receive(t, "the answer", answer), "200")
		same(t, "work in the wrong worker", r.pieces(0, "a", 0), 0)
	})
}

func TestBouncingIsTimedAndForgotten(t *testing.T) {
	t.Parallel()
	var b bounces
	client, now := netip.AddrPortFrom(someone, 1), board.Now()
	for ago := 2 * bouncePatience; ago >= 0; ago -= maxBouncePause {
		b.note(client, now-board.Time(ago))
	}
	same(t, "a connection that keeps coming back", b.note(client, now), 2*bouncePatience)
	same(t, "one that has stayed away", b.note(client, now+board.Time(2*bounceMemory)), 0)
}

func TestCrashSignaturesRefuseJustWhatFits(t *testing.T) {
	t.Parallel()
	r, other := twoTenants(t, firstCell), netip.MustParseAddr("192.0.2.2")
	ruling := inCell(firstCell)
	ruling.Blocks = []wire.Block{{Method: "POST", Path: "/boom"}, {Path: "/bad/\xff", Below: true}, {Client: netip.PrefixFrom(other, 32)}}
	r.Rulings.Write(wire.Rulings{"a": ruling, "b": inCell(firstCell)})
	v := r.visitor(ways["tls"], someone, "a")
	r.served(v, "a", "/boomerang")
	r.served(v, "b", "/boom")
	proxied := r.visitor(ways["tls"], rigsProxy, "a")
	r.served(proxied, "a", "/")

	began := board.Now()
	for _, path := range []string{"/boom", "/BOOM?x", "//x/../%62oom;a", "/bad/%ff/more"} {
		same(t, path, v.ask("a", path), "503")
	}
	proxied.header.Set("X-Forwarded-For", "198.51.100.1, "+other.String()+":80,, "+rigsProxy.String())
	same(t, "the client behind a proxy", proxied.ask("a", "/"), "503")
	same(t, "the client", r.visitor(plain, other, "a").ask("a", "/"), "503")
	if got := r.visitor(ways["tls"], other, "a").ask("a", "/"); !strings.HasPrefix(got, "Post") {
		t.Errorf("the client's handshake: %s", got)
	}
	same(t, "breadcrumbs", r.pieces(firstCell, "a", began), 0)
	same(t, "blocked", r.Seats[firstCell].Load.Blocked.Load(), 7)

	r.rule("a", inCell(firstCell))
	r.served(v, "a", "/boom")
}

func TestARetiredCellDoesNotServeTheNextTenantOfItsSeat(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		r := twoTenants(t, 0)
		r.rule("a", inCell(firstCell))
		r.start(firstCell)
		v := r.visitor(w, someone, "a")
		r.served(v, "a", "/")
		// As under the supervisor, the process loses its seat before the ruling changes.
		r.start(firstCell)
		r.rule("b", inCell(firstCell))
		r.served(v, "b", "/")
		if r.returned.Load() == 0 {
			t.Error("the last tenant's process served the request")
		}
	})
}
