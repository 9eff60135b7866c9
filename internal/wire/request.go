package wire

import (
	"iter"
	"slices"
	"time"
)

// RequestRecord is one finished request, as a tail and a tenant's recent errors show it. It
// has no query, no header and no body, since those hold secrets.
type RequestRecord struct {
	// Time is when the request began.
	Time      time.Time `json:"time"`
	RequestID string    `json:"request_id"`
	TraceID   string    `json:"trace_id,omitempty"`
	Node      string    `json:"node,omitempty"`
	Worker    int       `json:"worker"`
	ClientIP  string    `json:"client_ip,omitempty"`
	Method    string    `json:"method"`
	Host      string    `json:"host,omitempty"`
	Path      string    `json:"path"`
	Status    int       `json:"status"`
	// Cause is an error type of RFC 9209, such as connection_refused, or else OriginResponse
	// or TenantResponse. It is empty where nothing went wrong.
	Cause string `json:"cause"`
	// Culprit is client, origin, tenant or edge.
	Culprit  string `json:"culprit,omitempty"`
	Detail   string `json:"detail,omitempty"`
	Origin   string `json:"origin,omitempty"`
	Attempts int    `json:"attempts"`
	// Cache, WAF and WAFRule are as in the access log.
	Cache   string `json:"cache,omitempty"`
	WAF     string `json:"waf,omitempty"`
	WAFRule string `json:"waf_rule,omitempty"`
	// ConnectMS is the time spent reaching origins, and TotalMS the whole request's.
	ConnectMS float64 `json:"connect_ms"`
	TotalMS   float64 `json:"total_ms"`
	Phases    Phases  `json:"phases_ms,omitzero"`

	// Recent says that a tail has found the request among the recent errors, which do not keep the rest.
	Recent   bool   `json:"recent,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	Route    string `json:"route,omitempty"`
	Rules    string `json:"rules,omitempty"`
	Actions  string `json:"actions,omitempty"`
	BytesIn  int64  `json:"bytes_in,omitempty"`
	BytesOut int64  `json:"bytes_out,omitempty"`

	// Life is the Entry.Life of its tenant. It does not leave the node.
	Life uint64 `json:"-"`
}

// EdgeError is a request that the edge could not serve as its tenant asked: an item of
// GET /v1/tenants/{name}/errors.
type EdgeError = RequestRecord

// The causes of a status of 500 or more that the edge has only passed on: from an origin, or
// from a route, a rule or an action.
const (
	OriginResponse = "origin_response"
	TenantResponse = "tenant_response"
)

// Phases is a request's time by phase, in milliseconds.
type Phases struct {
	Route    float64 `json:"route,omitempty"`
	Wait     float64 `json:"wait,omitempty"`
	Firewall float64 `json:"firewall,omitempty"`
	Body     float64 `json:"body,omitempty"`
	Rules    float64 `json:"rules,omitempty"`
	Actions  float64 `json:"actions,omitempty"`
	Cache    float64 `json:"cache,omitempty"`
	Connect  float64 `json:"connect,omitempty"`
	Origin   float64 `json:"origin,omitempty"`
	Transfer float64 `json:"transfer,omitempty"`
}

// All yields each phase's name and time, in the order of the pipeline.
func (p *Phases) All() iter.Seq2[string, *float64] {
	return func(yield func(string, *float64) bool) {
		_ = yield("route", &p.Route) && yield("wait", &p.Wait) && yield("firewall", &p.Firewall) && yield("body", &p.Body) &&
			yield("rules", &p.Rules) && yield("actions", &p.Actions) && yield("cache", &p.Cache) &&
			yield("connect", &p.Connect) && yield("origin", &p.Origin) && yield("transfer", &p.Transfer)
	}
}

// Texts returns every text of the record.
func (r *RequestRecord) Texts() [17]*string {
	return [...]*string{
		&r.RequestID, &r.TraceID, &r.Node, &r.ClientIP, &r.Method, &r.Host, &r.Path, &r.Cause, &r.Culprit, &r.Detail, &r.Origin,
		&r.Cache, &r.WAF, &r.WAFRule, &r.Route, &r.Rules, &r.Actions,
	}
}

// Concerns reports whether the record is of this life of its tenant. One of a tenant that
// could not be loaded has no life, and nothing of any client's.
func (r *RequestRecord) Concerns(life uint64) bool {
	return r.Life == life || r.Life == 0 && r.RequestID == "" && r.Host == ""
}

// Ended returns when the request did.
func (r *RequestRecord) Ended() time.Time {
	return r.Time.Add(time.Duration(r.TotalMS * float64(time.Millisecond)))
}

// RequestKey tells one request from all others, even where a proxy in front repeats an id.
type RequestKey struct {
	node, id string
	began    int64
}

// Key is the same for a request that is seen live and among the recent errors.
func (r *RequestRecord) Key() RequestKey { return RequestKey{r.Node, r.RequestID, r.Time.UnixMicro()} }

// Latest sorts records by their start, newest first, and returns up to n of them.
func Latest(records []RequestRecord, n int) []RequestRecord {
	slices.SortStableFunc(records, func(a, b RequestRecord) int { return b.Time.Compare(a.Time) })
	return records[:min(n, len(records))]
}
