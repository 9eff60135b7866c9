// Package placement says which tenant has a host, and which workers serve it.
// Ingress and workers each ask it, and so agree without talking to each other.
package placement

import (
	"sync"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/shard"
)

// remembered bounds the hosts in memory. Forgetting one costs a readlink.
const remembered = 1 << 14

// Place is where a host is served. It never changes.
type Place struct {
	Tenant string
	// Shard holds the indices of the tenant's workers.
	Shard []int
	// hosts is the board's count of host changes when the link was read.
	hosts uint32
}

// Map looks up hosts. It is safe for concurrent use.
type Map struct {
	store     *store.Store
	board     *board.Board
	seed      []byte
	shardSize int

	mu     sync.Mutex
	places map[string]*Place
}

// New returns the map of a node's store.
func New(s *store.Store, b *board.Board, seed []byte, shardSize int) *Map {
	return &Map{store: s, board: b, seed: seed, shardSize: shardSize, places: map[string]*Place{}}
}

var errFilling = message.Refusal(message.Unloadable, "the node is still loading its tenants")

// Find returns the place of a canonical host. An exact name beats a wildcard.
func (m *Map) Find(host []byte) (*Place, *message.Failure) {
	hosts := m.board.Hosts.Load() // before the link is read, so that no change is missed
	m.mu.Lock()
	place := m.places[string(host)]
	m.mu.Unlock()
	if place != nil && place.hosts == hosts {
		return place, nil
	}
	filled := m.board.Filled.Load()
	tenant, err := m.owner(host)
	switch {
	case err != nil:
		return nil, &message.Failure{Cause: message.Unloadable, Err: err}
	case tenant == "" && !filled:
		return nil, errFilling
	case tenant == "":
		return nil, message.ErrUnknownHost
	case place != nil && place.Tenant == tenant:
		place = &Place{Tenant: tenant, Shard: place.Shard, hosts: hosts}
	default:
		place = &Place{Tenant: tenant, Shard: shard.Pick(m.seed, tenant, len(m.board.Workers), m.shardSize), hosts: hosts}
	}
	m.remember(string(host), place)
	return place, nil
}

// Current reports whether no host has changed since a place was found.
func (m *Map) Current(place *Place) bool { return place.hosts == m.board.Hosts.Load() }

func (m *Map) owner(host []byte) (string, error) {
	tenant, err := m.store.Owner(string(host))
	if tenant == "" && err == nil {
		if wildcard, ok := image.AppendWildcard(nil, host); ok {
			return m.store.Owner(string(wildcard))
		}
	}
	return tenant, err
}

func (m *Map) remember(host string, place *Place) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.places) >= remembered {
		for anyHost := range m.places {
			delete(m.places, anyHost)
			break
		}
	}
	m.places[host] = place
}
