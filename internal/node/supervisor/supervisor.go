// Package supervisor holds a node's listeners and board, starts its other
// processes, and replaces those that end.
//
// It reads no tenant data and is on no request's path. It reaps every child that it
// is given, so it can be a container's first process. If it is killed its children
// serve on, and the next supervisor on the same data folder takes over their
// listeners and drains them.
package supervisor

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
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
	board  *board.Board
	estate *estate
	places []*place
	// orphans are the children of an earlier supervisor.
	orphans *orphans

	exits, stop chan os.Signal
	stopping    bool
}

// Run starts a node and keeps it running until SIGTERM or SIGINT. It then drains
// the node, and leaves no process behind.
func Run(config node.Config, logger *slog.Logger) error {
	s := &supervisor{config: config, logger: logger, exits: make(chan os.Signal, 1), stop: make(chan os.Signal, 2)}
	signal.Ignore(unix.SIGHUP, unix.SIGPIPE)
	signal.Notify(s.exits, unix.SIGCHLD)
	signal.Notify(s.stop, unix.SIGTERM, unix.SIGINT)
	if err := s.prepare(); err != nil {
		return err
	}
	err := s.supervise()
	s.shutDown(err == nil)
	return err
}

func (s *supervisor) prepare() (err error) {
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
	self := node.Service{Role: node.Supervisor}.On(s.board)
	self.PID.Store(int32(os.Getpid()))
	self.SetState(board.Running)
	for _, service := range node.Services[1:] {
		// Tasters are the agent's to start.
		if service.Role != node.Taster && (service.Role != node.Control || s.config.AdminRole() == node.Control) {
			s.places = append(s.places, newPlace(service, service.On(s.board)))
		}
	}
	for i := range s.board.Workers {
		s.places = append(s.places, newPlace(node.Service{Role: node.Worker, Index: i}, &s.board.Workers[i].Process))
	}
	return nil
}

func explainDisk(data string, err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full; free some space, or choose another --data", data)
	}
	return fmt.Errorf("cannot use the data folder: %w; fix that, or choose another --data", err)
}

func (s *supervisor) supervise() error {
	rotation := time.NewTicker(ticketRotation)
	defer rotation.Stop()
	for began, warm := time.Now(), false; ; {
		// A node with tenants to serve starts what serves them before anything else.
		warm = warm || !s.board.Filled.Load() || s.allServing() || time.Since(began) > headStart
		next := s.startDue(warm)
		if !warm || s.orphans.retire(s.allServing(), s.config.DrainTimeout) {
			next = min(next, watchEvery)
		}
		select {
		case <-s.stop:
			return nil
		case <-s.exits:
			if err := s.reap(); err != nil {
				return err
			}
		case <-rotation.C:
			s.board.Tickets.Rotate()
		case <-time.After(next):
		}
	}
}

func (s *supervisor) allServing() bool {
	return !slices.ContainsFunc(s.places, func(p *place) bool { return p.serves() && p.shown.State() != board.Running })
}

// startDue fills the empty places whose time has come, and returns the time until
// the next one's does.
func (s *supervisor) startDue(warm bool) time.Duration {
	next := time.Hour
	// Those that serve go first, so that the spare is used before it is replaced.
	for _, serving := range []bool{true, false} {
		for _, p := range s.places {
			if p.pid != 0 || p.serves() != serving || !serving && !warm {
				continue
			}
			if !time.Now().Before(p.due) {
				if err := s.start(p); err != nil {
					s.logger.Error("cannot start a process", "role", p.Role, "index", p.Index, "error", err)
					p.ended(false)
				}
			}
			if p.pid == 0 {
				next = min(next, time.Until(p.due))
			}
			if p.Role == s.config.AdminRole() && time.Until(p.due) > standInAfter {
				if err := s.estate.standIn(); err != nil {
					s.logger.Error("cannot answer the admin address while control is down", "error", err)
				}
			}
		}
	}
	return next
}

// reap collects every process that has ended.
func (s *supervisor) reap() error {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			return nil
		}
		index := slices.IndexFunc(s.places, func(p *place) bool { return p.pid == pid })
		if index < 0 {
			continue // inherited, as a container's first process does
		}
		p := s.places[index]
		ran := p.shown.State() != board.Starting
		if !s.stopping {
			p.RecordExit(s.board, status)
		}
		p.ended(ran)
		if s.stopping {
			continue
		}
		// With no control and no tenants, the node could never serve anything.
		if p.Role == node.Control && !ran && status.Exited() && !s.board.Filled.Load() {
			return ErrReported
		}
		s.logger.Warn("a process ended, and is being replaced", s.describe(p, pid, status)...)
	}
}

// describe says how a process ended and, for a worker, whose work it had in hand.
func (s *supervisor) describe(p *place, pid int, status unix.WaitStatus) []any {
	const mostShown = 10
	attrs := []any{"role", p.Role, "index", p.Index, "pid", pid}
	if status.Signaled() {
		attrs = append(attrs, "signal", unix.SignalName(status.Signal()))
	} else {
		attrs = append(attrs, "status", status.ExitStatus())
	}
	if p.Role != node.Worker {
		return attrs
	}
	work := s.board.Workers[p.Index].Crumbs.InFlight()
	slices.SortFunc(work, func(a, b board.Work) int { return int(b.Start - a.Start) })
	var latest []string
	for _, w := range work {
		if crumb := w.Tenant + ":" + w.Phase.String(); len(latest) < mostShown && !slices.Contains(latest, crumb) {
			latest = append(latest, crumb)
		}
	}
	return append(attrs, "in_flight", len(work), "latest", latest)
}
