package control

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/posture"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Posture checks the fleet and every tenant, or one tenant alone: a tenant's token gets its
// own. It reads a page at a time, so what changes meanwhile may be seen either way.
func (s *Service) Posture(ctx context.Context, query wire.PostureQuery) (report wire.Posture, err error) {
	if query.Tenant, err = ownName(ctx, query.Tenant); err != nil {
		return report, err
	}
	review, err := posture.New(query, time.Now())
	if wrong, ok := errors.AsType[*posture.QueryError](err); ok {
		return report, refuse(Invalid, "query."+wrong.Parameter, "%s", wrong.Message)
	}
	v := &survey{Service: s, review: review, templates: map[string]*tenant.Document{}}
	if query.Tenant != "" {
		err = s.store.Read(ctx, func(tx *store.Tx) error { return v.oneTenant(tx, query.Tenant) })
	} else {
		err = v.everything(ctx)
	}
	return review.Report(), err
}

// survey shows the store to a review.
type survey struct {
	*Service
	review *posture.Review
	// templates holds outlines by name, and standby the tenants that the standby fleet serves.
	templates map[string]*tenant.Document
	standby   map[string]posture.OnStandby
}

func (v *survey) oneTenant(tx *store.Tx, name string) error {
	document, _, err := readDocument(tx, wire.TenantRef(name))
	if err != nil {
		return err
	}
	if err := v.readStandby(tx); err != nil {
		return err
	}
	if err := v.tenant(tx, name, document); err != nil {
		return err
	}
	domains, err := domainsOfTenant(tx, wire.DomainFilter{Tenant: name}, "", math.MaxInt)
	v.domains(domains)
	return err
}

func (v *survey) everything(ctx context.Context) error {
	err := v.store.Read(ctx, func(tx *store.Tx) error {
		if err := v.fleet(tx); err != nil {
			return err
		}
		return v.readStandby(tx)
	})
	for after, more := "", v.review.Needs(posture.FromTenants); more && err == nil; {
		err = v.store.Read(ctx, func(tx *store.Tx) (err error) {
			after, err = v.tenantsAfter(tx, after)
			return err
		})
		more = after != ""
	}
	for last, more := (store.Domain{}), v.review.Needs(posture.FromCertificates); more && err == nil; {
		var page []store.Domain
		err = v.store.Read(ctx, func(tx *store.Tx) (err error) {
			page, err = tx.Domains(wire.DomainFilter{}, last.Host, last.Tenant, wire.MaxPageItems)
			return err
		})
		v.domains(page)
		if more = len(page) > 0; more {
			last = page[len(page)-1]
		}
	}
	return err
}

func (v *survey) fleet(tx *store.Tx) (err error) {
	var f posture.Fleet
	if f.Nodes, err = tx.Nodes("", math.MaxInt32); err != nil {
		return err
	}
	if f.Drains, err = tx.Drains(); err != nil {
		return err
	}
	if f.DNSServers, err = tx.DNSServers(time.Now()); err != nil {
		return err
	}
	if f.Backup, err = tx.LastBackup(); err != nil {
		return err
	}
	f.Drills, err = tx.Drills()
	v.review.Fleet(f)
	return err
}

func (v *survey) readStandby(tx *store.Tx) error {
	if !v.review.NeedsStandby() {
		return nil
	}
	// DNS goes on being told of what dead nodes had, but that is no ground for a pass.
	nodes, err := tx.AllNodes(v.now())
	if !slices.ContainsFunc(nodes, func(n wire.NodeStatus) bool { return n.Standby > 0 && n.State == wire.NodeLive && !n.Drained }) {
		return err
	}
	critical, err := v.criticalTenants(tx)
	v.standby = make(map[string]posture.OnStandby, len(critical))
	for _, t := range critical {
		if v.standby[t.Name] = posture.ServedInPart; t.Whole {
			v.standby[t.Name] = posture.ServedWhole
		}
	}
	return err
}

// tenantsAfter shows a page of tenants, and returns the last one's name, or "" if there are none.
func (v *survey) tenantsAfter(tx *store.Tx, after string) (last string, err error) {
	page, err := tx.TenantBodies(after, memberPageItems, memberPageBytes)
	for i := 0; i < len(page) && err == nil; i++ {
		var document *tenant.Document
		if document, err = decode(page[i].Body); err == nil {
			last, err = page[i].Name, v.tenant(tx, page[i].Name, document)
		}
	}
	return last, err
}

func (v *survey) tenant(tx *store.Tx, name string, document *tenant.Document) error {
	template, known := v.templates[document.From]
	if !known && document.From != "" {
		whole, _, err := readDocument(tx, wire.TemplateRef(document.From))
		if err != nil {
			return err
		}
		template = posture.Outline(whole)
		v.templates[document.From] = template
	}
	v.review.Tenant(posture.Tenant{Name: name, Document: document, Template: template, Standby: v.standby[name]})
	return nil
}

func (v *survey) domains(domains []store.Domain) {
	for _, d := range domains {
		ordered := !isFalse(d.Managed) && v.usesACME(d.Host, d.Managed)
		v.review.Certificate(posture.Certificate{
			Host: d.Host, Tenant: d.Tenant, Expires: d.Expires, Unread: d.State == "", Troubled: d.Trouble,
			Managed: ordered || serving(d.Serves) == servesManaged && certs.Local(d.Host),
		})
	}
}
