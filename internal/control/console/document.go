package console

import (
	"html/template"
	"net/url"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// documentEvery is how often a tenant's pages are brought up to date.
const documentEvery = 2 * time.Second

// documentTab is one of the pages of a tenant or a template.
type documentTab struct {
	Slug, Label string
	// lasts marks a tab that a deleted document keeps, and writes one that only changes things.
	lasts, writes bool
}

// documentTabs is their order. Each kind has those that are routed.
var documentTabs = []documentTab{
	{Slug: "", Label: "Overview", lasts: true},
	{Slug: "traffic", Label: "Traffic"},
	{Slug: "requests", Label: "Requests"},
	{Slug: "origins", Label: "Origins"},
	{Slug: "firewall", Label: "Firewall"},
	{Slug: "domains", Label: "Domains"},
	{Slug: "logs", Label: "Action logs"},
	{Slug: "edit", Label: "Configuration"},
	{Slug: "history", Label: "History", lasts: true},
	{Slug: "purge", Label: "Purge", writes: true},
}

func listPath(kind wire.Kind) string { return prefix + string(kind) + "s" }

func documentPath(ref wire.Ref) string { return listPath(ref.Kind) + "/" + url.PathEscape(ref.Name) }

func tabPattern(kind wire.Kind, slug string) string {
	if slug == "" {
		return listPath(kind) + "/{name}"
	}
	return listPath(kind) + "/{name}/" + slug
}

// ref returns the document that the path names.
func (v *visit) ref(kind wire.Kind) wire.Ref {
	return wire.Ref{Kind: kind, Name: v.r.PathValue("name")}
}

// documentHead is what all of a document's pages begin with.
type documentHead struct {
	*wire.DocumentStanding
	// Open are the incidents that name the tenant and have not ended.
	Open []wire.Incident
}

func (v *visit) head(ref wire.Ref) (h documentHead, err error) {
	if h.DocumentStanding, err = v.api.Standing(v.ctx, ref); err != nil || !h.Tenant() {
		return h, err
	}
	open, err := v.api.Incidents(v.ctx, wire.IncidentQuery{Tenant: ref.Name, Open: new(true), Limit: incidentsOfTenant})
	if err == nil {
		h.Open = open.Items
	}
	return h, err
}

// incidentsOfTenant is how many of its incidents a tenant's page shows.
const incidentsOfTenant = 5

// Tenant reports whether it is not a template.
func (h documentHead) Tenant() bool { return h.Kind == wire.KindTenant }

// Path is that of its first page.
func (h documentHead) Path() string { return documentPath(h.Ref) }

// Failed reports whether the newest version did not stay.
func (h documentHead) Failed() bool { return failed(h.Rollout.State) }

func failed(state wire.RolloutState) bool { return state == wire.Rejected || state == wire.RolledBack }

// Stored is the version that a change would replace, or 0 for none.
func (h documentHead) Stored() uint64 {
	if h.Deleted {
		return 0
	}
	return h.Version
}

// Quarantine says why the tenant is set aside, or is empty.
func (h documentHead) Quarantine() string {
	if h.Held != nil {
		return h.Held.Reason
	}
	for _, incident := range h.Open {
		if quarantines(&incident) {
			return incident.Summary
		}
	}
	if h.Quarantined != "" {
		return h.Name + " is quarantined: " + h.Quarantined
	}
	return ""
}

// framedPage is a tab's page under the document's head.
type framedPage struct {
	documentHead
	Tab  string
	Tabs []documentTab
	Body template.HTML
}

// framed puts a page under the head and the tabs of the document that the path names. Its
// load finds that head in v.document.
func (c *Console) framed(kind wire.Kind, slug string, p page) page {
	inner := p
	p.view, p.section = "document", "tenants"
	p.load = func(v *visit) (any, error) {
		var err error
		if v.document, err = v.head(v.ref(kind)); err != nil {
			return nil, err
		}
		v.title = v.document.Name + " · " + inner.title
		data, err := v.load(inner)
		if err != nil {
			return nil, err
		}
		body, err := v.render(inner.view, data)
		tabs := slices.DeleteFunc(slices.Clone(documentTabs), func(t documentTab) bool {
			return !slices.Contains(c.routes, "GET "+tabPattern(kind, t.Slug)) ||
				v.document.Deleted && !t.lasts || t.writes && v.who.Scope == wire.ScopeReadOnly
		})
		return framedPage{v.document, slug, tabs, template.HTML(body)}, err // A template has escaped it.
	}
	return p
}

// tab serves a page as one of documentTabs.
func (c *Console) tab(kind wire.Kind, slug string, p page) {
	c.page(tabPattern(kind, slug), c.framed(kind, slug, p))
}
