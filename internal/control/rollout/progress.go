package rollout

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// strikesShown is how many of the tenants that a template left behind its rollout names.
const strikesShown = 20

// State returns the state of a version's rollout. A version that a newer one has
// overtaken is live when that is.
func State(tx *store.Tx, v store.Version) (wire.RolloutState, error) {
	if v.Failure != "" {
		return v.Failure, nil
	}
	if v.Kind == wire.KindTemplate {
		landed, err := tx.LastSound(v.Ref, store.Newest, true)
		return liveIf(landed.ID >= v.ID), err
	}
	t, err := tx.Standing(v.Name)
	if v.Landed.IsZero() {
		return liveIf(t.Served.Version > v.ID && t.Served.Quarantined == ""), err
	}
	// After a restore, what had landed goes through the stages again.
	return liveIf(t.Served.Seq != 0 || t.Flight.Version != v.ID), err
}

func liveIf(landed bool) wire.RolloutState {
	if landed {
		return wire.Live
	}
	return wire.Rolling
}

// Viewer describes rollouts as they stand in one snapshot.
type Viewer struct {
	pass  *Pass
	holds map[uint64][]hold
}

// View returns a Viewer for the snapshot that tx is.
func (r Rules) View(tx *store.Tx, now time.Time) (*Viewer, error) {
	p, err := r.Begin(tx, now)
	if err != nil {
		return nil, err
	}
	holds, err := p.holds()
	return &Viewer{pass: p, holds: holds}, err
}

// Templates returns the IDs of the templates' versions that are rolling.
func (view *Viewer) Templates() (ids []uint64) {
	for _, s := range view.pass.sweeps {
		ids = append(ids, s.VersionID)
	}
	slices.Sort(ids)
	return ids
}

// Describe returns a version's rollout, but for its ID.
func (view *Viewer) Describe(v store.Version) (r wire.Rollout, err error) {
	tx := view.pass.tx
	r = wire.Rollout{Ref: v.Ref, Version: v.Number, Created: v.Created, Reason: v.Reason, Actor: v.Actor, Landed: v.Landed, Deleted: !v.Live}
	if r.State, err = State(tx, v); err != nil || v.Failure != "" {
		return r, err
	}
	if v.Kind == wire.KindTemplate {
		if r.LeftBehind, _, err = tx.CountStrikes(v.ID); r.LeftBehind > 0 {
			r.Failures, err = tx.Strikes(v.ID, strikesShown)
		}
	}
	if err != nil || r.State != wire.Rolling {
		return r, err
	}
	waves, tenants, landed, err := view.wavesOf(v)
	r.Stages, r.Reason = view.stages(waves, tenants, landed), view.delay(v, waves)
	return r, err
}

// wavesOf returns the waves that carry a version, each with only that version's
// members; how many tenants it is for; and how many it has landed on.
func (view *Viewer) wavesOf(v store.Version) (waves []store.Wave, tenants, landed int, err error) {
	tx := view.pass.tx
	if v.Kind == wire.KindTemplate {
		return view.sweepOf(v.Name)
	}
	t, err := tx.Standing(v.Name)
	if err != nil || t.Flight.Version < v.ID {
		return nil, 1, 0, err
	}
	w, err := tx.Wave(t.Flight.Wave)
	w.Members = 1
	return []store.Wave{w}, 1, 0, err
}

// sweepOf is wavesOf for a template. It takes the tenants that the sweep has passed to
// have landed, unless they are on their way or were left behind: to look at each would
// cost a good part of the rollout itself.
func (view *Viewer) sweepOf(template string) (waves []store.Wave, tenants, landed int, err error) {
	tx, s := view.pass.tx, view.pass.sweeps[template]
	if s == nil {
		return nil, 0, 0, nil
	}
	if tenants, landed, err = view.pass.Headcounts.of(view.pass, s); err != nil {
		return nil, 0, 0, err
	}
	left, _, err := tx.CountStrikes(s.VersionID)
	if err != nil {
		return nil, 0, 0, err
	}
	waves, err = tx.WavesOf(s.VersionID)
	for _, w := range waves {
		landed -= w.Members
	}
	return waves, tenants, max(landed-left, 0), err
}

var stageStates = []wire.StageState{wire.StagePending, wire.StagePreparing, wire.StageCommitting, wire.StageBaking, wire.StagePassed}

func stateIn(stage int, w *store.Wave) wire.StageState {
	switch {
	case w.Stage < stage:
		return wire.StagePending
	case w.Stage > stage:
		return wire.StagePassed
	case w.Phase == store.Preparing:
		return wire.StagePreparing
	case w.Phase == store.Committing:
		return wire.StageCommitting
	}
	return wire.StageBaking
}

func (view *Viewer) stages(waves []store.Wave, tenants, landed int) (all []wire.StageProgress) {
	for _, stage := range view.pass.fleet.stages {
		progress := wire.StageProgress{Stage: stage, State: wire.StagePending, Tenants: tenants, Serving: landed}
		progress.Nodes, progress.LiveNodes = view.pass.fleet.count(stage)
		for i := range waves {
			w := &waves[i]
			state := stateIn(stage, w)
			if i == 0 || slices.Index(stageStates, state) < slices.Index(stageStates, progress.State) {
				progress.State = state
			}
			if state == wire.StageBaking || state == wire.StagePassed {
				progress.Serving += w.Members
			}
			if ends := time.UnixMilli(int64(w.Due)).UTC(); w.Stage == stage && w.Phase == store.Baking && ends.After(progress.Until) {
				progress.Until = ends
			}
		}
		if progress.State == wire.StagePending && progress.Serving > 0 {
			progress.State = wire.StagePreparing // some of a template's tenants are here already
		}
		all = append(all, progress)
	}
	return all
}

// delay says what keeps a version from moving on, if anything but time does.
func (view *Viewer) delay(v store.Version, waves []store.Wave) string {
	fleet := view.pass.fleet
	if len(fleet.stages) == 0 {
		return fleet.obstacle(0)
	}
	for i := range waves {
		w := &waves[i]
		stage := w.Stage
		if next, later := fleet.next(stage); later && w.Phase == store.Baking && view.pass.baked(w) {
			stage = next
		}
		if obstacle := fleet.obstacle(stage); obstacle != "" {
			return obstacle
		}
		for _, h := range view.holds[w.ID] {
			if v.Kind == wire.KindTemplate {
				return "tenant " + h.tenant + ": " + h.reason
			} else if h.tenant == v.Name {
				return h.reason
			}
		}
	}
	return ""
}
