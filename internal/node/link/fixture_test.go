package link

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"io"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/link/site"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var visitor = netip.MustParseAddrPort("192.0.2.7:4711")

// layer is a real link on a real board. The test plays the node's other processes.
type layer struct {
	*link
	t       *testing.T
	child   *node.Child
	address string
	// offers and returned are ingress's ends of the channels, and the others the link's.
	offers, returned, claims, returns int
	// drain tells the link to drain, and ended closes once it has.
	drain context.CancelFunc
	ended chan struct{}
}

// newLayer returns a healthy node that serves shop.test and blog.test, and whose link has not started.
func newLayer(t *testing.T, name, zone string) *layer {
	b, file, err := board.Create(2)
	testkit.Check(t, err)
	_ = file.Close()
	config := node.Config{Name: name, Data: t.TempDir(), Workers: 2, ShardSize: 1, Info: wire.NodeInfo{Site: "here", Zone: zone}}
	config.Seed, err = store.Open(config.Data).Prepare()
	testkit.Check(t, err)
	for _, tenant := range []string{"shop", "blog"} {
		testkit.Check(t, os.WriteFile(filepath.Join(config.Data, "node/images", tenant), nil, 0o600))
		testkit.Check(t, os.Symlink("../images/"+tenant, filepath.Join(config.Data, "node/hosts", tenant+".test")))
	}
	n := &layer{t: t, child: &node.Child{Config: config, Service: node.Service{Role: node.Link}, Board: b, Logger: slog.New(slog.DiscardHandler)}}
	n.offers, n.claims, err = handoff.NewChannel()
	testkit.Check(t, err)
	n.returns, n.returned, err = handoff.NewChannel()
	testkit.Check(t, err)
	node.Service{Role: node.Ingress}.On(b).SetState(board.Running)
	n.setWorkers(true)
	return n
}

func (n *layer) setWorkers(running bool) {
	for _, worker := range n.child.Board.Workers {
		worker.SetState(board.Running)
		if worker.Beat.Store(math.MaxInt64); !running {
			worker.Beat.Store(int64(board.Now()) - int64(time.Minute))
		}
	}
}

// start runs a link on a new port.
func (n *layer) start(adjust ...func(*link)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(n.t, err)
	ctx, drain := context.WithCancel(context.Background())
	l, err := newLink(ctx, new(*n.child), n.returns)
	testkit.Check(n.t, err)
	for _, adjust := range adjust {
		adjust(l)
	}
	channel, err := unix.Dup(n.claims)
	testkit.Check(n.t, err)
	ended := make(chan struct{})
	n.link, n.address, n.drain, n.ended = l, listener.Addr().String(), drain, ended
	l.self.SetState(board.Starting)
	go func() {
		defer close(ended)
		if err := l.serve(listener, channel); err != nil {
			n.t.Error(err)
		}
	}()
	n.t.Cleanup(func() { drain(); <-ended })
	testkit.Eventually(n.t, "the link runs", func() bool { return l.self.State() == board.Running })
}

func (n *layer) stop() {
	n.drain()
	testkit.Receive(n.t, "the link's end", n.ended)
}

func (n *layer) member() wire.Member {
	key, err := site.In(n.child.Data).Key()
	testkit.Check(n.t, err)
	return wire.Member{Name: n.child.Name, Peer: n.address, PeerKey: site.KeyText(key.Public().(ed25519.PublicKey))}
}

// learn does as the agent does with a list from control.
func (n *layer) learn(others ...*layer) {
	var members []wire.Member
	for _, other := range others {
		members = append(members, other.member())
	}
	testkit.Check(n.t, n.folder.SaveMembers(n.Info.Site, members))
	n.Board.Testimony.Wake()
}

// join makes a site of running layers, and waits until each has heard all the others.
func join(layers ...*layer) {
	for _, n := range layers {
		n.learn(layers...)
	}
	for _, n := range layers {
		for _, other := range layers {
			testkit.Eventually(n.t, n.Name+" has heard "+other.Name, func() bool { return n == other || n.sees(other).Seed != nil })
		}
	}
}

// startPair returns a node whose workers are frozen, and a healthy one of its site.
func startPair(t *testing.T, adjust ...func(*link)) (sick, well *layer) {
	sick, well = newLayer(t, "sick", ""), newLayer(t, "well", "")
	sick.start(adjust...)
	well.start(adjust...)
	sick.setWorkers(false)
	join(sick, well)
	return sick, well
}

// sees returns a peer's entry in the Peers bulletin.
func (n *layer) sees(other *layer) wire.Peer {
	var peers []wire.Peer
	n.Board.Peers.Read(&peers)
	if i := slices.IndexFunc(peers, func(p wire.Peer) bool { return p.Name == other.child.Name }); i >= 0 {
		return peers[i]
	}
	return wire.Peer{}
}

func (n *layer) comesToFind(other *layer, usable bool) {
	n.t.Helper()
	testkit.Eventually(n.t, n.Name+" judges "+other.Name+" rightly", func() bool { return n.sees(other).Usable == usable })
}

func (n *layer) hearsay(other *layer) string {
	var hearsay map[string]json.RawMessage
	n.Board.Hearsay.Read(&hearsay)
	return string(hearsay[other.Name])
}

func (n *layer) comesToHear(other *layer, testimony string) {
	n.t.Helper()
	testkit.Eventually(n.t, n.Name+" hears "+other.Name, func() bool { return n.hearsay(other) == testimony })
}

// freeze stops the link's clock and its answers to new callers.
func (n *layer) freeze() (thaw func()) {
	n.mu.Lock()
	thaw = sync.OnceFunc(n.mu.Unlock)
	n.t.Cleanup(thaw)
	return thaw
}

// offer gives the link a new client. A copy of its socket stays open, as in a frozen worker's queue.
func (n *layer) offer(note handoff.Note) *net.TCPConn {
	client, fd := testkit.Connection(n.t)
	n.t.Cleanup(func() { _ = unix.Close(fd) })
	note.Ticket, _ = n.Board.Offer(0, func(board.Ticket) bool { return false })
	testkit.Check(n.t, handoff.Send(n.offers, note.Append(nil), fd))
	return client
}

func noteFor(host string) handoff.Note {
	return handoff.Note{Host: []byte(host), Peer: message.Peer{Addr: visitor}}
}

// arrival is what a link has sent to its ingress.
type arrival struct {
	handoff.Note
	net.Conn
	at *layer
}

func (a arrival) closeWrite() { _ = a.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// nextAt waits for a connection to reach the ingress of any of the layers.
func nextAt(layers ...*layer) (a arrival) {
	t := layers[0].t
	t.Helper()
	testkit.Eventually(t, "a connection reaches ingress", func() bool {
		return slices.ContainsFunc(layers, func(n *layer) bool {
			data, fd, err := handoff.Receive(n.returned, make([]byte, handoff.MaxSize))
			if err != nil {
				return false
			}
			file := os.NewFile(uintptr(fd), "arrival")
			defer file.Close()
			a.Note, _ = handoff.Parse(data)
			a.Conn, err = net.FileConn(file)
			testkit.Check(t, err)
			a.at = n
			return true
		})
	})
	t.Cleanup(func() { _ = a.Close() })
	_ = a.SetDeadline(time.Now().Add(testkit.Patience))
	return a
}

// passes requires a text to get from one end to the other.
func passes(t *testing.T, from io.Writer, to io.Reader, text string) {
	t.Helper()
	_, err := io.WriteString(from, text)
	testkit.Check(t, err)
	got := make([]byte, len(text))
	if _, err := io.ReadFull(to, got); err != nil || string(got) != text {
		t.Fatalf("got %q, %v; want %q", got, err, text)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
