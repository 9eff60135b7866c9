package control

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (f *fakeFleet) putAsTenant(put wire.Put) {
	f.t.Helper()
	must(f.s.Put(WithActor(f.t.Context(), Actor{Name: "ci", Tenant: put.Document.Name}), &put.Document, nil))
}

func TestATenantsFailedChangeReturnsToAPrivateOrigin(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		private := saying("shop", "one")
		private.Document.Origins = site("shop").Document.Origins
		f.land(private)
		f.putAsTenant(saying("shop", "two"))
		f.settle()
		f.fault(0, "shop", wire.FailedGate)
		f.stores(wire.TenantRef("shop"), 1)
		if entry := must(f.s.Audit(f.t.Context(), "shop", "", 1)).Items[0]; entry.Actor != controlActor || entry.Action != automaticRollback {
			f.t.Errorf("the audit log ends with %+v", entry)
		}
	})
}

func TestARecreatedTenantDoesNotGetLimitsThatFailed(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		for connections, text := range []string{"one", "two"} {
			put := saying("shop", text)
			put.Document.Limits = &tenant.Limits{Connections: connections + 1}
			f.land(put)
		}
		f.fault(0, "shop", wire.FailedGate)
		must(f.s.Delete(f.t.Context(), wire.TenantRef("shop"), nil))
		f.putAsTenant(saying("shop", "three"))
		document, _, err := f.s.Get(f.t.Context(), wire.TenantRef("shop"))
		if err != nil || document.Limits.Connections != 1 {
			f.t.Errorf("got %+v, %v", document, err)
		}
	})
}
