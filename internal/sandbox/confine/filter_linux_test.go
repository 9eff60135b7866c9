//go:build amd64 || arm64

package confine

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// TestVerdicts runs the filter in an interpreter, so none of these calls is made.
func TestVerdicts(t *testing.T) {
	const (
		self, wake           = 4321, 6
		allowed, kill, errno = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_KILL_PROCESS, unix.SECCOMP_RET_ERRNO
		writable, private    = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
		thread               = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_SYSVSEM | unix.CLONE_THREAD
		x32                  = 1 << 30
	)
	rules := calls(self, wake)
	machine, err := bpf.NewVM(compile(rules, kill))
	if err != nil {
		t.Fatal(err)
	}
	verdict := func(architecture, call uint32, arguments [6]uint64) uint32 {
		// The interpreter reads big-endian words, where the kernel reads its own.
		words := []uint32{call, architecture, 0, 0}
		for _, each := range arguments {
			words = append(words, uint32(each), uint32(each>>32))
		}
		input, _ := binary.Append(nil, binary.BigEndian, words)
		got, _ := machine.Run(input)
		return uint32(got)
	}
	for name, c := range map[string]struct {
		call      uint32
		arguments [6]uint64
		want      uint32
	}{
		"read orders":        {unix.SYS_READ, [6]uint64{0}, allowed},
		"read its output":    {unix.SYS_READ, [6]uint64{1}, kill},
		"read another":       {unix.SYS_READ, [6]uint64{3}, kill},
		"write results":      {unix.SYS_WRITE, [6]uint64{1}, allowed},
		"write its input":    {unix.SYS_WRITE, [6]uint64{0}, kill},
		"wake itself":        {unix.SYS_WRITE, [6]uint64{wake}, allowed},
		"thread":             {unix.SYS_CLONE, [6]uint64{thread | unix.CLONE_SETTLS}, allowed},
		"fork":               {unix.SYS_CLONE, [6]uint64{uint64(unix.SIGCHLD)}, kill},
		"namespace":          {unix.SYS_CLONE, [6]uint64{thread | unix.CLONE_NEWNET}, kill},
		"preempt itself":     {unix.SYS_TGKILL, [6]uint64{self, self, uint64(unix.SIGURG)}, allowed},
		"feign a kill":       {unix.SYS_TGKILL, [6]uint64{self, self, uint64(unix.SIGKILL)}, errno | uint32(unix.EPERM)},
		"signal another":     {unix.SYS_TGKILL, [6]uint64{self + 1, self}, kill},
		"map":                {unix.SYS_MMAP, [6]uint64{0, MaxMemory, writable, private}, allowed},
		"reserve":            {unix.SYS_MMAP, [6]uint64{0, 1 << 40, unix.PROT_NONE, private}, allowed},
		"map too much":       {unix.SYS_MMAP, [6]uint64{0, MaxMemory + 1, writable, private}, errno | uint32(unix.ENOMEM)},
		"map far too much":   {unix.SYS_MMAP, [6]uint64{0, 1 << 32, writable, private}, errno | uint32(unix.ENOMEM)},
		"map code":           {unix.SYS_MMAP, [6]uint64{0, 1, writable | unix.PROT_EXEC, private}, kill},
		"map shared":         {unix.SYS_MMAP, [6]uint64{0, 1, writable, unix.MAP_SHARED | unix.MAP_ANONYMOUS}, kill},
		"map a stack":        {unix.SYS_MMAP, [6]uint64{0, 1, writable, private | unix.MAP_GROWSDOWN}, kill},
		"map a file":         {unix.SYS_MMAP, [6]uint64{0, 1, writable, unix.MAP_PRIVATE}, kill},
		"make code":          {unix.SYS_MPROTECT, [6]uint64{0, 1, unix.PROT_READ | unix.PROT_EXEC}, kill},
		"inherit a priority": {unix.SYS_FUTEX, [6]uint64{0, 6}, kill},
		"prctl":              {unix.SYS_PRCTL, [6]uint64{unix.PR_SET_PDEATHSIG}, kill},
		"x32":                {unix.SYS_GETPID | x32, [6]uint64{}, kill},
	} {
		if got := verdict(architecture(), c.call, c.arguments); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
	for call := range uint32(1024) {
		listed := slices.ContainsFunc(rules, func(r rule) bool { return r.call == call })
		if !listed && verdict(architecture(), call, [6]uint64{}) != kill || verdict(unix.AUDIT_ARCH_I386, call, [6]uint64{}) != kill {
			t.Errorf("call %d gets through", call)
		}
	}
}
