// Package rig is what drills and benchmarks are built from: a throw-away fleet on
// loopback, an origin, measuring clients and attacking ones.
//
// It uses only what an operator has: the binary, its flags, the API, logs, signals and
// sockets. Nothing that it starts outlives its caller, however that ends. It needs Linux.
package rig

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The jobs of the binary's hidden `attack` command.
const (
	AttackJob = "clients"
	SweepJob  = "sweeper"
)

// Yard owns a temporary folder, loopback ports and processes. A sweeper process
// clears them away if the owner dies first. Its methods belong to one goroutine.
type Yard struct {
	Dir    string
	binary string

	sweeper   *exec.Cmd
	orders    io.WriteCloser
	processes []*Process
	ports     []int
}

// NewYard makes the calling process the reaper of its descendants' orphans.
func NewYard(binary string) (*Yard, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	y := &Yard{binary: binary, sweeper: command(binary, "attack", SweepJob)}
	// Whoever reads the owner's errors to their end has then waited for the sweep.
	y.sweeper.Stderr = os.Stderr
	answers, err := y.sweeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if y.orders, err = y.sweeper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := y.sweeper.Start(); err != nil {
		return nil, err
	}
	dir, err := bufio.NewReader(answers).ReadString(0)
	if err != nil {
		_ = y.Close() // the sweeper has said why
		return nil, errors.New("cannot make a temporary folder; set TMPDIR to a folder that you may write to")
	}
	y.Dir = strings.TrimSuffix(dir, "\x00")
	return y, nil
}

// Close returns once every process has gone, frozen ones too, and the folder.
func (y *Yard) Close() error {
	for _, p := range y.processes {
		p.signal(unix.SIGKILL)
	}
	for _, p := range y.processes {
		p.Kill()
	}
	for _, fd := range y.ports {
		_ = unix.Close(fd)
	}
	return errors.Join(y.orders.Close(), y.sweeper.Wait())
}

// Address returns a loopback address that no other socket is given until Close. A
// bound socket that does not listen holds it, which lets a server bind it too.
func (y *Yard) Address() (string, error) { return y.addressOn(localhost) }

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func (y *Yard) addressOn(ip netip.Addr) (string, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", os.NewSyscallError("socket", err)
	}
	y.ports = append(y.ports, fd)
	err = errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, &unix.SockaddrInet4{Addr: ip.As4()}))
	bound, nameErr := unix.Getsockname(fd)
	if err = errors.Join(err, nameErr); err != nil {
		return "", fmt.Errorf("cannot find a free port on loopback: %w", err)
	}
	return fmt.Sprintf("%s:%d", ip, bound.(*unix.SockaddrInet4).Port), nil
}

// command runs in a process group of its own, without the user's settings for Bulkhead.
func command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "BULKHEAD_") || strings.HasPrefix(setting, "OTEL_")
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// Process is a started program and its process group.
type Process struct {
	PID int
	// Exited closes when the program itself has ended.
	Exited chan struct{}

	err    error
	yard   *Yard
	killed bool
	once   sync.Once
}

func (y *Yard) start(cmd *exec.Cmd) (*Process, error) {
	// This covers the moment until the sweeper knows of it.
	cmd.SysProcAttr.Pdeathsig = unix.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{PID: cmd.Process.Pid, Exited: make(chan struct{}), yard: y}
	y.processes = append(y.processes, p)
	go func() {
		p.err = cmd.Wait()
		close(p.Exited)
	}()
	_, err := fmt.Fprintln(y.orders, p.PID)
	return p, err
}

func (p *Process) signal(signal unix.Signal) {
	if !p.killed {
		_ = unix.Kill(-p.PID, signal) // the group may be empty
	}
}

// Kill ends the whole group, and returns once it has gone.
func (p *Process) Kill() {
	p.once.Do(func() {
		p.signal(unix.SIGKILL)
		<-p.Exited
		for {
			if _, err := unix.Wait4(-p.PID, nil, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
				break
			}
		}
		p.killed = true
		_, _ = fmt.Fprintln(p.yard.orders, -p.PID) // the number may now be given to another
	})
}

// Sweep is the sweeper. It makes a folder and writes its path. Then it reads process
// groups, negated once they have gone. At the end of its input it kills those that
// are left, and removes the folder.
func Sweep(orders io.Reader, answers io.Writer) error {
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGPIPE, unix.SIGTTOU)
	dir, err := os.MkdirTemp("", "bulkhead-drill-")
	if err != nil {
		return err
	}
	_, _ = io.WriteString(answers, dir+"\x00") // if the owner has died, its orders end too
	groups := map[int]bool{}
	for {
		var group int
		if _, err := fmt.Fscanln(orders, &group); err != nil {
			break
		}
		if delete(groups, -group); group > 1 {
			groups[group] = true
		}
	}
	// A zombie counts as a member until someone reaps it, so the wait is bounded.
	for deadline := time.Now().Add(time.Second); len(groups) > 0 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for group := range groups {
			if unix.Kill(-group, unix.SIGKILL) != nil {
				delete(groups, group)
			}
		}
	}
	return os.RemoveAll(dir)
}
