// Package link joins a node to the other nodes of its site. It needs the board and
// the node's disk, and neither the supervisor, the agent nor control.
//
// Every connection between two links is TLS 1.3, with each side's key pinned by the
// list that control gave. Each link dials every other to watch it, and is told its
// health, its guard's testimony and its rate limits' counts. So a peer is usable only
// if it can be dialled. Clients' connections travel on further connections, the lanes:
// one at a time on each, so that a slow client holds up no other. Lanes of another kind
// carry the jobs of workers whose sandboxes are down: see package loan.
package link

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/link/loan"
	"github.com/bulkhead/bulkhead/internal/node/link/site"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// tick is the link's only timer while it is idle.
const tick = 250 * time.Millisecond

type link struct {
	*node.Child
	self     *board.Process
	folder   site.Folder
	identity identity
	places   *placement.Map
	// returns is the channel to ingress, and port the one that the link listens on.
	returns int
	port    uint16

	// life ends when nothing more is to be carried, and draining when nothing new is.
	life, draining context.Context
	door           door
	load           load

	// lender takes the jobs of this node's workers, which go on to a peer, and those of
	// peers, which run in sandboxes.
	lender    loan.Lender
	sandboxes sandbox.Runner
	confined  func(tenant string) bool

	// health, testimony and counts are what watchers are told.
	health, testimony, counts latest
	rates                     *board.RateTable
	// news has the bulletins written, and learnt has the layers saved.
	news, learnt signal
	bulletins    bulletins

	mu sync.Mutex
	// peers are by name. membersChanged is closed and replaced with each new list.
	peers          map[string]*peer
	members        site.Stamp
	membersChanged chan struct{}
}

// Run serves until ctx ends, and then finishes with the connections that it carries.
func Run(ctx context.Context, child *node.Child) error {
	file := os.NewFile(node.PeerFD, "peer")
	listener, err := net.FileListener(file)
	if _ = file.Close(); err != nil {
		return fmt.Errorf("taking the --peer listener: %w", err)
	}
	l, err := newLink(ctx, child, node.ReturnFD)
	if err != nil {
		return err
	}
	sandboxes := child.OpenSandboxes(nil) // with no fallback, so a job travels once at most
	defer sandboxes.Close()
	l.sandboxes = sandboxes
	return l.serve(listener, node.LinkChannelFD)
}

func newLink(draining context.Context, child *node.Child, returns int) (*link, error) {
	folder := site.In(child.Data)
	identity, err := newIdentity(folder)
	if err != nil {
		return nil, fmt.Errorf("the link has no key: %w", err)
	}
	return &link{
		Child: child, self: child.On(child.Board), folder: folder, identity: identity, returns: returns,
		places:   placement.New(store.Open(child.Data), child.Board, child.Seed, child.ShardSize),
		draining: draining, load: load{capacity: capacity()}, rates: child.Board.Rates.Table(), confined: loan.Confined(child.Board),
		news: make(signal, 1), learnt: make(signal, 1), peers: map[string]*peer{}, membersChanged: make(chan struct{}),
	}, nil
}

// serve takes over the peers' listener, and the channel of ingress's offers.
func (l *link) serve(listener net.Listener, offers int) error {
	channel, err := sock.Adopt(offers)
	if err != nil {
		return err
	}
	var saving sync.WaitGroup
	defer saving.Wait()
	life, end := context.WithCancel(context.Background())
	defer end()
	l.life, l.port = life, listener.Addr().(*net.TCPAddr).AddrPort().Port()
	testified := l.readTestimony()
	l.beat()
	l.readMembers()
	l.recall()
	l.publish()
	go l.keepTime()
	saving.Go(l.keepLayers)
	go l.followTestimony(testified)
	go l.accept(listener)
	closeDesk := l.openDesk()
	l.self.SetState(board.Running)

	defer context.AfterFunc(l.draining, func() {
		_ = listener.Close()
		closeDesk()
		_, _ = channel.Detach() // closing would shut the channel for a successor too
	})()
	err = l.claim(channel)
	l.self.SetState(board.Draining)
	finish(l.DrainTimeout, func() bool { return l.load.idle() && l.lender.Idle() })
	end()
	finish(tick, l.load.idle) // so that each client that is cut off is told
	return err
}

// keepTime is the one writer of the link's bulletins and of its health.
func (l *link) keepTime() {
	for ticks, next := 0, pace.After(tick); ; l.publish() {
		select {
		case <-l.life.Done():
			return
		case <-l.news:
		case <-next:
			next = pace.After(tick)
			if l.beat(); ticks%beatTicks == 0 {
				l.health.touch()
			}
			ticks++
			l.door.refill()
			l.readMembers()
			l.agePeers()
			l.gatherCounts()
			l.lender.Tidy()
		}
	}
}

// beat shows life to the node, and the node's health to its peers.
func (l *link) beat() {
	l.showLife()
	l.health.set(l.describe())
}

func (l *link) showLife() {
	if !l.self.Succeeded() {
		l.self.Alive.Store(int64(board.Now()))
	}
}

// signal wakes one goroutine, once however often it is raised meanwhile.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
