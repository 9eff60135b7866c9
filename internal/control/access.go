package control

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// judgeAccess refuses the changes that their actors may not make. Its refusals
// replace those of validation, which could tell a tenant about others' documents.
func (p *planner) judgeAccess() error {
	overreached := false
	for ref, c := range p.byRef {
		if refusal := c.actor.MayReach(ref, "name"); refusal != nil {
			overreached = overreached || c.accepted()
			c.refusal, c.draft.refusal = refusal, refusal
		}
	}
	if overreached {
		// The actor's own tenant may have been judged under a template that is now refused.
		if err := p.judgeTenants(); err != nil {
			return err
		}
	}
	for _, c := range p.tenantChanges {
		// An automatic rollback only records what the nodes have gone back to.
		if d := c.draft; d.next == nil || d.unchanged || d.refusal != nil || c.note == automaticRollback {
			continue
		}
		var err error
		if c.actor.Tenant != "" {
			if err = p.keepOperatorFields(c); err == nil && c.accepted() {
				err = p.keepOffOthersHosts(c)
			}
		}
		if err == nil && c.accepted() && (c.actor.Tenant != "" || c.head.Restricted || c.restricted) {
			err = p.keepOriginsPublic(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepOperatorFields holds from, limits, critical and fault to what the tenant has, or had
// before it was deleted. Any but from that the change leaves out is put back.
func (p *planner) keepOperatorFields(c *change) (err error) {
	d := c.draft
	granted, err := p.granted(c)
	if err != nil {
		return err
	}
	var problems []tenant.Problem
	forbid := func(field, fix string) {
		problems = append(problems, tenant.Problem{Path: field, Message: "only the operator can change " + field + "; " + fix})
	}
	switch {
	case d.next.From == granted.From:
	case granted.From == "":
		forbid("from", "leave it out")
	default:
		forbid("from", fmt.Sprintf("keep it as %q", granted.From))
	}
	if d.next.Limits != nil && !reflect.DeepEqual(d.next.Limits, granted.Limits) {
		forbid("limits", "leave them out, and they stay as they are")
	}
	if d.next.Critical != nil && !reflect.DeepEqual(d.next.Critical, granted.Critical) {
		forbid("critical", "leave it out, and it stays as it is")
	}
	if d.next.Fault != "" && d.next.Fault != granted.Fault {
		forbid("fault", "leave it out")
	}
	for i, route := range d.next.Routes {
		same := func(other tenant.Route) bool { return reflect.DeepEqual(route, other) }
		if route.Fault != "" && len(problems) < tenant.MaxProblems && !slices.ContainsFunc(granted.Routes, same) {
			problems = append(problems, tenant.Problem{
				Path: tenant.IndexPath("routes", i) + ".fault", Message: "only the operator can change fault; leave it out",
			})
		}
	}
	if len(problems) > 0 {
		c.refusal = &Refusal{Cause: Forbidden, Problems: problems}
		return nil
	}
	if d.next.Limits == nil && granted.Limits != nil || d.next.Critical == nil && granted.Critical != nil || d.next.Fault != granted.Fault {
		d.next.Limits, d.next.Critical, d.next.Fault = granted.Limits, granted.Critical, granted.Fault
		d.body, err = json.Marshal(d.next)
		d.unchanged = !c.head.Failed && bytes.Equal(d.body, d.storedBody)
	}
	return err
}

// granted returns the document whose from, limits, critical and fault bind a tenant's token.
func (p *planner) granted(c *change) (*tenant.Document, error) {
	if c.draft.stored != nil {
		return c.draft.stored, nil
	}
	body, err := p.tx.LastBody(c.ref)
	if body == nil {
		return new(tenant.Document), err
	}
	return decode(body)
}

// keepOffOthersHosts refuses new hosts that overlap another tenant's, without naming it.
func (p *planner) keepOffOthersHosts(c *change) error {
	var problems []tenant.Problem
	cause, gained := Forbidden, c.draft.gained()
	for i, domain := range c.draft.next.Domains {
		if _, isNew := slices.BinarySearch(gained, domain.Host); !isNew || len(problems) == tenant.MaxProblems {
			continue
		}
		overlap, err := overlap(p.tx, domain.Host, c.ref.Name)
		switch {
		case err != nil:
			return err
		case overlap != "":
			cause = Conflict
		case coversPublicSuffix(domain.Host):
			overlap = "covers names that anyone can register"
		default:
			continue
		}
		problems = append(problems, tenant.Problem{
			Path: tenant.IndexPath("domains", i), Message: domain.Host + " " + overlap + "; use another host, or ask the operator",
		})
	}
	if len(problems) > 0 {
		c.refusal = &Refusal{Cause: cause, Problems: problems}
	}
	return nil
}

// overlap says how a host overlaps those of the tenants other than name, or returns "".
func overlap(tx *store.Tx, host, name string) (string, error) {
	if held, err := heldByAnother(tx, host, name); held || err != nil {
		return "belongs to another tenant", err
	}
	first, parent, _ := strings.Cut(host, ".")
	if first == "*" {
		if covers, err := tx.CoversAnother(host, name); covers || err != nil {
			return "covers a host of another tenant", err
		}
	} else if held, err := heldByAnother(tx, "*."+parent, name); held || err != nil {
		return "is under a wildcard of another tenant", err
	}
	return "", nil
}

// heldByAnother counts a tenant that has given the host up, while that change can still fail.
func heldByAnother(tx *store.Tx, host, name string) (bool, error) {
	holder, err := tx.Holder(host)
	if holder == "" && err == nil {
		holder, err = tx.Vacater(host)
	}
	return holder != "" && holder != name, err
}

// coversPublicSuffix reports a wildcard such as *.com, which would close every
// name under it to other tenants' tokens.
func coversPublicSuffix(host string) bool {
	parent, wildcard := strings.CutPrefix(host, "*.")
	if !wildcard {
		return false
	}
	suffix, icann := publicsuffix.PublicSuffix(parent)
	return icann && suffix == parent
}

// keepOriginsPublic refuses private addresses that limits.egress does not grant.
func (p *planner) keepOriginsPublic(c *change) (err error) {
	var template *tenant.Document
	if from := c.draft.next.From; from != "" {
		if template, err = p.template(from); err != nil {
			return err
		}
	}
	if problems := translate.CheckRestricted(inherit(c.draft.next, template)); len(problems) > 0 {
		c.refusal = &Refusal{Cause: Forbidden, Problems: problems}
		if c.actor.Tenant == "" {
			c.refusal.Cause = Invalid
		}
	}
	return nil
}
