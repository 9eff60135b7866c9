package drill

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

const (
	heavyTenant = "heavy"
	// surgeClients are enough for a share of them to be a share of the load.
	surgeClients = 150
	// leastCapacity keeps a node's readings from being mostly chance.
	leastCapacity = 300
	// settleWithin is in TTLs, beyond the usual patience.
	settleWithin = 6
)

// capacities are in requests a second, of the nearest site, the next, and the fallback ring.
// The bystanders fill half of the first at most, and the second cannot take all of the excess.
func capacities(o Options) [3]int {
	home := max(2*o.Tenants*o.Rate, leastCapacity)
	return [3]int{home, home / 2, 2 * home}
}

func unequalSites(o Options) []rig.Place {
	places := []rig.Place{
		{Name: "home-1", Site: "home", Flags: []string{nearest}},
		{Name: "next-1", Site: "next"},
		{Name: "fallback-1", Site: "fallback", Flags: []string{"--ring=fallback"}},
	}
	for i, capacity := range capacities(o) {
		places[i].Flags = append(places[i].Flags, "--capacity", strconv.Itoa(capacity))
	}
	return places
}

func (s *stage) overload(ctx context.Context) error {
	s.bystanders = rig.Names(bystanderPrefix, s.Tenants)
	s.seen.sort(s.bystanders, lightKind)
	s.seen.sites, s.seen.capacities = [3]rig.Edge(edges(s.fleet.Nodes...)), capacities(s.Options)
	for i, node := range s.fleet.Nodes {
		s.fleet.Origin.Limit(node, s.seen.capacities[i])
	}
	if err := s.startDNS(ctx, append(s.fleet.Tenants(s.bystanders), s.fleet.Tenant(heavyTenant)), s.fleet.Nodes[:1]); err != nil {
		return err
	}
	if err := s.beginSteered(ctx); err != nil {
		return err
	}
	capacity := s.seen.capacities[0]
	surge := 2*capacity - s.Tenants*s.Rate
	s.inject(time.Now(), "%d clients of one tenant bring %s requests a second, so that a site with room for %s is offered twice that",
		surgeClients, comma(surge), comma(capacity))
	s.surge = rig.StartSurge(ctx, s.dns.Steered(slices.Repeat([]string{heavyTenant}, surgeClients), surgeClients*time.Second/time.Duration(surge)))

	// An answer lasts a TTL, so a swing would show within a few.
	calm := max(s.Duration, 3*s.TTL)
	for deadline := time.Now().Add(rig.Patience + settleWithin*s.TTL + calm); time.Now().Before(deadline); {
		if err := rig.Pause(ctx, settleStep); err != nil {
			return err
		}
		if at := settledAt(slices.Concat(s.load.Samples(), s.surge.Samples()), s.seen.struck); time.Since(at) >= calm {
			s.seen.contained = at
			s.watch.reach(settled, at, "the last half second in which 1% of requests failed ends")
			break
		}
	}
	s.noteArrivals()
	return nil
}

func (s *stage) noteArrivals() {
	for _, node := range s.fleet.Nodes[1:] {
		if there := sentTo(s.surge.Samples(), node.Edge); len(there) > 0 {
			s.watch.note(there[0].Sent, node.Name+" gets its first client")
		}
	}
}
