// Package confine takes from a process all that running JavaScript does not need.
//
// On Linux the defences overlap: seccomp alone keeps the process from files, sockets,
// programs and other processes, and the rest would still stand if it had a hole.
// Elsewhere there are none to speak of, and the report says so.
package confine

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// MaxMemory is the writable memory that a process may map once it is confined, touched or
// not. It has room for a run's heap, the snapshot, data, compiled scripts and Go's stack.
const MaxMemory = 256 << 20

// Self confines the calling process for good, and reports which defences are in force.
// Afterwards it can compute, map memory, read its standard input and write its output.
//
// On Linux any other system call ends the process. If that cannot be arranged, Self says
// why on the standard error and exits, so that no script runs there without seccomp.
func Self() []sandbox.Defence {
	// A terminal or a service manager signals every process of a node at once, but a
	// sandbox must outlast its worker's drain. It ends with its input. The last two
	// would have Go exit as it does when a script brings it down.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT)
	time.Local = time.UTC // or its first use would read a file
	environment := clearEnvironment()
	defences, err := restrict()
	if err != nil {
		fmt.Fprintf(os.Stderr, "a sandbox cannot be confined here, so no script will run: %v\n", err)
		os.Exit(1)
	}
	return append(defences, environment)
}

// clearEnvironment cannot take back what the process was given, which stays in its memory.
func clearEnvironment() sandbox.Defence {
	var err error
	if given := len(os.Environ()); given > 0 {
		err = fmt.Errorf("the process was started with variables (%d)", given)
	}
	os.Clearenv()
	return report("environment", "empty", err)
}

// report describes a defence, which is in force unless there is an error.
func report(name, detail string, err error) sandbox.Defence {
	if err != nil {
		detail = sandbox.Cut(err.Error(), sandbox.MaxDetail)
	}
	return sandbox.Defence{Name: name, InForce: err == nil, Detail: detail}
}
