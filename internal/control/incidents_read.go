package control

import (
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A status has up to statusOpen open incidents, and statusEnded others.
const (
	statusOpen  = 100
	statusEnded = 10
)

// Incidents returns a page of those that the actor may see. local are those of this
// machine's node, as they are now: its report may still be on its way.
func (s *Service) Incidents(ctx context.Context, q wire.IncidentQuery, local []wire.Incident) (page wire.IncidentPage, err error) {
	actor := ActorOf(ctx)
	if q.Tenant == "" {
		q.Tenant = actor.Tenant
	}
	if refusal := actor.MayReach(wire.TenantRef(q.Tenant), "query.tenant"); refusal != nil {
		return page, refusal
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		page, err = incidentPage(tx, q, local)
		return err
	})
	for i := 0; i < len(page.Items) && actor.Tenant != ""; i++ {
		page.Items[i] = page.Items[i].ForTenant()
	}
	return page, err
}

func incidentPage(tx *store.Tx, q wire.IncidentQuery, local []wire.Incident) (wire.IncidentPage, error) {
	stored, err := tx.Incidents(q, q.Size()+1+len(local))
	all := slices.Clone(local)
	for i := range stored {
		if at := indexOfIncident(local, stored[i].ID); at < 0 {
			all = append(all, stored[i].View())
		} else if stored[i].Revision > local[at].Revision {
			all[at] = stored[i].View()
		}
	}
	return q.Page(all), err
}

func indexOfIncident(list []wire.Incident, id string) int {
	return slices.IndexFunc(list, func(i wire.Incident) bool { return i.ID == id })
}

// Incident is Incidents for one.
func (s *Service) Incident(ctx context.Context, id string, local []wire.Incident) (incident wire.Incident, err error) {
	if at := indexOfIncident(local, id); at >= 0 {
		incident = local[at]
	} else {
		err = s.store.Read(ctx, func(tx *store.Tx) error {
			stored, err := tx.Incident(id)
			incident = stored.View()
			return err
		})
	}
	switch own := ActorOf(ctx).Tenant; {
	case err != nil:
		return incident, err
	case incident.ID == "" || own != "" && own != incident.Tenant:
		return wire.Incident{}, refuse(NotFound, "", "there is no such incident; `bulkhead incidents` lists them")
	case own != "":
		return incident.ForTenant(), nil
	}
	return incident, nil
}

// AddContainment completes a status with its incidents and holds. local is as for Incidents.
func (s *Service) AddContainment(ctx context.Context, status *wire.Status, local []wire.Incident) error {
	return s.store.Read(ctx, func(tx *store.Tx) error {
		open, err := incidentPage(tx, wire.IncidentQuery{Open: new(true), Limit: statusOpen}, local)
		if err != nil {
			return err
		}
		ended, err := incidentPage(tx, wire.IncidentQuery{Open: new(false), Limit: statusEnded}, local)
		if err != nil {
			return err
		}
		if open.Next == "" {
			status.OpenIncidents = len(open.Items)
		} else if open.Items, err = pressingIncidents(tx); err != nil {
			return err
		}
		status.Incidents = append(append([]wire.Incident{}, open.Items...), ended.Items...)
		holds, err := tx.Holds()
		for _, m := range holds {
			status.Held = append(status.Held, wire.HeldTenant{Tenant: m.Tenant, Reason: m.Reason, Since: m.Created})
		}
		return err
	})
}

// pressingIncidents are a status's open ones, where it cannot have them all.
func pressingIncidents(tx *store.Tx) (views []wire.Incident, err error) {
	stored, err := tx.PressingIncidents(statusOpen)
	for i := range stored {
		views = append(views, stored[i].View())
	}
	return views, err
}
