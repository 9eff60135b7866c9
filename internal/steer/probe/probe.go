// Package probe finds out which of a fleet's addresses serve, by asking the nodes and nobody else.
//
// An address that refuses is down within a second, one that is silent within two, and one that
// is not ready at its next probe. One lost probe does not count against it, nor does
// time in which this process is paused or starved.
package probe

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// largeFleet is the number of addresses above which each is probed at every second turn, unless it is in doubt.
	largeFleet = 500
	// stagger lies between the first probes of two addresses.
	stagger = 250 * time.Microsecond
	// freshFor is how long a reading counts.
	freshFor = 3 * time.Second
)

// Prober probes a fleet. One goroutine calls its methods.
type Prober struct {
	logger  *slog.Logger
	every   time.Duration
	changed chan struct{}
	key     atomic.Pointer[[]byte]
	large   atomic.Bool
	targets map[string][]*target
	// fallen lasts until the first fleet is watched.
	fallen Fallen
}

// Fallen has the addresses that are down, by node.
type Fallen map[string][]netip.Addr

// New returns a prober that logs each change of health. Fallen is what the last one found, or nil.
func New(logger *slog.Logger, fallen Fallen) *Prober {
	return &Prober{logger: logger, every: Every, changed: make(chan struct{}, 1), fallen: fallen}
}

// Changed has a value when some address's health has changed.
func (p *Prober) Changed() <-chan struct{} { return p.changed }

// Watch probes this fleet instead of the last, until ctx ends. The first nodes count as healthy,
// or as fallen, until a probe says otherwise. An address that comes later must answer first.
func (p *Prober) Watch(ctx context.Context, fleet *wire.Fleet) {
	p.key.Store(&fleet.Key)
	earlier, sharers, total, started := p.targets, map[netip.Addr]int32{}, 0, 0
	for _, node := range fleet.Nodes {
		for _, address := range node.Addresses() {
			sharers[address]++
			total++
		}
	}
	p.large.Store(total > largeFleet)
	p.targets = make(map[string][]*target, len(fleet.Nodes))
	for _, node := range fleet.Nodes {
		for _, endpoint := range node.Endpoints {
			address, err := netip.ParseAddr(endpoint.IP)
			if err != nil {
				continue
			}
			t := find(earlier[node.Name], address)
			if t == nil || !slices.Equal(t.probes, endpoint.Probe) {
				down := t == nil && len(earlier) > 0 || t != nil && t.status.Load().down || slices.Contains(p.fallen[node.Name], address)
				t = &target{Prober: p, node: node.Name, address: address, probes: endpoint.Probe, health: health{down: down}}
			}
			if t.sharers.Store(sharers[address]); t.stop == nil {
				t.start(ctx, time.Duration(started)*stagger%(2*p.every))
				started++
			}
			p.targets[node.Name] = append(p.targets[node.Name], t)
		}
	}
	p.fallen = nil
	for node, targets := range earlier {
		for _, t := range targets {
			if !slices.Contains(p.targets[node], t) {
				t.stop()
			}
		}
	}
}

func find(targets []*target, address netip.Addr) *target {
	if i := slices.IndexFunc(targets, func(t *target) bool { return t.address == address }); i >= 0 {
		return targets[i]
	}
	return nil
}

// Fallen returns the addresses that are down, but for those to which this machine has no route.
func (p *Prober) Fallen() Fallen {
	fallen := Fallen{}
	for node, targets := range p.targets {
		for _, t := range targets {
			if s := t.status.Load(); s.down && !s.blind {
				fallen[node] = append(fallen[node], t.address)
			}
		}
	}
	return fallen
}

// Sights returns what is known of each node, and in order the names of those with no healthy address.
// An address to which this machine has no route, as when it lacks IPv6, is as healthy as its node.
func (p *Prober) Sights(now time.Time) (sights map[string]policy.Sight, dead []string) {
	sights = make(map[string]policy.Sight, len(p.targets))
	for node, targets := range p.targets {
		var sight policy.Sight
		var blind []netip.Addr
		newest := now.Add(-freshFor)
		for _, t := range targets {
			switch s := t.status.Load(); {
			case s.blind:
				blind = append(blind, t.address)
			case s.down:
				sight.Down = append(sight.Down, t.address)
			case s.reading != nil && s.read.After(newest):
				sight.Reading, newest = s.reading, s.read
			}
		}
		if len(sight.Down)+len(blind) == len(targets) {
			sight.Down, dead = append(sight.Down, blind...), append(dead, node)
		}
		sights[node] = sight
	}
	slices.Sort(dead)
	return sights, dead
}
