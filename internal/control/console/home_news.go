package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The figures for the fleet's traffic are over flowOver. Nodes take up to flowLag to send theirs.
	flowOver, flowLag = time.Minute, 3 * time.Second
	// homeListed bounds each of the page's lists.
	homeListed = 4
)

// fleetFlow is the fleet's traffic in the last flowOver, and its course over a longer time.
type fleetFlow struct {
	Requests uint64
	// Rate is by the second, and Failing the share of 5xx. P95 is that of the latest step with requests.
	Rate, Failing float64
	P95           time.Duration
	// These are the points of lines in a box of 100 by 20.
	Rates, Failures, Latencies string
}

func flowOf(traffic *wire.Traffic) *fleetFlow {
	flow, step := new(fleetFlow), float64(traffic.StepSeconds)
	var (
		rates, failures, latencies []float64
		failed                     uint64
		span                       float64
	)
	for _, p := range traffic.Points {
		// All is left out that came before the first request, or has yet to arrive in full.
		ended, errors := traffic.Until.Sub(p.Time).Seconds()-step, p.Edge5xx+p.Origin5xx
		if len(rates) == 0 && p.Requests == 0 || ended < flowLag.Seconds() {
			continue
		}
		if rates, failures = append(rates, float64(p.Requests)), append(failures, float64(errors)); p.Requests > 0 {
			latencies = append(latencies, p.P95MS)
		}
		if ended >= (flowOver + flowLag).Seconds() {
			continue
		}
		if flow.Requests, failed, span = flow.Requests+p.Requests, failed+errors, span+step; p.Requests > 0 {
			flow.P95 = time.Duration(p.P95MS * float64(time.Millisecond))
		}
	}
	flow.Rate, flow.Failing = float64(flow.Requests)/max(span, 1), ratio(failed, flow.Requests)
	flow.Rates, flow.Failures, flow.Latencies = sparkline(rates), sparkline(failures), sparkline(latencies)
	return flow
}

func sparkline(values []float64) string {
	if len(values) < 2 || slices.Max(values) == 0 {
		return ""
	}
	var points strings.Builder
	highest := slices.Max(values)
	for i, value := range values {
		fmt.Fprintf(&points, "%.1f,%.1f ", 100*float64(i)/float64(len(values)-1), 19-18*value/highest)
	}
	return points.String()
}

// shortlist is the first few of some things.
type shortlist[T any] struct {
	Items []T
	// More counts the rest.
	More int
}

func shortlistOf[T any](first []T, total int) shortlist[T] {
	first = first[:min(len(first), homeListed)]
	return shortlist[T]{first, max(total-len(first), 0)}
}

// OpenIncidents are those that have not ended or, of very many, the most pressing.
func (h *home) OpenIncidents() []wire.Incident {
	return slices.DeleteFunc(slices.Clone(h.Status.Incidents), func(i wire.Incident) bool { return !i.Open() })
}

// Incidents are the open ones or, with none, the latest of the last hour: whoever was
// paged may come after the end.
func (h *home) Incidents() shortlist[incidentRow] {
	incidents := h.OpenIncidents()
	if len(incidents) == 0 {
		incidents = slices.DeleteFunc(slices.Clone(h.Status.Incidents), func(i wire.Incident) bool { return time.Since(i.Ended) > time.Hour })
	}
	// What an operator did, or a tenant's growth, is the least news.
	order := func(r incidentRow) int {
		return slices.Index([]bool{r.State == wire.Investigating, r.Kind != wire.ByOperator && r.Kind != wire.HeavyLoad, true}, true)
	}
	rows := incidentRows(incidents)
	slices.SortStableFunc(rows, func(a, b incidentRow) int { return order(a) - order(b) })
	list, shown := shortlistOf(rows, 0), 0
	for _, row := range list.Items {
		shown += 1 + len(row.Alike)
	}
	list.More = max(h.Status.OpenIncidents-shown, 0)
	return list
}

// heldTenant is one that is served in cells. Reason is set where an operator holds it.
type heldTenant struct {
	wire.TenantApart
	Reason string
}

// Held lists the tenants in cells.
func (h *home) Held() shortlist[heldTenant] {
	var all []heldTenant
	reasons := map[string]string{}
	for _, held := range h.Status.Held {
		reasons[held.Tenant] = held.Reason
	}
	for _, apart := range h.Picture.Apart {
		all = append(all, heldTenant{apart, reasons[apart.Tenant]})
		delete(reasons, apart.Tenant)
	}
	for _, held := range h.Status.Held {
		if reason, unlisted := reasons[held.Tenant]; unlisted {
			all = append(all, heldTenant{wire.TenantApart{Tenant: held.Tenant, State: wire.Quarantined}, reason})
		}
	}
	return shortlistOf(all, max(len(all), len(h.Picture.Apart)+h.Picture.MoreApart))
}

// Rolling lists the changes under way.
func (h *home) Rolling() shortlist[wire.Rollout] {
	return shortlistOf(h.Status.Rollouts, h.Status.Rolling)
}

// Failed lists the latest changes that failed.
func (h *home) Failed() shortlist[wire.Rollout] { return shortlistOf(h.Status.Failed, 0) }

// Certificates lists the domains in trouble.
func (h *home) Certificates() (list shortlist[wire.Domain]) {
	if status := h.Status.Certificates; status != nil {
		return shortlistOf(status.Troubled, status.InTrouble)
	}
	return list
}

// Files lists the problems of followed files.
func (h *home) Files() shortlist[string] {
	return shortlistOf(h.Status.FileProblems, h.Status.FilesWithProblems)
}

// Stage says where a change under way is.
func (*home) Stage(r wire.Rollout) string {
	for _, stage := range r.Stages {
		if stage.State != wire.StagePassed {
			return fmt.Sprintf("Stage %d: %s", stage.Stage, stage.State)
		}
	}
	return ""
}
