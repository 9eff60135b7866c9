package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// A stage works on at most bulkWindow tenants of bulk waves and smallWindow other
// waves at a time. That bounds what a single change can find ahead of it. A first
// import has the wider importWindow, which lets more of its images share a sync.
const (
	bulkWindow   = 512
	importWindow = 4096
	smallWindow  = 128
)

// load is what a stage's nodes have been asked for and have yet to do. What they hold counts
// as bulk, since a node with too many slow verdicts stops reading the log for everyone.
type load struct{ bulk, small, bulkWindow int }

func (l *load) add(w *store.Wave) {
	if w.Bulk {
		l.bulk += w.Members
	} else {
		l.small++
	}
}

func (l *load) full(bulk bool) bool {
	return bulk && l.bulk >= l.bulkWindow || !bulk && l.small >= smallWindow
}

// Advance moves whatever can move. It returns when a pass is next due although no
// node reports, or the zero time.
func (p *Pass) Advance() (next time.Time, err error) {
	if err := p.depart(); err != nil {
		return next, err
	}
	loads, err := p.advanceActive()
	if err != nil {
		return next, err
	}
	if err := p.depart(); err != nil {
		return next, err
	}
	more, err := p.advanceSweeps()
	if err != nil {
		return next, err
	}
	if next, err = p.advanceBaked(loads); more {
		next = p.now
	}
	return next, err
}

// advanceActive moves the waves that the nodes have answered, and returns what is
// then left with each stage.
func (p *Pass) advanceActive() (map[int]*load, error) {
	loads, reached := map[int]*load{}, map[int]uint64{}
	for _, stage := range p.fleet.stages {
		if loads[stage] = (&load{bulk: p.fleet.backlog(stage), bulkWindow: bulkWindow}); p.Importing {
			loads[stage].bulkWindow = importWindow
		}
	}
	waves, err := p.tx.ActiveWaves()
	if len(waves) == 0 || err != nil {
		return loads, err
	}
	holds, err := p.holds()
	if err != nil {
		return nil, err
	}
	slices.SortFunc(waves, func(a, b store.Wave) int { return cmp.Compare(a.Due, b.Due) })
	for i := range waves {
		w := &waves[i]
		if _, known := reached[w.Stage]; !known {
			reached[w.Stage] = p.fleet.reached(w.Stage)
		}
		switch held := holds[w.ID]; {
		case !p.fleet.has(w.Stage):
			// Its stage is gone. The stages that are left may not all have seen it.
			w.Stage, w.Phase, w.Due = store.Unstarted, store.Baking, uint64(p.now.UnixMilli())
			err = p.tx.SaveWave(w)
		case reached[w.Stage] < w.Due:
			loads[w.Stage].add(w)
		case len(held) < w.Members:
			if err = p.leaveBehind(w, held); err == nil {
				err = p.step(w, loads[w.Stage])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return loads, nil
}

// leaveBehind gives a wave's held flights a wave of their own.
func (p *Pass) leaveBehind(w *store.Wave, held []hold) error {
	if len(held) == 0 {
		return nil
	}
	names := make([]string, len(held))
	for i, h := range held {
		names[i] = h.tenant
	}
	_, err := p.tx.Split(w, names)
	return err
}

// step takes a wave that all its nodes have answered into its next phase.
func (p *Pass) step(w *store.Wave, stageLoad *load) error {
	if w.Phase == store.Checking || w.Phase == store.Preparing && !p.fleet.isFirst(w.Stage) {
		if err := p.passedFirstStage(w); err != nil {
			return err
		}
	}
	_, later := p.fleet.next(w.Stage)
	switch {
	case w.Phase == store.Preparing:
		w.Phase, w.Committed = store.Committing, max(w.Committed, w.Stage)
		stageLoad.add(w)
		return p.tx.Ask(w)
	case later || w.Phase == store.Committing && isCanary(w) && p.fleet.isFirst(w.Stage):
		w.Phase, w.Due = store.Baking, uint64(p.now.Add(p.bake(w, later)).UnixMilli())
		p.tx.Stir() // for those who watch its progress
		return p.tx.SaveWave(w)
	}
	pending, err := p.tx.Land(w, p.now)
	for i := 0; i < len(pending) && err == nil; i++ {
		err = p.relaunch(pending[i])
	}
	return err
}

func (p *Pass) bake(w *store.Wave, later bool) time.Duration {
	if w.Pace == short || w.Pace == smallCanary && !later {
		return min(p.Bake, shortBake)
	}
	return p.Bake
}

func (p *Pass) baked(w *store.Wave) bool { return w.Due <= uint64(p.now.UnixMilli()) }

// advanceBaked sends on the waves that have baked, as far as there is room, and
// returns when the next bake ends.
func (p *Pass) advanceBaked(loads map[int]*load) (next time.Time, err error) {
	for stage, found := store.Unstarted-1, len(p.fleet.stages) > 0; found; {
		if stage, found, err = p.tx.BakingStage(stage); !found {
			break
		}
		for _, bulk := range []bool{false, true} {
			ends, err := p.sendOn(stage, bulk, loads)
			if err != nil {
				return next, err
			}
			if next.IsZero() || !ends.IsZero() && ends.Before(next) {
				next = ends
			}
		}
	}
	return next, err
}

func (p *Pass) sendOn(from int, bulk bool, loads map[int]*load) (ends time.Time, err error) {
	const page = 8
	to, later := p.fleet.next(from)
	if !later {
		to = p.fleet.stages[len(p.fleet.stages)-1]
	}
	for !loads[to].full(bulk) {
		waves, err := p.tx.BakingWaves(from, bulk, page)
		if err != nil {
			return ends, err
		}
		for i := 0; i < len(waves) && !loads[to].full(bulk); i++ {
			w := &waves[i]
			if !p.baked(w) {
				return time.UnixMilli(int64(w.Due)), nil
			}
			loads[to].add(w)
			if w.Stage = to; later {
				w.Phase = store.Preparing
				err = p.tx.Ask(w)
			} else {
				w.Phase, w.Due = store.Checking, p.tx.Stir()
				err = p.tx.SaveWave(w)
			}
			if err != nil {
				return ends, err
			}
		}
		if len(waves) < page {
			break
		}
	}
	return ends, nil
}
