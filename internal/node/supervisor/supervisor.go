// Package supervisor holds a node's listeners and board, starts its other
// processes, and replaces those that end or stop working. It gathers the guard's
// evidence, and carries out its decisions.
//
// It reads no tenant data and is on no request's path. It reaps every child that it
// is given, so it can be a container's first process. If it is killed its children
// serve on, and the next supervisor on the same data folder takes over their
// listeners and drains them. It upgrades by replacing its children one by one, and
// then itself, by an exec that keeps its process ID.
package supervisor

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/orders"
	"github.com/bulkhead/bulkhead/internal/node/store"
)

const (
	// watchEvery is how often the board is read while something is awaited on it.
	watchEvery = 5 * time.Millisecond
	// headStart is how long the serving processes have the machine to themselves.
	headStart = time.Second
	// ticketRotation is how often the secret behind TLS session tickets changes.
	ticketRotation = 8 * time.Hour
)

// ErrReported means that a child has already said what went wrong.
var ErrReported = errors.New("a process could not start")

// supervisor's fields belong to the goroutine in Run.
type supervisor struct {
	config node.Config
	logger *slog.Logger
	// cores is how many the node may use.
	cores  int
	board  *board.Board
	estate *estate
	places []*place
	// orphans are the children of an earlier supervisor.
	orphans *orphans

	leaving []*leaver

	// warden is nil while the node cannot contain tenants.
	warden  *warden
	keeper  keeper
	wards   wards
	round   round
	tunnels tunnelDemand

	// binary is this process's. previous is the one before it, which the order
	// arrivedBy replaced. home is the path that the node was started from.
	binary, previous *binary
	arrivedBy, home  string
	// concluded is the last order that has its outcome.
	concluded string
	trial     trial
	probation *probation
	// goal is set while the children go back to a binary.
	goal     *binary
	readings [2]orders.Reading

	exits, stop       chan os.Signal
	continued         chan os.Signal
	news              chan struct{}
	rotation, reading <-chan time.Time
	began             time.Time
	// warm says that the serving processes have had their head start.
	warm bool
	// ending says that the node is to stop, and failure why, if not for a signal.
	// Once it is stopping, no process is replaced.
	ending, stopping bool
	failure          error
}

// Run starts a node and keeps it running until SIGTERM or SIGINT. It then drains
// the node, and leaves no process behind.
func Run(config node.Config, logger *slog.Logger) error {
	s := &supervisor{config: config, logger: logger, exits: make(chan os.Signal, 1), stop: make(chan os.Signal, 2)}
	s.continued, s.news = make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(s.continued, unix.SIGCONT)
	// Its work is one goroutine's, and more threads would each wake for every round.
	s.cores = runtime.GOMAXPROCS(1)
	signal.Ignore(unix.SIGHUP, unix.SIGPIPE)
	signal.Notify(s.exits, unix.SIGCHLD)
	signal.Notify(s.stop, unix.SIGTERM, unix.SIGINT)
	s.config.HasHub = true
	h, err := received()
	switch {
	case err != nil:
	case h == nil:
		err = s.prepare()
	default:
		err = s.resume(h)
	}
	switch {
	case err != nil:
		return err
	case h != nil && h.Rehearsal:
		return writeMemory(rehearsalConfigFD, s.config)
	case h != nil:
		s.takeOver(h)
	default:
		s.contain()
	}
	s.listenForNews()
	s.supervise()
	s.shutDown(s.failure == nil)
	return s.failure
}

func (s *supervisor) prepare() (err error) {
	if err := origin.CheckSources(s.config.EgressIPs); err != nil {
		return fmt.Errorf("--egress-ip: %w; add the address to an interface, or leave it out", err)
	}
	if s.orphans, err = claimData(s.config.Data); err != nil {
		return err
	}
	tenants := store.Open(s.config.Data)
	if s.config.Seed, err = tenants.Prepare(); err != nil {
		return explainDisk(s.config.Data, err)
	}
	s.config.FeedToken, s.config.SupervisorPID = cmp.Or(s.config.FeedToken, rand.Text()), os.Getpid()
	if s.estate, s.board, err = newEstate(&s.config, s.orphans); err != nil {
		return err
	}
	s.board.Filled.Store(!tenants.Empty())
	s.board.Steering.Drained.Store(tenants.Drained())
	self := node.Service{Role: node.Supervisor}.On(s.board)
	self.PID.Store(int32(os.Getpid()))
	self.SetState(board.Running)
	s.home = startedFrom()
	if s.binary, err = openBinary("/proc/self/exe"); err != nil {
		return &os.PathError{Op: "open", Path: s.binary.Path, Err: err}
	}
	s.binary.Path = s.home
	s.binary.ConfigFD, err = newMemory("config", s.config)
	s.layOut()
	return err
}

func (s *supervisor) layOut() {
	for _, service := range node.Services[1:] {
		// Tasters are the agent's to start.
		if service.Role != node.Taster && s.config.Runs(service.Role) {
			s.places = append(s.places, newPlace(service, service.On(s.board)))
		}
	}
	for i := range s.board.Workers {
		s.places = append(s.places, newPlace(node.Service{Role: node.Worker, Index: i}, &s.board.Workers[i].Process))
	}
	for i, cell := range s.board.Cells {
		s.places = append(s.places, newPlace(node.Service{Role: node.Cell, Index: len(s.board.Workers) + i}, &cell.Process))
	}
	for _, p := range s.places {
		p.binary = s.binary
	}
}

func explainDisk(data string, err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full; free some space, or choose another --data", data)
	}
	return fmt.Errorf("cannot use the data folder: %w; fix that, or choose another --data", err)
}

func (s *supervisor) supervise() {
	s.began, s.rotation, s.reading = time.Now(), time.Tick(ticketRotation), time.Tick(readEvery)
	s.readings = [2]orders.Reading{orders.Read(s.board), orders.Read(s.board)}
	for s.turn(0); !s.ending; {
		if s.obey(); !s.ending {
			s.turn(time.Hour)
		}
	}
}

// turn does what is due, and then waits up to limit for one event.
func (s *supervisor) turn(limit time.Duration) {
	// A node with tenants to serve starts what serves them before anything else.
	s.warm = s.warm || !s.board.Filled.Load() || s.allServing() || time.Since(s.began) > headStart
	next := min(limit, s.patrol(), s.startDue(s.warm), s.seeOff())
	retiring := s.warm && s.orphans.retire(s.allServing(), s.config.DrainTimeout)
	if s.orphans.forward(s.estate.Returns.Send) || retiring || !s.warm {
		next = min(next, watchEvery)
	}
	select {
	case <-s.stop:
		s.ending = true
	case <-s.exits: // the agent also sends this, with an order
		s.reap()
		s.noticeStops()
	case <-s.continued:
		s.round.continued, s.round.due = true, min(s.round.due, board.Now())
	case <-s.news:
		s.readNews()
		s.decide()
	case <-s.rotation:
		s.board.Tickets.Rotate()
	case <-s.reading:
		s.readings = [2]orders.Reading{s.readings[1], orders.Read(s.board)}
		s.openPeer()
	case <-time.After(next):
	}
}

// carryOn supervises until done, for up to limit, and reports whether done came true.
func (s *supervisor) carryOn(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); s.turn(watchEvery) {
		if s.ending || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (s *supervisor) allServing() bool {
	return !slices.ContainsFunc(s.places, func(p *place) bool { return p.essential() && p.shown.State() != board.Running })
}
