package wire

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// LogLine is a line that an action wrote to its console, a failed run, or a count of
// lines that were dropped.
type LogLine struct {
	Time    time.Time `json:"time"`
	Node    string    `json:"node,omitempty"`
	Action  string    `json:"action,omitempty"`
	Version string    `json:"version,omitempty"`
	// Hook is request or response.
	Hook      string `json:"hook,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// Level is debug, info, warn or error.
	Level string `json:"level"`
	Text  string `json:"text"`
	// Cause is set for a failed run. Line and Column are its place in the script, if known.
	Cause  string `json:"cause,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Repeats counts the later failures like this one that have no line of their own.
	Repeats int `json:"repeats,omitempty"`
	// Dropped is set on a line that stands for so many lost ones.
	Dropped int `json:"dropped,omitempty"`
}

// TenantLog is some of one tenant's lines, on their way to the store. Each list is oldest first.
type TenantLog struct {
	Tenant string `json:"tenant"`
	// Life is the Entry.Life of the tenant that ran.
	Life     uint64  `json:"life,omitempty"`
	Console  LogLane `json:"console,omitzero"`
	Failures LogLane `json:"failures,omitzero"`
}

// LogLane is the lines of one kind, which has limits of its own at every step.
type LogLane struct {
	Lines   []LogLine `json:"lines,omitempty"`
	Dropped int       `json:"dropped,omitempty"`
}

// LogBatch is the body of POST /v1/feed/logs.
type LogBatch struct {
	// ID is random, and the same when a batch is sent again.
	ID      string      `json:"id"`
	Node    string      `json:"node"`
	Tenants []TenantLog `json:"tenants"`
}

// A LogBatch has up to MaxLogBatchBytes as JSON, and MaxLogBatchLines lines and tenants.
const (
	MaxLogBatchBytes = 4 << 20
	MaxLogBatchLines = 8192
)

// LogPage is GET /v1/tenants/{name}/logs, in the order in which control stored the lines.
type LogPage struct {
	Items []LogLine `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
	// Cursor is Next, but on the last page too: after it come the lines that are yet to be written.
	Cursor string `json:"cursor"`
}

// LogQuery is the query of GET /v1/tenants/{name}/logs. An empty field selects all.
type LogQuery struct {
	// Errors selects the lines of level error: failed runs, and console.error.
	Errors            bool
	Action, RequestID string
	Since             time.Time
	After             string
	Limit             int
}

// Selects reports whether a line passes the filters. Dropped lines may have been any action's.
func (q *LogQuery) Selects(l *LogLine) bool {
	return (!q.Errors || l.Level == "error") && (q.Action == "" || q.Action == l.Action || l.Dropped > 0) &&
		(q.RequestID == "" || strings.EqualFold(q.RequestID, l.RequestID)) && !l.Time.Before(q.Since)
}

// ParseSince reads an RFC 3339 time, or a while before now. Empty text is the zero time.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if while, err := time.ParseDuration(text); err == nil && while > 0 {
		return now.Add(-while), nil
	}
	since, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return since, fmt.Errorf("%.40q is neither a while nor a time; write one such as 10m, 24h or 2026-03-02T09:00:00Z", text)
	}
	return since, nil
}

// Logs returns a page of the log of a tenant's actions.
func (c *Client) Logs(ctx context.Context, tenant string, q LogQuery) (*LogPage, error) {
	query := url.Values{
		"errors": {strconv.FormatBool(q.Errors)}, "action": {q.Action}, "request": {q.RequestID}, "after": {q.After}, "limit": {strconv.Itoa(q.Limit)},
	}
	if !q.Since.IsZero() {
		query.Set("since", q.Since.UTC().Format(time.RFC3339Nano))
	}
	return fetch[LogPage](ctx, c, call{method: http.MethodGet, path: "/v1/tenants/" + url.PathEscape(tenant) + "/logs", query: query})
}

// SendLogs gives control a node's lines.
func (c *Client) SendLogs(ctx context.Context, batch LogBatch) error {
	return c.do(ctx, call{method: http.MethodPost, path: "/v1/feed/logs", body: batch}, nil)
}
