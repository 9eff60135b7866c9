package wire

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// The API's limits. A request past one is refused whole.
const (
	// MaxDocumentBytes bounds the body of a PUT.
	MaxDocumentBytes = 16 << 20
	// MaxApplyBytes bounds the body of POST /v1/apply.
	MaxApplyBytes = 32 << 20
	// MaxApplyChanges bounds the puts and deletes of one POST /v1/apply.
	MaxApplyChanges = 10_000
	// MaxPageItems bounds a list's limit parameter.
	MaxPageItems = 1000
	// MaxWaitRollouts bounds the IDs of one POST /v1/rollouts/wait.
	MaxWaitRollouts = 10_000
	// MaxWait is the longest that a request is held. A longer wait is cut to it.
	MaxWait = 5 * time.Minute
)

// TenantPage is GET /v1/tenants?after=NAME&limit=N, and GET /v1/templates
// likewise. Items are in order of name, or with q as Client.Search says.
type TenantPage struct {
	Items []TenantSummary `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// TenantSummary is a tenant or a template in a list.
type TenantSummary struct {
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	// From is the tenant's template.
	From string `json:"from,omitempty"`
	// Domains are canonical hosts, sorted.
	Domains []string  `json:"domains,omitempty"`
	Updated time.Time `json:"updated"`
}

// Change answers PUT and DELETE of /v1/tenants/{name}, /v1/templates/{name} and
// /v1/tenants/{name}/domains/{host}: with 202, or 200 where nothing changed.
// GET of a tenant or template answers with the tenant.Document itself, its keys
// redacted and its version, in quotes, as the ETag.
type Change struct {
	Version uint64  `json:"version"`
	Rollout string  `json:"rollout"`
	Outcome Outcome `json:"outcome"`
	// File is the file that `run` had the document from, if any.
	File string `json:"file,omitempty"`
	// Pending are the tenant's domains that await proof, or only the one that the route names.
	Pending []Domain `json:"pending,omitempty"`
}

// WaitRequest is the body of POST /v1/rollouts/wait?wait=DURATION. Control holds
// the request for up to wait, until none of the rollouts is rolling.
// GET /v1/rollouts/{id}?wait=DURATION does the same for one.
type WaitRequest struct {
	IDs []string `json:"ids"`
}

// WaitResponse answers POST /v1/rollouts/wait. An unknown ID makes it a 404.
type WaitResponse struct {
	// Live counts the rollouts that are live.
	Live int `json:"live"`
	// Rollouts holds the others: those still rolling, and those that failed.
	Rollouts []Rollout `json:"rollouts"`
}

// Status is GET /v1/status.
type Status struct {
	Tenants   int `json:"tenants"`
	Templates int `json:"templates"`
	Domains   int `json:"domains"`
	// Head is the newest sequence number in the change log.
	Head uint64 `json:"head"`
	// Settled is false while `run` is still on its first pass over its files.
	Settled bool `json:"settled"`
	// FilesWithProblems counts the files and folders that `run` cannot apply in
	// full, and FileProblems holds the first problem of each of the first 20.
	FilesWithProblems int      `json:"files_with_problems"`
	FileProblems      []string `json:"file_problems,omitempty"`
	// Rolling counts the rollouts under way, and Rollouts holds the oldest 20.
	Rolling  int          `json:"rolling"`
	Rollouts []Rollout    `json:"rollouts"`
	Nodes    []NodeStatus `json:"nodes"`
	// Failed holds the 20 latest rollouts that were rejected or rolled back in the last day.
	Failed []Rollout `json:"failed,omitempty"`
	// OpenIncidents counts those that have not ended. Incidents holds the most pressing
	// 100 of them, newest first, and then the newest 10 of the rest.
	OpenIncidents int        `json:"open_incidents"`
	Incidents     []Incident `json:"incidents"`
	// Held are the tenants that the operator has quarantined.
	Held []HeldTenant `json:"held,omitempty"`
	// Certificates is nil from a control that is older than the field.
	Certificates *DomainStatus `json:"certificates,omitempty"`
	// Webhook is nil where there is none.
	Webhook *WebhookStatus `json:"webhook,omitempty"`
	// Data has the kinds of platform data that have had a version.
	Data []DataStatus `json:"data,omitempty"`
	// DNSServers are those that control has heard in the last day.
	DNSServers []DNSServer `json:"dns_servers,omitempty"`
	Drains     []Drain     `json:"drains,omitempty"`
}

// NodeList is GET /v1/nodes?after=NAME&limit=N, in order of name.
type NodeList struct {
	Items []NodeStatus `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// NodeStatus is a node's latest Report.
type NodeStatus struct {
	Name    string `json:"name"`
	Applied uint64 `json:"applied"`
	// Behind is how far Applied is from the head of the change log.
	Behind   uint64    `json:"behind"`
	Reported time.Time `json:"reported"`
	// State is live, dead, or unfit, where NodeInfo.Unfit says why.
	State string `json:"state"`
	// Drained says that a Drain covers it.
	Drained bool `json:"drained,omitempty"`
	NodeInfo
}

// ErrorList is GET /v1/tenants/{name}/errors, newest first.
type ErrorList struct {
	Items []EdgeError `json:"items"`
	// Missing are the nodes whose errors could not be had.
	Missing []TailNode `json:"missing,omitempty"`
}

// Problem is the body of every answer with a status of 400 or more: an RFC 9457
// problem, sent as application/problem+json.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail is complete by itself, and reads "what is wrong; the fix".
	Detail string `json:"detail"`
	// Problems names each field at fault, where a document was refused.
	Problems []tenant.Problem `json:"problems,omitempty"`
}

// Error returns the problem's detail.
func (p *Problem) Error() string { return p.Detail }
