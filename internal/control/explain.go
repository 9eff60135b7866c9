package control

import (
	"context"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Serving is the release of a tenant that every stage serves or, until it has one, its first.
type Serving struct {
	// Document has its template applied, and holds secrets.
	Document *tenant.Document
	Version  uint64
	// InheritsRules says that the rule sets are the template's, and Rolling that another release is on its way.
	InheritsRules, Rolling bool
	// InheritsFirewall says that the firewall policies may be the template's.
	InheritsFirewall bool
	Quarantined      bool
}

// HolderOf returns the tenant that has a canonical host, or the wildcard that covers it.
func (s *Service) HolderOf(ctx context.Context, host string) (holder string, err error) {
	_, parent, _ := strings.Cut(host, ".")
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		for _, claim := range []string{host, "*." + parent} {
			if holder, err = tx.Holder(claim); holder != "" || err != nil {
				return err
			}
		}
		return refuse(NotFound, "", "no tenant serves %s, so the edge answers 404; add it to a tenant's domains", host)
	})
	return holder, err
}

// Serving returns what the fleet serves of a tenant.
func (s *Service) Serving(ctx context.Context, name string) (serving Serving, err error) {
	var own, template store.Content
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		standing, err := tx.Standing(name)
		if err != nil {
			return err
		}
		release := standing.Served.Release
		serving.Rolling, serving.Quarantined = standing.Flight.Wave != 0, standing.Served.Quarantined != ""
		if !standing.Served.Live {
			if release = standing.Flight.Release; !standing.Flight.Live {
				return notFound(wire.TenantRef(name))
			}
		}
		if own, err = tx.Content(release.Version); err == nil && release.Template != 0 {
			template, err = tx.Content(release.Template)
		}
		return err
	})
	if err != nil {
		return Serving{}, err
	}
	var base *tenant.Document
	document, err := wire.ReadDocument(own.Body)
	if err == nil && template.Body != nil {
		base, err = wire.ReadDocument(template.Body)
	}
	if err != nil {
		return Serving{}, fmt.Errorf("reading the stored tenant %q: %w", name, err)
	}
	serving.Document, serving.Version = document.Inherit(base), own.Number
	serving.InheritsRules = document.RuleSets == nil && serving.Document.RuleSets != nil
	serving.InheritsFirewall = document.WAF == nil && serving.Document.WAF != nil || document.Routes == nil && serving.Document.Routes != nil
	return serving, nil
}
