package console

import "github.com/bulkhead/bulkhead/internal/wire"

var homePage = page{view: "home", title: "Fleet", section: "fleet", every: pulseEvery, load: func(v *visit) (any, error) { return v.api.Status(v.ctx) }}

func (c *Console) homeRoutes() {
	c.get("/{$}", func(v *visit) error {
		if v.who.Scope == wire.ScopeTenant {
			return v.redirect(tenantPath(v.who.Tenant))
		}
		return v.serve(homePage)
	})
}
