package translate

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// fault carries a tenant's injected fault to the image, for package edge to fire.
func (t *translation) fault(name string) {
	if name != "" && !slices.Contains(tenant.Faults, name) {
		t.fail("fault", "a tenant cannot have the fault %s; %s", tenant.Quote(name), suggest(name, tenant.Faults))
	}
	t.out.Fault = name
	t.grow(len(name))
}
