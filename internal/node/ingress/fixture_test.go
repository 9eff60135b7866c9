package ingress

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A rig has rigWorkers workers. Every tenant's shard is the first two.
const (
	rigWorkers = 4
	cellA      = rigWorkers
	cellB      = rigWorkers + 1
	linkIndex  = rigWorkers + board.MaxCells
)

// rig is an ingress with a real board and channels, whose clock and readers the test plays.
type rig struct {
	*ingress
	t       *testing.T
	readers []int
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	b, file, err := board.Create(rigWorkers)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	r, channels := &rig{t: t}, make([]channel, linkIndex+1)
	for i := range channels {
		send, receive, err := handoff.NewChannel()
		testkit.Check(t, err)
		t.Cleanup(func() { closeFD(send); closeFD(receive) })
		channels[i], r.readers = channel{fd: send, open: true}, append(r.readers, receive)
	}
	child := &node.Child{Config: node.Config{Data: t.TempDir(), SupervisorPID: os.Getppid()}, Service: node.Service{Role: node.Ingress}, Board: b}
	r.ingress = newIngress(child, channels)
	r.capacity, r.window = 64, 16
	r.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	testkit.Check(t, err)
	t.Cleanup(func() {
		for _, o := range r.queue {
			closeFD(o.fd)
		}
		for fd := range r.waiting {
			closeFD(fd)
		}
		closeFD(r.epoll)
	})
	for seat := range rigWorkers {
		r.runs(seat)
	}
	return r
}

func (r *rig) runs(seat int) {
	r.Board.Seats[seat].SetState(board.Running)
	r.Board.Seats[seat].Beat.Store(int64(r.now))
}

// linked gives the node a link with a usable peer.
func (r *rig) linked() *rig {
	r.linkProcess.SetState(board.Running)
	r.Board.Peers.Write([]wire.Peer{{Name: "down"}, {Name: "up", Usable: true}})
	r.pass(0)
	return r
}

func (r *rig) rule(tenant string, state wire.Standing, cells ...int) {
	r.Board.Rulings.Write(wire.Rulings{tenant: {State: state, Cells: cells}})
	r.review()
}

// pass lets time go by, in which only the link shows life.
func (r *rig) pass(d time.Duration) {
	for end := r.now + board.Time(d); ; r.now += board.Time(min(10*time.Millisecond, end.Sub(r.now))) {
		r.linkProcess.Alive.Store(int64(r.now))
		if r.settle(); r.now == end {
			return
		}
	}
}

// arrive brings a visitor that has named a tenant, and returns its client's end.
func (r *rig) arrive(tenant string, v visitor) net.Conn {
	client, fd := testkit.Connection(r.t)
	v.fd, v.since = fd, r.now
	place := r.places.Review(&placement.Place{Tenant: tenant, Shard: []int{0, 1}})
	place.Host = []byte(tenant + ".test")
	if failure := r.offerAt(place, &v, nil); failure != nil {
		r.turnAway(v, failure)
	}
	return client
}

// claims requires the reader of a channel to win so many of what it has been sent,
// and returns the number of stale offers.
func (r *rig) claims(index, want int) (stale int) {
	r.t.Helper()
	won := 0
	for {
		data, fd, err := handoff.Receive(r.readers[index], r.buffer)
		if err != nil {
			break
		}
		closeFD(fd)
		note, _ := handoff.Parse(data)
		if len(note.Host) == 0 {
			r.t.Error("a note has no host")
		}
		if r.Board.CloseOffer(note.Ticket) {
			won++
		} else {
			stale++
		}
	}
	if r.settle(); won != want {
		r.t.Fatalf("channel %d had %d open offers and %d stale, want %d open", index, won, stale, want)
	}
	return stale
}

func (r *rig) answerTo(client net.Conn) string {
	r.t.Helper()
	text, err := io.ReadAll(client)
	testkit.Check(r.t, err)
	return string(text)
}
