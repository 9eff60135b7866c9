package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// DataPlanUnless returns a stage's plan, or nil if it has that tag.
func DataPlanUnless(tx *store.Tx, stage int, tag string) (*wire.DataPlan, error) {
	tracks, err := tx.Tracks()
	plan := &wire.DataPlan{Tag: wire.NoDataPlan}
	for i := range tracks {
		if target := dataTarget(&tracks[i], stage); target.Serve != nil || target.Prepare != nil {
			plan.Targets = append(plan.Targets, target)
		}
	}
	if len(plan.Targets) > 0 {
		plan.Tag = fingerprint(plan.Targets)
	}
	if plan.Tag == tag || err != nil {
		return nil, err
	}
	return plan, nil
}

func dataTarget(t *store.Track, stage int) wire.DataTarget {
	target, round := wire.DataTarget{Kind: t.Kind}, uint64(0)
	if t.Known {
		target.Serve, target.Watch = new(t.Live), t.Watched
		if target.Watch {
			target.Fallback = new(t.Earlier[len(t.Earlier)-1])
		}
	}
	if f := t.Flight; f != nil && stage <= f.Stage {
		if round = f.Round; stage == f.Stage && f.State == wire.StagePreparing {
			target.Prepare = new(f.DataRef)
		} else {
			target.Serve, target.Watch, target.Fallback = new(f.DataRef), true, target.Serve
		}
	}
	target.Step = fingerprint([]any{target, round})
	return target
}

func fingerprint(value any) string {
	text, _ := json.Marshal(value) // Its callers' types always can be.
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// Data is DataStatuses.
func (v *Viewer) Data() ([]wire.DataStatus, error) { return v.pass.DataStatuses() }

// DataStatuses says where each kind of platform data stands that has had a version.
func (p *Pass) DataStatuses() (list []wire.DataStatus, err error) {
	tracks, err := p.tx.Tracks()
	if err != nil {
		return nil, err
	}
	for i := range tracks {
		t := &tracks[i]
		status, numbers := wire.DataStatus{Kind: t.Kind}, []uint64{t.Live.Version, t.Next.Version, t.Held.Version, t.Last}
		if t.Flight != nil {
			numbers = append(numbers, t.Flight.Version)
		}
		slices.Sort(numbers)
		for _, number := range slices.Compact(numbers) {
			v, err := p.tx.DataVersion(t.Kind, number)
			if err != nil {
				return nil, err
			}
			switch p.DescribeData(t, &v); {
			case number == 0 || v.State == wire.Overtaken:
			case number == t.Live.Version:
				status.Live = &v
			default:
				status.Newer = append(status.Newer, v)
			}
		}
		list = append(list, status)
	}
	return list, nil
}

// DescribeData completes a stored version with what the fleet is doing about it.
func (p *Pass) DescribeData(track *store.Track, v *wire.DataVersion) {
	switch f := track.Flight; {
	case v.Version == 0:
	case f != nil && v.DataRef == f.DataRef:
		c := p.course(track)
		v.State, v.Reason, v.Stages = wire.Rolling, c.obstacle(), c.progress()
	case f != nil && v.DataRef == track.Next:
		v.Reason = fmt.Sprintf("version %d is under way, and goes first", f.Version)
	case v.DataRef == track.Live:
		v.Watched, v.Lacking = track.Watched, p.course(track).lacking()
	}
}

func (c *course) progress() (stages []wire.StageProgress) {
	for _, stage := range c.takers.stages {
		progress := wire.StageProgress{Stage: stage, State: wire.StagePending}
		switch f := c.Flight; {
		case stage < f.Stage:
			progress.State = wire.StagePassed
		case stage == f.Stage:
			progress.State, progress.Until = f.State, f.Until
		}
		progress.Nodes, progress.LiveNodes = c.takers.count(stage)
		stages = append(stages, progress)
	}
	return stages
}

// lacking lists the nodes that serve neither the live version nor the one that rolls.
func (c *course) lacking() (list []wire.DataLack) {
	for i := range c.fleet.nodes {
		n := &c.fleet.nodes[i]
		state, reason := c.stateOf(n), ""
		failed := slices.IndexFunc(state.Failures, func(f wire.DataFailure) bool { return f.DataRef == c.Live })
		switch {
		case !n.TakesData:
			reason = "its release has no platform data; upgrade it"
		case state.Serving == c.Live || c.Flight != nil && state.Serving == c.Flight.DataRef:
			continue
		case n.State == wire.NodeDead:
			reason = "it is dead, and catches up when it returns"
		case failed >= 0:
			reason = state.Failures[failed].Reason
		default:
			reason = cmp.Or(state.Holding, n.Unfit, "it is catching up")
		}
		list = append(list, wire.DataLack{Node: n.Name, Reason: reason})
	}
	return list
}
