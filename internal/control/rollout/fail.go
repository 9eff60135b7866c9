package rollout

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Past its canaries, a template's change fails when it has failed for half its
// tenants; or has crashed or been refused for fewStrikes of them; or has failed a
// gate for as many, and for one in strikeShare. Origins fail by themselves too.
const (
	fewStrikes  = 3
	strikeShare = 100
)

// failure is a node's word against one release of a tenant.
type failure struct {
	tenant  store.Standing
	release store.Release
	kind    wire.FailureKind
	reason  string
	state   wire.RolloutState
	// canary says that the release was one of a template's first few.
	canary bool
}

func (p *Pass) fail(node string, stage int, reported wire.Failure) error {
	release, ours, err := p.tx.ParseRelease(reported.Release)
	if !ours {
		return err
	}
	t, err := p.tx.Standing(reported.Name)
	if t.Name == "" {
		return err
	}
	f := failure{
		tenant: t, release: release, kind: reported.Kind, state: wire.RolledBack,
		reason: fmt.Sprintf("%s (node %s, stage %d)", reported.Reason, node, stage),
	}
	switch {
	case release == t.Flight.Release:
		return p.failFlight(f)
	case release != t.Served.Release:
		return p.failOvertaken(f)
	case f.kind == wire.FailedTasting || t.Served.Quarantined != "":
		// A node that comes back unable to take a live release is no reason to undo it.
		return nil
	}
	return p.failServed(f)
}

// failOvertaken keeps a version that never landed from being returned to, and takes
// it from the stages that its successor has yet to reach.
func (p *Pass) failOvertaken(f failure) error {
	t, id := f.tenant, f.release.Version
	if id <= t.Served.Version || id >= t.Head || id == t.Flight.Version {
		return nil
	}
	if f.kind == wire.FailedTasting {
		f.state = wire.Rejected
	}
	if err := p.tx.Relog(t.Name); err != nil {
		return err
	}
	return p.tx.Fail(wire.TenantRef(t.Name), id-1, id, f.state, f.reason, p.now)
}

func (p *Pass) failFlight(f failure) error {
	t := f.tenant
	w, err := p.tx.Wave(t.Flight.Wave)
	if err != nil {
		return err
	}
	if err := p.tx.RemoveFlight(t); err != nil {
		return err
	}
	if f.canary = isCanary(&w); w.Committed == store.Unstarted {
		f.state = wire.Rejected
	}
	outcome := string(f.state)
	switch {
	case t.Served.Live || f.state == wire.Rejected:
		err = p.tx.Relog(t.Name)
	case f.kind == wire.FailedCrashing:
		outcome, f.reason = quarantined, f.reason+noWayBack
		err = p.tx.Serve(t.Name, f.release, f.reason)
	case w.Pace != restoring:
		err = p.tx.Serve(t.Name, store.Release{}, "")
	}
	if err != nil {
		return err
	}
	if f.release.Version == t.Served.Version {
		return p.blameTemplate(f)
	}
	if err := p.blameTenant(f, f.release.Version-1, outcome); err != nil || outcome == quarantined {
		return err
	}
	return p.failGivers(f)
}

const (
	quarantined = "quarantined"
	noWayBack   = "; with no earlier version to return to, the tenant is quarantined until its next change or its release"
)

// failServed undoes a release that had landed.
func (p *Pass) failServed(f failure) error {
	t := f.tenant
	back, err := p.fallback(t)
	switch {
	case err != nil:
		return err
	case back.Version != 0:
		if err := p.tx.Serve(t.Name, back, ""); err != nil {
			return err
		}
		if back.Version == f.release.Version {
			return p.blameTemplate(f)
		}
		return p.blameTenant(f, back.Version, string(f.state))
	case f.kind != wire.FailedCrashing:
		return p.tx.Relog(t.Name)
	}
	f.reason += noWayBack
	if err := p.tx.Serve(t.Name, f.release, f.reason); err != nil {
		return err
	}
	return p.blameTenant(f, f.release.Version-1, quarantined)
}

// fallback returns what a tenant is to serve in place of its failed release: the one
// before it; if that has failed too, the last known good; or else the newest that
// was ever live. It never reaches back past a deletion.
func (p *Pass) fallback(t store.Standing) (store.Release, error) {
	ref := wire.TenantRef(t.Name)
	deleted, err := p.tx.LastDeletion(ref)
	if err != nil {
		return store.Release{}, err
	}
	failed, err := p.tx.Version(t.Served.Version)
	if err != nil {
		return store.Release{}, err
	}
	earlier, err := p.tx.LastSound(ref, failed.Number, true)
	if err != nil {
		return store.Release{}, err
	}
	for _, r := range []store.Release{
		t.Served.Prior, t.Served.Good, {Version: failed.ID, Template: failed.LandedWith}, {Version: earlier.ID, Template: earlier.LandedWith},
	} {
		// Only an older release will do, or two that fail could take turns for ever.
		if r.Version <= deleted || r.Version == failed.ID && (r.Template == 0 || r.Template >= t.Served.Template) {
			continue
		}
		if sound, err := p.sound(r.Version, r.Template); sound || err != nil {
			return r, err
		}
	}
	return store.Release{}, nil
}

// sound reports whether none of the versions has failed.
func (p *Pass) sound(ids ...uint64) (bool, error) {
	for _, id := range ids {
		if v, err := p.tx.Version(id); v.Failure != "" || err != nil {
			return false, err
		}
	}
	return true, nil
}

// blameTenant fails the tenant's versions from after one up to the failed release's.
func (p *Pass) blameTenant(f failure, after uint64, outcome string) error {
	t := f.tenant
	failed, err := p.condemn(wire.TenantRef(t.Name), after, f.release.Version, f, outcome)
	switch {
	case err != nil:
		return err
	case t.Head == failed.ID:
		p.failedHeads = append(p.failedHeads, failed)
	case t.Flight.Release == f.release:
		return p.relaunch(t.Name) // a newer version was waiting
	}
	return nil
}

func (p *Pass) condemn(ref wire.Ref, after, last uint64, f failure, outcome string) (store.Version, error) {
	if err := p.tx.Fail(ref, after, last, f.state, f.reason, p.now); err != nil {
		return store.Version{}, err
	}
	failed, err := p.tx.Version(last)
	p.Verdicts = append(p.Verdicts, Verdict{Ref: ref, Version: failed.Number, Outcome: outcome, Reason: f.reason})
	return failed, err
}

// blameTemplate counts a failure against a template's version, for which the tenant has been left behind.
func (p *Pass) blameTemplate(f failure) error {
	template, err := p.tx.Version(f.release.Template)
	if err != nil || template.Failure != "" || f.tenant.Served.Quarantined != "" {
		return err
	}
	strike := wire.TenantFailure{Name: f.tenant.Name, Reason: f.reason}
	if err := p.tx.AddStrike(template.ID, strike, f.kind != wire.FailedGate); err != nil {
		return err
	}
	if out, err := p.struckOut(template); err != nil {
		return err
	} else if !out && !f.canary {
		p.Verdicts = append(p.Verdicts, Verdict{
			Ref: wire.TenantRef(f.tenant.Name), Version: f.tenant.Number, Reason: f.reason,
			Outcome: "left with the earlier version of template " + template.Name,
		})
		return nil
	}
	if f.reason = "tenant " + f.tenant.Name + ": " + f.reason; !f.canary {
		f.state = wire.RolledBack
	}
	return p.failTemplate(template, f)
}

func (p *Pass) struckOut(template store.Version) (bool, error) {
	all, severe, err := p.tx.CountStrikes(template.ID)
	members, counted := p.members[template.ID]
	if !counted && err == nil {
		members, err = p.tx.CountMembers(template.Name, 0, store.Newest)
		p.members[template.ID] = members
	}
	return severe >= fewStrikes || all >= max(fewStrikes, members/strikeShare) || 2*all >= members, err
}

func (p *Pass) failTemplate(template store.Version, f failure) error {
	failed, err := p.condemn(template.Ref, template.ID-1, template.ID, f, string(f.state))
	if err != nil {
		return err
	}
	if err := p.recall(template.ID); err != nil {
		return err
	}
	if err := p.tx.Withdraw(template.Name, template.ID); err != nil {
		return err
	}
	head, err := p.tx.Head(template.Ref)
	if err != nil || head.VersionID != template.ID {
		return err
	}
	delete(p.sweeps, template.Name)
	p.failedHeads = append(p.failedHeads, failed)
	return p.tx.RemoveSweep(template.Name)
}
