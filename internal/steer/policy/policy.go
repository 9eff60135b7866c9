// Package policy decides which nodes a client is sent to. It is pure: it reads no clock
// and no socket, so a simulation runs the code that serves.
package policy

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// MaxAddresses bounds an answer.
const MaxAddresses = 8

// Options are one DNS server's settings.
type Options struct {
	// Domain is the zone, in lower case and with no final dot.
	Domain string
	// TTL is how long clients keep an answer.
	TTL time.Duration
	// Site is where the server is, if it is in one: the nearest to a client of whom nothing is known.
	Site string
	// StandbyShare is the part of critical tenants' answers that name the standby fleet while all is well.
	StandbyShare float64
	// Locate, if not nil, finds a client. It is called concurrently.
	Locate func(netip.Addr) (Place, bool)
}

// Place is where the clients of one address range are.
type Place struct {
	// Country is a code of two capitals, or empty. Located says that Location is known.
	Country  string
	Location wire.Location
	Located  bool
	// Bits is the length of the range's prefix.
	Bits int
}

// Sight is what probes show of one node. A node that has none counts as healthy.
type Sight struct {
	// Down lists its public addresses that fail.
	Down []netip.Addr
	// Reading is its latest, or nil where there is no fresh one.
	Reading *wire.Reading
}

// Steering is one server's memory of the fleet's load. One goroutine uses it.
type Steering struct {
	options Options
	fleet   *wire.Fleet
	names   *names
	last    time.Time

	ordinary, standby realm
	failover          failover
}

// New returns the steering of a server that has just started.
func New(options Options) *Steering { return &Steering{options: options} }

// Step returns the plan for now. It is called every wire.ReadingEvery or so, and at once when
// a node's health or the fleet changes. A fleet is never altered, only replaced. Sights are by node.
func (s *Steering) Step(now time.Time, fleet *wire.Fleet, sights map[string]Sight) *Plan {
	if s.fleet == nil {
		s.last = now
	}
	if fleet == nil {
		fleet = new(wire.Fleet)
	}
	if fleet != s.fleet {
		s.adopt(fleet)
	}
	t := tick{now: now, elapsed: max(now.Sub(s.last), 0).Seconds(), ttl: max(s.options.TTL, time.Second).Seconds()}
	s.last = now
	plan := &Plan{names: s.names, ordinary: s.ordinary.step(t, sights), standby: s.standby.step(t, sights), small: s.options.StandbyShare}
	plan.failedOver = s.failover.step(t, &s.ordinary, &s.standby)
	return plan
}

func (s *Steering) adopt(fleet *wire.Fleet) {
	if s.fleet == nil || !slices.EqualFunc(fleet.Critical, s.fleet.Critical, sameTenant) {
		s.names = newNames(s.options.Domain, fleet.Critical)
	}
	s.ordinary.adopt(newAtlas(s.options, fleet.Nodes, false))
	s.standby.adopt(newAtlas(s.options, fleet.Nodes, true))
	s.fleet = fleet
}

// A tick is the time of a step. Its spans are in seconds.
type tick struct {
	now          time.Time
	elapsed, ttl float64
}

// since is very long for the zero time.
func (t tick) since(then time.Time) float64 { return t.now.Sub(then).Seconds() }

// weight is what a new value counts for in an average over that many seconds.
func (t tick) weight(seconds float64) float64 { return 1 - math.Exp(-t.elapsed/seconds) }
