package simulation

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// listed is how many tenants, from number 0, may be in a reading.
	listed = 2 * wire.MaxHeavy
	// heavyFrom is the load from which a node names tenants.
	heavyFrom = 0.25
)

// resolve asks any server for a client's name, and returns the site of the answer.
func (w *World) resolve(client int) int {
	c := &w.Clients[client]
	if w.name = append(w.name[:0], c.Name...); c.Name == "" {
		w.name = append(strconv.AppendInt(append(w.name, 't'), int64(c.Tenant), 10), "."+Domain...)
	}
	var list [policy.MaxAddresses]netip.Addr
	lot := w.random.IntN(2 * len(w.servers))
	s := w.servers[lot/2]
	answer, _ := s.plan.Answer(list[:0], policy.Question{Name: w.name, Client: address(10, c.Home, client)}, &s.dice[lot%2])
	return siteOf(answer[0])
}

// offer sends a tick's requests. A client's move takes effect in the tick after its question.
func (w *World) offer() {
	for _, s := range w.Sites {
		s.Offered = 0
		clear(s.tenants)
	}
	for i := range w.Clients {
		c := &w.Clients[i]
		s := w.Sites[c.At]
		if s.Offered += c.Rate; c.Tenant < listed {
			s.tenants[c.Tenant] += c.Rate
		}
		if c.expires <= w.Now {
			// A resolver asks again with the first request after expiry, so caches drift apart.
			c.answered, c.expires = w.resolve(i), c.expires+w.TTL+w.TTL*time.Duration(w.random.IntN(100))/1000
		}
		if c.At != c.answered && (c.Hold == 0 || s.dead || w.random.Float64() < Tick.Seconds()/c.Hold.Seconds()) {
			c.At = c.answered
		}
	}
}

// serve counts the tick's failures, and leaves what probes show.
func (w *World) serve() {
	nodes := w.fleet.Nodes
	for i, s := range w.Sites {
		even := s.Offered
		if w.Noisy { // the normal approximation of Poisson's law
			s.Offered = max(even+w.random.NormFloat64()*math.Sqrt(even/Tick.Seconds()), 0)
		}
		requests, capacity := s.Offered*Tick.Seconds(), s.Capacity*Tick.Seconds()
		failed := max(requests-capacity-s.credit, 0)
		if s.credit = min(max(s.credit+capacity-requests, 0), s.Capacity/2); s.dead {
			failed = requests
		}
		w.Requests, w.Failed = w.Requests+requests, w.Failed+failed
		if s.over += Tick; s.Load() <= 1 {
			s.over = 0
		}
		if w.Falls && !s.dead && s.over >= FallAfter {
			w.Kill(i)
			w.Fallen++
		}
		var reading *wire.Reading
		if !s.dead && !s.Silent && !w.Plain {
			reading = s.reading(even, failed/Tick.Seconds())
		}
		for n, node := range nodes[:s.Nodes] {
			sight := policy.Sight{Reading: reading}
			if s.dead && w.Now-s.diedAt >= Detection {
				sight.Down = []netip.Addr{address(127, i, n)}
			}
			w.sights[node.Name] = sight
		}
		nodes = nodes[s.Nodes:]
	}
}

// reading is that of each of a site's nodes. Its tenants' rates add up to even.
func (s *Site) reading(even, failed float64) *wire.Reading {
	s.number++
	nodes := float64(s.Nodes)
	r := &wire.Reading{Number: s.number, Rate: s.Offered / nodes, Failed: failed / nodes, Load: s.Load()}
	if s.ByCPU && r.Load > 1 {
		r.Rate, r.Failed, r.Load = s.Capacity/nodes, 0, 1
	}
	if r.Load < heavyFrom {
		return r
	}
	for tenant, rate := range s.tenants {
		if rate > 0 {
			r.Heavy = append(r.Heavy, wire.TenantRate{Tenant: "t" + strconv.Itoa(tenant), Rate: rate / even * r.Rate})
		}
	}
	slices.SortStableFunc(r.Heavy, func(a, b wire.TenantRate) int { return cmp.Compare(b.Rate, a.Rate) })
	r.Heavy = r.Heavy[:min(len(r.Heavy), wire.MaxHeavy)]
	return r
}
