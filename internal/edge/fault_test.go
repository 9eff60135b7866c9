package edge

import (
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
