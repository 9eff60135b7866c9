package edge

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// A fault that fired would end the test's process.
func TestFaultsThatMustNotFire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := func(fault string) *Tenant {
			img, err := image.Open(image.Encode(&fb.TenantT{Name: "a", Fault: fault}))
			testkit.Check(t, err)
			loaded, err := Load(img, new(origin.Network))
			testkit.Check(t, err)
			return loaded
		}
		for _, fault := range tenant.Faults {
			disallowed := load(fault)
			disallowed.Start(false)
			time.Sleep(2 * crashDelay)
			disallowed.Release()
		}
		released := load(tenant.CrashLater)
		released.Start(true)
		time.Sleep(crashDelay - time.Millisecond)
		released.Release()
		time.Sleep(crashDelay)
	})
}

func TestAHangStopsEveryThread(t *testing.T) {
	if os.Getenv("BULKHEAD_TEST_HANG") != "" {
		go func() {
			for {
				spin()
			}
		}()
		fmt.Println()
		hang()
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "BULKHEAD_TEST_HANG=1", "GOMAXPROCS=4")
	output, err := child.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	_, err = output.Read(make([]byte, 1))
	testkit.Check(t, err)
	// A thread's status has its state, and how often it has left a processor.
	last, unchanged := "", 0
	testkit.Eventually(t, "no thread wakes", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", child.Process.Pid))
		var all strings.Builder
		for _, path := range threads {
			status, _ := os.ReadFile(path)
			_, switches, _ := strings.Cut(string(status), "voluntary_ctxt_switches")
			if all.WriteString(switches); !strings.Contains(string(status), "S (sleeping)") {
				unchanged = 0
			}
		}
		if unchanged++; all.String() != last {
			last, unchanged = all.String(), 0
		}
		return unchanged == 20 && last != ""
	})
}
