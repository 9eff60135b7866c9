package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type statusCommand struct {
	Tenant string `arg:"" optional:"" help:"Show this tenant's latest rollout, certificates, incidents and recent errors instead."`
	apiFlags
}

type edgeStatus struct {
	// Status is nil at a node's own address.
	*wire.Status
	// Node is nil where the API's address is not also a node's.
	Node *wire.Node `json:"node,omitempty"`
	// Contained and Incidents are the fleet's or, at a node's own address, that node's.
	Contained []containment   `json:"contained"`
	Incidents []wire.Incident `json:"incidents"`
}

type tenantStatus struct {
	Tenant  string           `json:"tenant"`
	Domains []wire.Domain    `json:"domains"`
	Errors  []wire.EdgeError `json:"errors"`
	// Missing are the nodes whose errors could not be had.
	Missing []wire.TailNode `json:"missing,omitempty"`
	// Serving is the version that all stages serve, and Rollout that of the newest.
	Serving     uint64            `json:"serving,omitempty"`
	Quarantined bool              `json:"quarantined,omitempty"`
	Rollout     *wire.Rollout     `json:"rollout,omitempty"`
	Contained   []containment     `json:"contained"`
	Incidents   []wire.Incident   `json:"incidents"`
	Standby     *wire.StandbyList `json:"standby,omitempty"`

	nodeOnly bool
}

// Besides the open incidents, a status shows this many that have ended.
const (
	endedOfNode   = 10
	endedOfTenant = 5
)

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
	if status.Status, err = client.Status(ctx); err != nil && !wire.IsStatus(err, http.StatusNotFound) {
		return status, err
	}
	if status.Node, err = client.Node(ctx); status.Status != nil && wire.IsStatus(err, http.StatusNotFound) {
		err = nil
	}
	var held []wire.HeldTenant
	if status.Status != nil {
		status.Incidents, held = append([]wire.Incident{}, status.Status.Incidents...), status.Held
	} else if err == nil {
		status.Incidents, err = latestIncidents(ctx, client, "", endedOfNode)
	}
	status.Contained = containments(status.Incidents, held)
	return status, err
}

func fetchTenantStatus(ctx context.Context, client *wire.Client, name string) (*tenantStatus, error) {
	status := &tenantStatus{Tenant: name, Domains: []wire.Domain{}, Errors: []wire.EdgeError{}}
	// A node has only its errors, and a control of an earlier release all but those.
	list, err := client.Errors(ctx, name)
	if err == nil {
		status.Errors, status.Missing = append(status.Errors, list.Items...), list.Missing
	} else if !wire.IsStatus(err, http.StatusNotFound) {
		return nil, err
	}
	if status.Incidents, err = latestIncidents(ctx, client, name, endedOfTenant); err != nil {
		return nil, err
	}
	status.Contained = containments(status.Incidents, nil)
	status.Quarantined = slices.ContainsFunc(status.Contained, func(c containment) bool { return c.State == wire.Quarantined })
	domains, err := client.Domains(ctx, name)
	if status.nodeOnly = list != nil && wire.IsStatus(err, http.StatusNotFound); status.nodeOnly {
		return status, nil
	} else if err != nil {
		return nil, withStandbyRemains(ctx, client, name, err)
	}
	status.Domains = domains.Items
	if status.Standby, err = fetchStandby(ctx, client, name); err != nil {
		return nil, err
	}
	history, err := client.History(ctx, wire.TenantRef(name), "", wire.MaxPageItems)
	if err != nil || len(history.Items) == 0 {
		return status, err
	}
	for _, v := range history.Items {
		if status.Quarantined = status.Quarantined || v.Quarantined; v.Serving {
			status.Serving = v.Version
		}
	}
	status.Rollout, err = client.Rollout(ctx, history.Items[0].Rollout)
	return status, err
}

func (s edgeStatus) print(con *console) {
	if s.Status != nil {
		s.printFleet(con)
	}
	if s.Status != nil && s.Node != nil {
		con.printf("")
	}
	if s.Node != nil {
		s.printNode(con)
	}
	printContainments(con, s.Contained)
	if len(s.Incidents) > 0 {
		con.printf("")
		con.table(incidentRows(s.Incidents))
		con.printf("`bulkhead incidents ID` shows the evidence.")
	}
}

func (s edgeStatus) printFleet(con *console) {
	con.printf("%s, %s, %s; %s under way", count(s.Tenants, "tenant"), count(s.Templates, "template"),
		count(s.Domains, "domain"), count(s.Rolling, "rollout"))
	if c := s.Certificates; c != nil && len(c.States) > 0 {
		con.printf("Certificates: %s%s", describeStates(c.States), when(c.InTrouble > 0, "; "+count(c.InTrouble, "domain")+" in trouble"))
	}
	for _, status := range s.Data {
		con.printf("Platform data, %s: %s", status.Kind, describeData(status))
	}
	if s.OpenIncidents > 0 {
		con.printf("%s open.", count(s.OpenIncidents, "incident"))
	}
	if w := s.Webhook; w != nil && w.Pending+w.Dropped > 0 {
		con.printf("Webhook: %s", joinPresent("; ", count(w.Pending, "event")+" waiting", when(w.Dropped > 0, humanize.Comma(int64(w.Dropped))+" dropped"),
			when(w.Failures > 0, count(w.Failures, "attempt")+" failed: "+w.LastError)))
	}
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
	section(con, s.Rollouts, "ROLLOUT\tOF\tVERSION\tSTARTED\tPROGRESS", func(r wire.Rollout) []any {
		return []any{r.ID, string(r.Kind) + " " + r.Name, r.Version, humanize.Time(r.Created), describeProgress(r)}
	})
	if more := s.Rolling - len(s.Rollouts); more > 0 {
		con.printf("and %s more", humanize.Comma(int64(more)))
	}
	section(con, s.Failed, "FAILED\tOF\tVERSION\tSTARTED\tSTATE\tREASON", func(r wire.Rollout) []any {
		return []any{r.ID, string(r.Kind) + " " + r.Name, r.Version, humanize.Time(r.Created), r.State, r.Reason}
	})
	printDomainTrouble(con, s.Certificates)
	nodes := slices.SortedStableFunc(slices.Values(s.Nodes), func(a, b wire.NodeStatus) int { return a.Stage - b.Stage })
	printNodes(con, nodes)
	for _, n := range nodes {
		if n.State == wire.NodeUnfit {
			con.printf("Node %s is unfit: %s", n.Name, n.Unfit)
		}
		if s.Node == nil || s.Node.Name != n.Name {
			printEgressIPs(con, n.Name, n.EgressIPs)
		}
		if n.Strays > 0 {
			con.printf("Node %s serves %s that control does not know: %s%s; apply or delete each", n.Name, count(n.Strays, "stray tenant"),
				strings.Join(n.StrayNames, ", "), when(n.Strays > len(n.StrayNames), " and more"))
		}
		for _, notice := range n.Notices {
			if s.Node == nil || s.Node.Name != n.Name || !slices.Contains(s.Node.Notices, notice) {
				con.printf("Node %s: %s", n.Name, notice)
			}
		}
	}
	printSteering(con, s.Status)
}

func describeProgress(r wire.Rollout) string {
	return joinPresent("; ", describeStages(r.Stages), when(r.Reason != "", "waiting: "+r.Reason),
		when(r.LeftBehind > 0, count(r.LeftBehind, "tenant")+" left behind"))
}

func (s edgeStatus) printNode(con *console) {
	state := "ready"
	if !s.Node.Ready {
		state = "not ready"
	}
	con.printf("Node %s is %s: HTTP on %s, HTTPS on %s, %s in shards of %d",
		s.Node.Name, state, s.Node.HTTP, s.Node.HTTPS, count(s.Node.Workers, "worker"), s.Node.ShardSize)
	printEgressIPs(con, s.Node.Name, s.Node.EgressIPs)
	if s.Status == nil && s.Node.Version != "" {
		con.printf("It runs version %s. For rollouts and the other nodes, point --admin at control.", s.Node.Version)
	}
	for _, notice := range s.Node.Notices {
		con.printf("Node %s: %s", s.Node.Name, notice)
	}
	printSandboxes(con, s.Node)
	printTunnels(con, s.Node.Tunnels)
	section(con, slices.DeleteFunc(slices.Clone(s.Node.Processes), isSandbox), "ROLE\tINDEX\tPID\tSTATE\tRESTARTS", func(p wire.Process) []any {
		return []any{p.Role, p.Index, p.PID, p.State, p.Restarts}
	})
}

func (s *tenantStatus) print(con *console) {
	con.printf("Tenant %s: %s", s.Tenant, joinPresent(", ", when(!s.nodeOnly, count(len(s.Domains), "domain")), count(len(s.Errors), "recent error")))
	if r := s.Rollout; r != nil {
		switch r.State {
		case wire.Live:
			con.printf("Version %d is live (rollout %s).", r.Version, r.ID)
		case wire.Rolling:
			con.printf("Version %d is rolling (rollout %s): %s", r.Version, r.ID, describeProgress(*r))
		default:
			con.printf("Version %d was %s (rollout %s): %s", r.Version, spoken(r.State), r.ID, r.Reason)
		}
		if s.Serving != 0 && s.Serving != r.Version {
			con.printf("Version %d is the last to have reached every stage.", s.Serving)
		}
	}
	printStandby(con, s.Standby)
	if len(s.Domains) > 1 {
		states := map[wire.CertificateState]int{}
		for _, d := range s.Domains {
			states[d.Certificate.State]++
		}
		con.printf("Certificates: %s", describeStates(states))
	}
	printContainments(con, s.Contained)
	for i := range s.Incidents {
		con.printf("")
		printIncident(con, &s.Incidents[i])
	}
	section(con, s.Domains, "DOMAIN\tCERTIFICATE\tSOURCE\tEXPIRES\tNOTE", func(d wire.Domain) []any {
		c, expires := d.Certificate, ""
		if !c.Expires.IsZero() {
			expires = c.Expires.Format(time.DateOnly)
		}
		return []any{d.Host, c.State, c.Source, expires, cmp.Or(c.LastError, c.Note)}
	})
	section(con, s.Errors, "WHEN\tNODE\tSTATUS\tREQUEST\tCAUSE\tORIGIN\tTOOK\tREQUEST ID\tDETAIL", func(e wire.EdgeError) []any {
		took := strconv.FormatFloat(e.TotalMS, 'f', 1, 64) + " ms"
		return []any{humanize.Time(e.Time), e.Node, e.Status, e.Method + " " + e.Path, e.Cause, e.Origin, took, e.RequestID, e.Detail}
	})
	for _, n := range s.Missing {
		con.printf("Node %s, so its errors are not listed.", n.Absence())
	}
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
