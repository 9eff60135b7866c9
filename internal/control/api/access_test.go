package api

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func bearer(secret string) string { return "Authorization: Bearer " + secret }

// mint creates a token, and returns its secret.
func (f *fixture) mint(request string) string {
	f.Helper()
	text, _ := f.call("POST /v1/tokens", request, 200, `"token":"bh_`)
	return parse[wire.NewToken](text).Secret
}

// serve gives a request with no body straight to a handler.
func serve(handler http.Handler, line, secret string, adjust func(*http.Request) *http.Request) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, path, nil)
	request.RemoteAddr = "127.0.0.1:4000"
	request.Header.Set("Authorization", "Bearer "+secret)
	if adjust != nil {
		request = adjust(request)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

// TestEveryRoute holds all routes, later ones too, to the rules of the scopes.
func TestEveryRoute(t *testing.T) {
	t.Parallel()
	f := start(t)
	reader, node, other := f.mint(`{"scope": "read-only"}`), f.mint(`{"scope": "node"}`), f.mint(`{"tenant": "other"}`)
	steerer, connector := f.mint(`{"scope": "dns"}`), f.mint(`{"tenant": "shop", "tunnel": "office"}`)
	s := New(f.service, Options{}).(*server)
	s.mux.HandleFunc("GET /v1/later", func(http.ResponseWriter, *http.Request) {})

	text, _ := f.call("GET /openapi.json", "", 200, "")
	patterns := []string{"GET /v1/later", "GET /metrics"}
	for path, methods := range parse[struct{ Paths map[string]map[string]any }](text).Paths {
		for method := range maps.Keys(methods) {
			patterns = append(patterns, strings.ToUpper(method)+" "+path)
		}
	}
	matches := func(expression, pattern string) bool { return regexp.MustCompile(expression).MatchString(pattern) }
	for _, pattern := range patterns {
		line := regexp.MustCompile(`{\w+}`).ReplaceAllString(pattern, "shop")
		opens := func(secret string) bool {
			return !slices.Contains([]int{401, 403}, serve(s, line, secret, nil).Code)
		}
		forNodes := matches(`/v1/feed|/report$`, pattern)
		reads := matches(`^GET |/rollouts/wait$|/apply$|/explain$`, pattern) && !forNodes && !matches(`/v1/(backup|tokens|tunnel/|later)|/edge-id$`, pattern)
		shared := matches(`^(GET /v1/(token|fleet|tenants|audit|posture|incidents.*|domains.*|where/.*|rollouts(/.*)?)|POST /v1/(apply|explain|rollouts/wait|domains/.*/retry)|\w+ /v1/tokens.*)$`, pattern)
		switch {
		case opens("") || opens("wrong"):
			t.Errorf("%s opens with no valid token", pattern)
		case opens(node) != (forNodes || matches(`^GET /v1/token$|/steering/fleet$`, pattern)):
			t.Errorf("%s: a node's token opens it: %v", pattern, opens(node))
		case opens(steerer) != matches(`^GET /v1/token$|/steering/fleet$`, pattern):
			t.Errorf("%s: a DNS server's token opens it: %v", pattern, opens(steerer))
		case opens(connector) != matches(`^GET /v1/(token|tunnel/nodes)$`, pattern):
			t.Errorf("%s: a tunnel's token opens it: %v", pattern, opens(connector))
		case opens(reader) && !reads, !opens(reader) && reads && strings.HasPrefix(pattern, "GET "):
			t.Errorf("%s: a read-only token opens it: %v; see grants", pattern, opens(reader))
		case opens(other) && !shared:
			t.Errorf("%s opens to another tenant", pattern)
		case forNodes && opens("operator"):
			t.Errorf("%s opens to the operator", pattern)
		}
	}
}

func TestReadOnlyTokenMakesDryRunsAlone(t *testing.T) {
	t.Parallel()
	f := start(t)
	reader := bearer(f.mint(`{"scope": "read-only"}`))
	put := `"put": [{"document": {"name": "shop", ` + shop[1:] + `}]}`
	f.call("POST /v1/apply", "{"+put, 403, "dry run", reader)
	f.call("POST /v1/apply", `{"dry_run": true, `+put, 200, `"created"`, reader)
	f.call("GET /v1/tenants", "", 200, `"items":[]`, reader)

	f.call("PUT /v1/tenants/shop", shop, 202, "")
	f.call("PUT /v1/tenants/shop/domains/b.test", "", 202, "")
	const rollback = "POST /v1/tenants/shop/rollback"
	f.call(rollback, `{"to": 1}`, 403, "dry run", reader)
	f.call(rollback, `{"to": 1, "dry_run": true, "DRY_RUN": false}`, 403, "dry run", reader)
	f.call(rollback, `{"to": 1, "dry_run": true}`, 200, `"updated"`, reader)
	f.call("GET /v1/tenants/shop", "", 200, "b.test", reader)
}

func TestFeedNeedsTLSOrLoopback(t *testing.T) {
	t.Parallel()
	f := start(t)
	joined, handler := f.mint(`{"scope": "node"}`), New(f.service, Options{NodeToken: "node"})
	const listener = "192.0.2.1:8070"
	for _, c := range []struct {
		line, secret, peer string
		tls                bool
		want               int
	}{
		{"GET /v1/feed", joined, "[::1]:1", false, 200},
		{"GET /v1/feed", joined, "192.0.2.9:1", false, 403},
		{"GET /v1/feed", joined, "192.0.2.9:1", true, 200},
		{"GET /v1/feed", joined, "192.0.2.1:1", false, 403},
		{"GET /v1/feed", "node", "192.0.2.1:1", false, 200},
		{"GET /v1/feed", "node", "192.0.2.9:1", false, 403},
		{"GET /v1/token", joined, "192.0.2.9:1", false, 200},
	} {
		got := serve(handler, c.line, c.secret, func(r *http.Request) *http.Request {
			r.RemoteAddr = c.peer
			if c.tls {
				r.TLS = new(tls.ConnectionState)
			}
			return r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(listener))))
		})
		if got.Code != c.want {
			t.Errorf("%+v: got %d %s", c, got.Code, got.Body)
		}
	}
}
