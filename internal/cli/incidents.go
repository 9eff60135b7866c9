package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type incidentsCommand struct {
	ID     string `arg:"" optional:"" help:"Show this incident, with its evidence."`
	Tenant string `placeholder:"TENANT" help:"List only those that name this tenant."`
	Node   string `placeholder:"NODE" help:"List only this node's."`
	Open   bool   `help:"List only those that have not ended."`
	Limit  int    `default:"100" placeholder:"N" help:"How many of the latest to list; 0 for all (default ${default})."`
	apiFlags
}

func (c *incidentsCommand) Validate() error {
	if c.Limit < 0 {
		return errors.New("--limit is negative; give a number of incidents, or 0 for all")
	}
	return nil
}

func (c *incidentsCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	if c.ID != "" {
		return c.showOne(con, client)
	}
	query, all := wire.IncidentQuery{Tenant: c.Tenant, Node: c.Node, Limit: wire.MaxPageItems}, wire.IncidentPage{Items: []wire.Incident{}}
	if c.Open {
		query.Open = &c.Open
	}
	for more := true; more; more = all.Next != "" && len(all.Items) != c.Limit {
		if query.After = all.Next; c.Limit > 0 {
			query.Limit = min(wire.MaxPageItems, c.Limit-len(all.Items))
		}
		page, err := client.Incidents(context.Background(), query)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	if c.JSON {
		return con.json(all)
	}
	if con.table(incidentRows(all.Items)); all.Next != "" {
		con.warnf("There are older incidents; raise --limit to see them.")
	}
	return nil
}

func (c *incidentsCommand) showOne(con *console, client *wire.Client) error {
	incident, err := client.Incident(context.Background(), c.ID)
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(incident)
	}
	printIncident(con, incident)
	return nil
}

func incidentRows(incidents []wire.Incident) [][]string {
	rows := [][]string{{"INCIDENT", "STARTED", "NODE", "KIND", "STATE", "TENANT", "SUMMARY"}}
	for _, i := range incidents {
		rows = append(rows, []string{i.ID, humanize.Time(i.Started), i.Node, string(i.Kind), string(i.State), i.Tenant, i.Summary})
	}
	return rows
}

func printIncident(con *console, i *wire.Incident) {
	con.printf("Incident %s on node %s (%s): %s", i.ID, i.Node, joinPresent(", ", string(i.Kind), string(i.State), when(i.Tenant != "", "tenant "+i.Tenant)), i.Summary)
	for _, block := range i.Blocks {
		con.printf("  Blocked: %s", block)
	}
	for _, e := range i.Evidence {
		con.printf("  %s  %s: %s%s", e.Time.UTC().Format("2006-01-02T15:04:05.000Z"), joinPresent(" ", e.Node, e.Process), e.Detail,
			when(len(e.Suspects) > 0, " (suspects: "+strings.Join(e.Suspects, ", ")+")"))
	}
}

// containment is one tenant in cells, for one cause.
type containment struct {
	Tenant string        `json:"tenant"`
	State  wire.Standing `json:"state"`
	Nodes  []string      `json:"nodes"`
	Since  time.Time     `json:"since"`
	Why    string        `json:"why"`
	Blocks []string      `json:"blocks,omitempty"`
}

// containments says who is quarantined or expanded, by the open incidents and the operator's holds.
func containments(incidents []wire.Incident, held []wire.HeldTenant) []containment {
	list := []containment{}
	find := func(tenant string, state wire.Standing, why string) *containment {
		at := slices.IndexFunc(list, func(c containment) bool { return c.Tenant == tenant && c.State == state })
		if at < 0 {
			at, list = len(list), append(list, containment{Tenant: tenant, State: state, Nodes: []string{}, Why: why})
		}
		return &list[at]
	}
	for _, h := range held {
		find(h.Tenant, wire.Quarantined, h.Reason).Since = h.Since
	}
	for _, i := range incidents {
		if !i.Open() || i.State != wire.Contained || i.Tenant == "" || i.Kind == wire.FeatureOff {
			continue
		}
		state := wire.Quarantined
		if i.Kind == wire.HeavyLoad {
			state = wire.Expanded
		}
		c := find(i.Tenant, state, i.Summary)
		if c.Since.IsZero() || i.Started.Before(c.Since) {
			c.Since = i.Started
		}
		c.Nodes = slices.Compact(slices.Sorted(slices.Values(append(c.Nodes, i.Node))))
		c.Blocks = slices.Compact(slices.Sorted(slices.Values(append(c.Blocks, i.Blocks...))))
	}
	return list
}

func printContainments(con *console, list []containment) {
	section(con, list, "TENANT\tIS\tON\tSINCE\tBLOCKED\tWHY", func(c containment) []any {
		return []any{c.Tenant, c.State, strings.Join(c.Nodes, ", "), humanize.Time(c.Since), strings.Join(c.Blocks, "; "), c.Why}
	})
}

// latestIncidents returns a tenant's, or with "" all: the open ones, and then a few that have ended.
func latestIncidents(ctx context.Context, client *wire.Client, tenant string, ended int) ([]wire.Incident, error) {
	list := []wire.Incident{}
	for _, query := range []wire.IncidentQuery{{Tenant: tenant, Open: new(true)}, {Tenant: tenant, Open: new(false), Limit: ended}} {
		page, err := client.Incidents(ctx, query)
		if wire.IsStatus(err, http.StatusNotFound) {
			break // an earlier release
		} else if err != nil {
			return nil, err
		}
		list = append(list, page.Items...)
	}
	return list, nil
}
