package rollout

import (
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	// mostCanaries is how many of a template's tenants try its change, or half of
	// them where that is fewer.
	mostCanaries = 5
	// queuedWaves is how many waves a sweep keeps waiting for room in the first stage.
	queuedWaves = 2
)

func onTrial(s *store.Sweep) bool { return s.Phase == store.Trying || s.Phase == store.Tried }

// LaunchTemplate sends a template's version on its way through the template's
// tenants. An earlier version that is still rolling goes no further.
func (p *Pass) LaunchTemplate(name string, versionID uint64) error {
	if earlier := p.sweeps[name]; earlier != nil {
		if err := p.recall(earlier.VersionID); err != nil {
			return err
		}
	}
	p.sweeps[name] = &store.Sweep{Template: name, VersionID: versionID, Phase: store.Trying}
	return p.tx.SaveSweep(*p.sweeps[name])
}

// recall ends the flights that carry a template's version, and has the stages that serve them go back.
func (p *Pass) recall(versionID uint64) error {
	p.boarding = slices.DeleteFunc(p.boarding, func(d departure) bool { return d.cause == versionID })
	waves, err := p.tx.WavesOf(versionID)
	for i := 0; i < len(waves) && err == nil; i++ {
		err = p.tx.Recall(&waves[i])
	}
	return err
}

// passedFirstStage is told of each wave that has baked in the first stage, and been checked since.
func (p *Pass) passedFirstStage(w *store.Wave) error {
	for _, s := range p.sweeps {
		if s.VersionID == w.Cause && isCanary(w) && s.Phase == store.Trying {
			s.Phase = store.Tried
			return p.tx.SaveSweep(*s)
		}
	}
	return nil
}

// advanceSweeps reports whether a sweep has more to do that no report will prompt.
func (p *Pass) advanceSweeps() (more bool, err error) {
	for _, name := range slices.Sorted(maps.Keys(p.sweeps)) {
		s := p.sweeps[name]
		before := *s
		waves, err := p.tx.WavesOf(s.VersionID)
		if err == nil && onTrial(s) {
			err = p.try(s, waves)
		}
		if err == nil && s.Phase == store.Sweeping && unstarted(waves) < queuedWaves {
			err = p.sweep(s)
			more = more || s.Phase == store.Sweeping
		}
		if err != nil {
			return false, err
		}
		if *s != before {
			err = p.tx.SaveSweep(*s)
		}
		if err == nil && s.Phase == store.Swept && len(waves) == 0 && len(p.boarding) == 0 {
			err = p.finish(s)
		}
		if err == nil {
			err = p.depart()
		}
		if err != nil {
			return false, err
		}
	}
	return more, nil
}

func unstarted(waves []store.Wave) (count int) {
	for _, w := range waves {
		if w.Stage == store.Unstarted {
			count++
		}
	}
	return count
}

// try sends out the canaries, and ends the trial when they have passed the first stage.
func (p *Pass) try(s *store.Sweep, waves []store.Wave) error {
	if slices.ContainsFunc(waves, func(w store.Wave) bool { return isCanary(&w) && p.fleet.isFirst(w.Committed) }) {
		return nil
	}
	if s.Phase == store.Tried {
		s.Phase = store.Sweeping
		return nil
	}
	const enough = 2*mostCanaries + 1
	used, err := p.tx.Canaries(*s, true, enough)
	if err != nil {
		return err
	}
	others, err := p.tx.Canaries(*s, false, enough)
	if err != nil {
		return err
	}
	candidates := slices.Concat(used, slices.DeleteFunc(others, func(t store.Standing) bool { return slices.Contains(used, t) }))
	if len(candidates) == 0 {
		// Tenants that are busy with changes of their own can try it when those have landed.
		busy, err := p.tx.BusyElsewhere(*s)
		if !busy {
			s.Phase = store.Sweeping
		}
		return err
	}
	pace := canary
	if len(candidates) < enough {
		pace = smallCanary
	}
	for _, t := range candidates[:min(mostCanaries, max(1, len(candidates)/2))] {
		p.carry(t, s, pace)
	}
	return nil
}

// carry boards a tenant that has no flight, for a template's version.
func (p *Pass) carry(t store.Standing, s *store.Sweep, pace string) {
	release := store.Release{Version: t.Head, Template: s.VersionID}
	p.boarding = append(p.boarding, departure{
		name: t.Name, pace: pace, cause: s.VersionID, flight: store.Flight{Release: release, Live: true, Since: p.now},
	})
}

// sweep sends out the next wave of a template's tenants.
func (p *Pass) sweep(s *store.Sweep) error {
	members, err := p.tx.MemberStandings(s.Template, s.After, store.MaxWave)
	if len(members) < store.MaxWave {
		s.Phase = store.Swept
	}
	for i := 0; i < len(members) && err == nil; i++ {
		switch t := members[i]; {
		case t.Flight.Wave != 0:
			if t.Flight.Template != s.VersionID {
				err = p.tx.MarkPending(t.Name)
			}
		case t.Served.Template == s.VersionID:
		// Where the stored version is not the served one it has failed. That is
		// tried again only for a tenant that has nothing to lose.
		case t.Served.Version == t.Head || !t.Served.Live:
			p.carry(t, s, full)
		}
		s.After = members[i].Head
	}
	return err
}

// finish lands a template's version, unless a tenant has yet to set out with it.
func (p *Pass) finish(s *store.Sweep) error {
	waiting, err := p.tx.AwaitsMember(*s)
	if waiting || err != nil {
		return err
	}
	delete(p.sweeps, s.Template)
	if err := p.tx.RemoveSweep(s.Template); err != nil {
		return err
	}
	return p.tx.LandTemplate(s.VersionID, p.now)
}
