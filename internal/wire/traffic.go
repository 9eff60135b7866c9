package wire

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// TrafficCounts sums up the requests that ended within some time.
type TrafficCounts struct {
	Requests uint64 `json:"requests"`
	// BytesIn and BytesOut count bodies, from and to clients.
	BytesIn  uint64 `json:"bytes_in"`
	BytesOut uint64 `json:"bytes_out"`
	// An error is the origin's if the origin sent it, and the edge's if the edge made it.
	Edge4xx   uint64 `json:"edge_4xx"`
	Origin4xx uint64 `json:"origin_4xx"`
	Edge5xx   uint64 `json:"edge_5xx"`
	Origin5xx uint64 `json:"origin_5xx"`
	// A request that the cache could not have answered is neither a hit nor a miss.
	CacheHits   uint64 `json:"cache_hits"`
	CacheMisses uint64 `json:"cache_misses"`
	// Blocked counts the firewall's redirects too. Detected is what it would have stopped.
	Blocked    uint64 `json:"blocked"`
	Challenged uint64 `json:"challenged"`
	Detected   uint64 `json:"detected"`
	// The percentiles of latency are zero where there was no request.
	P50MS float64 `json:"p50_ms"`
	P95MS float64 `json:"p95_ms"`
	P99MS float64 `json:"p99_ms"`
}

// TrafficPoint is the step that begins at Time.
type TrafficPoint struct {
	Time time.Time `json:"time"`
	TrafficCounts
}

// Traffic is GET /v1/tenants/{name}/traffic, and GET /v1/traffic for all tenants together.
type Traffic struct {
	// Range is 15m, 1h, 6h or 24h.
	Range       string `json:"range"`
	StepSeconds int    `json:"step_seconds"`
	// Points has every step of the range, oldest first. The last is under way, and has lasted to Until.
	Points []TrafficPoint `json:"points"`
	Until  time.Time      `json:"until"`
	Total  TrafficCounts  `json:"total"`
}

// BlockedRequest is one that a tenant's firewall stopped, or in detect mode would have.
type BlockedRequest struct {
	Time time.Time `json:"time"`
	Node string    `json:"node,omitempty"`
	// Verdict is blocked, redirected, challenged or detected.
	Verdict string `json:"verdict"`
	// Rule is a custom rule's name or a managed one's id, and Field what it matched. The value is left out.
	Rule    string `json:"rule"`
	Message string `json:"message,omitempty"`
	Field   string `json:"field,omitempty"`
	Method  string `json:"method"`
	Host    string `json:"host"`
	// Path has no query, which may hold secrets.
	Path      string `json:"path"`
	Client    string `json:"client"`
	RequestID string `json:"request_id"`
}

// RuleCount is how many requests one rule has stopped or detected.
type RuleCount struct {
	Rule     string `json:"rule"`
	Requests uint64 `json:"requests"`
}

// Blocks is GET /v1/tenants/{name}/blocks.
type Blocks struct {
	Range string `json:"range"`
	// Rules has the range's most frequent, and OtherRules counts the requests of the rest.
	Rules      []RuleCount `json:"rules"`
	OtherRules uint64      `json:"other_rules"`
	// Latest is newest first.
	Latest []BlockedRequest `json:"latest"`
}

// TenantTraffic is a tenant's place in TrafficLeaders.
type TenantTraffic struct {
	Tenant   string `json:"tenant"`
	Requests uint64 `json:"requests"`
	// Failed counts the answers of 5xx.
	Failed uint64 `json:"failed"`
}

// TrafficLeaders is GET /v1/traffic/tenants.
type TrafficLeaders struct {
	// The counts are from Since to Until, which is four to five minutes.
	Since   time.Time       `json:"since"`
	Until   time.Time       `json:"until"`
	Busiest []TenantTraffic `json:"busiest"`
	Failing []TenantTraffic `json:"failing"`
}

// TenantTally is some of one tenant's traffic, on its way to control.
type TenantTally struct {
	Tenant string `json:"tenant"`
	// Life is the Entry.Life of the tenant that served.
	Life uint64 `json:"life,omitempty"`
	// Series is a tally.Series.
	Series []byte           `json:"series,omitempty"`
	Blocks []BlockedRequest `json:"blocks,omitempty"`
}

// TrafficBatch is the body of POST /v1/feed/traffic.
type TrafficBatch struct {
	Node string `json:"node"`
	// Sender is random for each agent process, which numbers its batches from one. A batch
	// that is sent again has the same Number, and counts once.
	Sender string `json:"sender"`
	Number uint64 `json:"number"`
	// Sent is the node's clock at this attempt.
	Sent    time.Time     `json:"sent"`
	Tenants []TenantTally `json:"tenants"`
}

// MaxTrafficBatchBytes bounds a TrafficBatch as JSON.
const MaxTrafficBatchBytes = 4 << 20

func overRange(path, span string) call {
	return call{method: http.MethodGet, path: path, query: url.Values{"range": {span}}}
}

// Traffic returns a tenant's traffic over a range, which is 15m if it is empty.
func (c *Client) Traffic(ctx context.Context, tenant, span string) (*Traffic, error) {
	return fetch[Traffic](ctx, c, overRange("/v1/tenants/"+url.PathEscape(tenant)+"/traffic", span))
}

// FleetTraffic returns all tenants' traffic together.
func (c *Client) FleetTraffic(ctx context.Context, span string) (*Traffic, error) {
	return fetch[Traffic](ctx, c, overRange("/v1/traffic", span))
}

// Blocks returns what a tenant's firewall has stopped.
func (c *Client) Blocks(ctx context.Context, tenant, span string) (*Blocks, error) {
	return fetch[Blocks](ctx, c, overRange("/v1/tenants/"+url.PathEscape(tenant)+"/blocks", span))
}

// TrafficLeaders returns up to limit of the busiest tenants, and of those that fail most. Zero is ten.
func (c *Client) TrafficLeaders(ctx context.Context, limit int) (*TrafficLeaders, error) {
	return fetch[TrafficLeaders](ctx, c, call{method: http.MethodGet, path: "/v1/traffic/tenants", query: url.Values{"limit": {strconv.Itoa(limit)}}})
}

// SendTraffic gives control a node's counts.
func (c *Client) SendTraffic(ctx context.Context, batch TrafficBatch) error {
	return c.do(ctx, call{method: http.MethodPost, path: "/v1/feed/traffic", body: batch}, nil)
}

// Settled reports whether control has taken a node's batch or never will, as one of an
// earlier release that lacks the route.
func Settled(err error) bool {
	problem, answered := errors.AsType[*Problem](err)
	return err == nil || answered && problem.Status < http.StatusInternalServerError &&
		!slices.Contains([]int{http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests}, problem.Status)
}
