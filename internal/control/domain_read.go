package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// statusDomains is how many domains in trouble a status names.
const statusDomains = 20

// Domain describes the domain that serves a host, in any spelling: the host's own, a
// pending one, or else the wildcard that covers it. A name keeps it to that tenant's.
func (s *Service) Domain(ctx context.Context, host, name string) (domain wire.Domain, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		found, err := findDomain(ctx, tx, host, name)
		if err == nil {
			d := s.newDescriber(tx)
			domain, err = d.describe(found)
		}
		return err
	})
	return domain, err
}

// findDomain answers a tenant's token alike for another's host and for nobody's.
func findDomain(ctx context.Context, tx *store.Tx, host, name string) (found store.Domain, err error) {
	if host, err = CanonicalHost(host); err != nil {
		return found, err
	}
	if name, err = ownName(ctx, name); err != nil {
		return found, err
	}
	_, parent, _ := strings.Cut(host, ".")
	for _, listed := range []string{host, "*." + parent} {
		holder, err := tx.Holder(listed)
		if err != nil {
			return found, err
		}
		if name == "" && holder == "" {
			var pending []store.Domain
			if pending, err = tx.Listings(listed, 1); len(pending) > 0 {
				found = pending[0]
			}
		} else {
			found, err = tx.Domain(cmp.Or(name, holder), listed)
		}
		if found.Host != "" || err != nil {
			return found, err
		}
		if holder != "" {
			break
		}
	}
	if name != "" {
		return found, refuse(NotFound, "", "tenant %q does not serve this host; add it to the tenant's domains", name)
	}
	return found, refuse(NotFound, "", "no tenant has %s; add it to a tenant's domains", host)
}

// ownName returns the tenant that a request is about, given the one that it names, if any.
func ownName(ctx context.Context, name string) (string, error) {
	actor := ActorOf(ctx)
	name = cmp.Or(name, actor.Tenant)
	if refusal := actor.MayReach(wire.TenantRef(name), "query.tenant"); refusal != nil {
		return "", refusal
	}
	return name, nil
}

// Domains describes all of a tenant's domains, in the order of its document.
func (s *Service) Domains(ctx context.Context, name string) (list wire.DomainList, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		document, _, err := readDocument(tx, wire.TenantRef(name))
		if err != nil {
			return err
		}
		rows := make([]store.Domain, len(document.Domains))
		for i, domain := range document.Domains {
			if rows[i], err = tx.Domain(name, domain.Host); err != nil {
				return err
			}
		}
		list.Items, err = s.describeDomains(tx, rows)
		return err
	})
	return list, err
}

func (s *Service) describeDomains(tx *store.Tx, rows []store.Domain) (items []wire.Domain, err error) {
	d := s.newDescriber(tx)
	items = make([]wire.Domain, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		items[i], err = d.describe(rows[i])
	}
	return items, err
}

// ListDomains returns a page of domains, in order of host. after is the previous page's Next, or empty.
func (s *Service) ListDomains(ctx context.Context, filter wire.DomainFilter, after string, limit int) (page wire.DomainList, err error) {
	if filter.State != "" && !slices.Contains(wire.CertificateStates(), filter.State) {
		return page, refuse(Invalid, "query.state", "there is no such state; use one of %q", wire.CertificateStates())
	}
	if filter.Tenant, err = ownName(ctx, filter.Tenant); err != nil {
		return page, err
	}
	limit = pageSize(limit)
	host, name, paired := strings.Cut(after, "/")
	if !paired {
		name = "~" // past every tenant
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		var rows []store.Domain
		if filter.Tenant == "" {
			rows, err = tx.Domains(filter, host, name, limit+1)
		} else {
			rows, err = domainsOfTenant(tx, filter, host, limit+1)
		}
		if err != nil {
			return err
		}
		if len(rows) > limit {
			rows, page.Next = rows[:limit], rows[limit-1].Host+"/"+rows[limit-1].Tenant
		}
		page.Items, err = s.describeDomains(tx, rows)
		return err
	})
	return page, err
}

func domainsOfTenant(tx *store.Tx, filter wire.DomainFilter, after string, limit int) (rows []store.Domain, err error) {
	summaries, err := tx.Summary(wire.TenantRef(filter.Tenant))
	if len(summaries) == 0 {
		return nil, err
	}
	for _, host := range summaries[0].Domains {
		if host <= after || len(rows) == limit {
			continue
		}
		row, err := tx.Domain(filter.Tenant, host)
		if err != nil {
			return nil, err
		}
		if (filter.State == "" || row.State == filter.State) && (row.Trouble || !filter.Trouble) {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (s *Service) domainStatus(tx *store.Tx) (*wire.DomainStatus, error) {
	totals, err := tx.DomainTotals()
	status := &wire.DomainStatus{States: map[wire.CertificateState]int{}}
	for class, hosts := range totals {
		if hosts > 0 {
			status.States[class.State] += hosts
		}
		if class.Trouble {
			status.InTrouble += hosts
		}
	}
	if status.InTrouble == 0 || err != nil {
		return status, err
	}
	rows, err := tx.Domains(wire.DomainFilter{Trouble: true}, "", "", statusDomains)
	if err == nil {
		status.Troubled, err = s.describeDomains(tx, rows)
	}
	return status, err
}

// Expiring lists up to limit domains by when their certificates expire, the soonest first.
func (s *Service) Expiring(ctx context.Context, limit int) (list []store.Domain, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		list, err = tx.ExpiringDomains(limit)
		return err
	})
	return list, err
}
