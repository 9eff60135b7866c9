package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// keepOrdering moves orders from stage to stage, until ctx ends.
func (s *Service) keepOrdering(ctx context.Context) {}

// ordersFor returns what a node is to carry out now. Every page of the feed asks.
func ordersFor(tx *store.Tx, node string, stage int) ([]wire.Order, error) { return nil, nil }

// recordOrders takes the part of a node's report that bears on orders.
func (s *Service) recordOrders(tx *store.Tx, node string, report *wire.Report) error { return nil }
