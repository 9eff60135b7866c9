package rollout

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// fewReleases is the most that a wave carries without being bulk.
const fewReleases = 8

// Change is a tenant's version that has just been stored.
type Change struct {
	Name string
	// Previous and Head are the tenant's before and after, and From its template.
	Previous, Head store.Head
	From           string
	// Additive says that it differs from the previous version only by further domains.
	Additive bool
	// Contested says that it takes a host which some stage may serve for another tenant.
	Contested bool
	// Urgent says that it is not to wait for the tenant's earlier change to land.
	Urgent bool
}

// departure is a release that is about to get its wave.
type departure struct {
	name   string
	flight store.Flight
	pace   string
	cause  uint64
}

// Launch sends a tenant's change on its way. It overtakes an earlier change, so that a
// fix stops what it fixes. But a tenant that keeps changing must land now and then.
func (p *Pass) Launch(c Change) (err error) {
	t := store.Standing{Name: c.Name, Head: c.Head.VersionID, Live: c.Head.Live, From: c.From}
	if c.Previous.Version != 0 {
		if t, err = p.tx.Standing(c.Name); err != nil {
			return err
		}
	}
	additive := c.Additive && t.Served.Version == c.Previous.VersionID
	if t.Flight.Wave != 0 {
		earlier, err := p.tx.Wave(t.Flight.Wave)
		if err != nil {
			return err
		}
		if !c.Urgent && p.overdue(&earlier, t.Flight.Since) && !p.fleet.holds(t.Name) {
			return p.tx.MarkPending(t.Name)
		}
		additive = additive || c.Additive && earlier.Pace == short && t.Flight.Version == c.Previous.VersionID
		if earlier.Pace == restoring {
			return p.board(t, restoring)
		}
	}
	if isNew := t.Live && !t.Served.Live; (isNew || additive) && !c.Contested {
		return p.board(t, short)
	}
	return p.board(t, full)
}

// overdue reports whether a wave can move, and carries a change that has waited for as
// long as a whole rollout takes.
func (p *Pass) overdue(w *store.Wave, since time.Time) bool {
	return w.Stage != store.Unstarted && w.Cause == 0 && p.fleet.whole() &&
		p.now.Sub(since) >= time.Duration(len(p.fleet.stages)-1)*p.Bake
}

// relaunch sends out a tenant's stored version, if that is not what it serves.
func (p *Pass) relaunch(name string) error {
	t, err := p.tx.Standing(name)
	if err != nil {
		return err
	}
	return p.board(t, full)
}

// board makes a tenant's stored version its flight, in place of any other.
func (p *Pass) board(t store.Standing, pace string) error {
	release, err := p.wanted(t)
	if err != nil {
		return err
	}
	d := departure{name: t.Name, pace: pace, flight: store.Flight{Release: release, Live: t.Live, Since: p.now}}
	if pace == short && t.Served.Live && t.Served.Quarantined == "" && release.Template != t.Served.Template {
		if err := p.deferTemplate(t, &d); err != nil {
			return err
		}
	}
	if t.Flight.Wave != 0 {
		if t.Flight.Version != t.Served.Version {
			d.flight.Since = t.Flight.Since
		}
		if err := p.tx.RemoveFlight(t); err != nil {
			return err
		}
	}
	if release == t.Served.Release {
		if err := p.tx.ForgetVacated(t.Name); err != nil {
			return err
		}
		return p.tx.Relog(t.Name)
	}
	if release.Version == t.Served.Version {
		d.cause = release.Template
	}
	p.boarding = append(p.boarding, d)
	return nil
}

// deferTemplate keeps a template's change from riding on a new domain's short bake:
// it follows when the domain has landed.
func (p *Pass) deferTemplate(t store.Standing, d *departure) error {
	asServed := store.Release{Version: t.Head, Template: t.Served.Template}
	fits, err := p.Fits(p.tx, asServed)
	if fits {
		d.flight.Release, d.flight.Pending = asServed, true
	} else {
		d.pace = full
	}
	return err
}

// wanted returns the release of a tenant's stored version. While its template is
// being tried on a few tenants, the others stay with its last live version if they can.
func (p *Pass) wanted(t store.Standing) (store.Release, error) {
	release := store.Release{Version: t.Head}
	if t.From == "" {
		return release, nil
	}
	if sweep := p.sweeps[t.From]; sweep != nil && onTrial(sweep) {
		var err error
		if release.Template, err = p.proven(t); err != nil {
			return release, err
		}
		if release.Template != 0 {
			if fits, err := p.Fits(p.tx, release); fits || err != nil {
				return release, err
			}
		}
	}
	head, err := p.tx.Head(wire.TemplateRef(t.From))
	release.Template = head.VersionID
	return release, err
}

// depart puts the releases that have boarded into waves. Of a tenant's, the last counts.
func (p *Pass) depart() error {
	type kind struct {
		pace  string
		cause uint64
	}
	var kinds []kind
	groups, last := map[kind][]departure{}, make(map[string]int, len(p.boarding))
	for i, d := range p.boarding {
		last[d.name] = i
	}
	for i, d := range p.boarding {
		if k := (kind{d.pace, d.cause}); last[d.name] == i {
			if groups[k] = append(groups[k], d); len(groups[k]) == 1 {
				kinds = append(kinds, k)
			}
		}
	}
	p.boarding = nil
	for _, k := range kinds {
		for members := range slices.Chunk(groups[k], store.MaxWave) {
			if err := p.addWave(members, len(groups[k]) > fewReleases); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Pass) addWave(members []departure, bulk bool) error {
	w := store.Wave{
		Stage: store.Unstarted, Committed: store.Unstarted, Phase: store.Baking, Due: uint64(p.now.UnixMilli()),
		Places: len(members), Members: len(members), Bulk: bulk, Pace: members[0].pace, Cause: members[0].cause,
	}
	if err := p.tx.AddWave(&w); err != nil {
		return err
	}
	for place, d := range members {
		d.flight.Wave, d.flight.Place = w.ID, place
		if err := p.tx.AddFlight(d.name, d.flight); err != nil {
			return err
		}
	}
	return nil
}

// Expedite puts a tenant's flight ahead of the waves that wait for room in a stage.
// It shortens no bake.
func (p *Pass) Expedite(name string) error {
	t, err := p.tx.Standing(name)
	if err != nil {
		return err
	}
	w, err := p.tx.Wave(t.Flight.Wave)
	if err != nil || w.Phase != store.Baking || !p.baked(&w) || w.Due == 0 {
		return err
	}
	alone, err := p.tx.Split(&w, []string{name})
	if err != nil {
		return err
	}
	alone.Due = 0
	return p.tx.SaveWave(&alone)
}

// Restart forgets what the nodes serve, and sends every tenant through the stages.
// It is for a store that has just been loaded from a backup.
func (p *Pass) Restart() error {
	if err := p.tx.ForgetRollouts(); err != nil {
		return err
	}
	p.fleet = fleet{}
	rolling := p.sweeps
	p.sweeps = map[string]*store.Sweep{}
	for after := ""; ; {
		page, err := p.tx.Standings(after, store.MaxWave)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, t := range page {
			if err := p.restart(t); err != nil {
				return err
			}
			after = t.Name
		}
		if err := p.depart(); err != nil {
			return err
		}
	}
	for _, sweep := range rolling {
		if err := p.LaunchTemplate(sweep.Template, sweep.VersionID); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pass) restart(t store.Standing) error {
	head, err := p.tx.Version(t.Head)
	if err != nil || head.Failure != "" || !head.Live && !head.Landed.IsZero() {
		return err
	}
	return p.board(t, restoring)
}
