package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// listRows is the length of a page of a list.
	listRows = 25
	// openRows is more, since one cause opens an incident on every node.
	openRows = 500
	// leadUp is how long before an incident a change to its tenant is shown with it.
	leadUp = time.Hour
	// nodesWait is how long a quarantine, a release or a purge waits for the nodes to confirm it.
	nodesWait = 5 * time.Second
)

func (c *Console) incidentRoutes() {
	c.page(prefix+"incidents", page{view: "incidents", title: "Incidents", section: "incidents", every: 2 * time.Second, load: loadIncidents})
	c.page(prefix+"incidents/{id}", page{view: "incident", section: "incidents", every: 2 * time.Second, load: loadIncident})
	c.post(prefix+"tenants/{name}/quarantine", maxFormBytes, func(v *visit) error {
		return v.overridden(v.api.Quarantine(v.ctx, v.r.PathValue("name"), v.r.PostForm.Get("reason"), nodesWait))
	})
	c.post(prefix+"tenants/{name}/release", maxFormBytes, func(v *visit) error {
		return v.overridden(v.api.Release(v.ctx, v.r.PathValue("name"), nodesWait))
	})
}

func incidentPath(id string) string { return prefix + "incidents/" + url.PathEscape(id) }

// overridden says how a quarantine or a release went, on the page that it was asked from.
func (v *visit) overridden(o *wire.Override, err error) error {
	if err != nil {
		return err
	}
	state := "released"
	if o.Quarantined {
		state = "quarantined"
	}
	notice := fmt.Sprintf("%s is %s on %s.", o.Tenant, state, count(len(o.Confirmed), "node"))
	if late := slices.Concat(o.Unconfirmed, o.Down); len(late) > 0 {
		notice += fmt.Sprintf(" Still to confirm it: %s.", strings.Join(late, ", "))
	}
	return v.done(v.r.PostForm.Get("back"), notice)
}

type incidentList struct {
	Open, Ended *wire.IncidentPage
	Held        []wire.HeldTenant
}

func loadIncidents(v *visit) (_ any, err error) {
	var list incidentList
	asked := v.r.URL.Query()
	query := wire.IncidentQuery{Tenant: strings.TrimSpace(asked.Get("tenant")), Node: strings.TrimSpace(asked.Get("node"))}
	query.Open, query.After, query.Limit = new(true), asked.Get("open_after"), openRows
	if list.Open, err = v.api.Incidents(v.ctx, query); err != nil {
		return nil, err
	}
	query.Open, query.After, query.Limit = new(false), asked.Get("after"), listRows
	if list.Ended, err = v.api.Incidents(v.ctx, query); err != nil || v.who.Scope == wire.ScopeTenant {
		return list, err
	}
	status, err := v.api.Status(v.ctx)
	if err != nil {
		return nil, err
	}
	list.Held = slices.DeleteFunc(status.Held, func(h wire.HeldTenant) bool { return query.Tenant != "" && h.Tenant != query.Tenant })
	return list, nil
}

// incidentRow is an incident, and those on other nodes that say the same of its tenant.
type incidentRow struct {
	wire.Incident
	Alike []wire.Incident
}

// incidentRows takes incidents that are newest first. Each row is led by the one that began first.
func incidentRows(incidents []wire.Incident) (rows []incidentRow) {
	for _, i := range incidents {
		at := slices.IndexFunc(rows, func(r incidentRow) bool {
			return i.Tenant != "" && r.Tenant == i.Tenant && r.Kind == i.Kind && r.State == i.State && r.Summary == i.Summary &&
				r.Started.Sub(i.Started) < time.Minute && r.Node != i.Node &&
				!slices.ContainsFunc(r.Alike, func(other wire.Incident) bool { return other.Node == i.Node })
		})
		if at < 0 {
			rows = append(rows, incidentRow{Incident: i})
		} else {
			rows[at] = incidentRow{i, append(rows[at].Alike, rows[at].Incident)}
		}
	}
	return rows
}

// incidentStory is one incident, with all that bears on it.
type incidentStory struct {
	*wire.Incident
	Timeline []moment
	// Standing is its tenant's, if it has one.
	Standing *wire.DocumentStanding
	// Related are its tenant's other incidents.
	Related []wire.Incident
	Impact  *impact
}

// moment is an entry of a timeline: evidence, or what someone did to the tenant.
type moment struct {
	wire.Evidence
	Actor string
	// Offset is from the incident's start.
	Offset string
}

func loadIncident(v *visit) (any, error) {
	incident, err := v.api.Incident(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	v.title = incidentKind(incident.Kind) + " on " + incident.Node
	story := incidentStory{Incident: incident}
	var changes []wire.AuditEntry
	if incident.Tenant != "" {
		if changes, err = story.loadTenant(v); err != nil {
			return nil, err
		}
	}
	story.Timeline = timeline(incident, changes)
	if v.who.Scope != wire.ScopeTenant {
		story.Impact = loadImpact(v, incident)
	}
	return story, nil
}

// loadTenant returns the latest entries about the tenant in the audit log.
func (s *incidentStory) loadTenant(v *visit) (_ []wire.AuditEntry, err error) {
	const relatedShown = 10
	if s.Standing, err = v.api.Standing(v.ctx, wire.TenantRef(s.Tenant)); err != nil && problemOf(err).Status >= http.StatusInternalServerError {
		return nil, err
	}
	related, err := v.api.Incidents(v.ctx, wire.IncidentQuery{Tenant: s.Tenant, Limit: relatedShown})
	if err != nil {
		return nil, err
	}
	s.Related = slices.DeleteFunc(related.Items, func(i wire.Incident) bool { return i.ID == s.ID })
	audit, err := v.api.Audit(v.ctx, s.Tenant, "", listRows)
	if err != nil {
		return nil, err
	}
	return audit.Items, nil
}

// timeline merges an incident's evidence with the changes during it, and the last few before.
func timeline(incident *wire.Incident, changes []wire.AuditEntry) (moments []moment) {
	for _, e := range incident.Evidence {
		moments = append(moments, moment{Evidence: e})
	}
	earlier := 3
	for _, c := range changes {
		if c.Time.Before(incident.Started) {
			earlier--
		}
		if earlier >= 0 && c.Time.After(incident.Started.Add(-leadUp)) && (incident.Open() || !c.Time.After(incident.Ended)) {
			detail := strings.TrimSuffix(c.Action+" "+c.Target+": "+c.Detail, ": ")
			moments = append(moments, moment{Evidence: wire.Evidence{Time: c.Time, Detail: detail}, Actor: c.Actor})
		}
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.Time.Compare(b.Time) })
	for i := range moments {
		switch offset := moments[i].Time.Sub(incident.Started).Round(time.Millisecond); {
		case offset < 0:
			moments[i].Offset = duration(-offset) + " before"
		case offset > 0:
			moments[i].Offset = "+" + duration(offset)
		default:
			moments[i].Offset = "start"
		}
	}
	return moments
}

// Lasted returns how long an incident that has ended took.
func (s incidentStory) Lasted() time.Duration { return s.Ended.Sub(s.Started) }

// Quarantines reports whether the incident keeps its tenant in a cell as a culprit.
func (s incidentStory) Quarantines() bool { return quarantines(s.Incident) }

func quarantines(i *wire.Incident) bool {
	return i.Open() && i.State == wire.Contained && i.Tenant != "" && i.Kind != wire.FeatureOff && i.Kind != wire.HeavyLoad
}

// Suspects are those of an incident that has named nobody, the latest first.
func (s incidentStory) Suspects() (names []string) {
	for _, e := range slices.Backward(s.Evidence) {
		for _, name := range e.Suspects {
			if s.Tenant == "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func incidentKind(kind wire.IncidentKind) string {
	return cmp.Or(map[wire.IncidentKind]string{
		wire.Crash: "Crash", wire.Hang: "Hang", wire.Killed: "Killed process", wire.Frozen: "Frozen process",
		wire.CPUBurn: "CPU burn", wire.MemoryGrowth: "Memory leak", wire.HandshakeFlood: "Handshake flood", wire.HeavyLoad: "Heavy load",
		wire.ByOperator: "Operator's hold", wire.BadRelease: "Bad release", wire.FeatureOff: "Feature off",
	}[kind], string(kind))
}
