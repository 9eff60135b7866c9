// Package wire holds the messages that control, nodes and clients exchange, and
// the client that sends them. Control and nodes share nothing else.
//
// Messages are JSON. Fields are added, never renamed or removed.
package wire

import (
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Kind tells tenants from templates, which have separate sets of names.
type Kind string

// The kinds of document.
const (
	KindTenant   Kind = "tenant"
	KindTemplate Kind = "template"
)

// Ref names one stored document.
type Ref struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// TenantRef names a tenant.
func TenantRef(name string) Ref { return Ref{Kind: KindTenant, Name: name} }

// TemplateRef names a template.
func TemplateRef(name string) Ref { return Ref{Kind: KindTemplate, Name: name} }

// RefOf returns the name under which a document is stored.
func RefOf(d *tenant.Document) Ref {
	name, template := d.ID()
	if template {
		return Ref{Kind: KindTemplate, Name: name}
	}
	return Ref{Kind: KindTenant, Name: name}
}

// ApplyRequest is a batch of changes: POST /v1/apply. Each is accepted or
// refused alone. Templates are written first, then tenants in order, then
// deletes, except that a host which one change frees is free for the others.
type ApplyRequest struct {
	Put    []Put `json:"put,omitempty"`
	Delete []Ref `json:"delete,omitempty"`
	DryRun bool  `json:"dry_run,omitempty"`
}

// Put writes one document.
type Put struct {
	Document tenant.Document `json:"document"`
	// Source is the file that `run` read the document from. It never crosses
	// the network. A document that its source gives unchanged is not written
	// again. One that has changed overwrites the API's edits, but for added domains.
	Source string `json:"-"`
}

// Outcome is what became of one change.
type Outcome string

// The outcomes of a change.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Deleted   Outcome = "deleted"
	Unchanged Outcome = "unchanged"
	Refused   Outcome = "refused"
)

// ApplyResponse has one result for each put, then one for each delete.
type ApplyResponse struct {
	Results []Result `json:"results"`
	// ACME says that control orders certificates for the domains that have none.
	ACME bool `json:"acme,omitempty"`
}

// Result is the answer to one change.
type Result struct {
	Ref
	Outcome Outcome `json:"outcome"`
	Version uint64  `json:"version,omitempty"`
	// Rollout is the change's rollout. For an unchanged document it is that of
	// the current version, which may still be on its way.
	Rollout  string           `json:"rollout,omitempty"`
	Problems []tenant.Problem `json:"problems,omitempty"`
	// Pending are the tenant's domains that await proof. A dry run gives no record for a new one.
	Pending []Domain `json:"pending,omitempty"`
	// Before and After are set by a dry run, with their secrets redacted.
	Before *tenant.Document `json:"before,omitempty"`
	After  *tenant.Document `json:"after,omitempty"`
}
