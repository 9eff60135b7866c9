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

// start fills a place: a worker's with the spare if there is one, any with a new process.
func (s *supervisor) start(p *place) error {
	p.shown.SetState(board.Starting)
	e := s.estate
	switch p.Role {
	case node.Worker:
		if s.promoteSpare(p) {
			return nil
		}
		assignment, err := s.spawnWorker(p)
		if err != nil {
			return err
		}
		defer unix.Close(assignment)
		// Where this fails the process ends by itself, and is reaped as any other.
		_ = worker.Assign(assignment, p.Index, e.channels[p.Index].receive)
		return nil
	case node.Spare:
		closeAll(&e.spareAssignment)
		var err error
		e.spareAssignment, err = s.spawnWorker(p)
		return err
	case node.Ingress:
		fds := []int{e.http, e.https, e.health, e.returns.receive}
		for _, channel := range e.channels {
			fds = append(fds, channel.send)
		}
		return s.spawn(p, fds...)
	case s.config.AdminRole():
		e.standDown()
		return s.spawn(p, e.admin)
	default:
		return s.spawn(p)
	}
}

func (s *supervisor) promoteSpare(p *place) bool {
	spare := s.places[slices.IndexFunc(s.places, func(p *place) bool { return p.Role == node.Spare })]
	if spare.pid == 0 || halted(spare.pid) || worker.Assign(s.estate.spareAssignment, p.Index, s.estate.channels[p.Index].receive) != nil {
		return false
	}
	p.filled(spare.pid)
	spare.vacate()
	spare.started = time.Time{} // its successor is no restart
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
	if err := s.spawn(p, s.estate.returns.send, theirs); err != nil {
		_ = unix.Close(ours)
		return -1, err
	}
	return ours, nil
}

// spawn runs this same binary, even if its file has been replaced, in the place's
// role. A descriptor of -1 is left closed.
func (s *supervisor) spawn(p *place, fds ...int) error {
	files := []uintptr{0, 1, 2, s.estate.board.Fd(), s.estate.config.Fd()}
	for _, fd := range fds {
		files = append(files, uintptr(fd))
	}
	args := []string{os.Args[0], "role", string(p.Role), strconv.Itoa(p.Index)}
	pid, err := syscall.ForkExec("/proc/self/exe", args, &syscall.ProcAttr{Env: environment(p.Role), Files: files})
	if err != nil {
		return os.NewSyscallError("fork", err)
	}
	p.filled(pid)
	return nil
}

// environment keeps the operator's token from all but control, and gives each
// serving process one thread, so that the kernel shares the CPU between shards.
func environment(role node.Role) []string {
	if role == node.Control {
		return os.Environ()
	}
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "BULKHEAD_") || strings.HasPrefix(setting, "GOMAXPROCS=")
	})
	if role != node.Agent {
		env = append(env, "GOMAXPROCS=1")
	}
	return env
}
