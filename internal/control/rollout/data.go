package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// lastLook is the most that platform data bakes for in the last stage.
const lastLook = 3 * time.Second

// DataVerdict is a version of platform data that has failed, as it now stands.
type DataVerdict struct {
	wire.DataVersion
	Node string
	// Remains is the version that is live instead.
	Remains wire.DataRef
}

// course is the work on one kind of platform data in a pass.
type course struct {
	*Pass
	*store.Track
	// takers is the fleet without the nodes of a release that knows no platform data.
	takers  fleet
	changed bool
	// err is the first failure of the store. No statement follows it.
	err error
}

func (p *Pass) course(track *store.Track) *course {
	takers := slices.DeleteFunc(slices.Clone(p.fleet.nodes), func(n store.Node) bool { return !n.TakesData })
	return &course{Pass: p, Track: track, takers: newFleet(takers)}
}

func (c *course) save() error {
	if c.err != nil || !c.changed {
		return c.err
	}
	return c.tx.SaveTrack(c.Track)
}

// mark gives a version, if there is one, its new state, and returns it.
func (c *course) mark(ref wire.DataRef, state wire.RolloutState, reason string) (v wire.DataVersion) {
	if c.changed = true; ref.Version == 0 || c.err != nil {
		return v
	}
	if v, c.err = c.tx.DataVersion(c.Kind, ref.Version); c.err == nil {
		v.State, v.Reason = state, reason
		c.err = c.tx.SaveDataVersion(&v)
	}
	return v
}

// LaunchData makes a stored version the track's newest: it is held if it is Unconfirmed, and
// otherwise sets out. It overtakes one that is under way. But unless it is urgent, it waits
// for one that has itself overtaken, so that a feed which never rests still gets through.
func (p *Pass) LaunchData(track *store.Track, v *wire.DataVersion, urgent bool) error {
	c := p.course(track)
	if c.Held != v.DataRef {
		c.mark(c.Held, wire.Overtaken, cameAfter(v.DataRef))
	}
	if c.Held = v.DataRef; v.State == wire.Unconfirmed {
		c.changed = true
		return c.save()
	}
	c.mark(c.Next, wire.Overtaken, cameAfter(v.DataRef))
	c.mark(v.DataRef, wire.Rolling, "")
	if c.Held, c.Next = (wire.DataRef{}), v.DataRef; urgent {
		c.setOut()
	}
	return c.save()
}

// DropHeldData ends the hold of a track's version, which is then never served.
func (p *Pass) DropHeldData(track *store.Track, reason string) error {
	if track.Held.Version == 0 {
		return nil
	}
	c := p.course(track)
	c.mark(c.Held, wire.Overtaken, reason)
	c.Held = wire.DataRef{}
	return c.save()
}

func cameAfter(newer wire.DataRef) string {
	return fmt.Sprintf("version %d came after it", newer.Version)
}

// setOut starts Next from the first stage. The stages that served another flight return to Live.
func (c *course) setOut() {
	earlier := c.Flight
	if earlier != nil && earlier.DataRef != c.Live {
		c.mark(earlier.DataRef, wire.Overtaken, cameAfter(c.Next))
		c.Known = c.Known || earlier.Served
	}
	c.Flight, c.Next = &store.DataFlight{DataRef: c.Next, Overtook: earlier != nil}, wire.DataRef{}
	c.enter(0, wire.StagePreparing)
}

// RestartData sends the platform data of a store that has just been loaded from a backup through
// the stages. Until it reaches them, nodes keep what they have from the store that was lost.
func (p *Pass) RestartData() error {
	tracks, err := p.tx.Tracks()
	for i := 0; i < len(tracks) && err == nil; i++ {
		c := p.course(&tracks[i])
		if c.Known, c.changed = false, true; c.Flight != nil {
			c.Flight.Served = false
		} else if c.Live.Version != 0 {
			c.Flight = &store.DataFlight{DataRef: c.Live}
		}
		if c.Flight != nil {
			c.enter(0, wire.StagePreparing)
		}
		err = c.save()
	}
	return err
}

// AdvanceData moves platform data as far as the nodes' last reports allow. It returns when
// the next bake ends: due, which may be zero, or an earlier time.
func (p *Pass) AdvanceData(due time.Time) (time.Time, error) {
	tracks, err := p.tx.Tracks()
	for i := 0; i < len(tracks) && err == nil; i++ {
		c := p.course(&tracks[i])
		c.heedVerdicts()
		c.soak()
		for c.err == nil && c.step() {
			c.changed = true
		}
		if f := c.Flight; f != nil && f.Until.After(p.now) && (due.IsZero() || f.Until.Before(due)) {
			due = f.Until
		}
		err = c.save()
	}
	return due, err
}

func (c *course) enter(stage int, state wire.StageState) {
	f := c.Flight
	f.Stage, f.State, f.Until, f.Round, c.changed = stage, state, time.Time{}, c.tx.Stir(), true
	f.Served = f.Served || state != wire.StagePreparing
}

// step takes one step, and reports whether it could. Each new round is also the earlier stages' recheck.
func (c *course) step() bool {
	f := c.Flight
	if c.Next.Version != 0 && (f == nil || !f.Overtook || c.doubt(f.DataRef) != "") {
		c.setOut()
		return true
	}
	if f == nil || c.now.Before(f.Until) {
		return false
	}
	next, more := c.takers.next(f.Stage)
	switch gone := !c.takers.has(f.Stage); {
	case more && (gone || f.State == wire.StageBaking || f.State == wire.StagePassed):
		c.enter(next, wire.StagePreparing)
	case f.State != wire.StagePassed && len(c.takers.stages) > 0 && gone, f.State == wire.StageBaking:
		c.enter(f.Stage, wire.StagePassed)
	case c.delay() != "":
		return false
	case gone || f.State == wire.StagePassed:
		c.land()
	case f.State == wire.StagePreparing:
		c.enter(f.Stage, wire.StageCommitting)
	case more:
		f.State, f.Until = wire.StageBaking, c.now.Add(c.Bake)
	default:
		f.State, f.Until = wire.StageBaking, c.now.Add(min(c.Bake, lastLook))
	}
	return true
}

// delay says what the flight's round waits for, or returns "".
func (c *course) delay() string {
	if obstacle := c.obstacle(); obstacle != "" {
		return obstacle
	}
	for i := range c.takers.nodes {
		if n := &c.takers.nodes[i]; c.awaits(n) {
			return "node " + n.Name + " has yet to answer"
		}
	}
	return ""
}

// obstacle is the part of delay that takes more than a moment.
func (c *course) obstacle() string {
	f := c.Flight
	if len(c.takers.nodes) == 0 {
		if slices.ContainsFunc(c.fleet.nodes, func(n store.Node) bool { return n.State == wire.NodeLive }) {
			return ""
		}
		return c.fleet.obstacle(wire.MaxStage)
	}
	if obstacle := c.takers.obstacle(f.Stage); obstacle != "" {
		return obstacle
	}
	for i := range c.takers.nodes {
		if n := &c.takers.nodes[i]; c.awaits(n) && c.stateOf(n).Holding != "" {
			return c.heldBy(n)
		}
	}
	return c.doubt(f.DataRef)
}

func (c *course) awaits(n *store.Node) bool {
	return n.State == wire.NodeLive && n.Stage <= c.Flight.Stage && c.stateOf(n).Step != dataTarget(c.Track, n.Stage).Step
}

// doubt says which node serves a version and cannot vouch for it yet, or returns "".
func (c *course) doubt(ref wire.DataRef) string {
	for i := range c.takers.nodes {
		n := &c.takers.nodes[i]
		if state := c.stateOf(n); n.State != wire.NodeDead && state.Serving == ref && state.Holding != "" {
			return c.heldBy(n)
		}
	}
	return ""
}

func (c *course) heldBy(n *store.Node) string {
	return "node " + n.Name + " holds it: " + c.stateOf(n).Holding
}

func (c *course) stateOf(n *store.Node) wire.DataState {
	if i := slices.IndexFunc(n.Data, func(state wire.DataState) bool { return state.Kind == c.Kind }); i >= 0 {
		return n.Data[i]
	}
	return wire.DataState{}
}

func (c *course) land() {
	if ref := c.Flight.DataRef; ref != c.Live {
		if !c.Watched {
			c.Earlier = nil
		}
		c.Earlier = append(c.Earlier[:min(len(c.Earlier), 1)], c.Live)
		c.mark(c.Live, wire.Replaced, "")
		c.mark(ref, wire.Live, "")
		c.Live, c.Watched, c.Tried = ref, true, time.Time{}
	}
	c.Flight, c.Known = nil, true
}

// soak ends the live version's probation, which is timed from its first requests.
func (c *course) soak() {
	if !c.Watched {
		return
	}
	for i := 0; i < len(c.takers.nodes) && c.Tried.IsZero(); i++ {
		if state := c.stateOf(&c.takers.nodes[i]); state.Serving == c.Live && state.Tried {
			c.Tried, c.changed = c.now, true
		}
	}
	if !c.Tried.IsZero() && c.now.Sub(c.Tried) >= c.Soak && c.doubt(c.Live) == "" {
		c.Watched, c.changed = false, true
	}
}

// heedVerdicts undoes a version that rolls or is on probation, if any node has failed it.
func (c *course) heedVerdicts() {
	for i := range c.takers.nodes {
		n := &c.takers.nodes[i]
		for _, failure := range c.stateOf(n).Failures {
			rolling := c.Flight != nil && failure.DataRef == c.Flight.DataRef
			if rolling || failure.DataRef == c.Live && c.Watched {
				c.undo(n, failure, rolling)
			}
		}
	}
}

func (c *course) undo(n *store.Node, failure wire.DataFailure, rolling bool) {
	served := failure.DataRef == c.Live || c.Flight.Served
	if rolling {
		c.Flight = nil
	}
	if failure.DataRef == c.Live {
		c.Live, c.Tried = wire.DataRef{}, time.Time{}
		if last := len(c.Earlier) - 1; last >= 0 {
			c.Live, c.Earlier = c.Earlier[last], c.Earlier[:last]
		}
		c.Watched = len(c.Earlier) > 0
		c.mark(c.Live, wire.Live, "")
	}
	outcome := wire.Rejected
	if served {
		outcome = wire.RolledBack
	}
	c.Known = c.Known || served || c.Live.Version != 0
	v := c.mark(failure.DataRef, outcome, fmt.Sprintf("node %s, stage %d: %.1024s", n.Name, n.Stage, failure.Reason))
	c.DataVerdicts = append(c.DataVerdicts, DataVerdict{DataVersion: v, Node: n.Name, Remains: c.Live})
}
