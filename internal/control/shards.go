package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/census"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// confinement is what control itself knows of a tenant's quarantine.
type confinement struct {
	// held is by the operator, in a cell. A tenant that is stopped answers 503.
	held, stopped bool
}

// confinementOf refuses a tenant that does not exist.
func (s *Service) confinementOf(ctx context.Context, name string) (c confinement, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		standing, err := tx.Standing(name)
		if err != nil {
			return err
		}
		if !standing.Live {
			return notFound(wire.TenantRef(name))
		}
		mandate, err := tx.Mandate(name)
		c = confinement{held: mandate.Hold, stopped: standing.Served.Quarantined != ""}
		return err
	})
	return c, err
}

// Where returns a host's tenant and its shard on each node that has told its seed, but
// for standby ones. Nodes that serve it in cells come first.
func (s *Service) Where(ctx context.Context, host string) (wire.Placement, error) {
	name, err := s.HolderOf(ctx, host)
	if err != nil {
		return wire.Placement{}, err
	}
	confined, err := s.confinementOf(ctx, name)
	if err != nil {
		return wire.Placement{}, err
	}
	layers, err := s.layers(ctx)
	place := wire.Placement{Tenant: name, Quarantined: confined.held || confined.stopped, Layers: []wire.Layer{}}
	var quarantining, apart, rest []wire.Layer
	for i := range layers {
		l := &layers[i]
		seated := l.seating(name)
		switch item := (wire.Layer{Node: l.Name, Site: l.Site, Workers: l.shardOf(name), Cells: seated.Cells}); {
		case item.Workers == nil || l.Standby != 0:
		case seated.State == wire.Quarantined:
			place.Quarantined, quarantining = true, append(quarantining, item)
		case len(seated.Cells) > 0:
			apart = append(apart, item)
		default:
			rest = append(rest, item)
		}
	}
	if place.Layers = append(place.Layers, slices.Concat(quarantining, apart, rest)...); len(place.Layers) > 0 {
		place.Cells = len(place.Layers[0].Cells)
	}
	if confined.held && !confined.stopped {
		place.Cells = max(place.Cells, 1) // a node names only its first wire.MaxSeated
	}
	return place, err
}

// Neighbours returns who shares a tenant's shards on the first wire.MaxMembers layers of a
// site, or with "" of the first site. After wait it returns estimates.
func (s *Service) Neighbours(ctx context.Context, name, site string, wait time.Duration) (wire.Census, error) {
	if _, err := s.confinementOf(ctx, name); err != nil {
		return wire.Census{}, err
	}
	layers, err := s.layers(ctx)
	if err != nil {
		return wire.Census{}, err
	}
	q := census.Question{Except: name}
	for i := range layers {
		if l := &layers[i]; l.seed != nil && l.Standby == 0 && len(q.Layers) < wire.MaxMembers {
			if site = cmp.Or(site, l.Site, wire.NoSite); l.in(site) {
				q.Layers = append(q.Layers, l.choosing(l.shardOf(name)))
			}
		}
	}
	if len(q.Layers) == 0 {
		return wire.Census{}, refuse(NotFound, "site", "no node there has told control its shards; check the site's name, or start or upgrade its nodes")
	}
	result, err := s.takeCensus(ctx, q, wait)
	result.Site = site
	return result, err
}

// TenantsOn returns whose shards lie on some workers of a node. After wait it returns estimates.
func (s *Service) TenantsOn(ctx context.Context, node string, workers []int, wait time.Duration) (wire.Census, error) {
	layers, err := s.layers(ctx)
	if err != nil {
		return wire.Census{}, err
	}
	i := slices.IndexFunc(layers, func(l layer) bool { return l.Name == node })
	if i < 0 {
		return wire.Census{}, refuse(NotFound, "", "there is no node %q; `bulkhead status` lists them", node)
	}
	l, workers := &layers[i], slices.Compact(slices.Sorted(slices.Values(workers)))
	switch {
	case l.seed == nil:
		return wire.Census{}, refuse(Conflict, "", "node %q has not told control its shards; start it, or upgrade it", node)
	case l.Standby != 0:
		return wire.Census{}, refuse(Conflict, "", "node %q is a standby, which serves only critical tenants; ask about another node", node)
	case len(workers) == 0 || workers[0] < 0 || workers[len(workers)-1] >= l.Workers:
		return wire.Census{}, refuse(Invalid, "workers", "node %q has workers 0 to %d; give one or more of those, as in workers=0,1", node, l.Workers-1)
	}
	result, err := s.takeCensus(ctx, census.Question{Layers: []census.Layer{l.choosing(workers)}}, wait)
	result.Site = cmp.Or(l.Site, wire.NoSite)
	return result, err
}

func (l *layer) choosing(workers []int) census.Layer {
	return census.Layer{Node: l.Name, Seed: l.seed, Workers: l.Workers, ShardSize: l.ShardSize, Chosen: workers}
}

func (s *Service) takeCensus(ctx context.Context, q census.Question, wait time.Duration) (wire.Census, error) {
	var roll census.Roll
	err := s.store.Read(ctx, func(tx *store.Tx) error {
		roll = census.Roll{Tenants: tx.Counters().Tenants, Stamp: tx.Counters().LastWrite}
		return nil
	})
	if err != nil {
		return wire.Census{}, err
	}
	if q.Except != "" {
		roll.Tenants--
	}
	return s.bureau.Take(ctx, q, roll, min(wait, wire.MaxWait))
}

// tenantNames is a census.Names.
func (s *Service) tenantNames(ctx context.Context, after string, limit int) (names []string, last string, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		names, last, err = tx.TenantNames(after, limit)
		return err
	})
	return names, last, err
}
