package wire

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// MaxFilterBytes bounds a RequestFilter as JSON, so that every watch fits on a node's board.
const MaxFilterBytes = 1000

// RequestFilter selects the requests that pass all of its parts. An empty part selects all.
type RequestFilter struct {
	// Statuses are ranges, with both ends included.
	Statuses  [][2]int      `json:"statuses,omitempty"`
	Errors    bool          `json:"errors,omitempty"`
	RequestID string        `json:"request_id,omitempty"`
	TraceID   string        `json:"trace_id,omitempty"`
	Hosts     []string      `json:"hosts,omitempty"`
	Path      string        `json:"path,omitempty"`
	Methods   []string      `json:"methods,omitempty"`
	Nodes     []string      `json:"nodes,omitempty"`
	Client    string        `json:"client,omitempty"`
	Slower    time.Duration `json:"slower,omitempty"`
}

// Selects reports whether a request passes. It leaves Nodes to Covers.
func (f *RequestFilter) Selects(r *RequestRecord) bool {
	return (!f.Errors || r.Cause != "") && r.TotalMS*float64(time.Millisecond) >= float64(f.Slower) &&
		anyOf(f.Statuses, func(s [2]int) bool { return s[0] <= r.Status && r.Status <= s[1] }) &&
		(f.RequestID == "" || strings.EqualFold(f.RequestID, r.RequestID)) && (f.TraceID == "" || strings.EqualFold(f.TraceID, r.TraceID)) &&
		strings.HasPrefix(r.Path, f.Path) &&
		anyOf(f.Methods, func(method string) bool { return strings.EqualFold(method, r.Method) }) &&
		anyOf(f.Hosts, func(host string) bool {
			return host == r.Host || strings.HasPrefix(host, "*.") && strings.HasSuffix(r.Host, host[1:])
		}) && (f.Client == "" || inRange(f.Client, r.ClientIP))
}

// Covers reports whether a node's requests are wanted.
func (f *RequestFilter) Covers(node string) bool {
	return len(f.Nodes) == 0 || slices.Contains(f.Nodes, node)
}

func anyOf[T any](list []T, holds func(T) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, holds)
}

func inRange(prefix, address string) bool {
	within, _ := netip.ParsePrefix(prefix) // what does not parse contains nothing, and is in nothing
	client, _ := netip.ParseAddr(address)
	return within.Contains(client.Unmap().WithZone(""))
}

// TailFilters are a RequestFilter as users write it. Commas separate the items of a list.
type TailFilters struct {
	Status    string `query:"status" doc:"Only these statuses, such as 502, 5xx or 500-504,429."`
	Errors    bool   `query:"errors" doc:"With true, only requests that failed or got a status of 500 or more."`
	RequestID string `query:"request_id" doc:"Only the request with this X-Request-Id."`
	TraceID   string `query:"trace_id" doc:"Only the requests of this trace."`
	Host      string `query:"host" doc:"Only these hosts. *.example.com is any below it."`
	Path      string `query:"path" doc:"Only paths that begin with this."`
	Method    string `query:"method" doc:"Only these methods."`
	Node      string `query:"node" doc:"Only these nodes."`
	ClientIP  string `query:"client_ip" doc:"Only the clients at this address or in this range."`
	Slower    string `query:"slower" doc:"Only requests that took this long or longer, such as 500ms."`
}

// Compile returns the filter, or a problem whose Path is the query's parameter at fault.
func (t *TailFilters) Compile() (RequestFilter, *tenant.Problem) {
	f := RequestFilter{
		Errors: t.Errors, RequestID: strings.TrimSpace(t.RequestID), TraceID: strings.TrimSpace(t.TraceID),
		Path: t.Path, Methods: listed(t.Method), Nodes: listed(t.Node),
	}
	wrong := func(parameter, format string, args ...any) (RequestFilter, *tenant.Problem) {
		return RequestFilter{}, &tenant.Problem{Path: parameter, Message: fmt.Sprintf(format, args...)}
	}
	for _, text := range listed(t.Status) {
		statuses, ok := parseStatuses(text)
		if !ok {
			return wrong("status", "%.20q is no status; write one such as 502, 5xx or 500-504", text)
		}
		f.Statuses = append(f.Statuses, statuses)
	}
	for _, text := range listed(t.Host) {
		if host, _, err := net.SplitHostPort(text); err == nil && !strings.Contains(text, "/") {
			text = host
		}
		host, err := tenant.CanonicalHost(text)
		if err != nil {
			return wrong("host", "%v", err)
		}
		f.Hosts = append(f.Hosts, host)
	}
	if t.Path != "" && (t.Path[0] != '/' || strings.ContainsAny(t.Path, "?#")) {
		return wrong("path", "%.40q is not the start of a path; write one such as /api/, with no query", t.Path)
	}
	f.Path = strings.TrimSuffix(t.Path, "*") // as in a route
	if t.ClientIP != "" {
		within, err := netip.ParsePrefix(t.ClientIP)
		if address, notOne := netip.ParseAddr(t.ClientIP); notOne == nil {
			within, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return wrong("client_ip", "%.50q is no address or range; write one such as 192.0.2.7 or 192.0.2.0/24", t.ClientIP)
		}
		f.Client = within.String()
	}
	if t.Slower != "" {
		var err error
		if f.Slower, err = time.ParseDuration(t.Slower); err != nil || f.Slower < 0 {
			return wrong("slower", "%.20q is no duration; write one such as 500ms or 2s", t.Slower)
		}
	}
	if text, _ := json.Marshal(f); len(text) > MaxFilterBytes { // it has nothing that could fail
		return wrong("", "the filters take %d bytes, and the limit is %d; give fewer or shorter ones", len(text), MaxFilterBytes)
	}
	return f, nil
}

func listed(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// parseStatuses reads 502, 50x, 5xx or 500-504.
func parseStatuses(text string) (statuses [2]int, ok bool) {
	from, to, isRange := strings.Cut(strings.ToLower(text), "-")
	if !isRange {
		to = from
	}
	for i, end := range [2]string{from, to} {
		digits := strings.TrimRight(end, "x")
		number, err := strconv.Atoi(digits + strings.Repeat("09"[i:i+1], len(end)-len(digits)))
		if statuses[i] = number; err != nil || len(end) != 3 || number < 100 {
			return statuses, false
		}
	}
	return statuses, statuses[0] <= statuses[1]
}
