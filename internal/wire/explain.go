package wire

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Explainer is a LocalNode that can say what it would do with a request.
type Explainer interface {
	// Explain fails with a *Problem.
	Explain(ExplainRequest) (*Explanation, error)
}

// ExplainRequest is POST /v1/explain: a request that is not sent.
type ExplainRequest struct {
	URL         string   `json:"url" doc:"With no scheme it is https, unless the port or the domain is for plain HTTP."`
	Method      string   `json:"method,omitempty" doc:"Default: GET, or POST with a body."`
	Headers     []string `json:"headers,omitempty" doc:"Each as Name: value."`
	Body        string   `json:"body,omitempty" doc:"With no Content-Type, it is a form."`
	ClientIP    string   `json:"client_ip,omitempty" doc:"The address that connects. Default: 192.0.2.1."`
	HTTPVersion string   `json:"http_version,omitempty" doc:"1.0, 1.1 or 2. Default: 1.1."`
	TLSVersion  string   `json:"tls_version,omitempty" doc:"1.2 or 1.3. Default: 1.3."`
}

// Split returns the parts of the URL, as they were written. The scheme may be empty,
// and a Host among the headers is the authority.
func (r *ExplainRequest) Split() (scheme, authority, target string) {
	rest, _, _ := strings.Cut(strings.TrimSpace(r.URL), "#")
	if before, after, ok := strings.Cut(rest, "://"); ok && !strings.ContainsAny(before, "/?") {
		scheme, rest = strings.ToLower(before), after
	}
	end := strings.IndexAny(rest+"/", "/?")
	if authority, target = rest[:end], rest[end:]; !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	authority = authority[strings.LastIndexByte(authority, '@')+1:]
	for _, line := range r.Headers {
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "Host") {
			authority = strings.TrimSpace(value)
		}
	}
	return scheme, authority, target
}

// Host returns the canonical host that the request is for. It fails with a *Problem.
func (r *ExplainRequest) Host() (string, error) {
	_, authority, _ := r.Split()
	name := (&url.URL{Host: authority}).Hostname()
	if name == "" || strings.Contains(name, "*") {
		return "", Unexplainable("the URL names no single host; write it as in https://shop.example.com/cart")
	}
	host, err := tenant.CanonicalHost(name)
	if err != nil {
		return "", Unexplainable("%v", err)
	}
	return host, nil
}

// Unexplainable returns the problem with a request that no client could send.
func Unexplainable(format string, args ...any) *Problem {
	const status = http.StatusUnprocessableEntity
	return &Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Explanation is what the edge would do with a request. It has Forward or Response,
// unless the TLS handshake would fail.
type Explanation struct {
	Method   string `json:"method"`
	URL      string `json:"url"`
	ClientIP string `json:"client_ip"`
	Tenant   string `json:"tenant"`
	// Version is zero for a tenant that was read from a file.
	Version uint64 `json:"version"`
	Domain  string `json:"domain,omitempty"`
	// TLS is what the domain's policy asks, and Handshake why that would fail.
	TLS       string `json:"tls,omitempty"`
	Handshake string `json:"handshake,omitempty"`

	// Route is nil where the request gets no further.
	Route         *ExplainedRoute `json:"route,omitempty"`
	HTTPSRedirect bool            `json:"https_redirect"`
	// WAF is nil on a route that has no firewall.
	WAF         *ExplainedFirewall `json:"waf,omitempty"`
	Rules       []ExplainedRule    `json:"rules"`
	Cache       Setting            `json:"cache"`
	Compression Setting            `json:"compress"`
	SignedURLs  Setting            `json:"signed_urls"`

	Forward  *ExplainedForward  `json:"forward,omitempty"`
	Response *ExplainedResponse `json:"response,omitempty"`
	Notes    []string           `json:"notes,omitempty"`
}

// ExplainedRoute is a route, and the one of its paths that won.
type ExplainedRoute struct {
	Name    string `json:"name"`
	Pattern string `json:"pattern"`
}

// The results of a rule.
const (
	RuleMatched    = "matched"
	RuleNotMatched = "not_matched"
	RuleSkipped    = "skipped"
)

// ExplainedRule is what became of one rule.
type ExplainedRule struct {
	Set string `json:"set"`
	// Name is the rule's own, or its number in the set.
	Name   string `json:"name"`
	Result string `json:"result" enum:"matched,not_matched,skipped"`
	// Why is for a rule that did not match, or was skipped.
	Why     string            `json:"why,omitempty"`
	Actions []ExplainedAction `json:"actions,omitempty"`
}

// ExplainedAction is an action with its variables filled in.
type ExplainedAction struct {
	// Action is its name in a tenant file. Detail is a status, or a verb and a header's name.
	Action string `json:"action"`
	Detail string `json:"detail,omitempty"`
	Value  string `json:"value,omitempty"`
}

// Setting is one of a route's features, as rules have left it.
type Setting struct {
	Enabled bool   `json:"enabled"`
	Detail  string `json:"detail,omitempty"`
	// Rule is the one that decided it, as in site/2, or empty for the route.
	Rule string `json:"rule,omitempty"`
}

// ExplainedForward is the request that an origin would get.
type ExplainedForward struct {
	OriginGroup string            `json:"origin_group"`
	Origins     []ExplainedOrigin `json:"origins"`
	Target      string            `json:"target"`
	Headers     []HeaderLine      `json:"headers"`
}

// ExplainedOrigin is an origin that could be picked.
type ExplainedOrigin struct {
	URL string `json:"url"`
	// Host is the Host that it would get.
	Host     string `json:"host"`
	Priority int    `json:"priority"`
	Weight   int    `json:"weight"`
	Zone     string `json:"zone,omitempty"`
	// Standby marks one that is picked only when those of a lower priority number fail.
	Standby bool `json:"standby"`
}

// HeaderLine is one line of a header.
type HeaderLine struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ExplainedResponse is an answer that the edge would give by itself.
type ExplainedResponse struct {
	Status int `json:"status"`
	// Error says why, for one of the edge's own errors.
	Error   string       `json:"error,omitempty"`
	Headers []HeaderLine `json:"headers"`
	// Body is cut after 1 KiB.
	Body string `json:"body,omitempty"`
}

const hiddenCondition = "a condition does not hold"

// HideRules removes what rules hold and no client sees: the values in their conditions,
// and what they send to origins.
func (e *Explanation) HideRules() {
	const hidden = "(hidden)"
	var headers, rewrites bool
	for i := range e.Rules {
		rule := &e.Rules[i]
		if rule.Result == RuleNotMatched {
			rule.Why = hiddenCondition
		}
		for j := range rule.Actions {
			if action := &rule.Actions[j]; action.Action == "request_header" || action.Action == "rewrite" {
				action.Value, headers, rewrites = hidden, headers || action.Action != "rewrite", rewrites || action.Action == "rewrite"
			}
		}
	}
	if e.Cache.Rule != "" && e.Cache.Enabled {
		e.Cache.Detail = hidden
	}
	if f := e.Forward; f != nil {
		if rewrites {
			f.Target = hidden
		}
		for i := 0; headers && i < len(f.Headers); i++ {
			f.Headers[i].Value = hidden
		}
		for i := 0; headers && i < len(f.Origins); i++ {
			f.Origins[i].Host = hidden
		}
	}
	e.Notes = append(e.Notes, "The values in a template's rules are hidden from a tenant's token.")
}

// Explain returns what the edge would do with a request.
func (c *Client) Explain(ctx context.Context, request ExplainRequest) (*Explanation, error) {
	// With a hold, the call is also one that may go to the next address.
	return fetch[Explanation](ctx, c, call{method: http.MethodPost, path: "/v1/explain", body: request, hold: ExplainWait})
}

// ExplainWait is how long a request to explain may wait for its turn.
const ExplainWait = 10 * time.Second
