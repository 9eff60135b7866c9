package pool

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Of a sandbox's standard error, keptWords bytes are kept. One that writes maxWords is killed.
const keptWords, maxWords = 2 << 10, 256 << 10

// process is a pool's hold on one sandbox.
type process struct {
	pid             int
	born            time.Time
	command         *exec.Cmd
	orders, results *pipe
	stderr          *os.File
	// exited is closed once the process has been reaped. Only then may these two be read.
	exited    chan struct{}
	lastWords []byte
	babbled   bool

	// The pool's lock guards these. dropped says that the pool has ended it.
	owner                         *owner
	assigned, rested              time.Time
	inHand, dropped, shownLowered bool

	// The rest belongs to whoever has it in hand. demoted says that it is to be lowered.
	demoted, lowered bool
	buffered         *bufio.Reader
	reader           *sandbox.Reader
	contents
	watch
}

// spawn starts a sandbox, which is in its caller's hand and must be reaped.
func spawn(program string, forks *forker) (*process, error) {
	if slices.Equal(os.Args[1:], sandbox.Arguments) { // it would start itself without end
		return nil, errors.New("this program ignores the arguments of a sandbox; have it call guest.Main for them")
	}
	command, err := newCommand(program)
	if err != nil {
		return nil, err
	}
	command.Args, command.Env = append(command.Args, sandbox.Arguments...), []string{}
	s := &process{command: command, born: time.Now(), exited: make(chan struct{}), inHand: true}
	var theirs [3]*os.File
	var errs [3]error
	s.orders, theirs[0], errs[0] = newPipe(true)
	s.results, theirs[1], errs[1] = newPipe(false)
	s.stderr, theirs[2], errs[2] = os.Pipe()
	if err = errors.Join(errs[:]...); err == nil {
		command.Stdin, command.Stdout, command.Stderr = theirs[0], theirs[1], theirs[2]
		err = forks.start(command)
	}
	for _, end := range theirs {
		_ = end.Close()
	}
	if err != nil {
		s.closePipes()
		return nil, err
	}
	s.pid = command.Process.Pid
	// The reader shares this buffer, as bufio does with one that is large enough.
	s.buffered = bufio.NewReader(watched{s})
	s.reader = sandbox.NewReader(s.buffered)
	return s, nil
}

func (s *process) kill() { _ = s.command.Process.Kill() } // it may have ended

// reap returns once the process is gone. It waits for its standard error to end, which
// takes no thread.
func (s *process) reap() {
	s.lastWords, _ = io.ReadAll(io.LimitReader(s.stderr, keptWords))
	if _, err := io.CopyN(io.Discard, s.stderr, maxWords); err == nil {
		s.babbled = true
		s.kill()
	}
	_ = s.command.Wait() // its status is read from ProcessState
	close(s.exited)
	s.closePipes()
}

func (s *process) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *process) closePipes() {
	s.orders.close()
	s.results.close()
	_ = s.stderr.Close()
}

// forker starts processes from a thread that outlives them: the signal that ends a child
// with its parent comes when the thread that started it ends.
type forker struct {
	began, ended sync.Once
	requests     chan func()
}

func (f *forker) start(command *exec.Cmd) error {
	f.began.Do(func() {
		f.requests = make(chan func())
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			for request := range f.requests {
				request()
			}
		}()
	})
	done := make(chan error)
	f.requests <- func() { done <- command.Start() }
	return <-done
}

// stop must follow the last start.
func (f *forker) stop() {
	f.ended.Do(func() {
		if f.requests != nil {
			close(f.requests)
		}
	})
}
