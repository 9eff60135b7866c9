package translate

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func TestRouteFaultsAreCheckedAndReachTheImage(t *testing.T) {
	faulty := func(name string, origins []tenant.Origin) *tenant.Document {
		return &tenant.Document{Name: "a", Origins: origins, Routes: []tenant.Route{{Paths: []string{"/x"}, Fault: name}}}
	}
	refused(t, faulty("crush", nil), "routes[0].fault", `did you mean "crash"`)
	refused(t, faulty(tenant.CrashLater, nil), "routes[0].fault", "is a tenant's")
	refused(t, &tenant.Document{Name: "a", Origins: oneOrigin, Fault: tenant.Crash}, "fault", "is a route's")
	for _, name := range tenant.RouteFaults {
		alone := must(image.Open(must(Image(faulty(name, nil), Inputs{})))).UnPack().Routes[0]
		proxied := must(image.Open(must(Image(faulty(name, oneOrigin), Inputs{})))).UnPack().Routes[0]
		if alone.Fault != name || alone.Respond.Status != 200 || proxied.Fault != name || proxied.Group != 0 {
			t.Errorf("%s: got %+v and %+v", name, alone, proxied)
		}
	}
}

func TestQuotasAreCheckedAndReachTheImage(t *testing.T) {
	refused(t, limited(tenant.Limits{Memory: -1}), "limits.memory", "memory cannot be")
	img := must(image.Open(must(Image(limited(tenant.Limits{RequestsPerSecond: 5, Connections: 6, Memory: 7 << 30}), Inputs{}))))
	if img.RequestsPerSecond() != 5 || img.Connections() != 6 || img.Memory() != 7<<30 {
		t.Errorf("got %+v", img.UnPack())
	}
}
