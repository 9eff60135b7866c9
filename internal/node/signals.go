package node

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"time"

	"golang.org/x/sys/unix"
)

// A terminal or a service manager signals all of a node's processes at once, but
// they must stop in the supervisor's order. So a child ignores SIGINT, and acts on
// SIGTERM only if the supervisor does not.
const (
	// turnSignal tells a child that its turn to drain has come.
	turnSignal = unix.SIGUSR1
	// supervisorLag is how long the supervisor has to show that it got SIGTERM too.
	supervisorLag = 500 * time.Millisecond
)

// Drain tells a process of a node to drain now. SIGTERM ends one that is too young
// to catch signals, and SIGCONT wakes one that is stopped.
func Drain(pid int) {
	for _, s := range []unix.Signal{unix.SIGTERM, turnSignal, unix.SIGCONT} {
		_ = unix.Kill(pid, s) // it may have just ended
	}
}

// exitOnFatalSignals makes a worker that is sent a signal which would pass for a crash
// print its stacks and exit with status 1, for which no tenant is blamed. The runtime
// does not pass on those that the process's own faults raise.
func exitOnFatalSignals() {
	sent := make(chan os.Signal, 1)
	signal.Notify(sent, unix.SIGQUIT, unix.SIGABRT, unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE, unix.SIGTRAP)
	go func() {
		fmt.Fprintln(os.Stderr, "signal:", <-sent)
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		os.Exit(1)
	}()
}

type signals struct{ term, turn chan os.Signal }

func catchSignals() signals {
	s := signals{term: make(chan os.Signal, 1), turn: make(chan os.Signal, 1)}
	signal.Ignore(unix.SIGINT, unix.SIGHUP, unix.SIGPIPE)
	signal.Notify(s.turn, turnSignal)
	signal.Notify(s.term, unix.SIGTERM)
	return s
}

// await returns when the child is to drain.
func (s signals) await(c *Child) {
	<-s.term
	for os.Getppid() == c.SupervisorPID {
		select {
		case <-s.turn:
			return
		case <-time.After(supervisorLag):
			if !c.Board.Draining.Load() {
				return
			}
		}
	}
}
