package taster

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
)

// startTries is how often a taster is started before none is taken to be able to.
const startTries = 3

// arguments make the binary call Main.
var arguments = []string{"role", string(node.Taster), "0"}

// process is the agent's hold on one taster. One goroutine uses it, and must stop it.
type process struct {
	command  *exec.Cmd
	socket   *os.File
	orders   *gob.Encoder
	replies  *gob.Decoder
	progress *progress
	// ended is closed once the process has been reaped. Only then may lastWords be read.
	ended     chan struct{}
	lastWords lastWords
}

// outcome is what became of one order.
type outcome struct {
	// verdicts are those of the images that were finished, in order.
	verdicts []error
	// upset, if not nil, ended the process at the image after those.
	upset *upset
}

// start returns a taster that is ready for images.
func start(ctx context.Context) (p *process, err error) {
	for try := 0; try < startTries && ctx.Err() == nil; try++ {
		if p, err = spawn(); err != nil {
			break
		}
		upset := p.taste(ctx, order{}, thorough).upset
		if upset == nil {
			return p, nil
		}
		p.stop()
		err = fmt.Errorf("a new one %s", upset)
	}
	return nil, unavailable(cmp.Or(ctx.Err(), err))
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// spawn runs this same binary, even if its file has been replaced.
func spawn() (*process, error) {
	if slices.Equal(os.Args[1:], arguments) { // it would start itself without end
		return nil, errors.New("this program ignores the arguments of a taster; have it call taster.Main for them")
	}
	fd, err := unix.MemfdCreate("bulkhead-taster", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	memory := os.NewFile(uintptr(fd), "progress")
	defer memory.Close()
	if err := memory.Truncate(int64(progressSize)); err != nil {
		return nil, err
	}
	p := &process{ended: make(chan struct{})}
	if p.progress, err = mapProgress(fd); err != nil {
		return nil, err
	}
	if err := p.run(memory); err != nil {
		p.progress.unmap()
		return nil, err
	}
	p.orders, p.replies = gob.NewEncoder(p.socket), gob.NewDecoder(p.socket)
	go func() {
		defer close(p.ended)
		_ = p.command.Wait() // its status is read from ProcessState
	}()
	return p, nil
}

func (p *process) run(memory *os.File) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(ends[0], true) // a blocking one would only cost a thread
	p.socket = os.NewFile(uintptr(ends[0]), "taster")
	theirs := os.NewFile(uintptr(ends[1]), "agent")
	defer theirs.Close()
	p.command = &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{os.Args[0]}, arguments...), Env: environment(),
		Stderr: &p.lastWords, ExtraFiles: []*os.File{theirs, memory},
		// One that hangs would never see its socket close.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	if err = p.command.Start(); err != nil {
		_ = p.socket.Close()
	}
	return err
}

// environment gives a taster one thread, as a worker has, and of the agent's
// variables only those that change how Go code behaves.
func environment() []string {
	return append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name != "GODEBUG" && name != "GOCOVERDIR"
	}), "GOMAXPROCS=1")
}

func (p *process) pid() int { return p.command.Process.Pid }

// kill returns once the process is gone.
func (p *process) kill() {
	_ = p.command.Process.Kill() // it may have ended
	<-p.ended
}

// stop ends the process if need be, and frees what it held.
func (p *process) stop() {
	p.kill()
	_ = p.socket.Close()
	p.progress.unmap()
}

// taste carries out an order, and kills the process where it outlasts its patience
// or ctx. After an upset, all that is left to do is to stop it.
func (p *process) taste(ctx context.Context, o order, limits patience) (result outcome) {
	before, verdicts := p.progress.tasted.Load(), make([]error, len(o.Images))
	var broken error
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		broken = p.exchange(o, verdicts)
	}()
	if result.upset = p.watch(ctx, answered, limits.stretchedFor(o.Images)); result.upset != nil {
		p.kill()
		<-answered
	} else if broken != nil {
		p.kill() // a process that is already ending keeps its status
		result.upset = p.postMortem()
	}
	result.verdicts = verdicts[:min(p.progress.tasted.Load()-before, uint64(len(verdicts)))]
	return result
}

func (p *process) exchange(o order, verdicts []error) error {
	if err := p.orders.Encode(o); err != nil {
		return err
	}
	for {
		var r reply
		if err := p.replies.Decode(&r); err != nil || r.Done {
			return err
		}
		if r.Index < 0 || r.Index >= len(verdicts) {
			return errors.New("a reply for no image")
		}
		verdicts[r.Index] = stopped(r.Reason)
	}
}

// stopped returns the verdict against an image.
func stopped(reason string) error { return errors.New("the taster stopped it: " + reason) }
