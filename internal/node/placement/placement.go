// Package placement says which tenant has a host, and which workers serve it.
// Ingress and workers each ask it, and so agree without talking to each other.
package placement

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

const (
	// remembered bounds the hosts in memory. Forgetting one costs a readlink.
	remembered = 1 << 14
	// MaxWaiting is how many clients may wait in one process while their hosts are fetched.
	MaxWaiting = 4096
	// Patience is how long each waits.
	Patience  = 5 * time.Second
	lookEvery = 2 * time.Millisecond
)

// Place is where a host is served. It never changes.
type Place struct {
	Host   []byte
	Tenant string
	// Shard holds the indices of the tenant's workers.
	Shard []int
	// Ruling is the guard's word on the tenant, and zero for most.
	Ruling wire.Ruling
	// hosts is the board's count of host changes when the link was read.
	hosts uint32
	// rulings is the version of those that Ruling is from.
	rulings uint32
}

// Seats returns those that serve the tenant now: its cells if it has any, else its shard.
func (p *Place) Seats() []int {
	if len(p.Ruling.Cells) > 0 {
		return p.Ruling.Cells
	}
	return p.Shard
}

// Map looks up hosts. It is safe for concurrent use.
type Map struct {
	store     *store.Store
	board     *board.Board
	seed      []byte
	shardSize int
	waiting   atomic.Int32
	rulings   *board.Follower[wire.Rulings]

	mu     sync.Mutex
	places map[string]*Place
}

// New returns the map of a node's store.
func New(s *store.Store, b *board.Board, seed []byte, shardSize int) *Map {
	b.Demand.Decide(s.Filling)
	return &Map{store: s, board: b, seed: seed, shardSize: shardSize, places: map[string]*Place{}, rulings: board.Follow[wire.Rulings](&b.Rulings)}
}

// ErrFilling is the failure of a host that a filling node could not get in time.
var ErrFilling = message.Refusal(message.Unloadable, "the node is still loading its tenants")

// Find is Try that waits for a host which is being fetched, for up to Patience.
func (m *Map) Find(host []byte) (*Place, *message.Failure) {
	place, failure := m.Try(host)
	if place != nil || failure != nil {
		return place, failure
	}
	defer m.waiting.Add(-1)
	if m.waiting.Add(1) > MaxWaiting {
		return nil, ErrFilling
	}
	for began := board.Now(); board.Now().Sub(began) < Patience; {
		time.Sleep(lookEvery + board.Now().Sub(began)/32)
		if place, failure = m.Try(host); place != nil || failure != nil {
			return place, failure
		}
	}
	return nil, ErrFilling
}

// Try returns the place of a canonical host. An exact name beats a wildcard. With
// neither a place nor a failure, the agent is fetching the host: try again shortly.
func (m *Map) Try(host []byte) (*Place, *message.Failure) {
	hosts := m.board.Hosts.Load() // before the link is read, so that no change is missed
	m.mu.Lock()
	place := m.places[string(host)]
	m.mu.Unlock()
	if place != nil && place.hosts == hosts {
		if place.rulings != m.board.Rulings.Version() {
			place = m.Review(place)
			m.remember(string(host), place)
		}
		return place, nil
	}
	// So is the answer, since the agent gives it after it has made the link.
	filling, answer := m.board.Demand.Filling(), board.Checked
	if filling {
		if owner, _ := m.store.Owner(string(host)); owner == "" {
			answer = m.board.Demand.Ask(host)
		}
	}
	tenant, exact, err := m.owner(host)
	known := place != nil && place.Tenant == tenant
	if !known && (!exact || !m.store.Holds(tenant)) && (!filling || exact || err != nil) {
		m.board.Demand.Ask(host) // its link may be lost or damaged, and no worker would notice
	}
	switch {
	case err != nil:
		return nil, &message.Failure{Cause: message.Unloadable, Err: err}
	case !exact && answer == board.Awaited:
		return nil, nil
	case !exact && answer == board.Unavailable:
		return nil, ErrFilling
	case tenant == "":
		return nil, message.ErrUnknownHost
	case known:
		place = &Place{Tenant: tenant, Shard: place.Shard, hosts: hosts}
	default:
		place = &Place{Tenant: tenant, Shard: shard.Pick(m.seed, tenant, len(m.board.Workers), m.shardSize), hosts: hosts}
	}
	place.Host = bytes.Clone(host)
	place = m.Review(place)
	m.remember(string(host), place)
	return place, nil
}

// Review returns a place under the guard's latest rulings.
func (m *Map) Review(place *Place) *Place {
	rulings, version := m.rulings.Latest()
	if place.rulings == version {
		return place
	}
	return &Place{Host: place.Host, Tenant: place.Tenant, Shard: place.Shard, Ruling: (*rulings)[place.Tenant], hosts: place.hosts, rulings: version}
}

// Current reports whether no host and no ruling has changed since a place was found.
func (m *Map) Current(place *Place) bool {
	return place.hosts == m.board.Hosts.Load() && place.rulings == m.board.Rulings.Version()
}

func (m *Map) owner(host []byte) (tenant string, exact bool, err error) {
	if tenant, err = m.store.Owner(string(host)); tenant != "" || err != nil {
		return tenant, err == nil, err
	}
	if wildcard, ok := image.AppendWildcard(nil, host); ok {
		tenant, err = m.store.Owner(string(wildcard))
	}
	return tenant, false, err
}

func (m *Map) remember(host string, place *Place) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.places) >= remembered && m.places[host] == nil {
		for anyHost := range m.places {
			delete(m.places, anyHost)
			break
		}
	}
	m.places[host] = place
}
