package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Put writes one document. Like the other single changes, it is a batch of one
// whose refusal is returned as a *Refusal.
func (s *Service) Put(ctx context.Context, d *tenant.Document, condition Condition) (wire.Change, error) {
	return s.runOne(ctx, &change{ref: wire.RefOf(d), condition: condition, edit: replaceWith(d)})
}

// Delete removes one document, which must exist.
func (s *Service) Delete(ctx context.Context, ref wire.Ref, condition Condition) (wire.Change, error) {
	return s.runOne(ctx, &change{ref: ref, condition: condition, edit: func(stored *tenant.Document) (*tenant.Document, *Refusal) {
		if stored == nil {
			return nil, notFound(ref)
		}
		return nil, nil
	}})
}

// PutDomain adds a domain to a tenant, or replaces the one with its host, whose Managed
// and TLS stay unless they are given. Concurrent changes to the tenant are kept.
func (s *Service) PutDomain(ctx context.Context, name string, domain tenant.Domain, condition Condition) (_ wire.Change, err error) {
	if domain.Host, err = CanonicalHost(domain.Host); err != nil {
		return wire.Change{}, err
	}
	change, err := s.editDomains(ctx, name, domain.Host, condition, func(domains []tenant.Domain) ([]tenant.Domain, *Refusal) {
		i := indexOf(domains, domain.Host)
		if i < 0 {
			return append(domains, domain), nil
		}
		next := domain
		next.Managed, next.TLS = cmp.Or(domain.Managed, domains[i].Managed), cmp.Or(domain.TLS, domains[i].TLS)
		domains[i] = next
		return domains, nil
	})
	// The operator's word on one domain is as good as a proof, even if it changes no document.
	if len(change.Pending) > 0 && ActorOf(ctx).Tenant == "" {
		change.Pending = nil
		_, err = s.ApproveDomain(ctx, domain.Host, name)
	}
	return change, err
}

// DeleteDomain removes a domain from a tenant, which must have it.
func (s *Service) DeleteDomain(ctx context.Context, name, host string, condition Condition) (wire.Change, error) {
	host, err := CanonicalHost(host)
	if err != nil {
		return wire.Change{}, err
	}
	return s.editDomains(ctx, name, host, condition, func(domains []tenant.Domain) ([]tenant.Domain, *Refusal) {
		i := indexOf(domains, host)
		if i < 0 {
			return nil, refuse(NotFound, "", "tenant %q has no domain %s; check the host", name, host)
		}
		return slices.Delete(domains, i, i+1), nil
	})
}

// editDomains gives rewrite a copy of the tenant's domains to modify.
func (s *Service) editDomains(ctx context.Context, name, host string, condition Condition,
	rewrite func([]tenant.Domain) ([]tenant.Domain, *Refusal),
) (wire.Change, error) {
	ref := wire.TenantRef(name)
	return s.runOne(ctx, &change{ref: ref, host: host, condition: condition, edit: func(stored *tenant.Document) (*tenant.Document, *Refusal) {
		if stored == nil {
			return nil, notFound(ref)
		}
		domains, refusal := rewrite(slices.Clone(stored.Domains))
		next := *stored
		next.Domains = domains
		return &next, refusal
	}})
}

func (s *Service) runOne(ctx context.Context, c *change) (wire.Change, error) {
	if err := s.run(ctx, admit([]*change{c}), false); err != nil {
		return wire.Change{}, err
	}
	if c.refusal != nil {
		return wire.Change{}, c.refusal
	}
	result := s.result(c, false)
	return wire.Change{Version: result.Version, Rollout: result.Rollout, Outcome: result.Outcome, File: c.head.Source.Path, Pending: c.pending}, nil
}

// CanonicalHost is tenant.CanonicalHost, with a *Refusal for its error.
func CanonicalHost(host string) (string, error) {
	canonical, err := tenant.CanonicalHost(host)
	if err != nil {
		return "", refuse(Invalid, "", "%v", err)
	}
	return canonical, nil
}

func indexOf(domains []tenant.Domain, host string) int {
	return slices.IndexFunc(domains, func(d tenant.Domain) bool { return d.Host == host })
}
