//go:build amd64 || arm64

package confine

import (
	"slices"

	"golang.org/x/sys/unix"
)

const first, second, third, fourth argument = 0, 1, 2, 3

// calls returns all that a sandbox may ask of the kernel, with what a run uses first.
// self is its process id, and wake the eventfd of Go's timers.
func calls(self, wake int) []rule {
	return slices.Concat([]rule{
		allow(unix.SYS_READ, first.is(unix.Stdin)),
		allow(unix.SYS_WRITE, first.is(unix.Stdout)),
		allow(unix.SYS_CLOCK_GETTIME),
		allow(unix.SYS_GETRANDOM),
		allow(unix.SYS_WRITE, first.is(unix.Stderr)),
		allow(unix.SYS_EXIT_GROUP),
	}, waiting(wake), memory(), threads(self), cLibrary())
}

func waiting(wake int) []rule {
	// Neither requeueing nor priority inheritance, which have a history of faults.
	const waitOrWake, withBitset, private, realTime = 1, 9, 128, 256
	return []rule{
		allow(unix.SYS_FUTEX, second.isApartFrom(waitOrWake|private, 0)),
		allow(unix.SYS_FUTEX, second.isApartFrom(private|realTime, withBitset)),
		allow(unix.SYS_NANOSLEEP),
		allow(unix.SYS_SCHED_YIELD),
		allow(unix.SYS_EPOLL_PWAIT),
		allow(unix.SYS_READ, first.is(wake)),
		allow(unix.SYS_WRITE, first.is(wake)),
		allow(unix.SYS_RESTART_SYSCALL), // a sleep goes on after SIGSTOP and SIGCONT
	}
}

// memory is never executable, and always of a kind that RLIMIT_DATA counts.
func memory() []rule {
	const writable = unix.PROT_READ | unix.PROT_WRITE
	private := fourth.isApartFrom(unix.MAP_FIXED|unix.MAP_NORESERVE|unix.MAP_STACK, unix.MAP_ANONYMOUS|unix.MAP_PRIVATE)
	droppable := fourth.is(unix.MAP_ANONYMOUS | unix.MAP_DROPPABLE) // for getrandom in the vDSO
	return []rule{
		allow(unix.SYS_MMAP, private, third.is(unix.PROT_NONE)),
		// The limit is tried before, not after, a mapping that replaces a reservation, as
		// Go's do. So one of them can pass it, and must not be of any size.
		allow(unix.SYS_MMAP, append(second.atMost(MaxMemory), private, third.is(writable))...),
		refuse(unix.SYS_MMAP, unix.ENOMEM, private, third.is(writable)),
		allow(unix.SYS_MMAP, droppable, third.is(writable)),
		allow(unix.SYS_MUNMAP),
		allow(unix.SYS_MADVISE, third.is(unix.MADV_DONTNEED)),
		refuse(unix.SYS_MADVISE, unix.EINVAL),                          // the rest is only advice
		refuse(unix.SYS_PRCTL, unix.EINVAL, first.is(unix.PR_SET_VMA)), // Go names its mappings where it can
	}
}

// threads may start, end and send each other the signal with which Go preempts.
func threads(self int) []rule {
	const (
		thread  = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_SYSVSEM | unix.CLONE_THREAD
		details = unix.CLONE_SETTLS | unix.CLONE_PARENT_SETTID | unix.CLONE_CHILD_CLEARTID | unix.CLONE_DETACHED
	)
	return []rule{
		allow(unix.SYS_RT_SIGRETURN),
		allow(unix.SYS_GETPID),
		allow(unix.SYS_GETTID),
		allow(unix.SYS_TGKILL, first.is(self), third.is(int(unix.SIGURG))),
		// Its parent takes a kill or a stop for another's doing, and tries the run again.
		refuse(unix.SYS_TGKILL, unix.EPERM, first.is(self)),
		allow(unix.SYS_RT_SIGPROCMASK),
		allow(unix.SYS_RT_SIGACTION),
		allow(unix.SYS_SIGALTSTACK),
		allow(unix.SYS_CLONE, first.isApartFrom(details, thread)),
		allow(unix.SYS_EXIT),
	}
}
