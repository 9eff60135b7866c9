package tenant

import "cmp"

// Egress says where a tenant's origins may be, and what they know it by.
type Egress struct {
	Allow     []string `json:"allow,omitzero" doc:"The only names and ranges that origins may have."`
	Deny      []string `json:"deny,omitzero" doc:"Names and ranges that origins may not have."`
	IDVersion int      `json:"id_version,omitempty" range:"1,1000000" doc:"Which of the tenant's edge ids its requests carry. Raise it to change the id. Default: 1."`
}

// inherit goes field by field, so that changing an id drops no list of the template's.
func (e *Egress) inherit(template *Egress) *Egress {
	if e == nil || template == nil {
		return cmp.Or(e, template)
	}
	c := *e
	if c.Allow == nil {
		c.Allow = template.Allow
	}
	if c.Deny == nil {
		c.Deny = template.Deny
	}
	c.IDVersion = cmp.Or(c.IDVersion, template.IDVersion)
	return &c
}
