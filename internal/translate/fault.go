package translate

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// fault carries a tenant's injected fault to the image, for package edge to fire.
func (t *translation) fault(name string) {
	switch {
	case name == "" || slices.Contains(tenant.Faults, name):
	case slices.Contains(tenant.RouteFaults, name):
		t.fail("fault", "the fault %s is a route's; move it into one of the tenant's routes", tenant.Quote(name))
	default:
		t.fail("fault", "a tenant cannot have the fault %s; %s", tenant.Quote(name), suggest(name, tenant.Faults))
	}
	t.out.Fault = name
	t.grow(len(name))
}

// routeFault returns a route's injected fault. Where the route has no origin to go
// to, it gives it an empty answer, so that a fault can be all that a route has.
func (t *translation) routeFault(path string, route *tenant.Route) string {
	switch name := route.Fault; {
	case name == "":
		return ""
	case slices.Contains(tenant.Faults, name):
		t.fail(path+".fault", "the fault %s is a tenant's; move it out of the route, to the top level", tenant.Quote(name))
	case !slices.Contains(tenant.RouteFaults, name):
		t.fail(path+".fault", "a route cannot have the fault %s; %s", tenant.Quote(name), suggest(name, tenant.RouteFaults))
	}
	if _, ok := t.defaultGroup(); !ok && route.Respond == nil && route.OriginGroup == "" && route.OriginPath == "" {
		route.Respond = new(tenant.Respond)
	}
	return route.Fault
}
