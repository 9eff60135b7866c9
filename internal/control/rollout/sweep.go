package rollout

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// mostCanaries is how many of a template's tenants try its change, or half of
	// them where that is fewer.
	mostCanaries = 5
	// canaryPool is how many of a template's oldest tenants they are chosen from, besides
	// those that the fleet has served most lately.
	canaryPool = 512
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
	version, err := p.tx.Version(versionID)
	if err != nil {
		return err
	}
	s := &store.Sweep{Template: name, VersionID: versionID, Phase: store.Trying}
	if !version.Landed.IsZero() {
		s.Phase = store.Sweeping // it is returned to, and has had its trial
	}
	p.sweeps[name] = s
	if i := slices.IndexFunc(p.failedHeads, func(v store.Version) bool { return v.Ref == version.Ref }); i >= 0 {
		if err := p.reboard(p.failedHeads[i].ID); err != nil {
			return err
		}
	}
	return p.tx.SaveSweep(*s)
}

// reboard starts afresh the tenants' own changes that carry a template's failed version.
func (p *Pass) reboard(failed uint64) error {
	tenants, err := p.tx.FlightsUnder(failed)
	if err != nil {
		return err
	}
	for _, t := range tenants {
		w, err := p.tx.Wave(t.Flight.Wave)
		if err != nil {
			return err
		}
		if t.Flight.Version != t.Head && w.Pace == short {
			w.Pace = full
		}
		if err := p.tx.Relog(t.Name); err != nil {
			return err
		}
		if err := p.board(t, w.Pace); err != nil {
			return err
		}
	}
	return nil
}

// proven returns the version of its template that a tenant keeps during a trial, or 0.
// A version that works for no tenant is nothing to keep: the trial may be of its fix.
func (p *Pass) proven(t store.Standing) (uint64, error) {
	landed, err := p.tx.LastSound(wire.TemplateRef(t.From), store.Newest, true)
	if err != nil || !landed.Live || t.Served.Quarantined != "" {
		return 0, err
	}
	inUse, known := p.inUse[landed.ID]
	if !known {
		inUse, err = p.tx.ServesTemplate(t.From, landed.ID)
		p.inUse[landed.ID] = inUse
	}
	if !inUse {
		return 0, err
	}
	return landed.ID, err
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
	others, err := p.tx.Canaries(*s, false, canaryPool)
	if err != nil {
		return err
	}
	slices.SortStableFunc(others, func(a, b store.Standing) int { return cmp.Compare(b.Served.Used, a.Served.Used) })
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
