package cli

import "time"

type drillCommand struct {
	Name     string        `arg:"" optional:"" complete:"DRILL" help:"kill, freeze, crash, hang, spin, leak, flood, slow-origin, ingress-down, node-down, bad-config, control-down, action-loop, sandbox-down, zone-down, site-down, overload, fleet-down, or all."`
	Variant  string        `placeholder:"FAULT" complete:"VARIANT" help:"Another form of the drill's fault, such as crash_after_io. With no name, drill lists them."`
	Tenants  *int          `placeholder:"N" help:"The number of bystander tenants (default 100, or 24 where they have actions or resolve by DNS)."`
	Rate     int           `default:"10" placeholder:"N" help:"The requests that each of them sends in a second (default ${default})."`
	TTL      time.Duration `name:"ttl" env:"-" placeholder:"DURATION" help:"The TTL of DNS answers, in the drills that have any (default 1s, or 5s in overload)."`
	Duration time.Duration `default:"2s" placeholder:"DURATION" help:"How long to measure after containment, and how long an outage lasts (default ${default})."`
	Record   bool          `help:"Tell the control at --admin of the result, for posture. Without this, a drill contacts nothing."`
	apiFlags
}

// attackCommand is how a drill starts its own helpers: the attacking clients, and the
// sweeper that clears up after a drill that is killed.
type attackCommand struct {
	Job string `arg:"" enum:"clients,sweeper"`
}
