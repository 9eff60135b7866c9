package confine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// mappedData returns the bytes that count toward RLIMIT_DATA so far. Go has touched few
// of them, and their number depends on how the binary was built.
func mappedData() (uint64, error) {
	var other, pages uint64
	counts, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(counts), &other, &other, &other, &other, &other, &pages)
	}
	if err != nil {
		return 0, fmt.Errorf("%w; mount /proc", err)
	}
	return pages * uint64(os.Getpagesize()), nil
}

// setLimits bounds data and not address space, of which Go reserves far more than it uses.
func setLimits(mapped uint64) sandbox.Defence {
	err := errors.Join(
		lower(unix.RLIMIT_DATA, mapped+MaxMemory),
		lower(unix.RLIMIT_NOFILE, 0),
		lower(unix.RLIMIT_FSIZE, 0),
		// No dump fits in a byte, and Linux takes this value, unlike zero, to forbid
		// piping one to a program too.
		lower(unix.RLIMIT_CORE, 1),
	)
	return report("limits", fmt.Sprintf("%d MiB of memory; no new descriptor, growing file or core dump", MaxMemory>>20), err)
}

// lower sets a limit for good, or keeps the hard limit where that is stricter.
func lower(resource int, most uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	most = min(most, limit.Max)
	return os.NewSyscallError("setrlimit", unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}))
}
