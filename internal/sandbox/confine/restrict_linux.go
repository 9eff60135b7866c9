package confine

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// restrict raises the defences, in an order in which none takes what a later one needs.
func restrict() ([]sandbox.Defence, error) {
	introduce()
	mapped, err := mappedData()
	if err != nil {
		return nil, err
	}
	wake, err := closeDescriptors()
	if err != nil {
		return nil, err
	}
	privileges := report("privileges", "no capabilities, and no way to gain any", dropCapabilities())
	landlock := denyAccess()
	limits := setLimits(mapped)
	if err := filterCalls(wake); err != nil {
		return nil, fmt.Errorf("seccomp: %w", err)
	}
	return []sandbox.Defence{
		report("seccomp", "threads, memory, clocks, random bytes and its pipes; any other system call ends the process", nil),
		landlock, limits, privileges,
		report("descriptors", "standard input, output and error, and the two of Go's timers", nil),
	}, nil
}

// introduce tells the kernel what the process is. Nothing depends on its success.
func introduce() {
	for _, each := range []sandbox.Pair{
		{Name: "comm", Value: "bulkhead"},      // not "exe", after the path that was run
		{Name: "oom_score_adj", Value: "1000"}, // the first to go when memory is short
		{Name: "coredump_filter", Value: "0"},  // a dump that ignores the limit gets no memory
	} {
		_ = os.WriteFile("/proc/self/"+each.Name, []byte(each.Value), 0)
	}
	_ = os.Chdir("/") // so that it keeps no volume busy
}

// dropCapabilities takes them from every thread: root's, or the one to bind low ports.
func dropCapabilities() error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, none [2]unix.CapUserData
	if err := unix.Capget(header, &held[0]); err == nil && held == none {
		return nil
	}
	_, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(&none)), 0)
	if errno != 0 {
		return fmt.Errorf("the process keeps its capabilities: %w", errno)
	}
	return nil
}
