package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/node/meter"
)

const (
	growthNice, lowestNice = 5, 19
	// custodySlice is longer than any default. From Linux 6.12, a thread that wakes
	// need not wait for one with a longer slice to finish it.
	custodySlice = 4 * time.Millisecond
)

// oomScores make a cell the kernel's first choice when memory runs out.
var oomScores = map[guard.Purpose]int{guard.Trial: 500, guard.Growth: 250, guard.Custody: 1000}

// lower gives every thread of a cell's process the priority of its purpose. Threads
// inherit it, but one that is being born just now may not: call again when there are more.
func lower(pid int, purpose guard.Purpose) error {
	// A sandbox may refuse this, and a process that has just ended does.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte(strconv.Itoa(oomScores[purpose])), 0)
	if purpose == guard.Trial {
		return nil
	}
	attr := unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: lowestNice, Runtime: uint64(custodySlice)}
	if purpose == guard.Growth {
		own, err := unix.Getpriority(unix.PRIO_PROCESS, 0) // 20 less the nice value
		if err != nil {
			return os.NewSyscallError("getpriority", err)
		}
		attr = unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: int32(min(20-own+growthNice, lowestNice))}
	}
	for done, more := map[int]bool{}, true; more; {
		more = false
		for _, thread := range meter.ThreadIDs(pid) {
			if done[thread] {
				continue
			}
			done[thread], more = true, true
			if unix.SchedSetAttr(thread, &attr, 0) == nil {
				continue
			}
			if err := unix.Setpriority(unix.PRIO_PROCESS, thread, int(attr.Nice)); err != nil && !errors.Is(err, unix.ESRCH) {
				return os.NewSyscallError("setpriority", err)
			}
		}
	}
	return nil
}
