package control

import (
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/tenure"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// ageData follows the live platform data, and gives each delay what has aged. Each tenure keeps
// a file, so there are only those that the longest delay needs, or else the default one.
func (a *ageing) ageData() error {
	tracks, err := a.tx.Tracks()
	if err != nil {
		return err
	}
	longest := wire.DefaultStandby
	if delays := a.state.Delays; len(delays) > 0 {
		longest = delays[len(delays)-1].Length
	}
	data := map[wire.DataKind][]store.Tenure{}
	for i := range tracks {
		kind := tracks[i].Kind
		list, err := a.extendData(a.state.Data[kind], &tracks[i])
		if err != nil {
			return err
		}
		data[kind] = a.rule(longest).Prune(list, a.at)
		for n := range a.state.Delays {
			d := &a.state.Delays[n]
			if aged, _ := a.rule(d.Length).Choose(list, a.at); aged.ID != 0 && aged.Data != d.Data[kind] {
				if d.Data == nil {
					d.Data = map[wire.DataKind]wire.DataRef{}
				}
				d.Data[kind] = aged.Data
				a.tx.Stir()
			}
		}
	}
	a.state.Data = data
	return nil
}

func (a *ageing) extendData(list []store.Tenure, track *store.Track) ([]store.Tenure, error) {
	last := tenure.Last(list)
	if last.Data == track.Live {
		return list, nil
	}
	v, err := a.tx.DataVersion(track.Kind, track.Live.Version)
	began := a.at
	// It was live before there was a standby fleet to keep time for.
	if len(list) == 0 && !track.Watched {
		began = min(began, v.Created.UnixMilli())
	}
	rollback := track.Live.Version < last.Data.Version || v.Note != ""
	return tenure.Begin(list, store.Tenure{Data: track.Live, Digest: track.Live.SHA256}, rollback, began), err
}

// dataDue returns when some delay's platform data is next to change, if that is before latest.
func (a *ageing) dataDue(latest int64) int64 {
	for _, d := range a.state.Delays {
		rule := a.rule(d.Length)
		for kind, list := range a.state.Data {
			switch aged, next := rule.Choose(list, a.at); {
			case aged.ID != 0 && aged.Data != d.Data[kind]:
				return a.at
			case next.ID != 0:
				latest = min(latest, rule.Due(next))
			}
		}
	}
	return latest
}

// agedPlanUnless returns the plan of the standby nodes of a delay, or nil if it has that tag.
func agedPlanUnless(tx *store.Tx, delay time.Duration, tag string) (*wire.DataPlan, error) {
	state, err := tx.Standby()
	plan, steps := &wire.DataPlan{Tag: wire.NoDataPlan}, ""
	if d := state.Delay(delay); d != nil {
		for _, kind := range wire.DataKinds {
			if ref, aged := d.Data[kind]; aged {
				step := digestOf(fmt.Sprint(kind, ref))
				plan.Targets, steps = append(plan.Targets, wire.DataTarget{Kind: kind, Step: step, Serve: &ref}), steps+step
				plan.Tag = digestOf(steps)
			}
		}
	}
	if plan.Tag == tag || err != nil {
		return nil, err
	}
	return plan, nil
}
