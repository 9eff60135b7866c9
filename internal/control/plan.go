package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// planner decides which changes of one batch may go ahead. It writes nothing.
type planner struct {
	service   *Service
	templates templateCache

	// The rest describes the latest plan.
	tx             *store.Tx
	byRef          map[wire.Ref]*change
	tenantChanges  []*change
	templateWrites []*change
	// movesHosts is true where one change takes a host that another frees.
	movesHosts bool
}

func (s *Service) newPlanner() *planner { return &planner{service: s, templates: templateCache{}} }

// plan sets each change's refusal, such that the store is valid once the
// accepted ones are written to what tx sees.
func (p *planner) plan(ctx context.Context, tx *store.Tx, changes []*change) error {
	if err := p.load(tx, changes); err != nil {
		return err
	}
	for _, c := range p.templateWrites {
		if err := p.judgeTemplate(ctx, c); err != nil {
			return err
		}
	}
	// Tenants are judged under the batch's templates, and templates by the tenants
	// that then stay as they are. A round that refuses a template calls for
	// another; refusals of templates are final, so the rounds end.
	for {
		if err := p.judgeTenants(); err != nil {
			return err
		}
		if err := p.judgeAccess(); err != nil {
			return err
		}
		if err := p.judgeProofs(); err != nil {
			return err
		}
		if err := p.judgeHosts(); err != nil {
			return err
		}
		if again, err := p.judgeTemplatesByBatch(); !again || err != nil {
			return err
		}
	}
}

func (p *planner) load(tx *store.Tx, changes []*change) error {
	*p = planner{service: p.service, templates: p.templates, tx: tx, byRef: make(map[wire.Ref]*change, len(changes))}
	var stale []*change
	for _, c := range changes {
		isStale, err := c.load(tx)
		if err != nil {
			return err
		}
		if isStale {
			stale = append(stale, c)
		}
	}
	if err := inParallel(len(stale), func(i int) error { return stale[i].derive() }); err != nil {
		return err
	}
	for _, c := range changes {
		p.byRef[c.ref], c.refusal = c, c.draft.refusal
		if c.ref.Kind == wire.KindTenant {
			p.tenantChanges = append(p.tenantChanges, c)
		} else if c.accepted() {
			p.templateWrites = append(p.templateWrites, c)
		}
	}
	return nil
}

// judgeTenants validates each tenant under the template that it will have.
func (p *planner) judgeTenants() error {
	var puts []*change
	templates := map[string]*tenant.Document{"": nil}
	for _, c := range p.tenantChanges {
		if c.refusal = c.draft.refusal; !c.accepted() || c.draft.next == nil {
			continue
		}
		from := c.draft.next.From
		if _, known := templates[from]; !known {
			template, err := p.template(from)
			if err != nil {
				return err
			}
			templates[from] = template
		}
		if from != "" && templates[from] == nil {
			c.refusal = p.missingTemplate(from)
			continue
		}
		puts = append(puts, c)
	}
	return inParallel(len(puts), func(i int) error {
		c, d := puts[i], puts[i].draft
		if c.refusal = invalid(d.check(templates[d.next.From])); c.refusal == nil && d.altered == nil {
			// The check has just parsed the pairs. By the end of a batch they would have left its cache.
			d.altered = alteredDomains(d.stored, d.next)
		}
		if c.refusal == nil && c.note == "" {
			c.refusal = p.service.boundOrdered(d)
		}
		return nil
	})
}

// check validates the next document under a template, which may be nil.
func (d *draft) check(template *tenant.Document) []tenant.Problem {
	if !d.checked || d.checkedWith != template {
		d.checked, d.checkedWith, d.problems = true, template, translate.Check(inherit(d.next, template))
	}
	return d.problems
}

func inherit(d, template *tenant.Document) *tenant.Document {
	if template == nil {
		return d
	}
	return d.Inherit(template)
}

// template returns the template that a tenant of this batch would get, or nil.
// One that the batch deletes still counts: being in use then saves it.
func (p *planner) template(name string) (*tenant.Document, error) {
	if c := p.byRef[wire.TemplateRef(name)]; c != nil && c.accepted() && c.draft.next != nil {
		return c.draft.next, nil
	}
	stored, err := p.templates.load(p.tx, name)
	return stored.document, err
}

func (p *planner) missingTemplate(name string) *Refusal {
	if c := p.byRef[wire.TemplateRef(name)]; c != nil && c.refusal != nil {
		return refuse(Invalid, "from", "template %q was refused; fix it first", name)
	}
	return refuse(Invalid, "from", "there is no template %q; create it first, or correct the name", name)
}
