// Package ingress accepts connections and passes each to one of its tenant's seats
// or, with none usable, to the link; a connector's goes to the hub. It looks at
// a ClientHello or a first head without consuming it, holds no key, and copies no payload.
//
// One goroutine does all of it with raw system calls, none of which can block on a
// client or a worker.
package ingress

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The loop does its housekeeping every busyTick while it has offers open, and
	// every slowTick while it only waits on clients.
	busyTick = 2 * time.Millisecond
	slowTick = 50 * time.Millisecond
	// beatEvery is how often it shows life.
	beatEvery = 250 * time.Millisecond
	// busyFor is how long after an event the loop expects another.
	busyFor = 15 * time.Millisecond
	// busyWait is longer than a tick of the kernel's clock. A shorter wait would have
	// the hardware timer set and reset for every connection.
	busyWait = 11 * time.Millisecond
	// drainPatience is how long a draining ingress waits for what it still holds.
	drainPatience = time.Second
	// spareDescriptors are kept free for health checks, the log and returned sockets.
	spareDescriptors = 32
	// maxUnsent bounds what the kernel holds for a client beyond what is in flight. It
	// would take 4 MiB for each that reads nothing, from memory that all sockets share.
	maxUnsent = 1 << 20
)

type ingress struct {
	*node.Child
	self     *board.Process
	counters *board.Ingress
	places   *placement.Map
	log      *accesslog.Log

	epoll, wake int
	// capacity is the number of connections that may be held at once.
	capacity int
	// pausedUntil is set while the listeners are not polled.
	pausedUntil board.Time
	drainBy     board.Time
	now         board.Time
	lastSlow    board.Time
	lastSweep   board.Time

	lobby
	offers
	forwarding
	challenges
	reading sealedReading
	parking
	connectors

	// Scratch space.
	buffer, host, note []byte
}

// Run serves until ctx ends, and then finishes with the connections that it holds.
func Run(ctx context.Context, child *node.Child) error {
	in := newIngress(child, findChannels(child))
	defer in.log.Close()
	if err := in.open(); err != nil {
		return err
	}
	if err := serveHealth(child); err != nil {
		return err
	}
	stopBequeathing := bequeath(child)
	context.AfterFunc(ctx, func() {
		stopBequeathing()
		_, _ = unix.Write(in.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	})
	in.showLife()
	in.self.SetState(board.Running)
	return in.loop()
}

func newIngress(child *node.Child, channels []channel) *ingress {
	return &ingress{
		Child:    child,
		self:     child.On(child.Board),
		counters: &child.Board.Ingress[child.Index],
		places:   placement.New(store.Open(child.Data), child.Board, child.Seed, child.ShardSize),
		log:      child.OpenAccessLog(),
		now:      board.Now(),
		lobby:    newLobby(),
		offers:   offers{channels: channels, stranded: map[string]int{}},
		forwarding: forwarding{
			link: len(child.Board.Seats), linkProcess: node.Service{Role: node.Link}.On(child.Board),
			peers: board.Follow[[]wire.Peer](&child.Board.Peers), lastWork: map[int]lastWork{},
		},
		connectors: connectors{hubLine: child.HubLine()},
		buffer:     make([]byte, handoff.MaxSize),
	}
}

func (in *ingress) open() (err error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	descriptors := int(min(limit.Cur, 1<<20))
	in.capacity = max(descriptors-node.FirstChannelFD-len(in.channels)-spareDescriptors, 1)
	// Stopped workers together get half of the descriptors that may be queued.
	in.window = max(descriptors/(2*board.Ingresses*len(in.Board.Workers)), 1)
	for _, listener := range []int{node.HTTPFD, node.HTTPSFD} {
		// Connections inherit it, and can do without.
		_ = unix.SetsockoptInt(listener, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	}
	if in.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	if in.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	return errors.Join(in.watch(in.wake, unix.EPOLLIN|unix.EPOLLET), in.watchShared())
}

func (in *ingress) loop() error {
	events := make([]unix.EpollEvent, 128)
	for lastEvent := board.Time(0); ; {
		count, err := in.await(events, in.now.Sub(lastEvent) < busyFor)
		if err != nil {
			return err
		}
		if in.now = board.Now(); count > 0 {
			lastEvent = in.now
		}
		// Visitors go first: a new connection may take the descriptor of one that is
		// dismissed to make room, and must not inherit its event.
		for _, event := range events[:count] {
			if v := in.waiting[int(event.Fd)]; v != nil {
				in.revisit(v, event.Events)
			}
		}
		for _, event := range events[:count] {
			in.handle(int(event.Fd))
		}
		if err := in.keepHouse(); err != nil {
			return err
		}
		if in.drainBy != 0 && (in.held() == 0 || in.now > in.drainBy) {
			return nil
		}
	}
}

func (in *ingress) handle(fd int) {
	switch {
	case fd == in.wake:
		in.drain()
	case in.drainBy != 0:
	case fd == node.HTTPFD, fd == node.HTTPSFD:
		in.accept(fd)
	case fd == node.ReturnedFD:
		in.takeReturned()
	}
}

func (in *ingress) keepHouse() error {
	in.review()
	in.reviewParked()
	if in.now.Sub(in.lastSlow) >= slowTick {
		in.lastSlow = in.now
		in.showLife()
		in.expireVisitors()
		runtime.Gosched()
	}
	// The kernel wakes one ingress for each arrival, and that one may have stopped since.
	if in.now.Sub(in.lastSweep) >= beatEvery && in.pausedUntil == 0 {
		in.lastSweep = in.now
		in.unwatchShared()
		return in.watchShared() // which reports all that is waiting
	}
	if in.pausedUntil != 0 && in.now > in.pausedUntil && in.drainBy == 0 {
		in.pausedUntil = 0
		return in.watchShared()
	}
	return nil
}

// showLife is silent once succeeded, or it would hide a hang of the successor's.
func (in *ingress) showLife() {
	if !in.self.Succeeded() {
		in.self.Alive.Store(int64(in.now))
	}
}

func (in *ingress) held() int { return len(in.waiting) + len(in.queue) + len(in.parked) }

// drain takes what the kernel has queued, which would be reset if this is the last
// process with the listeners, and then lets go of them.
func (in *ingress) drain() {
	in.self.SetState(board.Draining)
	in.drainBy = in.now + board.Time(drainPatience)
	if !in.Board.Draining.Load() { // the node serves on, so a client that is slow to speak still gets its answer
		in.drainBy = in.now + board.Time(message.HeadTimeout+placeWithin)
	}
	for _, listener := range []int{node.HTTPFD, node.HTTPSFD} {
		for range unix.SOMAXCONN {
			if !in.accept(listener) {
				break
			}
		}
	}
	in.pause()
	for _, fd := range shared {
		_ = unix.Close(fd)
	}
}

func (in *ingress) count(event int) { in.counters.Counters[event].Add(1) }
