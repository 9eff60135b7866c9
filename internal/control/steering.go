package control

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// fleetTag is a wire.Fleet's Tag. It follows from the store alone, so all controls agree on it.
type fleetTag struct {
	// seq is that of the store's Bearing, and bearing a digest of its nonce.
	seq               uint64
	bearing, critical string
}

func (t fleetTag) String() string { return fmt.Sprintf("%d.%s.%s", t.seq, t.bearing, t.critical) }

// parseFleetTag returns the zero tag for text that is none.
func parseFleetTag(text string) fleetTag {
	parts := strings.SplitN(text, ".", 3)
	seq, err := strconv.ParseUint(parts[0], 10, 64)
	if err != nil || len(parts) < 3 {
		return fleetTag{}
	}
	return fleetTag{seq, parts[1], parts[2]}
}

func (s *Service) fleetTag(tx *store.Tx) (fleetTag, error) {
	bearing, err := tx.Bearing()
	if err != nil {
		return fleetTag{}, err
	}
	digest := func(text string) string {
		sum := sha256.Sum256([]byte(s.store.Log() + text))
		return fmt.Sprintf("%x", sum[:8])
	}
	critical, err := s.criticalTag(tx)
	return fleetTag{bearing.Seq, digest(bearing.Nonce), digest(critical)}, err
}

// fleetCache is the latest wire.Fleet, which every DNS server is sent. Its slices are
// replaced and never changed. The zero value is ready.
type fleetCache struct {
	mu    sync.Mutex
	tag   fleetTag
	fleet wire.Fleet
}

// SteeringFleet takes a DNS server's receipt, and returns the fleet, waiting for up to wait
// while the server has it. The caller must not change what the result points to.
func (s *Service) SteeringFleet(ctx context.Context, request wire.FleetRequest, wait time.Duration) (fleet wire.Fleet, err error) {
	if err := checkFleetRequest(&request); err != nil {
		return fleet, err
	}
	has := parseFleetTag(request.Tag)
	hungUp := s.hearDNSServer(ctx, request, has)
	var tag fleetTag
	err = s.await(ctx, min(wait, wire.MaxFleetWait), func() (bool, error) {
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			if tag, err = s.fleetTag(tx); err == nil && tag != has {
				fleet, err = s.fleetAt(tx, tag)
			}
			return err
		})
		return tag != has, err
	})
	if ctx.Err() != nil {
		hungUp()
	}
	if fleet.Tag = tag.String(); request.Brief && tag != has && tag.critical == has.critical {
		fleet.Critical, fleet.SameCritical = nil, true
	}
	return fleet, err
}

// fleetAt reads only the parts of the fleet that have changed since it was last read.
func (s *Service) fleetAt(tx *store.Tx, tag fleetTag) (fleet wire.Fleet, err error) {
	cache := &s.steering
	cache.mu.Lock()
	defer cache.mu.Unlock()
	fleet = cache.fleet
	fleet.Store = digestOf(s.store.Log())
	if tag.bearing != cache.tag.bearing {
		err = readBearing(tx, &fleet)
	}
	if tag.critical != cache.tag.critical && err == nil {
		fleet.Critical, err = s.criticalTenants(tx)
	}
	if err == nil {
		cache.tag, cache.fleet = tag, fleet
	}
	return fleet, err
}

// readBearing sets the parts of fleet that a store.Bearing stands for.
func readBearing(tx *store.Tx, fleet *wire.Fleet) error {
	seed, err := tx.Secret(seedSecret)
	if err != nil {
		return err
	}
	nodes, err := tx.Nodes("", math.MaxInt32)
	if err != nil {
		return err
	}
	fleet.Key, fleet.Nodes, fleet.Unaddressed = wire.ReadingKey(seed), []wire.FleetNode{}, nil
	for i := range nodes {
		if node, public := nodes[i].FleetNode(); public {
			fleet.Nodes = append(fleet.Nodes, node)
		} else {
			fleet.Unaddressed = append(fleet.Unaddressed, nodes[i].Name)
		}
	}
	fleet.Texts, err = tx.Texts()
	return err
}
