//go:build amd64 || arm64

package confine

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Where the filter finds each word of a system call. Arguments take eight bytes each.
const (
	numberAt       = 0
	architectureAt = 4
	argumentsAt    = 16
)

// rule gives a system call a verdict, if all of its checks hold.
type rule struct {
	call, verdict uint32
	checks        []check
}

// check compares some bits of one word of a system call with a value.
type check struct {
	at, mask uint32
	test     bpf.JumpTest
	value    uint32
}

func allow(call uint32, checks ...check) rule { return rule{call, unix.SECCOMP_RET_ALLOW, checks} }

func refuse(call uint32, errno unix.Errno, checks ...check) rule {
	return rule{call, unix.SECCOMP_RET_ERRNO | uint32(errno), checks}
}

// argument is the place of one among a call's. Checks see its lower half, which is all
// that the kernel heeds of a descriptor, a process id or flags.
type argument uint32

func (a argument) is(value int) check { return a.isApartFrom(0, value) }

func (a argument) isApartFrom(optional uint32, value int) check {
	return check{argumentsAt + 8*uint32(a), ^optional, bpf.JumpEqual, uint32(value)}
}

// atMost checks both halves of a size.
func (a argument) atMost(size uint32) []check {
	at := argumentsAt + 8*uint32(a)
	return []check{{at, math.MaxUint32, bpf.JumpLessOrEqual, size}, {at + 4, math.MaxUint32, bpf.JumpEqual, 0}}
}

func architecture() uint32 {
	if runtime.GOARCH == "arm64" {
		return unix.AUDIT_ARCH_AARCH64
	}
	return unix.AUDIT_ARCH_X86_64
}

// compile returns a program that gives the verdict of the first rule to fit. Each rule
// loads the call's number anew. go-seccomp-bpf 1.6 does not, and so takes an argument that
// has failed one rule for the number in the next.
func compile(rules []rule, otherwise uint32) []bpf.Instruction {
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: architectureAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture(), SkipTrue: 1},
		bpf.RetConstant{Val: otherwise},
	}
	for _, r := range rules {
		program = append(program, r.compile()...)
	}
	return append(program, bpf.RetConstant{Val: otherwise})
}

// compile works backwards, so that each check knows how far the next rule is.
func (r rule) compile() []bpf.Instruction {
	rest := []bpf.Instruction{bpf.RetConstant{Val: r.verdict}}
	for _, c := range slices.Backward(append([]check{{numberAt, math.MaxUint32, bpf.JumpEqual, r.call}}, r.checks...)) {
		steps := []bpf.Instruction{bpf.LoadAbsolute{Off: c.at, Size: 4}}
		if c.mask != math.MaxUint32 {
			steps = append(steps, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask})
		}
		steps = append(steps, bpf.JumpIf{Cond: c.test, Val: c.value, SkipFalse: uint8(len(rest))})
		rest = append(steps, rest...)
	}
	return rest
}

// filterCalls holds every thread, present and future, to the calls of a sandbox.
func filterCalls(wake int) error {
	return install(calls(os.Getpid(), wake), unix.SECCOMP_RET_KILL_PROCESS)
}

func install(rules []rule, otherwise uint32) error {
	raw, err := bpf.Assemble(compile(rules, otherwise))
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, each := range raw {
		filter[i] = unix.SockFilter{Code: each.Op, Jt: each.Jt, Jf: each.Jf, K: each.K}
	}
	// The other threads get no_new_privs from this one, along with the filter.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return fmt.Errorf("%w; it needs a kernel with CONFIG_SECCOMP_FILTER, and no emulator", errno)
	} else if thread != 0 {
		return fmt.Errorf("thread %d cannot take the filter", thread)
	}
	return nil
}
