package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// EdgeID returns the id of a tenant as it is stored, and the one that comes next.
func (s *Service) EdgeID(ctx context.Context, name string) (id wire.EdgeID, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		document, version, err := readDocument(tx, wire.TenantRef(name))
		var template *tenant.Document
		if err == nil && document.From != "" {
			template, _, err = readDocument(tx, wire.TemplateRef(document.From))
		}
		if err != nil {
			return err
		}
		life, err := tx.Life(name, version)
		if err != nil {
			return err
		}
		seed, err := tx.Secret(seedSecret)
		current := translate.IDVersion(document.Inherit(template))
		id = wire.EdgeID{
			Tenant: name, Header: wire.EdgeIDHeader, IDVersion: current,
			ID: translate.EdgeID(seed, name, life, current), Next: translate.EdgeID(seed, name, life, current+1),
		}
		return err
	})
	return id, err
}
