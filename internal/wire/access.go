package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// TokenPrefix begins every token that control makes, and no token's name.
const TokenPrefix = "bh_"

// Scope is what a token may do.
type Scope string

// The scopes of a token.
const (
	ScopeOperator Scope = "operator"
	ScopeReadOnly Scope = "read-only"
	ScopeNode     Scope = "node"
	ScopeTenant   Scope = "tenant"
	ScopeDNS      Scope = "dns"
	ScopeTunnel   Scope = "tunnel"
)

// Token describes a token. GET /v1/token answers with the caller's own.
type Token struct {
	Name  string `json:"name"`
	Scope Scope  `json:"scope"`
	// Tenant is set for ScopeTenant and ScopeTunnel, and Tunnel for the latter alone.
	Tenant  string    `json:"tenant,omitempty"`
	Tunnel  string    `json:"tunnel,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Outlived marks, in a list, a tunnel's token whose tenant is deleted, or whose tenant's name is now another's.
	Outlived bool `json:"outlived,omitempty"`
}

// TokenRequest is the body of POST /v1/tokens.
type TokenRequest struct {
	// Name is made up where it is empty.
	Name string `json:"name,omitempty"`
	// Scope may be left out where Tenant is set. "tenant:NAME" stands for both.
	Scope  Scope  `json:"scope,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	// Tunnel, with Tenant, implies ScopeTunnel.
	Tunnel string `json:"tunnel,omitempty"`
	// Expires is a duration such as 12h or 30d, a date, or an RFC 3339 time.
	// Without it, the token works until it is revoked.
	Expires string `json:"expires,omitempty"`
}

// Normal returns the request with its scope and tenant as a Token has them, or what is wrong with those.
func (r TokenRequest) Normal() (TokenRequest, []tenant.Problem) {
	const scopes = "operator, read-only, node, dns, tenant or tunnel"
	fault := func(path, message string) (TokenRequest, []tenant.Problem) {
		return r, []tenant.Problem{{Path: path, Message: message}}
	}
	if name, ok := strings.CutPrefix(strings.Replace(string(r.Scope), "=", ":", 1), "tenant:"); ok {
		if r.Tenant != "" && r.Tenant != name {
			return fault("tenant", "the scope names another tenant; name it once")
		}
		r.Scope, r.Tenant = ScopeTenant, name
	}
	r.Tunnel = TunnelName(r.Tunnel)
	switch r.Scope {
	case "readonly", "read_only", "read":
		r.Scope = ScopeReadOnly
	case "single-tenant":
		r.Scope = ScopeTenant
	case "":
		switch {
		case r.Tunnel != "":
			r.Scope = ScopeTunnel
		case r.Tenant != "":
			r.Scope = ScopeTenant
		default:
			return fault("scope", "the token has no scope; choose "+scopes)
		}
	case ScopeOperator, ScopeReadOnly, ScopeNode, ScopeTenant, ScopeDNS, ScopeTunnel:
	default:
		return fault("scope", tenant.Quote(string(r.Scope))+" is not a scope; choose "+scopes)
	}
	switch bound := r.Scope == ScopeTenant || r.Scope == ScopeTunnel; {
	case bound && r.Tenant == "":
		return fault("tenant", "a token of "+string(r.Scope)+" scope needs a tenant; name one")
	case r.Scope == ScopeTunnel && r.Tunnel == "":
		return fault("tunnel", "a token of tunnel scope needs a tunnel; name the one in the tenant's tunnel://NAME")
	case r.Scope != ScopeTunnel && r.Tunnel != "":
		return fault("tunnel", "a token of "+string(r.Scope)+" scope is not bound to a tunnel; leave out the tunnel, or the scope")
	case !bound && r.Tenant != "":
		return fault("tenant", "a token of "+string(r.Scope)+" scope is not bound to a tenant; leave out the tenant, or the scope")
	}
	return r, nil
}

// NewToken answers POST /v1/tokens and POST /v1/nodes/{name}/token. No other
// answer holds a Secret.
type NewToken struct {
	Token
	Secret string `json:"token"`
}

// TokenPage is GET /v1/tokens?after=NAME&limit=N, in order of name.
type TokenPage struct {
	Items []Token `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// AuditEntry records that someone changed something.
type AuditEntry struct {
	ID   uint64    `json:"id"`
	Time time.Time `json:"time"`
	// Actor is a token's name, "file PATH" for a followed file, or "control".
	Actor string `json:"actor"`
	// Action is a verb, such as create, update, delete, rollback or revoke.
	Action string `json:"action"`
	// Target is a kind and a name, such as tenant/shop or token/ci.
	Target string `json:"target"`
	Detail string `json:"detail,omitempty"`
}

// AuditPage is GET /v1/audit?tenant=NAME&after=NEXT&limit=N, newest first.
type AuditPage struct {
	Items []AuditEntry `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Whoami describes the client's own token.
func (c *Client) Whoami(ctx context.Context) (*Token, error) {
	return fetch[Token](ctx, c, call{method: http.MethodGet, path: "/v1/token"})
}

// Whose describes another token than the client's own.
func (c *Client) Whose(ctx context.Context, token string) (*Token, error) {
	other := *c
	other.token = token
	return other.Whoami(ctx)
}

// NodeToken trades the client's token, an operator's, for one of node scope that
// works for as long as the operator's does. A client that holds a node's token
// already gets that one back.
func (c *Client) NodeToken(ctx context.Context, name string) (string, error) {
	token, err := fetch[NewToken](ctx, c, call{method: http.MethodPost, path: "/v1/nodes/" + url.PathEscape(name) + "/token"})
	if IsStatus(err, http.StatusForbidden) {
		if own, err := c.Whoami(ctx); err == nil && own.Scope == ScopeNode {
			return c.token, nil
		}
	}
	if err != nil {
		return "", err
	}
	return token.Secret, nil
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, request TokenRequest) (*NewToken, error) {
	return fetch[NewToken](ctx, c, call{method: http.MethodPost, path: "/v1/tokens", body: request})
}

// Tokens returns up to limit tokens whose names sort after after.
func (c *Client) Tokens(ctx context.Context, after string, limit int) (*TokenPage, error) {
	query := url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[TokenPage](ctx, c, call{method: http.MethodGet, path: "/v1/tokens", query: query})
}

// RevokeToken ends the token of that name, and describes it.
func (c *Client) RevokeToken(ctx context.Context, name string) (*Token, error) {
	return fetch[Token](ctx, c, call{method: http.MethodDelete, path: "/v1/tokens/" + url.PathEscape(name)})
}

// Audit returns a page of the audit log: all of it, or what concerns one tenant.
func (c *Client) Audit(ctx context.Context, tenant, after string, limit int) (*AuditPage, error) {
	query := url.Values{"tenant": {tenant}, "after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[AuditPage](ctx, c, call{method: http.MethodGet, path: "/v1/audit", query: query})
}
