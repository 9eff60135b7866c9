// Package api serves control over HTTP.
//
// A route is the operator's alone unless grants, in access.go, says otherwise.
// The routes that carry private keys open only to nodes, and only over TLS or
// loopback. Every failure is an RFC 9457 problem, and every body has a limit.
package api

import (
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Options configure the API.
type Options struct {
	// Node is the node on this machine. Where it is nil, its routes answer 404.
	Node wire.LocalNode
	// Collectors add their series to /metrics.
	Collectors []prometheus.Collector
	// NodeToken, if set, is a token of node scope for this machine's own node. It is not stored.
	NodeToken string
}

const (
	feedPath   = "/v1/feed"
	reportPath = "/v1/nodes/{name}/report"
)

type server struct {
	control *control.Service
	options Options
	mux     *http.ServeMux
	api     huma.API
	faults  faultLog
	// requests and texts keep tenants' and read-only tokens from using up control.
	requests *turns.Queue
	texts    turns.Texts
}

// New returns the handler for the admin address.
func New(service *control.Service, options Options) http.Handler {
	s := &server{control: service, options: options, mux: http.NewServeMux(), requests: turns.Several(), texts: turns.NewTexts()}
	s.api = newAPI(s.mux)
	s.documentRoutes(wire.KindTenant)
	s.documentRoutes(wire.KindTemplate)
	s.domainRoutes()
	s.batchRoutes()
	s.nodeRoutes()
	s.fleetRoutes()
	s.feedRoutes()
	s.tokenRoutes()
	s.historyRoutes()
	s.backupRoutes()
	s.orderRoutes()
	s.incidentRoutes()
	s.peerRoutes()
	s.tunnelRoutes()
	s.steeringRoutes()
	s.drainRoutes()
	s.certificateRoutes()
	s.purgeRoutes()
	s.edgeIDRoutes()
	s.explainRoutes()
	s.dataRoutes()
	s.logRoutes()
	s.trafficRoutes()
	s.tailRoutes()
	s.postureRoutes()
	s.standbyRoutes()
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.mux.HandleFunc("GET /readyz", s.serveReady)
	s.mux.Handle("GET /openapi.json", specification(s.api))
	s.mux.Handle("GET /metrics", s.metrics())
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Access follows the pattern that will serve, however the path is spelt.
	handler, pattern := s.mux.Handler(r)
	if grants[pattern]&anyone != 0 {
		s.mux.ServeHTTP(w, r)
		return
	}
	who, denied := s.admit(w, r, pattern)
	if denied != nil {
		denied.write(w)
		return
	}
	r = r.WithContext(withCaller(r.Context(), who))
	if pattern == "" {
		handler.ServeHTTP(unrouted{w, r}, r)
	} else if grants[pattern]&costly == 0 {
		s.serve(w, r, who, pattern)
	} else if err := s.requests.Do(r.Context(), turns.Party(who.Token), func() error { s.serve(w, r, who, pattern); return nil }); err != nil {
		s.explain(err).write(w)
	}
}

func (s *server) serve(w http.ResponseWriter, r *http.Request, who caller, pattern string) {
	switch {
	case !who.local && pattern != tunnelNodesPattern && (pattern == feedPattern || pattern == tailPattern || r.URL.Query().Has("wait")):
		s.serveHeld(w, r, who)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// serveReady speaks for the node where there is one, which needs no database to serve.
func (s *server) serveReady(w http.ResponseWriter, r *http.Request) {
	if s.options.Node == nil {
		if err := s.control.CheckStore(r.Context()); err != nil {
			_ = s.explain(err) // The cause is for the log alone.
			newProblem(http.StatusServiceUnavailable, "the database is unavailable; see control's log").write(w)
			return
		}
	}
	if s.options.Node != nil && !s.options.Node.Ready() {
		newProblem(http.StatusServiceUnavailable, "the node is starting or draining, or has no usable worker; try again shortly").write(w)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

// unrouted turns the mux's own 404 and 405, which are plain text, into problems.
type unrouted struct {
	http.ResponseWriter
	request *http.Request
}

func (u unrouted) WriteHeader(status int) {
	if status != http.StatusMethodNotAllowed {
		newProblem(http.StatusNotFound, fmt.Sprintf("there is no route %q; /openapi.json lists them", u.request.URL.Path)).write(u.ResponseWriter)
		return
	}
	newProblem(status, fmt.Sprintf("this route does not take %s; use %s", u.request.Method, u.Header().Get("Allow"))).write(u.ResponseWriter)
}

func (unrouted) Write(text []byte) (int, error) { return len(text), nil }
