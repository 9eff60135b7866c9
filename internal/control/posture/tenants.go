package posture

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// OnStandby is how much of a tenant the standby fleet serves.
type OnStandby int

// A tenant is served in part while the standby fleet lacks some of its hosts.
const (
	NotServed OnStandby = iota
	ServedInPart
	ServedWhole
)

// Tenant is a stored tenant.
type Tenant struct {
	Name string
	// Template is nil where Document has none. It may be an Outline.
	Document, Template *tenant.Document
	Standby            OnStandby
}

// Outline returns the part of a template that the checks read, so that the rest can be freed.
func Outline(d *tenant.Document) *tenant.Document {
	if d == nil {
		return nil
	}
	return &tenant.Document{Origins: d.Origins, OriginGroups: d.OriginGroups, Routes: d.Routes, RuleSets: d.RuleSets, Critical: d.Critical}
}

// Tenant makes the checks that are FromTenants, for one tenant.
func (r *Review) Tenant(t Tenant) {
	r.tenants++
	whole := t.Document.Inherit(t.Template)
	for _, g := range usedGroups(t.Document, whole) {
		r.groups++
		r.origins(&t, g)
		if g.Probe == nil {
			r.findInGroup(&t, g, wire.Finding{
				ID: noProbe, Problem: g.title() + " has no probe, so a dead origin is found only by clients' requests.", Fix: g.probeFix(),
			})
		}
	}
	if whole.Critical != nil && *whole.Critical {
		r.critical++
		r.standbyTenant(&t)
	}
}

func (r *Review) origins(t *Tenant, g group) {
	enabled := slices.DeleteFunc(slices.Clone(g.Origins), func(o tenant.Origin) bool { return o.Enabled != nil && !*o.Enabled })
	if len(enabled) == 0 {
		return // No such group is stored.
	}
	first := enabled[0]
	if !slices.ContainsFunc(enabled, func(o tenant.Origin) bool { return server(o) != server(first) }) {
		f := wire.Finding{ID: singleOrigin, Problem: g.title() + " has one origin in service.", Fix: "Add or enable a second under `" + g.field() + "`."}
		if strings.HasPrefix(server(first), "tunnel://") {
			f.State, f.Problem = wire.PostureUnknown, g.title()+" has one tunnel, which may have several connectors. Control cannot count them."
			f.Fix = "Add a second origin under `" + g.field() + "`; or run `bulkhead connect` beside two servers, and accept this with `--ignore single-origin:SUBJECT`."
		}
		r.findInGroup(t, g, f)
		return
	}
	zone := ""
	for _, o := range enabled {
		if zone == "" {
			zone = o.Zone
		} else if o.Zone != "" && o.Zone != zone {
			return
		}
	}
	f := wire.Finding{ID: originZone, Problem: g.title() + " has all its origins in " + called("zone", zone) + ".", Fix: "Add one in another `zone` under `" + g.field() + "`."}
	if slices.ContainsFunc(enabled, func(o tenant.Origin) bool { return o.Zone == "" }) {
		// A zone also steers requests, so nobody is made to name one.
		f.State, f.Severity = wire.PostureUnknown, wire.SeverityWarning
		f.Problem, f.Fix = g.title()+" has origins that name no zone, so all may be in one.", "Give each its `zone` under `"+g.field()+"`. Nodes then prefer those of their own."
	}
	r.findInGroup(t, g, f)
}

// server is the same for two spellings of one origin, and for its plain and secure default ports.
func server(o tenant.Origin) string {
	url := strings.TrimSuffix(strings.ToLower(o.URL), "/")
	if scheme, host, ok := strings.Cut(url, "://"); ok && scheme != "tunnel" {
		return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443")
	}
	return url
}

// findInGroup gives a finding to whoever defines the group. All of a template's tenants share one.
func (r *Review) findInGroup(t *Tenant, g group, f wire.Finding) {
	own, template := "tenant/"+t.Name, "template/"+t.Document.From
	f.Subject, f.Part = own, g.name
	switch {
	case !g.inherited:
		r.find(f)
	case r.tenant != "":
		f.Fix += " The group comes from the template " + t.Document.From + "."
		r.find(f, template)
	default:
		f.Subject = template
		if l := r.admit(&f, own); l != nil {
			l.share(f, t.Name)
		}
	}
}

func (r *Review) standbyTenant(t *Tenant) {
	if t.Standby == ServedWhole {
		return
	}
	f := wire.Finding{
		ID: notOnStandby, Subject: "tenant/" + t.Name, Problem: "It is critical, but the standby fleet does not serve it.",
		Fix: "Keep a standby node running and undrained, and wait out its `--standby` delay. `bulkhead status " + t.Name + "` says when that ends.",
	}
	if t.Standby == ServedInPart {
		f.Problem = "The standby fleet serves an earlier version, which lacks some of its domains."
	}
	if t.Document.Critical != nil || r.tenant != "" {
		r.find(f, "template/"+t.Document.From)
		return
	}
	f.Subject, f.Problem = "template/"+t.Document.From, "Its tenants are critical, but the standby fleet does not yet serve all their domains."
	f.Fix = "Keep a standby node running and undrained, and wait out its `--standby` delay. `bulkhead status TENANT` says when that ends."
	if l := r.admit(&f, "tenant/"+t.Name); l != nil {
		l.share(f, t.Name)
	}
}

func (r *Review) sumUpTenants() {
	of := count(r.groups, "origin group") + " checked. None "
	r.saw(singleOrigin, of+"has a single origin.")
	r.saw(noProbe, of+"lacks a probe.")
	r.saw(originZone, of+"has several origins, all in one zone.")
	r.saw(notOnStandby, count(r.critical, "critical tenant")+" checked. The standby fleet lacks none.")
	r.saw(notCritical, "The standby fleet is to serve "+count(r.critical, "tenant")+".")
	if r.critical > 0 {
		return
	}
	f := wire.Finding{
		ID: notCritical, Subject: theFleet, Problem: "No tenant is critical, so the standby fleet would serve none.",
		Fix: "Set `critical: true` in each tenant that must outlast the fleet.",
	}
	if r.tenant != "" {
		f.Subject, f.Problem, f.Fix = "tenant/"+r.tenant, "It is not critical, so the standby fleet does not serve it.", "Set `critical: true`."
	}
	r.find(f)
}
