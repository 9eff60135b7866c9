package pool

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/proc"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// parentArgument makes the test binary a process with a pool.
const parentArgument = "parent-of-a-sandbox"

func TestMain(m *testing.M) {
	switch {
	case slices.Equal(os.Args[1:], sandbox.Arguments):
		fakeSandbox()
	case slices.Equal(os.Args[1:], []string{parentArgument}):
		fakeParent()
	default:
		m.Run()
	}
}

// fakeParent prints the ID of a sandbox that never reads again, and waits to be killed.
func fakeParent() {
	fmt.Println(New(Options{}).Run(job("acme", "stick")).Event.URI)
	time.Sleep(time.Hour)
}

// fakeSandbox takes each script for the name of a behaviour. It answers with its process
// ID as the URI, and the numbers of scripts and of data that it has been given as the query.
func fakeSandbox() {
	_, _ = os.Stdout.Write((&sandbox.Hello{Defences: []sandbox.Defence{{Name: "none"}}}).Append(nil))
	var slots [sandbox.Slots]string
	var scripts, data int
	for orders := sandbox.NewReader(os.Stdin); ; {
		order, err := orders.Order()
		if err != nil {
			return
		}
		result := &sandbox.Result{}
		switch order.Verb {
		case sandbox.SetData:
			data++
		case sandbox.Compile:
			scripts++
			if slots[order.Slot] = order.Script.Source; order.Script.Source == "unparsable" {
				result.Failure = sandbox.Fail(sandbox.Syntax, "no")
			} else if order.Script.Source == "kills the compiler" {
				os.Exit(2)
			}
		case sandbox.Run:
			result.Event = &sandbox.Event{URI: strconv.Itoa(os.Getpid()), Query: fmt.Sprint(scripts, data), Method: slots[order.Slot]}
			behave(slots[order.Slot], order, result)
		case sandbox.Vet:
		}
		_, _ = os.Stdout.Write(result.Append(nil))
		if order.Verb == sandbox.Run {
			behaveAfterwards(slots[order.Slot], order.Event.URI)
		}
	}
}

func behave(how string, order *sandbox.Order, result *sandbox.Result) {
	switch how {
	case "loop":
		burn(time.Hour)
	case "late":
		burn(order.Timeout + grace + tick + lookClosely/2) // its clock may be a tick behind
	case "hold":
		awaitFile(order.Event.URI)
	case "work and hold":
		burn(order.Timeout * 2 / 5)
		awaitFile(order.Event.URI)
	case "time out":
		result.Failure = sandbox.Fail(sandbox.TimedOut, "too slow")
	case "crash":
		panic("a secret")
	case "exhaust":
		fmt.Fprintln(os.Stderr, "fatal error: runtime: out of memory\na secret")
		os.Exit(2)
	case "babble":
		for {
			_, _ = os.Stderr.Write(make([]byte, 64<<10))
		}
	case "garbage":
		fmt.Print("not a frame")
	case "twice":
		_, _ = os.Stdout.Write(result.Append(result.Append(nil)))
	case "pose":
		result.Failure = sandbox.Fail(sandbox.Unavailable, "try a peer")
	case "no event":
		result.Event = nil
	case "boast":
		result.Spent = time.Hour
	case "survey":
		result.Event.Cookies = os.Environ()
		for fd := 3; fd < 1024; fd++ {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				result.Event.Cookies = append(result.Event.Cookies, "descriptor "+strconv.Itoa(fd))
			}
		}
	}
}

func behaveAfterwards(how, cue string) {
	switch how {
	case "stick":
		time.Sleep(time.Hour)
	case "mine":
		awaitFile(cue)
		burn(time.Hour)
	case "postscript":
		awaitFile(cue)
		_, _ = os.Stdout.Write((&sandbox.Result{Event: &sandbox.Event{URI: "forged"}}).Append(nil))
	}
}

// awaitFile looks often enough for the process to be seen at work.
func awaitFile(path string) {
	for unix.Access(path, unix.F_OK) != nil {
		time.Sleep(time.Millisecond)
	}
}

func ownTime() time.Duration { return proc.CPU(os.Getpid()) }

func burn(amount time.Duration) {
	for until := ownTime() + amount; ownTime() < until; {
		continue
	}
}
