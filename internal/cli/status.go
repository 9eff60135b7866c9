package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type statusCommand struct {
	Tenant string `arg:"" optional:"" help:"Show this tenant's certificates and recent errors instead."`
	apiFlags
}

type edgeStatus struct {
	*wire.Status
	// Node is nil where the API's address is not also a node's.
	Node *wire.Node `json:"node,omitempty"`
}

type tenantStatus struct {
	Tenant  string           `json:"tenant"`
	Domains []wire.Domain    `json:"domains"`
	Errors  []wire.EdgeError `json:"errors"`
}

func (c *statusCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	var status interface{ print(*console) }
	if c.Tenant == "" {
		status, err = fetchEdgeStatus(context.Background(), client)
	} else {
		status, err = fetchTenantStatus(context.Background(), client, c.Tenant)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(status)
	}
	status.print(con)
	return nil
}

func fetchEdgeStatus(ctx context.Context, client *wire.Client) (status edgeStatus, err error) {
	if status.Status, err = client.Status(ctx); err != nil {
		return status, err
	}
	if status.Node, err = client.Node(ctx); wire.IsStatus(err, http.StatusNotFound) {
		err = nil
	}
	return status, err
}

func fetchTenantStatus(ctx context.Context, client *wire.Client, name string) (*tenantStatus, error) {
	domains, err := client.Domains(ctx, name)
	if err != nil {
		return nil, err
	}
	status := &tenantStatus{Tenant: name, Domains: domains.Items, Errors: []wire.EdgeError{}}
	list, err := client.Errors(ctx, name)
	if err == nil {
		status.Errors = append(status.Errors, list.Items...)
	} else if !wire.IsStatus(err, http.StatusNotFound) { // Only a node keeps errors.
		return nil, err
	}
	return status, nil
}

func (s edgeStatus) print(con *console) {
	con.printf("%s, %s, %s; %s under way", count(s.Tenants, "tenant"), count(s.Templates, "template"),
		count(s.Domains, "domain"), count(s.Rolling, "rollout"))
	if !s.Settled {
		con.printf("The first pass over the tenant files has not ended.")
	}
	if s.FilesWithProblems > 0 {
		con.printf("Problems in %s; the last good versions serve on:", count(s.FilesWithProblems, "file"))
	}
	for _, line := range s.FileProblems {
		con.printf("  %s", line)
	}
	if len(s.Nodes) == 0 {
		con.printf("No node has reported yet, so no change can become live.")
	}
	section(con, s.Rollouts, "ROLLOUT\tOF\tVERSION\tSTARTED", func(r wire.Rollout) []any {
		return []any{r.ID, string(r.Kind) + " " + r.Name, r.Version, humanize.Time(r.Created)}
	})
	section(con, s.Nodes, "NODE\tBEHIND\tREPORTED", func(n wire.NodeStatus) []any {
		return []any{n.Name, count(int(n.Behind), "change"), humanize.Time(n.Reported)}
	})
	if s.Node == nil {
		return
	}
	state := "ready"
	if !s.Node.Ready {
		state = "not ready"
	}
	con.printf("")
	con.printf("Node %s is %s: HTTP on %s, HTTPS on %s, %s in shards of %d",
		s.Node.Name, state, s.Node.HTTP, s.Node.HTTPS, count(s.Node.Workers, "worker"), s.Node.ShardSize)
	section(con, s.Node.Processes, "ROLE\tINDEX\tPID\tSTATE\tRESTARTS", func(p wire.Process) []any {
		return []any{p.Role, p.Index, p.PID, p.State, p.Restarts}
	})
}

func (s *tenantStatus) print(con *console) {
	con.printf("Tenant %s: %s, %s", s.Tenant, count(len(s.Domains), "domain"), count(len(s.Errors), "recent error"))
	section(con, s.Domains, "DOMAIN\tCERTIFICATE\tSOURCE\tEXPIRES\tNOTE", func(d wire.Domain) []any {
		c, expires := d.Certificate, ""
		if !c.Expires.IsZero() {
			expires = c.Expires.Format(time.DateOnly)
		}
		return []any{d.Host, c.State, c.Source, expires, c.LastError}
	})
	section(con, s.Errors, "WHEN\tSTATUS\tREQUEST\tCAUSE\tORIGIN\tTOOK\tREQUEST ID\tDETAIL", func(e wire.EdgeError) []any {
		took := strconv.FormatFloat(e.TotalMS, 'f', 1, 64) + " ms"
		return []any{humanize.Time(e.Time), e.Status, e.Method + " " + e.Path, e.Cause, e.Origin, took, e.RequestID, e.Detail}
	})
}

// section writes an empty line and a table of the items, unless there are none.
// Tabs separate the headings.
func section[T any](con *console, items []T, headings string, cells func(T) []any) {
	if len(items) == 0 {
		return
	}
	rows := [][]string{strings.Split(headings, "\t")}
	for _, item := range items {
		var row []string
		for _, cell := range cells(item) {
			row = append(row, fmt.Sprint(cell))
		}
		rows = append(rows, row)
	}
	con.printf("")
	con.table(rows)
}
