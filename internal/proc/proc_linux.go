package proc

import (
	"errors"
	"math"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const lowestNice = 19

// Lowest is the priority of a process that is to yield to all others, and yet not starve.
func Lowest() unix.SchedAttr { return Unhurried(unix.SchedAttr{Nice: lowestNice}) }

// Unhurried returns a priority with the same share of the processor, for long work that
// is to delay no short work.
func Unhurried(attr unix.SchedAttr) unix.SchedAttr {
	// Longer than any default. From Linux 6.12, a thread that wakes need not wait for
	// one with a longer slice to finish it.
	const slice = 4 * time.Millisecond
	attr.Policy, attr.Runtime = unix.SCHED_BATCH, uint64(slice)
	return attr
}

// Below is the priority that is so many steps of nice below the caller's.
func Below(steps int) (unix.SchedAttr, error) {
	own, err := unix.Getpriority(unix.PRIO_PROCESS, 0) // 20 less the nice value
	return unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: int32(min(20-own+steps, lowestNice))}, os.NewSyscallError("getpriority", err)
}

// Lower gives every thread of a process a priority. Threads inherit it, but one that is
// being born just now may not.
func Lower(pid int, attr unix.SchedAttr) error {
	for done, more := map[int]bool{}, true; more; {
		more = false
		for _, thread := range ThreadIDs(pid) {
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

// CPU returns the processor time of all of a process's threads, or zero once it has been
// reaped. That of a thread which is running may be behind by one tick of the kernel's.
func CPU(pid int) time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid makes it
	var now unix.Timespec
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(^pid<<3|schedulerClock), uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

// SealDescriptors keeps what this process has inherited, such as a listener, from its
// own children.
func SealDescriptors() {
	if unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil { // from Linux 5.11
		return
	}
	for _, fd := range numbersIn("/proc/self/fd") {
		if fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
}
