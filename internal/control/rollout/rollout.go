// Package rollout moves changes through a fleet's stages, and undoes those that fail.
//
// A release is served by a stage only after every live node there has prepared it,
// and every earlier stage has served it for its bake and has reported since. A
// stage with no live node holds it. The one short cut is back: a release that fails
// gives way, in all stages at once, to one that they served before.
//
// All state is in the store, and a Pass is part of one transaction. So any control
// process may make the next pass, and one that dies leaves nothing half done.
// A pass costs what it moves, whatever the number of tenants.
package rollout

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shortBake is the most that a change bakes for when a customer is waiting.
const shortBake = time.Second

// The paces of a wave. They are stored.
const (
	// full bakes in each stage but the last.
	full = "full"
	// short is for a new tenant or domain.
	short = "short"
	// canary is a template's first few tenants. They bake in the first stage even
	// if it is the last; smallCanary then bakes briefly, since few others follow.
	canary      = "canary"
	smallCanary = "small_canary"
	// restoring is full, for tenants that nodes may have from a store that was lost.
	restoring = "restoring"
)

func isCanary(w *store.Wave) bool { return w.Pace == canary || w.Pace == smallCanary }

// Rules are what a Pass needs to know.
type Rules struct {
	// Bake is how long a change stays in each stage but the last.
	Bake time.Duration
	// Soak is how long live platform data stays on probation. Nodes time tenants' soaks.
	Soak time.Duration
	// Importing is set until `run` serves the files that it found at its start.
	Importing bool
	// Fits reports whether a tenant's version is valid under a template's.
	Fits func(*store.Tx, store.Release) (bool, error)
	// Headcounts is shared by all the Viewers of a store.
	Headcounts *Headcounts
}

// Pass is the work on rollouts in one transaction. It ends with Advance, unless it only reads.
type Pass struct {
	Rules
	tx    *store.Tx
	now   time.Time
	fleet fleet
	// sweeps holds the templates that are rolling, by name.
	sweeps map[string]*store.Sweep
	// boarding holds the releases that set out in this pass.
	boarding []departure
	// members counts, by version, the tenants of templates that failed for some.
	members map[uint64]int
	// inUse says, by a template's version, whether any tenant serves it.
	inUse map[uint64]bool
	// failedHeads are the stored versions that have failed in this pass.
	failedHeads []store.Version

	// Verdicts are the failures of this pass, for the log.
	Verdicts []Verdict
	// DataVerdicts are those of platform data.
	DataVerdicts []DataVerdict
}

// Verdict is what was done about a failure.
type Verdict struct {
	wire.Ref
	Version         uint64
	Outcome, Reason string
}

// Begin starts a pass.
func (r Rules) Begin(tx *store.Tx, now time.Time) (*Pass, error) {
	p := &Pass{Rules: r, tx: tx, now: now, sweeps: map[string]*store.Sweep{}, members: map[uint64]int{}, inUse: map[uint64]bool{}}
	nodes, err := tx.Fleet(now)
	if err != nil {
		return nil, err
	}
	p.fleet = newFleet(nodes)
	sweeps, err := tx.Sweeps()
	for i := range sweeps {
		p.sweeps[sweeps[i].Template] = &sweeps[i]
	}
	return p, err
}
