// Package policy decides which nodes a client is sent to. It is pure: it reads no clock
// and no socket, so a simulation runs the code that serves.
package policy

import (
	"net/netip"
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
type Steering struct{ options Options }

// New returns the steering of a server that has just started.
func New(options Options) *Steering { return &Steering{options} }

// Step returns the plan for now. It is called every wire.ReadingEvery or so, and at once when
// a node's health or the fleet changes. A fleet is never altered, only replaced. Sights are by node.
func (s *Steering) Step(now time.Time, fleet *wire.Fleet, sights map[string]Sight) *Plan {
	return &Plan{}
}

// Plan answers questions. It never changes, and is safe for concurrent use.
type Plan struct{}

// Question is a query for the addresses of a name in the zone.
type Question struct {
	// Name is whole, in lower case and with no final dot. Answer does not keep it.
	Name []byte
	// Client is the client subnet's address, or else the resolver's.
	Client netip.Addr
	IPv6   bool
}

// Dice are one goroutine's source of chance. The zero value is ready.
type Dice struct{}

// Answer appends up to MaxAddresses to list, and allocates nothing. Scope is how many leading
// bits of the client's address the answer holds for. There are no addresses only where no node has one of that family.
func (p *Plan) Answer(list []netip.Addr, q Question, dice *Dice) (_ []netip.Addr, scope int) {
	return list, 0
}

// Sites describes the sites, in order of name.
func (p *Plan) Sites() []wire.SiteState { return nil }

// OnStandby reports whether critical tenants are sent to the standby fleet alone.
func (p *Plan) OnStandby() bool { return false }
