package meter

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node/liveness"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestMemoryOutsideTheHeapCounts(t *testing.T) {
	const size = 64 << 20
	for name, flags := range map[string]int{"private": unix.MAP_PRIVATE, "shared": unix.MAP_SHARED} {
		m := New(os.Getpid(), 1, func() int64 { return 0 })
		before := m.Read(false)
		memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
		testkit.Check(t, err)
		testkit.Eventually(t, name+" memory is seen", func() bool {
			clear(memory)
			return m.Read(false).Resident-before.Resident > size*3/4
		})
		if !before.NewThreads || m.Read(false).CPU <= before.CPU {
			t.Errorf("the first reading is %+v, and the last %+v", before, m.Read(false))
		}
		testkit.Check(t, unix.Munmap(memory))
		m.Close()
	}
}

func TestAnotherProcessIsSeenToSleepAndStop(t *testing.T) {
	child := exec.Command(testkit.Program(t, "sleep"), "60")
	testkit.Check(t, child.Start())
	defer func() { _ = child.Process.Kill(); _ = child.Wait() }()
	m := New(child.Process.Pid, 1<<30, func() int64 { return 1 << 30 })
	is := func(state liveness.State) func() bool {
		return func() bool {
			cpu, threads := m.Threads()
			return len(threads) == 1 && threads[0].State == state && threads[0].Sleeps > 0 && cpu > 0 && cpu < time.Second
		}
	}
	testkit.Eventually(t, "it sleeps", is(liveness.Asleep))
	if reading := m.Read(true); reading.Resident <= 0 || m.statm.fd >= 0 {
		t.Errorf("with no descriptors to spare it read %+v, and kept %d", reading, m.statm.fd)
	}
	testkit.Check(t, child.Process.Signal(unix.SIGSTOP))
	testkit.Eventually(t, "it stops", is(liveness.Stopped))
}
