package tenant

import (
	"cmp"
	"maps"
	"slices"
)

// Inherit returns a copy that has the template's value for each top-level field
// that d does not set, and no From. A nil template supplies nothing.
//
// Origins is also the group named default, so the tenant's own replaces the
// template's in either spelling. The template's Origins also give way to groups
// of the tenant's that no route names: those would otherwise get no requests.
func (d *Document) Inherit(template *Document) *Document {
	c := *d
	if c.Template != "" {
		// Templates do not inherit. From stays, for validation to refuse.
		return &c
	}
	c.From = ""
	if template == nil {
		return &c
	}
	c.Limits, c.Fault = cmp.Or(c.Limits, template.Limits), cmp.Or(c.Fault, template.Fault)
	c.TLS, c.Critical = cmp.Or(c.TLS, template.TLS), cmp.Or(c.Critical, template.Critical)
	c.WAF, c.Egress = cmp.Or(c.WAF, template.WAF), c.Egress.inherit(template.Egress)
	if c.AddressSets == nil {
		c.AddressSets = template.AddressSets
	}
	if c.RuleSets == nil {
		c.RuleSets = template.RuleSets
	}
	if c.Actions == nil {
		c.Actions = template.Actions
	}
	if c.KV == nil {
		c.KV = template.KV
	}
	if c.Secrets == nil {
		c.Secrets = template.Secrets
	}
	if c.ErrorPages == nil {
		c.ErrorPages = template.ErrorPages
	}
	if c.SigningKeys == nil {
		c.SigningKeys = template.SigningKeys
	}
	if c.Routes == nil {
		c.Routes = template.Routes
	}
	if c.Origins == nil && !c.groupsReplaceOrigins() {
		c.Origins = template.Origins
	}
	if c.OriginGroups == nil {
		c.OriginGroups = template.OriginGroups
		if _, clash := c.OriginGroups[DefaultGroup]; clash && len(d.Origins) > 0 {
			c.OriginGroups = maps.Clone(c.OriginGroups)
			delete(c.OriginGroups, DefaultGroup)
		}
	}
	return &c
}

func (d *Document) groupsReplaceOrigins() bool {
	if _, ok := d.OriginGroups[DefaultGroup]; ok {
		return true
	}
	return len(d.OriginGroups) > 0 && !slices.ContainsFunc(d.Routes, func(route Route) bool {
		_, ok := d.OriginGroups[route.OriginGroup]
		return ok
	})
}
