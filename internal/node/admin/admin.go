// Package admin is the admin address of a node whose control is elsewhere.
//
// It only reads, and only from the node, so it answers with control down. All but
// /healthz and /readyz need a token. Every failure is an RFC 9457 problem.
package admin

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Options configure the handler.
type Options struct {
	Node    wire.LocalNode
	Metrics prometheus.Collector
	// Control lists control's addresses, to which other routes are referred.
	Control []string
	// Token is the one that the node joins with. It needs no one's word.
	Token string
	// Scope returns what any other token may do, and "" for one that is not valid.
	Scope func(ctx context.Context, token string) (wire.Scope, error)
}

type server struct {
	Options
	mux *http.ServeMux
}

// New returns the handler.
func New(options Options) http.Handler {
	s := &server{Options: options, mux: http.NewServeMux()}
	registry := prometheus.NewRegistry()
	registry.MustRegister(options.Metrics)
	s.route("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.route("/readyz", s.ready)
	s.route("/metrics", s.guard(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP))
	s.route("/v1/node", s.guard(func(w http.ResponseWriter, _ *http.Request) { answer(w, s.Node.Describe()) }))
	s.route("/v1/where/{host}", s.guard(s.where))
	s.route("/v1/tenants/{name}/errors", s.guard(s.recentErrors))
	s.route("/v1/incidents", s.guard(s.incidents))
	s.route("/v1/incidents/{id}", s.guard(s.incident))
	s.mux.HandleFunc("POST /v1/explain", s.guard(s.explain))
	s.mux.HandleFunc("/", s.guard(s.elsewhere))
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

func (s *server) route(path string, handler http.HandlerFunc) {
	s.mux.HandleFunc("GET "+path, handler)
	s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, "this route does not take %s; use GET", r.Method)
	})
}

func (s *server) guard(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
			refuse(w, http.StatusUnauthorized, `the request has no token; send "Authorization: Bearer TOKEN"`)
			return
		}
		if subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) == 1 {
			handler(w, r)
			return
		}
		const fix = "use the token that the node joins with"
		switch scope, err := s.Scope(r.Context(), token); {
		case err != nil:
			refuse(w, http.StatusServiceUnavailable, "the node cannot ask control about this token; %s", fix)
		case scope == "":
			refuse(w, http.StatusUnauthorized, "the token is not valid here; %s, an operator's or a read-only one", fix)
		case scope != wire.ScopeOperator && scope != wire.ScopeReadOnly:
			refuse(w, http.StatusForbidden, "a token of %s scope cannot read this node; %s, an operator's or a read-only one", scope, fix)
		default:
			handler(w, r)
		}
	}
}

func (s *server) ready(w http.ResponseWriter, _ *http.Request) {
	if !s.Node.Ready() {
		refuse(w, http.StatusServiceUnavailable, "the node is starting, waiting for control or draining, or has no usable worker; try again shortly")
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

func (s *server) where(w http.ResponseWriter, r *http.Request) {
	given := r.PathValue("host")
	if host, _, err := net.SplitHostPort(given); err == nil {
		given = host
	}
	if host, err := tenant.CanonicalHost(given); err != nil {
		refuse(w, http.StatusUnprocessableEntity, "%v", err)
	} else if placement, found := s.Node.Where(host); !found {
		refuse(w, http.StatusNotFound, "no tenant serves %s on this node; add it to a tenant's domains, or wait for its rollout", host)
	} else {
		answer(w, placement)
	}
}

func (s *server) recentErrors(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if !store.ValidName(name) || !s.Node.Holds(name) {
		refuse(w, http.StatusNotFound, "this node has no tenant %q; `bulkhead get` lists control's", name)
		return
	}
	answer(w, wire.ErrorList{Items: append([]wire.EdgeError{}, s.Node.RecentErrors(name)...)})
}

func (s *server) elsewhere(w http.ResponseWriter, r *http.Request) {
	refuse(w, http.StatusNotFound, "this is a node's admin address, which has no route %q; ask control, with --admin %s", r.URL.Path, strings.Join(s.Control, ","))
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(wire.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)})
}
