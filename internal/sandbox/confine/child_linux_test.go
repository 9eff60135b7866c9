//go:build amd64 || arm64

package confine

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// TestMain is also a child, with the arguments: child LAYER DEED OBJECT. It raises a layer
// of defence, says Hello, does the deed, and prints the error.
func TestMain(m *testing.M) {
	if len(os.Args) != 5 || os.Args[1] != "child" {
		os.Exit(m.Run())
	}
	parent, layer, deed := os.Getppid(), layers[os.Args[2]], deeds[os.Args[3]]
	_, _ = os.Stdout.Write((&sandbox.Hello{Defences: layer()}).Append(nil))
	fmt.Print(deed(parent, os.Args[4]))
	syscall.Exit(0) // without the hooks of coverage and the race detector, which use files
}

var layers = map[string]func() []sandbox.Defence{
	"none":     func() []sandbox.Defence { return nil },
	"all":      Self,
	"landlock": func() []sandbox.Defence { return []sandbox.Defence{denyAccess()} },
	"limits": func() []sandbox.Defence {
		_, _ = closeDescriptors()
		mapped, _ := mappedData()
		return []sandbox.Defence{setLimits(mapped)}
	},
	"seccomp": func() []sandbox.Defence {
		wake, _ := closeDescriptors()
		return []sandbox.Defence{report("seccomp", "", filterCalls(wake))}
	},
	"without seccomp": func() []sandbox.Defence {
		if err := install([]rule{refuse(unix.SYS_SECCOMP, unix.ENOSYS)}, unix.SECCOMP_RET_ALLOW); err != nil {
			panic(err)
		}
		return Self()
	},
	"without landlock": func() []sandbox.Defence {
		if err := install([]rule{refuse(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS)}, unix.SECCOMP_RET_ALLOW); err != nil {
			panic(err)
		}
		return Self()
	},
}

var deeds = map[string]func(parent int, object string) error{
	"nothing": func(int, string) error { return nil },
	"open":    func(_ int, path string) error { _, err := unix.Open(path, unix.O_RDONLY, 0); return err },
	"connect": func(_ int, port string) error {
		address := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}
		address.Port, _ = strconv.Atoi(port)
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		return unix.Connect(socket, address)
	},
	"exec": func(int, string) error {
		return unix.Exec(os.Args[0], []string{"", "child", "none", "nothing", ""}, nil)
	},
	"signal": func(parent int, _ string) error { return unix.Tgkill(parent, parent, 0) },
	"map": func(int, string) (err error) {
		for mapped := 0; mapped < 2*MaxMemory && err == nil; mapped += MaxMemory / 8 {
			_, err = unix.Mmap(-1, 0, MaxMemory/8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		}
		return err
	},
	"allocate": func(int, string) error { kept = make([]byte, 2*MaxMemory); return nil },
	"panic":    func(int, string) error { panic("last words") },
	"live":     live,
}

var kept []byte

// live does all that a Go program may do by itself, before and after a line of input.
func live(int, string) error {
	exercise()
	fmt.Println("waiting")
	_, err := bufio.NewReader(os.Stdin).ReadString('\n')
	exercise()
	return err
}

func exercise() {
	var stop atomic.Bool
	var turns atomic.Int64
	go func() {
		for !stop.Load() { // only a signal preempts this
			turns.Add(1)
		}
	}()
	for turns.Load() == 0 {
		runtime.Gosched()
	}
	runtime.GC()
	stop.Store(true)

	var started, done sync.WaitGroup
	started.Add(12)
	for range 12 {
		done.Go(func() {
			runtime.LockOSThread() // a thread each, which ends with it
			_ = rand.Text()
			started.Done()
			started.Wait()
		})
	}
	done.Wait()

	func() {
		defer func() { _ = recover() }()
		var missing *[]byte
		kept = *missing
	}()
	kept = make([]byte, 8<<20+deep(20_000))
	kept = nil
	debug.FreeOSMemory()
	far := time.AfterFunc(time.Hour, func() {})
	defer far.Stop()
	_ = (<-time.After(time.Millisecond)).String()
}

func deep(n int) int {
	if n == 0 {
		return 0
	}
	return deep(n-1) + 1
}

// child is a process that has said Hello, or has ended instead.
type child struct {
	*exec.Cmd
	in       io.WriteCloser
	out      *bufio.Reader
	stderr   strings.Builder
	defences map[string]sandbox.Defence
}

func start(t *testing.T, layer, deed, object string, prepare ...func(*exec.Cmd)) *child {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	c := &child{Cmd: exec.CommandContext(t.Context(), self, "child", layer, deed, object), defences: map[string]sandbox.Defence{}}
	c.Env, c.Stderr, c.Dir = []string{}, &c.stderr, t.TempDir()
	c.in, _ = c.StdinPipe()
	out, _ := c.StdoutPipe()
	c.out = bufio.NewReader(out)
	for _, each := range prepare {
		each(c.Cmd)
	}
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Wait() })
	if hello, err := sandbox.NewReader(c.out).Hello(); err == nil {
		for _, defence := range hello.Defences {
			c.defences[defence.Name] = defence
		}
	}
	return c
}

// end returns the last that the child printed or, if it failed, how it ended.
func (c *child) end() string {
	printed, _ := io.ReadAll(c.out)
	if err := c.Wait(); err != nil {
		return err.Error()
	}
	return string(printed)
}
