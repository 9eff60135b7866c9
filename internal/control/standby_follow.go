package control

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/tenure"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// follow takes the next changes to what the stages serve, and reports whether that was all.
func (a *ageing) follow() (caughtUp bool, err error) {
	head := a.tx.Counters().LastSeq
	upTo := min(head, a.state.Followed+followWindow)
	changed, err := a.tx.Tenancies(a.state.Followed, upTo, ageingBatch)
	if len(changed) == ageingBatch {
		upTo = changed[ageingBatch-1].Seq
	}
	for i := 0; i < len(changed) && err == nil; i++ {
		err = a.followTenant(changed[i])
	}
	a.state.Followed = upTo
	return upTo == head, err
}

func (a *ageing) followTenant(t store.Tenancy) error {
	before, err := a.tx.Tenures(t.Name)
	if err != nil {
		return err
	}
	after, err := a.extend(slices.Clone(before), t)
	if err != nil {
		return err
	}
	after = a.rule(wire.MaxStandby).Prune(after, a.at)
	if err := a.tx.ReplaceTenures(t.Name, before, after); err != nil {
		return err
	}
	for _, d := range a.state.Delays {
		row, err := a.tx.Aged(d.Length, t.Name)
		if err == nil {
			err = a.review(row, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// extend brings a tenant's tenures up to what the stages serve.
func (a *ageing) extend(list []store.Tenure, t store.Tenancy) (_ []store.Tenure, err error) {
	last, next := tenure.Last(list), store.Tenure{Release: t.Release, Removes: !t.Critical}
	if !t.Live {
		next.Release = last.Release
	}
	switch {
	case next.Removes && last.Removes:
		list[len(list)-1].Release = next.Release
	case next.Removes:
		list = tenure.Begin(list, next, false, a.at)
	// A quarantine ends a tenure, so that the release starts to age again when it is lifted.
	case last.Removes, last.Release != next.Release, last.Ended != 0 && !t.Quarantined:
		var rollback bool
		if next.Digest, rollback, err = a.describe(next.Release, last.Release); err != nil {
			return nil, err
		}
		list = tenure.Begin(list, next, rollback, a.at)
	}
	if current := &list[len(list)-1]; t.Quarantined && t.Critical && current.Ended == 0 {
		current.Ended, current.Undone = a.at, a.at
	}
	return list, nil
}

// describe returns the digest of a release's content, and whether a rollback or a restore
// has brought it in place of another.
func (a *ageing) describe(r, replaced store.Release) (digest string, rollback bool, err error) {
	if r.Version != replaced.Version {
		replaced.Template = r.Template // it may be another template's
	}
	for _, part := range [][2]uint64{{r.Version, replaced.Version}, {r.Template, replaced.Template}} {
		if part[0] == 0 {
			continue
		}
		v, err := a.tx.Version(part[0])
		if err != nil {
			return "", false, err
		}
		body, err := a.tx.Body(v.Ref, v.ID)
		if err != nil {
			return "", false, err
		}
		digest += digestOf(string(body))
		rollback = rollback || part[0] < part[1] || part[0] > part[1] && v.Note != ""
	}
	return digest, rollback, nil
}

// review brings what one delay serves of a tenant up to date, and logs it if its entry has changed.
func (a *ageing) review(row store.Aged, tenures []store.Tenure) error {
	rule, was, last := a.rule(row.Delay), row, tenure.Last(tenures)
	aged, next := rule.Choose(tenures, a.at)
	if row.Due, row.Present = 0, last.Release; next.ID != 0 {
		row.Due = rule.Due(next)
	}
	if aged.ID > row.Tenure {
		if row.Tenure, row.Release, row.Unsure = aged.ID, aged.Release, false; aged.Removes {
			row.Release = store.Release{}
		}
	}
	if row.Tenure != 0 && !row.Unsure {
		if err := a.restate(&row, was, !last.Removes); err != nil {
			return err
		}
	}
	if !maps.Equal(row.Hosts, was.Hosts) || !slices.Equal(row.Wanted, was.Wanted) {
		a.state.Revision = a.tx.Stir()
	}
	return a.tx.SaveAged(&row, was.Listed)
}

// restate gives a row all that follows from its releases.
func (a *ageing) restate(row *store.Aged, was store.Aged, critical bool) error {
	row.Barred, row.Listed, row.Hosts, row.Wanted = "", nil, nil, nil
	page := &feedPage{service: a.Service, tx: a.tx, Feed: wire.Feed{Templates: map[string]json.RawMessage{}}}
	made, err := page.agedEntry(row)
	if err != nil {
		return err
	}
	text, err := json.Marshal(made.Entry)
	if err != nil {
		return err
	}
	if row.Digest = digestOf(string(text)); row.Digest != was.Digest {
		row.Seq = a.tx.Stir()
	}
	if row.Release != was.Release {
		row.Chosen = row.Seq
	}
	row.Barred, row.Listed, row.Hosts = made.barred, made.listed, map[string]uint64{}
	for _, host := range without(slices.Clone(made.listed), made.Withheld) {
		if row.Hosts[host] = was.Hosts[host]; was.Hosts[host] == 0 {
			row.Hosts[host], a.state.Delay(row.Delay).Gained = row.Seq, row.Seq
		}
	}
	if critical {
		row.Wanted = made.wanted
	}
	return nil
}
