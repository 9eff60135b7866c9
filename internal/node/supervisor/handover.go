package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/node/orders"
	"github.com/bulkhead/bulkhead/internal/node/roster"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// handoverFormat covers all that passes between two releases on a running node, but
// for the board: the handover below, the arguments and descriptors of each role, and
// the notes that travel with sockets. Fields can be added without changing it.
const handoverFormat = 1

// handoverVariable names the descriptor that holds a handover. With it, the command
// that started a supervisor resumes one instead.
const handoverVariable = "BULKHEAD_HANDOVER_FD"

// handover is what a supervisor leaves to the binary that it execs.
type handover struct {
	Format int
	// Rehearsal says to read all this, write the children's settings, and exit.
	Rehearsal bool
	// FeedFormat and Image are what the node reads now, and the successor must too.
	FeedFormat int
	Image      []byte

	Config           json.RawMessage
	Binary, Previous *binary
	Home             string
	Outcome          orders.Outcome

	LockFD, BoardFD int
	Estate          descriptors
	Children        []handedChild
	Leaving         []*leaver
	Orphans         remains
	// Guard is the guard's memory.
	Guard json.RawMessage `json:",omitempty"`
}

type handedChild struct {
	node.Service
	PID     int
	Started time.Time
	// Held is the plan that a cell's process is under.
	Held guard.Cell `json:",omitzero"`
}

func handoverEnvironment(fd int) []string {
	return append(os.Environ(), handoverVariable+"="+strconv.Itoa(fd))
}

func (s *supervisor) handover(next *binary) *handover {
	h := &handover{
		Format: handoverFormat, FeedFormat: wire.FeedFormat, Image: image.Encode(&fb.TenantT{Name: "sample"}),
		Binary: next, Previous: s.binary, Home: s.home,
		LockFD: s.orphans.roster.FD(), BoardFD: int(s.estate.board.Fd()), Estate: s.estate.descriptors,
		Orphans: s.orphans.remains, Guard: s.keeper.latest,
	}
	for _, l := range s.leaving {
		handed := *l
		if s.estate.Annex == nil && (l.Role == node.Cell || l.Role == node.Link) || l.Role == node.Hub && !next.hasHub() {
			handed.Service = node.Service{Role: node.Worker, Index: -1} // a role that the successor knows
		}
		h.Leaving = append(h.Leaving, &handed)
	}
	h.Config, _ = json.Marshal(s.config) // the children were given it the same way
	for _, p := range s.places {
		h.Children = append(h.Children, handedChild{Service: p.Service, PID: p.pid, Started: p.started, Held: p.held})
	}
	return h
}

// inheritable sets whether the handover's descriptors outlast an exec.
func (h *handover) inheritable(inherit bool) {
	e, flags := &h.Estate, unix.FD_CLOEXEC
	fds := []int{
		h.LockFD, h.BoardFD, h.Binary.FD, h.Binary.ConfigFD, h.Previous.FD, h.Previous.ConfigFD, h.Orphans.Returns,
		e.HTTP, e.HTTPS, e.Health, e.Admin, e.SpareAssignment, e.Returns.Send, e.Returns.Receive,
	}
	for _, c := range e.Channels {
		fds = append(fds, c.Send, c.Receive)
	}
	for _, fd := range e.Annex.all() {
		fds = append(fds, *fd)
	}
	if inherit {
		flags = 0
	}
	for _, fd := range fds {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, flags) // it fails only for -1
	}
}

// become execs the next binary, with the arguments and the environment that this
// process has. It returns only if that fails, or if the node is to stop instead.
func (s *supervisor) become(next *binary, outcome orders.Outcome) error {
	h := s.handover(next)
	h.Outcome = outcome
	state, err := newMemory("handover", h)
	if err != nil {
		return err
	}
	defer closeAll(&state)
	if _, err := unix.FcntlInt(uintptr(state), unix.F_SETFD, 0); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	h.inheritable(true)
	defer h.inheritable(false)
	// Once Stop has returned, no signal that was caught is still on its way to s.stop.
	late := make(chan os.Signal, 1)
	signal.Notify(late, unix.SIGTERM, unix.SIGINT)
	signal.Stop(late)
	if len(s.stop) > 0 {
		return errStopping
	}
	return os.NewSyscallError("exec", syscall.Exec(descriptorPath(next.FD), os.Args, handoverEnvironment(state)))
}

// received returns the handover that this process was given, if any.
func received() (*handover, error) {
	fd, err := strconv.Atoi(os.Getenv(handoverVariable))
	if err != nil {
		return nil, nil //nolint:nilerr,nilnil // an ordinary start
	}
	defer closeAll(&fd)
	h := new(handover)
	if err := readMemory(fd, h); err != nil {
		return nil, fmt.Errorf("cannot read a hand-over: %w; only a supervisor sets %s", err, handoverVariable)
	}
	return h, os.Unsetenv(handoverVariable)
}

func (h *handover) check() error {
	if h.Format != handoverFormat {
		return fmt.Errorf("the hand-over has format %d, and this release reads format %d", h.Format, handoverFormat)
	}
	if h.FeedFormat > wire.FeedFormat {
		return fmt.Errorf("the node reads feed format %d, and this release only up to %d", h.FeedFormat, wire.FeedFormat)
	}
	_, err := image.Open(h.Image)
	return err
}

// resume takes up a handover, and changes nothing outside this process. The
// settings in force are kept, and only those that are new have this release's values.
func (s *supervisor) resume(h *handover) (err error) {
	if err := h.check(); err != nil {
		return err
	}
	version := s.config.Info.Version
	if err := json.Unmarshal(h.Config, &s.config); err != nil {
		return fmt.Errorf("reading the node's settings: %w", err)
	}
	s.config.Info.Version, s.keeper.latest = version, h.Guard
	if !s.config.Peer.Bound.IsValid() {
		s.config.Peer.Bound = foresee(s.config.Peer.Flag) // for the children that start before it is open
	}
	s.estate = &estate{descriptors: h.Estate, board: os.NewFile(uintptr(h.BoardFD), "board")}
	if s.board, err = board.Open(s.estate.board); err != nil {
		return err
	}
	s.binary, s.previous, s.home, s.leaving = h.Binary, h.Previous, h.Home, h.Leaving
	s.orphans = &orphans{roster: roster.Resume(h.LockFD), remains: h.Orphans}
	s.layOut()
	for _, child := range h.Children {
		if p := s.place(child.Service); p != nil {
			if p.pid, p.started = child.PID, child.Started; p.pid != 0 {
				p.plan, p.held = child.Held, child.Held
			}
		} else if child.PID != 0 {
			s.leaving = append(s.leaving, &leaver{Service: child.Service, PID: child.PID})
		}
	}
	return nil
}

// takeOver completes an upgrade, in the new binary.
func (s *supervisor) takeOver(h *handover) {
	h.inheritable(false)
	// The kernel has named this process after the descriptor that was run.
	threads, _ := filepath.Glob("/proc/self/task/*/comm")
	for _, name := range threads {
		_ = os.WriteFile(name, []byte("bulkhead"), 0)
	}
	s.arrivedBy, s.warm = h.Outcome.ID, true
	s.contain()
	s.conclude(h.Outcome)
	s.logger.Info("upgraded", "binary", s.binary.Path)
	s.reap()
}

func (s *supervisor) place(service node.Service) *place {
	if i := slices.IndexFunc(s.places, func(p *place) bool { return p.Service == service }); i >= 0 {
		return s.places[i]
	}
	return nil
}
