package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/worker"
)

// start fills a place: a seat with the spare if there is one, any with a new process.
func (s *supervisor) start(p *place) error {
	succeeding := p.succeeding
	if p.succeeding = false; !succeeding {
		p.shown.SetState(board.Starting)
	}
	e := s.estate
	switch p.Role {
	case node.Worker, node.Cell:
		if !succeeding && s.promoteSpare(p) {
			return nil
		}
		assignment, err := s.spawnWorker(p)
		if err != nil {
			return err
		}
		defer unix.Close(assignment)
		s.seat(p)
		// Where this fails the process ends by itself, and is reaped as any other.
		_ = worker.Assign(assignment, p.Index, e.outbound()[p.Index].Receive)
		return nil
	case node.Link:
		return s.spawn(p, e.Returns.Send, e.Annex.Link.Receive, e.Annex.Peer)
	case node.Spare:
		closeAll(&e.SpareAssignment)
		var err error
		e.SpareAssignment, err = s.spawnWorker(p)
		return err
	case node.Ingress:
		fds := []int{e.HTTP, e.HTTPS, e.Health, e.Returns.Receive}
		for _, channel := range e.outbound() {
			fds = append(fds, channel.Send)
		}
		return s.spawn(p, fds...)
	case s.config.AdminRole():
		e.standDown()
		return s.spawn(p, e.Admin)
	default:
		return s.spawn(p)
	}
}

func (s *supervisor) promoteSpare(p *place) bool {
	spare := s.place(node.Service{Role: node.Spare})
	if spare.pid == 0 || spare.binary != p.binary || halted(spare.pid) {
		return false
	}
	p.filled(spare.pid)
	spare.vacate()
	spare.started = time.Time{} // its successor is no restart
	s.seat(p)
	if worker.Assign(s.estate.SpareAssignment, p.Index, s.estate.outbound()[p.Index].Receive) != nil {
		kill(p.pid) // it was ending already
	}
	return true
}

// halted reports whether a child is stopped, or has ended and is yet to be reaped.
func halted(pid int) bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo != 0
}

// spawnWorker returns the socket on which the new process awaits its index.
func (s *supervisor) spawnWorker(p *place) (int, error) {
	ours, theirs, err := handoff.NewChannel()
	if err != nil {
		return -1, err
	}
	defer unix.Close(theirs)
	if err := s.spawn(p, s.estate.Returns.Send, theirs); err != nil {
		_ = unix.Close(ours)
		return -1, err
	}
	return ours, nil
}

// spawn runs the place's binary, even if its file has been replaced, in the place's
// role. A descriptor of -1 is left closed.
func (s *supervisor) spawn(p *place, fds ...int) error {
	settings, err := p.binary.settingsFor(p.Role)
	if err != nil {
		return err
	}
	defer closeAll(&settings)
	path, files := p.binary.command(append([]int{0, 1, 2, int(s.estate.board.Fd()), settings}, fds...)...)
	args := []string{os.Args[0], "role", string(p.Role), strconv.Itoa(p.Index)}
	if p.Role == node.Spare {
		args[len(args)-1] = node.SpareIndex
	}
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{Env: environment(p.Role), Files: files})
	if err != nil {
		return os.NewSyscallError("fork", err)
	}
	p.filled(pid)
	return nil
}

// environment keeps the operator's token and the database's password from all but control, and gives each
// serving process one thread, so that the kernel shares the CPU between shards.
func environment(role node.Role) []string {
	if role == node.Control {
		return os.Environ()
	}
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "BULKHEAD_") || strings.HasPrefix(setting, "OTEL_") ||
			strings.HasPrefix(setting, "PGPASSWORD=") || strings.HasPrefix(setting, "GOMAXPROCS=")
	})
	switch role {
	case node.Agent:
		return env
	case node.Link, node.Hub:
		return append(env, "GOMAXPROCS=2")
	default:
		return append(env, "GOMAXPROCS=1")
	}
}
