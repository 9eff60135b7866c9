package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Members lists the nodes of a site that are each other's layers.
func (s *Service) Members(ctx context.Context, site string) (members wire.Members, err error) {
	members.Site = site
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		members.Items, err = tx.SiteMembers(site)
		return err
	})
	return members, err
}
