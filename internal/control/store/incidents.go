package store

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Incident is an incident as its node last gave it.
type Incident struct {
	wire.Incident
	// Lapsed is when control ended it because its node had lost it, or zero.
	Lapsed time.Time
}

// View returns the incident as it is shown.
func (i *Incident) View() wire.Incident {
	view := i.Incident
	if i.Lapsed.IsZero() {
		return view
	}
	if view.State = wire.Resolved; i.State == wire.Investigating {
		view.State = wire.NoCulprit
	}
	view.Summary = "no longer reported: " + view.Summary
	view.Updated, view.Ended, view.Blocks = i.Lapsed, i.Lapsed, nil
	view.Evidence = append(view.Evidence[:len(view.Evidence):len(view.Evidence)],
		wire.Evidence{Time: i.Lapsed, Node: i.Node, Detail: "control closed it, since the node no longer reports it"})
	return view
}

func (tx *Tx) incidents(where string, args ...any) (list []Incident, err error) {
	var (
		body   string
		ended  int64
		lapsed bool
	)
	err = tx.rows(`SELECT body, ended, lapsed FROM incidents WHERE `+where, args, []any{&body, &ended, &lapsed}, func() error {
		var i Incident
		if lapsed {
			i.Lapsed = time.UnixMilli(ended).UTC()
		}
		err := json.Unmarshal([]byte(body), &i.Incident)
		list = append(list, i)
		return err
	})
	return list, err
}

// Incident returns an incident. Its ID is empty where there is none.
func (tx *Tx) Incident(id string) (Incident, error) { return first(tx.incidents(`id = $1`, id)) }

// Incidents lists up to limit of those that a query selects, newest first.
func (tx *Tx) Incidents(q wire.IncidentQuery, limit int) ([]Incident, error) {
	where, args := `TRUE`, []any{limit}
	for _, test := range [][2]string{{"tenant =", q.Tenant}, {"node =", q.Node}, {"state =", string(q.State)}, {"place <", q.After}} {
		if test[1] != "" {
			args = append(args, test[1])
			where += ` AND ` + test[0] + ` $` + strconv.Itoa(len(args))
		}
	}
	if q.Open != nil && *q.Open {
		where += ` AND ended = 0`
	} else if q.Open != nil {
		where += ` AND ended <> 0`
	}
	return tx.incidents(where+` ORDER BY place DESC LIMIT $1`, args...)
}

// PressingIncidents lists the limit open ones that matter most, newest first. Those under
// investigation go before others, and those of tenants that the operator holds after. Then
// each tenant's newest goes before any one's second, since one cause opens one on every node.
func (tx *Tx) PressingIncidents(limit int) ([]Incident, error) {
	return tx.incidents(`id IN (SELECT id FROM incidents WHERE ended = 0
		ORDER BY state <> $1, tenant IN (SELECT tenant FROM mandates WHERE hold), ROW_NUMBER() OVER (PARTITION BY tenant ORDER BY place DESC), place DESC
		LIMIT $2) ORDER BY place DESC`, wire.Investigating, limit)
}

// OpenIncidents returns the IDs of those that are open on a node.
func (tx *Tx) OpenIncidents(node string) (ids []string, err error) {
	var id string
	err = tx.rows(`SELECT id FROM incidents WHERE ended = 0 AND node = $1`, []any{node}, []any{&id}, func() error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

// CountOpenIncidents counts those of the whole fleet.
func (tx *Tx) CountOpenIncidents() (count int, err error) {
	_, err = tx.row(`SELECT COUNT(*) FROM incidents WHERE ended = 0`, nil, &count)
	return count, err
}

// SaveIncident adds or replaces an incident.
func (tx *Tx) SaveIncident(i *Incident) error {
	body, err := json.Marshal(i.Incident)
	if err != nil {
		return err
	}
	view, ended := i.View(), int64(0)
	if !view.Open() {
		ended = max(view.Ended.UnixMilli(), 1)
	}
	return tx.exec(`INSERT INTO incidents VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO UPDATE SET place = $2, tenant = $4, state = $5, ended = $6, lapsed = $7, body = $8`,
		i.ID, i.Place(), i.Node, i.Tenant, view.State, ended, !i.Lapsed.IsZero(), string(body))
}

// PruneIncidents removes those that ended before a time, and all but the last keep to end.
func (tx *Tx) PruneIncidents(before time.Time, keep int) error {
	var surplus int64
	if _, err := tx.row(`SELECT ended FROM incidents WHERE ended > 0 ORDER BY ended DESC LIMIT 1 OFFSET $1`, []any{keep}, &surplus); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM incidents WHERE ended > 0 AND ended <= $1`, max(before.UnixMilli(), surplus))
}
