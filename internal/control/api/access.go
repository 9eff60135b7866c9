package api

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// grant says who may call a route, apart from operators.
type grant uint16

const (
	// anyone needs no token.
	anyone grant = 1 << iota
	readers
	// dryRuns lets readers in with a small body that asks for a dry run.
	dryRuns
	nodes
	// owner is the tenant that the path names, after /v1/tenants/.
	owner
	// tenants is any tenant. The handler keeps each to what is its own.
	tenants
	// notOperators shuts operators out too.
	notOperators
	// privateKeys marks an answer that must not cross a network in the clear.
	privateKeys
	// steerers are DNS servers, and connectors the holders of tunnels' tokens.
	steerers
	connectors
	// costly marks a route whose work grows with a document or the fleet. It must not wait for events.
	costly
)

const feedPattern = "GET " + feedPath

// grants is by the mux's pattern. A route that is not here is the operator's alone.
var grants = map[string]grant{
	"GET /healthz": anyone,
	"GET /readyz":  anyone,
	// The empty pattern answers 404 or 405.
	"":                  readers | tenants,
	"GET /openapi.json": readers | tenants,
	"GET /v1/token":     readers | tenants | nodes | steerers | connectors,

	feedPattern:             nodes | notOperators | privateKeys,
	"POST /v1/feed/lookup":  nodes | notOperators | privateKeys,
	"POST /v1/feed/notices": nodes | notOperators,
	"POST /v1/feed/logs":    nodes | notOperators,
	"GET " + membersPath:    nodes | notOperators | privateKeys,
	"PUT " + reportPath:     nodes | notOperators,

	"POST /v1/feed/traffic":          nodes | notOperators,
	"GET /v1/traffic":                readers,
	"GET /v1/traffic/tenants":        readers,
	"GET /v1/tenants/{name}/traffic": readers | owner,
	"GET /v1/tenants/{name}/blocks":  readers | owner,
	"GET /v1/tenants/{name}/origins": readers | owner,

	"GET /v1/fleet":                     readers | tenants | costly,
	"GET /v1/nodes/{name}/tenants":      readers,
	"GET /v1/tenants/{name}/neighbours": readers,
	"POST /v1/feed/watches":             nodes | notOperators,
	"POST /v1/feed/requests":            nodes | notOperators,
	tailPattern:                         readers | owner,

	"GET /v1/drains":          readers,
	"POST /v1/steering/fleet": steerers | nodes | privateKeys,

	"POST " + grantsPath: nodes | notOperators,
	// The handler turns away every other token, and says how to make the right one.
	tunnelNodesPattern: connectors | readers | tenants | nodes | steerers,

	"GET /v1/tokens":           tenants,
	"POST /v1/tokens":          tenants,
	"DELETE /v1/tokens/{name}": tenants,

	"GET /metrics":                     readers,
	"GET /v1/status":                   readers,
	"GET /v1/node":                     readers,
	"GET /v1/nodes":                    readers,
	"GET /v1/orders/{id}":              readers,
	"GET /v1/templates":                readers,
	"GET /v1/templates/{name}":         readers,
	"GET /v1/templates/{name}/history": readers,

	"GET /v1/feed/data/{sha256}":                  nodes | notOperators,
	"GET /v1/data":                                readers,
	"GET /v1/data/{kind}/history":                 readers,
	"GET /v1/data/{kind}/versions/{version}":      readers,
	"GET /v1/data/{kind}/versions/{version}/file": readers,

	"GET /v1/tenants":        readers | tenants | costly,
	"GET /v1/domains/{host}": readers | tenants | costly,
	"GET /v1/where/{host}":   readers | tenants | costly,
	"GET /v1/rollouts":       readers | tenants | costly,
	"GET /v1/rollouts/{id}":  readers | tenants,
	"POST /v1/rollouts/wait": readers | tenants,
	"POST /v1/apply":         readers | tenants | costly,
	"GET /v1/incidents":      readers | tenants,
	"GET /v1/incidents/{id}": readers | tenants,
	"GET /v1/audit":          readers | tenants,

	"GET /v1/domains":               readers | tenants | costly,
	"POST /v1/domains/{host}/retry": tenants,
	"POST /v1/explain":              readers | tenants,

	"GET /v1/posture": readers | tenants | costly,
	"GET /v1/drills":  readers,

	"POST /v1/tenants/{name}/purge":            owner,
	"GET /v1/tenants/{name}/edge-id":           owner,
	"GET /v1/tenants/{name}":                   readers | owner | costly,
	"GET /v1/tenants/{name}/domains":           readers | owner | costly,
	"GET /v1/tenants/{name}/errors":            readers | owner,
	"GET /v1/tenants/{name}/history":           readers | owner | costly,
	"GET /v1/tenants/{name}/logs":              readers | owner,
	"GET /v1/tenants/{name}/standby":           readers | owner,
	"PUT /v1/tenants/{name}":                   owner | costly,
	"DELETE /v1/tenants/{name}":                owner | costly,
	"PUT /v1/tenants/{name}/domains/{host}":    owner | costly,
	"DELETE /v1/tenants/{name}/domains/{host}": owner | costly,
	"POST /v1/tenants/{name}/rollback":         dryRuns | owner | costly,

	"GET /v1/tenants/{name}/standing":   readers | owner | costly,
	"GET /v1/templates/{name}/standing": readers,

	"POST /v1/templates/{name}/rollback": dryRuns,
	"POST /v1/rollback":                  dryRuns,
}

// caller is who sent a request.
type caller struct {
	wire.Token
	secret string
	// local marks Options.NodeToken, which cannot be revoked.
	local bool
}

type callerKey struct{}

func withCaller(ctx context.Context, who caller) context.Context {
	return context.WithValue(control.WithActor(ctx, control.Actor{Name: who.Name, Tenant: who.Tenant, Scope: who.Scope}), callerKey{}, who)
}

func callerOf(ctx context.Context) caller {
	who, _ := ctx.Value(callerKey{}).(caller)
	return who
}

// admit finds a request's caller, and says why it may not go on, if it may not.
func (s *server) admit(w http.ResponseWriter, r *http.Request, pattern string) (caller, *problem) {
	who, denied := s.identify(r)
	if denied != nil {
		return who, denied
	}
	if reason := who.barredFrom(grants[pattern], r); reason != "" {
		return who, newProblem(http.StatusForbidden, reason)
	}
	if who.Scope == wire.ScopeReadOnly && grants[pattern]&dryRuns != 0 && !asksForDryRun(w, r) {
		return who, notADryRun()
	}
	// No name has such bytes, and PostgreSQL refuses even to look for them.
	query, _ := url.QueryUnescape(r.URL.RawQuery)
	if text := r.URL.Path + "?" + query; !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return who, newProblem(http.StatusBadRequest, "the URL holds a zero byte, or text that is not UTF-8; check its escapes")
	}
	return who, nil
}

func (s *server) identify(r *http.Request) (caller, *problem) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return caller{}, newProblem(http.StatusUnauthorized,
			`the request has no token; send "Authorization: Bearer TOKEN", with BULKHEAD_TOKEN or the text of DATA/token`)
	}
	if subtle.ConstantTimeCompare([]byte(secret), []byte(s.options.NodeToken)) == 1 {
		return caller{Token: wire.Token{Name: "local/node", Scope: wire.ScopeNode}, local: true}, nil
	}
	token, err := s.control.Authenticate(r.Context(), secret)
	if err == nil {
		return caller{Token: token, secret: secret}, nil
	}
	denied := s.explain(err)
	if denied.Status != http.StatusUnauthorized {
		// The cause is not for a caller who may be anyone.
		denied = newProblem(http.StatusServiceUnavailable, "the database is unavailable, so the token cannot be checked; try again, or see control's log")
	}
	return caller{}, denied
}

// barredFrom returns why a route is closed to the caller, or "". It reads nothing
// from the store, so the answer cannot tell what exists.
func (c caller) barredFrom(g grant, r *http.Request) string {
	switch {
	case c.Scope == wire.ScopeNode && g&nodes == 0:
		return "a node's token opens only the feed and the report; use the operator's token"
	case c.Scope == wire.ScopeNode && g&privateKeys != 0 && !confidential(r, c.local):
		return "the feed carries private keys, so it takes plain HTTP on loopback only; reach control by https://"
	case c.Scope == wire.ScopeNode:
		return ""
	case c.Scope == wire.ScopeDNS && g&steerers == 0:
		return "a token of dns scope is for `bulkhead dns` alone; use the operator's token"
	case c.Scope == wire.ScopeTunnel && g&connectors == 0:
		return "a tunnel's token is for `bulkhead connect` alone; use the tenant's token, or the operator's"
	case c.Scope == wire.ScopeDNS && g&privateKeys != 0 && !confidential(r, false):
		return "the answer carries a secret, so it takes plain HTTP on loopback only; reach control by https://"
	case c.Scope == wire.ScopeDNS, c.Scope == wire.ScopeTunnel:
		return ""
	case g&notOperators != 0:
		return "this route is for nodes only; read tenants at /v1/tenants"
	case c.Scope == wire.ScopeOperator,
		c.Scope == wire.ScopeReadOnly && g&(readers|dryRuns) != 0,
		c.Scope == wire.ScopeTenant && (g&tenants != 0 || g&owner != 0 && tenantInPath(r) == c.Tenant):
		return ""
	case c.Scope == wire.ScopeTenant && g&owner == 0:
		return fmt.Sprintf("this token is for tenant %q alone, and does not open this route; use an operator's token", c.Tenant)
	case c.Scope == wire.ScopeTenant:
		return fmt.Sprintf("this token opens tenant %q alone; name that tenant, or use an operator's token", c.Tenant)
	}
	return "a read-only token does not open this route; use an operator's token"
}

// tenantInPath returns what the mux will take as {name}. A path that is not clean
// is redirected, whatever this says.
func tenantInPath(r *http.Request) string {
	rest := strings.SplitN(r.URL.EscapedPath(), "/", 5)
	if len(rest) < 4 {
		return ""
	}
	name, _ := url.PathUnescape(rest[3])
	return name
}

// confidential reports whether a request came by TLS or loopback. The machine's own
// node may also use the address that the listener is bound to.
func confidential(r *http.Request, ownNode bool) bool {
	if r.TLS != nil {
		return true
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	listener, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return peer.Addr().IsLoopback() || ownNode && listener != nil && listener.AddrPort().Addr().Unmap() == peer.Addr().Unmap()
}
