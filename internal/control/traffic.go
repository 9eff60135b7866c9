package control

import (
	"cmp"
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/traffic"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// TakeTraffic counts a node's batch, once. It may fail with traffic.ErrBusy.
func (s *Service) TakeTraffic(ctx context.Context, batch *wire.TrafficBatch) error {
	switch {
	case batch.Node == "" || len(batch.Node) > maxName:
		return refuse(Invalid, "node", "give the node's name, in up to %d bytes", maxName)
	case batch.Sender == "" || len(batch.Sender) > maxLabel:
		return refuse(Invalid, "sender", "give the sender a random ID of up to %d bytes", maxLabel)
	case batch.Number == 0:
		return refuse(Invalid, "number", "number the sender's batches from 1")
	}
	return s.traffic.Take(ctx, batch)
}

func trafficRange(name string) (traffic.Range, error) {
	r, found := traffic.FindRange(name)
	if !found {
		return r, refuse(Invalid, "query.range", "%.20q is not a range; use 15m, 1h, 6h or 24h", name)
	}
	return r, nil
}

// ownerOf returns the present life of a tenant, which must exist.
func (s *Service) ownerOf(ctx context.Context, name string) (owner tally.Owner, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		life, live, err := lifeOf(tx, name)
		if owner = (tally.Owner{Tenant: name, Life: life}); err == nil && !live {
			return notFound(wire.TenantRef(name))
		}
		return err
	})
	return owner, err
}

// readTraffic reads the history of the tenant that has a name now.
func readTraffic[T any](ctx context.Context, s *Service, name, span string, read func(context.Context, tally.Owner, traffic.Range) (T, error)) (none T, _ error) {
	r, err := trafficRange(span)
	if err != nil {
		return none, err
	}
	owner, err := s.ownerOf(ctx, name)
	if err != nil {
		return none, err
	}
	return read(ctx, owner, r)
}

// Traffic returns a tenant's counts over a range.
func (s *Service) Traffic(ctx context.Context, name, span string) (wire.Traffic, error) {
	return readTraffic(ctx, s, name, span, s.traffic.Traffic)
}

// Blocks returns what a tenant's firewall has stopped within a range.
func (s *Service) Blocks(ctx context.Context, name, span string) (wire.Blocks, error) {
	return readTraffic(ctx, s, name, span, s.traffic.Blocks)
}

// FleetTraffic returns all tenants' counts together.
func (s *Service) FleetTraffic(ctx context.Context, span string) (wire.Traffic, error) {
	r, err := trafficRange(span)
	if err != nil {
		return wire.Traffic{}, err
	}
	return s.traffic.Traffic(ctx, traffic.Fleet, r)
}

// TrafficLeaders returns up to limit of the busiest tenants, and of those that fail most. Zero is ten.
func (s *Service) TrafficLeaders(ctx context.Context, limit int) (wire.TrafficLeaders, error) {
	since, busiest, failing, err := s.traffic.Leaders(ctx)
	leaders := wire.TrafficLeaders{Since: since, Until: s.now().UTC()}
	if limit = min(cmp.Or(limit, 10), traffic.MaxLeaders); err != nil {
		return leaders, err
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		if leaders.Busiest, err = stillLive(tx, busiest, limit); err == nil {
			leaders.Failing, err = stillLive(tx, failing, limit)
		}
		return err
	})
	return leaders, err
}

// stillLive returns the first of the standings whose tenants have not been deleted.
func stillLive(tx *store.Tx, standings []traffic.Standing, limit int) ([]wire.TenantTraffic, error) {
	list := []wire.TenantTraffic{}
	for i := 0; i < len(standings) && len(list) < limit; i++ {
		life, live, err := lifeOf(tx, standings[i].Tenant)
		if err != nil {
			return nil, err
		}
		if live && life == standings[i].Life {
			list = append(list, standings[i].TenantTraffic)
		}
	}
	return list, nil
}

// Origins asks every node how it sees a tenant's origins.
func (s *Service) Origins(ctx context.Context, name string) (wire.OriginList, error) {
	answers, missing, err := s.Ask(ctx, wire.OriginsQuestion, name)
	list := traffic.MergeOrigins(answers)
	discloseOrigins(ActorOf(ctx).Scope, list)
	for _, node := range missing {
		list.Silent = append(list.Silent, node.Name)
	}
	return list, err
}
