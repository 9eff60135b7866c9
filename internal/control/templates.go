package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A template's tenants are read a page at a time, so that memory does not grow
// with their number.
const (
	memberPageItems = 256
	memberPageBytes = 1 << 20
)

// templateCache holds decoded templates by name. While a template's version
// stands, it gives the same pointer.
type templateCache map[string]storedTemplate

type storedTemplate struct {
	versionID uint64
	// document is nil where there is no such template.
	document *tenant.Document
	size     int
}

func (cache templateCache) load(tx *store.Tx, name string) (storedTemplate, error) {
	ref := wire.TemplateRef(name)
	head, err := tx.Head(ref)
	if err != nil || cache[name].versionID == head.VersionID {
		return cache[name], err
	}
	body, err := tx.Body(ref, head.VersionID)
	if err != nil {
		return storedTemplate{}, err
	}
	document, err := decode(body)
	if err != nil {
		return storedTemplate{}, err
	}
	cache[name] = storedTemplate{versionID: head.VersionID, document: document, size: len(body)}
	return cache[name], nil
}

// judgeTemplate validates a template's change by itself, and against those of
// its tenants that the batch leaves alone. A later plan picks up where this one
// ended, with the tenants written since.
func (p *planner) judgeTemplate(ctx context.Context, c *change) error {
	d := c.draft
	if d.next != nil {
		c.refusal = invalid(d.check(nil))
	}
	for c.refusal == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		members, err := p.tx.Members(c.ref.Name, d.clearedTo, memberPageItems, memberPageBytes)
		if len(members) == 0 || err != nil {
			return err
		}
		last := members[len(members)-1].VersionID
		members = slices.DeleteFunc(members, func(m store.Member) bool {
			other := p.byRef[wire.TenantRef(m.Name)]
			return other != nil && !other.draft.unchanged
		})
		if c.refusal, err = judgeMembers(c, members); err != nil {
			return err
		}
		d.clearedTo = last
	}
	d.refusal = c.refusal
	return nil
}

// judgeMembers returns the refusal that the first tenant to object gives.
func judgeMembers(template *change, members []store.Member) (*Refusal, error) {
	refusals := make([]*Refusal, len(members))
	err := inParallel(len(members), func(i int) error {
		member, err := decode(members[i].Body)
		if err == nil {
			refusals[i] = objection(template, member, members[i].Restricted)
		}
		return err
	})
	return cmp.Or(refusals...), err
}

// judgeTemplatesByBatch puts the templates' changes to the tenants that the batch
// tried to change, and reports whether it refused any.
func (p *planner) judgeTemplatesByBatch() (refused bool, err error) {
	if len(p.templateWrites) == 0 {
		return false, nil
	}
	for _, c := range p.tenantChanges {
		if c.draft.unchanged {
			continue
		}
		member := c.draft.next
		if !c.accepted() {
			if member, err = decode(c.draft.storedBody); err != nil {
				return false, err
			}
		}
		if member == nil {
			continue
		}
		template := p.byRef[wire.TemplateRef(member.From)]
		if template == nil || !template.accepted() {
			continue
		}
		// An accepted tenant has passed under the template's new version already.
		if !c.accepted() || template.draft.next == nil {
			template.refusal = objection(template, member, c.head.Restricted)
			refused = refused || template.refusal != nil
		}
	}
	return refused, nil
}

// objection says why one of a template's tenants rules out its change, if it does.
func objection(template *change, member *tenant.Document, restricted bool) *Refusal {
	if template.draft.next == nil {
		return refuse(Conflict, "", "template %q is in use by tenant %q; delete its tenants, or give them another template, first",
			template.ref.Name, member.Name)
	}
	problems := checkUnder(template.draft.next, member, restricted)
	if len(problems) == 0 {
		return nil
	}
	return refuse(Conflict, "", "this would break tenant %q, which must change first or in the same batch: %v",
		member.Name, invalid(problems))
}

// checkUnder validates a tenant under a template. It leaves out the tenant's own
// certificates, which are most of the cost, and which no template can invalidate.
func checkUnder(template, d *tenant.Document, restricted bool) []tenant.Problem {
	bare := *d
	bare.Domains = make([]tenant.Domain, len(d.Domains))
	for i, domain := range d.Domains {
		bare.Domains[i].Host = domain.Host
	}
	whole := bare.Inherit(template)
	problems := translate.Check(whole)
	if len(problems) == 0 && restricted {
		return translate.CheckRestricted(whole)
	}
	return problems
}
