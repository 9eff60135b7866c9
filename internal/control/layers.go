package control

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

const (
	// layersFor is how long one reading of more than smallFleet nodes serves all who ask.
	layersFor = 500 * time.Millisecond
	// maxSick and maxSealedSeed are well above what a node sends.
	maxSick, maxSealedSeed = 32, 256
)

// layer is a node, with what it has said of its processes. It never changes.
type layer struct {
	wire.NodeStatus
	store.WorkforceSummary
	// seed is the node's secret, or nil while it is unknown. It must not leave control.
	seed []byte
}

type layerCache struct {
	mu     sync.Mutex
	until  time.Time
	layers []layer
}

// layers returns every node, in order of site and name. The caller must not change them.
func (s *Service) layers(ctx context.Context) (layers []layer, err error) {
	cache := &s.layerCache
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Now().Before(cache.until) {
		return cache.layers, nil
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		layers, err = readLayers(tx, s.now())
		return err
	})
	if len(layers) > smallFleet && err == nil {
		cache.layers, cache.until = layers, time.Now().Add(layersFor)
	}
	return layers, err
}

func readLayers(tx *store.Tx, now time.Time) ([]layer, error) {
	nodes, err := tx.AllNodes(now)
	if err != nil {
		return nil, err
	}
	summaries, err := tx.WorkforceSummaries()
	if err != nil {
		return nil, err
	}
	fleetSeed, err := tx.Secret(seedSecret)
	slices.SortStableFunc(nodes, func(a, b wire.NodeStatus) int { return cmp.Compare(a.Site, b.Site) })
	layers := make([]layer, len(nodes))
	for i, node := range nodes {
		// A node that has gone back to an earlier release leaves its last summary behind.
		if layers[i].NodeStatus = node; node.Workers > 0 {
			layers[i].WorkforceSummary = summaries[node.Name]
			layers[i].seed = wire.OpenShardSeed(fleetSeed, node.Name, layers[i].Seed)
		}
	}
	return layers, err
}

// shardOf returns a tenant's workers, sorted, or nil while the node's seed is unknown.
func (l *layer) shardOf(tenant string) []int {
	if l.seed == nil {
		return nil
	}
	workers := shard.Pick(l.seed, tenant, l.Workers, l.ShardSize)
	slices.Sort(workers)
	return workers
}

// seating returns the cells in which the node serves a tenant, which for most are none.
func (l *layer) seating(tenant string) wire.Seated {
	for _, seated := range l.Seated {
		if seated.Tenant == tenant && l.State != wire.NodeDead {
			return seated
		}
	}
	return wire.Seated{}
}

func (l *layer) in(site string) bool { return cmp.Or(l.Site, wire.NoSite) == site }

// checkWorkforce refuses what no node would say of its processes.
func checkWorkforce(r *wire.Report) error {
	sound := r.Workers >= 0 && r.Workers <= wire.MaxSeats && r.ShardSize >= min(r.Workers, 1) && r.ShardSize <= wire.MaxSeats && len(r.ShardSeed) <= maxSealedSeed
	if w := r.Workforce; w != nil {
		sound = sound && len(w.Sick) <= maxSick && len(w.Seated) <= wire.MaxSeated
		last := -1
		for _, seat := range w.Seats {
			sound, last = sound && seat.Index > last && seat.Index < wire.MaxSeats, seat.Index
		}
	}
	if !sound {
		return refuse(Invalid, "workforce", "the workers are too many or out of order, or have no shard size; send what a node sends")
	}
	return nil
}
