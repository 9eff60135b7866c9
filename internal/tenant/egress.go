package tenant

// Egress says where a tenant's origins may be.
type Egress struct {
	Allow     []string `json:"allow,omitzero" doc:"The only names and ranges that origins may have."`
	Deny      []string `json:"deny,omitzero" doc:"Names and ranges that origins may not have."`
	IDVersion int      `json:"id_version,omitempty" range:"1,1000000" doc:"Which of the tenant's edge ids its requests carry. Raise it to change the id. Default: 1."`
}
