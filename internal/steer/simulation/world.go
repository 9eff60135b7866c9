// Package simulation runs the steering policy that serves against a model of sites,
// resolvers and clients, in simulated time. A run follows from its seed.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Domain is the simulated zone.
const Domain = "edge.example.com"

const (
	// Tick is the step of time, and the time between readings.
	Tick = wire.ReadingEvery
	// Detection is how long a dead site still passes probes.
	Detection = 2 * time.Second
	// FallAfter is how long a site that can fall lasts above its capacity.
	FallAfter = 15 * time.Second
)

// Site is a group of like nodes. Requests beyond its capacity fail.
type Site struct {
	Name     string
	Nodes    int
	Capacity float64
	Location wire.Location
	// Around has the places of its clients. Without any, they are at its location.
	Around   []wire.Location
	Fallback bool
	// ByCPU says that it declares no capacity, so that its readings stop at full load.
	ByCPU bool
	// Silent says that it gives no readings.
	Silent bool

	// Offered is the requests a second that came in the last tick.
	Offered float64

	dead   bool
	diedAt time.Duration
	over   time.Duration
	// credit is unused capacity, of which up to half a second's absorbs a burst.
	credit  float64
	tenants []float64
	number  uint64
}

// Load is the part of its capacity that it was offered in the last tick.
func (s *Site) Load() float64 { return s.Offered / s.Capacity }

// Dead reports whether it was killed or fell.
func (s *Site) Dead() bool { return s.dead }

// Client is the users of one tenant behind one resolver's cache. All of them follow one answer.
type Client struct {
	// Home is the index of the site that is nearest to it.
	Home   int
	Tenant int
	Rate   float64
	// Name is what it asks for, if not the tenant's name in the zone.
	Name string
	// Hold is the mean time for which it keeps its connections after its answer has changed.
	Hold time.Duration

	// At is the index of the site that it sends to.
	At       int
	answered int
	expires  time.Duration
}

// Config is a world's make-up.
type Config struct {
	Sites   []*Site
	Clients []Client
	Servers int
	TTL     time.Duration
	Seed    uint64
	// Noisy makes requests come by chance, and not evenly.
	Noisy bool
	// Falls makes a site that stays overloaded die.
	Falls bool
	// Plain withholds all readings, which leaves only failover to the next nearest site.
	Plain bool
}

// World is a running simulation. Sites and clients may be changed between ticks.
type World struct {
	Config
	Now time.Duration
	// Requests and Failed are counted since the start, and Fallen counts the sites that fell.
	Requests, Failed float64
	Fallen           int

	random  *rand.Rand
	fleet   *wire.Fleet
	servers []*server
	sights  map[string]policy.Sight
	name    []byte
}

type server struct {
	steering *policy.Steering
	plan     *policy.Plan
	dice     [2]policy.Dice
}

// New returns a world in which every client has an answer, of any age.
func New(config Config) *World {
	w := &World{Config: config, random: rand.New(rand.NewPCG(config.Seed, 0)), fleet: new(wire.Fleet), sights: map[string]policy.Sight{}} //nolint:gosec // it must repeat
	for i, s := range w.Sites {
		s.Nodes, s.tenants = max(s.Nodes, 1), make([]float64, listed)
		for n := range s.Nodes {
			node := wire.FleetNode{Name: fmt.Sprintf("%s-%d", s.Name, n), Site: s.Name}
			node.Location, node.Endpoints = &s.Location, []wire.Endpoint{{IP: address(127, i, n).String()}}
			if node.Cores = s.Capacity / float64(s.Nodes) / 100; !s.ByCPU {
				node.Capacity = int(s.Capacity) / s.Nodes
			}
			if s.Fallback {
				node.Ring = wire.RingFallback
			}
			w.fleet.Nodes = append(w.fleet.Nodes, node)
		}
	}
	w.servers = make([]*server, w.Servers)
	for i := range w.servers {
		w.Restart(i)
	}
	for i := range w.Clients {
		c := &w.Clients[i]
		c.answered = w.resolve(i)
		c.At, c.expires = c.answered, time.Duration(w.random.Int64N(int64(w.TTL)))
	}
	return w
}

func address(first byte, site, host int) netip.Addr {
	return netip.AddrFrom4([4]byte{first, byte(site >> 8), byte(site), byte(host)})
}

func siteOf(address netip.Addr) int {
	b := address.As4()
	return int(b[1])<<8 | int(b[2])
}

// Restart replaces a DNS server with one that remembers nothing.
func (w *World) Restart(i int) {
	s := &server{steering: policy.New(policy.Options{Domain: Domain, TTL: w.TTL, Locate: func(client netip.Addr) (policy.Place, bool) {
		home := w.Sites[siteOf(client)]
		place := policy.Place{Location: home.Location, Located: true, Bits: 32}
		if len(home.Around) > 0 {
			place.Location = home.Around[int(client.As4()[3])%len(home.Around)]
		}
		return place, true
	}})}
	w.servers[i] = s
	w.step(s)
}

func (w *World) step(s *server) {
	s.plan = s.steering.Step(time.Unix(1e9, 0).Add(w.Now), w.fleet, w.sights)
}

// Plan returns a server's latest.
func (w *World) Plan(server int) *policy.Plan { return w.servers[server].plan }

// Scale multiplies the requests of the clients whose home is a site.
func (w *World) Scale(site int, by float64) {
	for i := range w.Clients {
		if c := &w.Clients[i]; c.Home == site {
			c.Rate *= by
		}
	}
}

// Kill ends a site.
func (w *World) Kill(site int) { w.Sites[site].dead, w.Sites[site].diedAt = true, w.Now }

// Revive undoes Kill.
func (w *World) Revive(site int) { w.Sites[site].dead, w.Sites[site].over = false, 0 }

// Run advances the world by a span, and calls each, if it is not nil, after every tick.
// It returns the part of the requests that failed.
func (w *World) Run(span time.Duration, each func()) (failed float64) {
	requests, failures := w.Requests, w.Failed
	for end := w.Now + span; w.Now < end; {
		// A reading is a tick old by the time that a server acts on it.
		for _, s := range w.servers {
			w.step(s)
		}
		w.Now += Tick
		w.offer()
		w.serve()
		if each != nil {
			each()
		}
	}
	return (w.Failed - failures) / (w.Requests - requests)
}
