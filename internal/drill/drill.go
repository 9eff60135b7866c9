// Package drill injects a fault into a throw-away fleet under load, and judges what
// each kind of tenant saw.
//
// The fleet cannot tell a drill from real life: see package rig. Verdicts rest on
// counts and outcomes, never on speed, so a busy machine does not change them.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// Drill is one fault, and what must hold under it.
type Drill struct {
	Name string
	// Summary is a clause that says what happens.
	Summary string
	// Variants are the faults that it can inject, the default first.
	Variants []string

	// nodes is rig.Plan's.
	nodes   int
	play    func(*stage, context.Context) error
	checks  []check
	figures func(*observation) []Figure
	// scripted says that the bystanders have actions.
	scripted bool
	// places, if not nil, lays out a fleet that DNS steers, and ttl is that of its answers by default.
	places func(Options) []rig.Place
	ttl    time.Duration
}

// culprit is the tenant at fault, in the drills that have one.
const culprit = "mallory"

// bystanderPrefix begins the names of the other tenants.
const bystanderPrefix = "tenant"

// Drills lists them all.
var Drills = []Drill{
	{
		Name: "kill", Summary: "a worker is killed", play: (*stage).kill,
		checks: []check{reached(recovered, "The worker is replaced"), onlyInFlight, noneOutsideShard, noneAfter, nobodyBlamed},
	},
	{
		Name: "freeze", Summary: "a worker is frozen", play: (*stage).freeze,
		checks: []check{reached(recovered, "The worker is replaced"), onlyItsConnections, noneOutsideShard, noneAfter, nobodyBlamed},
	},
	{
		Name: "crash", Summary: "one tenant's requests crash the workers that serve them", play: (*stage).routeFault,
		Variants: []string{"crash", "crash_after_io", "crash_in_child"},
		checks:   append(slices.Clone(containment), reached(blocked, "The requests that crash it are blocked")),
	},
	{
		Name: "hang", Summary: "one tenant's requests hang the workers that serve them", play: (*stage).routeFault,
		Variants: []string{"hang", "hang_after_io"}, checks: containment,
	},
	{
		Name: "spin", Summary: "one tenant's requests each burn 50 ms of CPU", play: (*stage).routeFault,
		Variants: []string{"spin", "spin_in_child"}, checks: containment,
	},
	{
		Name: "leak", Summary: "one tenant's requests each leak 16 MiB", play: (*stage).routeFault,
		Variants: []string{"leak", "leak_unaccounted"}, checks: containment,
	},
	{
		Name: "flood", Summary: "64 clients flood one tenant with RSA-4096 handshakes", play: (*stage).flood,
		checks: []check{culpritNamed, nobodyElseBlamed, noneAtAll, healthyRouteServed, attackStillServed},
	},
	{
		Name: "slow-origin", Summary: "one tenant's origin stops answering hundreds of clients", play: (*stage).slowOrigin,
		checks: []check{
			reached(timedOut, "The edge answers the waiting clients itself"), noneAtAll, noWorkerLost, nobodyElseBlamed,
			healthyRouteServed, reached(recovered, "The origin is used again once it recovers"),
		},
	},
	{
		Name: "ingress-down", Summary: "one ingress is killed, and then the other is frozen", play: (*stage).ingressDown,
		checks: []check{reached(recovered, "Each ingress is replaced"), onlyUnpassed, noneAfter, nobodyBlamed},
	},
	{
		Name: "node-down", Summary: "the supervisor and all workers of one node of two are frozen", nodes: 2, play: (*stage).nodeDown,
		checks: []check{newConnectionsServed, otherNodeUnharmed, reached(recovered, "The node serves again once thawed"), noneAfter, nobodyBlamed},
	},
	{
		Name: "bad-config", Summary: "one tenant applies a change that would crash workers", play: (*stage).badConfig,
		Variants: []string{"crash_on_load", "hang_on_load", "crash_on_release"},
		checks:   []check{reached(rejected, "The taster refuses the change"), noWorkerLost, noneAtAll, earlierVersionServed, nobodyElseBlamed},
	},
	{
		Name: "control-down", Summary: "the control plane is killed", nodes: 2, play: (*stage).controlDown,
		checks: []check{
			noneAtAll, reached(loaded, "A tenant not yet in use is served from disk"),
			reached(recovered, "A change goes live once control is back"), nobodyBlamed,
		},
	},
	{
		Name: "action-loop", Summary: "one tenant's script loops, allocates and recurses without end", play: (*stage).actionLoop, figures: runawayFigures, scripted: true,
		checks: []check{
			runawaysStopped, culpritServed, reached(switchedOff, "The action's breaker opens"), noneAtAll, bystandersActed, noWorkerLost, nobodyElseBlamed,
		},
	},
	{
		Name: "sandbox-down", Summary: "one node of two has its sandboxes killed, and kept down", nodes: 2, play: (*stage).sandboxDown, figures: outageFigures, scripted: true,
		checks: []check{
			lenientServed, strictNeverSkipped, reached(borrowed, "The other node runs its actions"),
			reached(recovered, "It runs them itself again"), noWorkerLost, nobodyBlamed,
		},
	},
	{
		Name: "zone-down", Summary: "a site loses one zone of two", places: twoZones, ttl: time.Second, play: (*stage).zoneDown,
		Variants: lossVariants, figures: lossFigures, checks: append(slices.Clone(failover), sparedIdle("No client leaves the site")),
	},
	{
		Name: "site-down", Summary: "the clients' nearest site is lost", places: threeSites, ttl: time.Second, play: (*stage).siteDown,
		Variants: lossVariants, figures: lossFigures, checks: append(slices.Clone(failover), sparedIdle("The fallback ring gets no client")),
	},
	{
		Name: "overload", Summary: "one tenant's clients bring a site twice its capacity", places: unequalSites, ttl: 5 * time.Second, play: (*stage).overload,
		figures: overloadFigures, checks: []check{overloadFelt, reached(settled, "The load settles"), fewFailAfter, neighbourStands, heaviestFirst, nobodyBlamed},
	},
	{
		Name: "fleet-down", Summary: "control and every node but the standby are lost", places: withStandby, ttl: time.Second, play: (*stage).fleetDown,
		Variants: lossVariants, figures: lossFigures,
		checks: []check{
			reached(exercised, "Standby serves a share while all is well"), reached(steered, "DNS fails over to standby"), criticalServed,
			othersKeptOff, reached(recovered, "DNS fails back, and all are served"), nobodyBlamed,
		},
	},
}

// containment is what holds for any fault of a tenant's route.
var containment = []check{culpritNamed, nobodyElseBlamed, noneOutsideShard, noneAfter, healthyRouteServed}

// failover is what holds when some nodes are lost, and others can serve their clients.
var failover = []check{
	reached(steered, "The lost nodes leave DNS answers"), onlyLostNodesFail, noneAfter, reached(recovered, "They get clients again once back"), nobodyBlamed,
}

// Find returns the drill of a name, and the variant where the name is one's.
func Find(name string) (d Drill, variant string, found bool) {
	for _, d := range Drills {
		if d.Name == name {
			return d, "", true
		}
		if variant := strings.ReplaceAll(name, "-", "_"); slices.Contains(d.Variants, variant) {
			return d, variant, true
		}
	}
	return Drill{}, "", false
}

// DefaultTenants is how many bystanders suit a drill. Each that has an action needs
// processes of its own, and a steered fleet has several nodes, so there they are fewer, and
// two cores are enough.
func (d Drill) DefaultTenants() int {
	if d.scripted || d.places != nil {
		return 24
	}
	return 100
}

// Options size a drill.
type Options struct {
	// Binary is Bulkhead's.
	Binary string
	// Variant is one of the drill's, or empty.
	Variant string
	// Tenants counts the bystanders, and Rate the requests that each sends in a second.
	Tenants, Rate int
	// Duration is how long the load runs after containment, and how long an outage
	// lasts that the drill itself ends. The load runs for half of it before the fault.
	Duration time.Duration
	// TTL is that of DNS answers, in the drills that have any. Zero is the drill's own.
	TTL time.Duration
	// Progress is told what the drill is doing. It may be nil.
	Progress func(string)
}

// The limits of Options.
const (
	maxTenants  = 2000
	maxRequests = 10_000
	minDuration = 200 * time.Millisecond
	maxDuration = 2 * time.Minute
	maxTTL      = 10 * time.Second
)

// Check returns what is wrong with the sizes.
func (o Options) Check() error {
	switch {
	case o.Tenants < 1 || o.Tenants > maxTenants:
		return fmt.Errorf("--tenants must be from 1 to %d", maxTenants)
	case o.Rate < 1 || o.Rate > maxRequests/o.Tenants:
		return fmt.Errorf("--rate must be from 1 to %d, which is %d requests a second in all", maxRequests/o.Tenants, maxRequests)
	case o.Duration < minDuration || o.Duration > maxDuration:
		return fmt.Errorf("--duration must be from %v to %v", minDuration, maxDuration)
	case o.TTL < 0 || o.TTL > maxTTL || o.TTL%time.Second != 0:
		return fmt.Errorf("--ttl must be whole seconds, from 1s to %v", maxTTL)
	}
	return nil
}

// Run returns once all that it started has gone. An error means that the drill
// could not be held; a broken guarantee is in the report.
func (d Drill) Run(ctx context.Context, options Options) (_ *Report, err error) {
	if len(d.Variants) > 0 {
		options.Variant = cmp.Or(options.Variant, d.Variants[0])
	}
	options.TTL = cmp.Or(options.TTL, d.ttl)
	s := &stage{Options: options, scripted: d.scripted}
	plan := rig.Plan{Binary: options.Binary, Nodes: d.nodes, Logged: s.scripted}
	if d.places != nil {
		plan.Places, plan.Flags = d.places(options), []string{"--workers", strconv.Itoa(steeredWorkers)}
	}
	s.progress("starting a fleet")
	if s.fleet, err = rig.Start(ctx, plan); err != nil {
		return nil, err
	}
	defer func() {
		s.dismiss()
		err = errors.Join(err, s.fleet.Close())
	}()
	s.node = s.fleet.Nodes[0]
	if err := d.play(s, ctx); err != nil {
		return nil, err
	}
	if err := s.finish(ctx); err != nil {
		return nil, err
	}
	return d.report(options, &s.seen), nil
}
