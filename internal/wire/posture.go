package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// postureHold is how long control may take to read every tenant, for the callers ahead too.
const postureHold = 10 * time.Minute

// PostureQuery is the query of GET /v1/posture. An empty field has its default.
type PostureQuery struct {
	Goal           string   `query:"goal" doc:"The largest loss to survive: node, zone, site or fleet. The default is zone."`
	Tenant         string   `query:"tenant" doc:"Checks this tenant alone, and not the fleet."`
	FleetOnly      bool     `query:"fleet_only" doc:"Leaves out the checks that read every tenant or certificate."`
	Check          string   `query:"check" doc:"Runs only the check with this ID."`
	Ignore         []string `query:"ignore,explode" doc:"An accepted risk, as ID or ID:SUBJECT. It can be repeated."`
	After          string   `query:"after" doc:"The next of that check in the previous page. It needs check."`
	Limit          int      `query:"limit" doc:"The most findings to list for each check, up to 1000. The default is 10."`
	BackupAge      string   `query:"backup_age" doc:"How old the last backup may be. The default is 2d."`
	DrillAge       string   `query:"drill_age" doc:"How old the last passed drill may be. The default is 30d."`
	DrainAge       string   `query:"drain_age" doc:"How long a drain may last. The default is 1d."`
	CertificateEnd string   `query:"certificate_end" doc:"How near its end a certificate that is not renewed may be. The default is 21d."`
	MaxLoad        int      `query:"max_load" doc:"The percentage of the remaining capacity that may be in use after a loss. The default is 80."`
}

// Posture is GET /v1/posture.
type Posture struct {
	Goal string `json:"goal"`
	// Tenant is set where one tenant was checked, and the fleet was not.
	Tenant string `json:"tenant,omitempty"`
	// Met says that none of Checks has an error.
	Met     bool           `json:"met"`
	Time    time.Time      `json:"time"`
	Tenants int            `json:"tenants"`
	Checks  []PostureCheck `json:"checks"`
	// UnusedIgnores are those with a subject that matched no finding of a check that ran.
	UnusedIgnores []string `json:"unused_ignores,omitempty"`
}

// The states of a check. A Finding is PostureFail or PostureUnknown.
const (
	PosturePass = "pass"
	PostureFail = "fail"
	// PostureUnknown has no evidence either way.
	PostureUnknown = "unknown"
	// PostureWarn has no errors, and warnings that are not for want of evidence.
	PostureWarn = "warn"
	// PostureIgnored has findings, all of which the query accepts.
	PostureIgnored = "ignored"
)

// The severities of a finding. An error misses the goal, and a warning does not.
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// PostureCheck is the outcome of one check.
type PostureCheck struct {
	ID    string `json:"id"`
	State string `json:"state"`
	// Summary says what was seen, where there are no findings.
	Summary string `json:"summary,omitempty"`
	// The counts are of all findings, listed or not. Ignored counts a template's once for each tenant.
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	Ignored  int `json:"ignored"`
	// Findings has errors first, each kind in order of subject.
	Findings []Finding `json:"findings"`
	// Next is the after parameter of this check's next page. It is empty on the last.
	Next string `json:"next,omitempty"`
}

// Finding is one thing to change.
type Finding struct {
	// ID is its check's.
	ID       string `json:"id"`
	Severity string `json:"severity"`
	State    string `json:"state"`
	// Subject is "fleet", "control", or a kind and a name, as in tenant/shop.
	Subject string `json:"subject"`
	// Part is the origin group or the host that it is about, if any.
	Part    string `json:"part,omitempty"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Tenants counts those that have a template's finding, and FirstTenants names a few.
	Tenants      int      `json:"tenants,omitempty"`
	FirstTenants []string `json:"first_tenants,omitempty"`
}

// DrillResult is the body of POST /v1/drills.
type DrillResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
}

// DrillRecord has the times, by control's clock, at which a drill last passed and last failed.
type DrillRecord struct {
	Name   string    `json:"name"`
	Passed time.Time `json:"passed,omitzero"`
	Failed time.Time `json:"failed,omitzero"`
}

// DrillList is GET /v1/drills, in order of name.
type DrillList struct {
	Items []DrillRecord `json:"items"`
}

// Posture checks the fleet and its tenants against a goal.
func (c *Client) Posture(ctx context.Context, q PostureQuery) (*Posture, error) {
	query := url.Values{
		"goal": {q.Goal}, "tenant": {q.Tenant}, "check": {q.Check}, "ignore": q.Ignore, "after": {q.After}, "limit": {strconv.Itoa(q.Limit)},
		"backup_age": {q.BackupAge}, "drill_age": {q.DrillAge}, "drain_age": {q.DrainAge}, "certificate_end": {q.CertificateEnd},
		"max_load": {strconv.Itoa(q.MaxLoad)}, "fleet_only": {strconv.FormatBool(q.FleetOnly)},
	}
	return fetch[Posture](ctx, c, call{method: http.MethodGet, path: "/v1/posture", query: query, hold: postureHold})
}

// RecordDrill tells control of a drill that has just ended.
func (c *Client) RecordDrill(ctx context.Context, result DrillResult) (*DrillList, error) {
	return fetch[DrillList](ctx, c, call{method: http.MethodPost, path: "/v1/drills", body: result})
}

// Drills lists the drills that have been recorded.
func (c *Client) Drills(ctx context.Context) (*DrillList, error) {
	return fetch[DrillList](ctx, c, call{method: http.MethodGet, path: "/v1/drills"})
}
