package board

import (
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// GrantsChanged moves Grants, and ends every AwaitGrants.
func (t *Tunnels) GrantsChanged() {
	t.Grants.Add(1)
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&t.Grants)), futexWake, math.MaxInt32)
}

// AwaitGrants returns once Grants is not seen, or after patience. It holds a thread.
func (t *Tunnels) AwaitGrants(seen uint32, patience time.Duration) {
	timeout := unix.NsecToTimespec(int64(patience))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&t.Grants)), futexWait, uintptr(seen), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}
