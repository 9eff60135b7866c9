// Package api serves control over HTTP.
//
// Only /healthz and /readyz answer without a token. The feed, which carries
// private keys, and the report open to the node token alone, and that token opens
// nothing else. Every failure is an RFC 9457 problem, and every body has a limit.
package api

import (
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Options configure the API.
type Options struct {
	// Node is the node on this machine. Where it is nil, its routes answer 404.
	Node wire.LocalNode
	// Collectors add their series to /metrics.
	Collectors []prometheus.Collector
	// NodeToken opens only the feed and the report. Where it is empty, nothing does.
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
}

// New returns the handler for the admin address.
func New(service *control.Service, options Options) http.Handler {
	s := &server{control: service, options: options, mux: http.NewServeMux()}
	s.api = newAPI(s.mux)
	s.documentRoutes(wire.KindTenant)
	s.documentRoutes(wire.KindTemplate)
	s.domainRoutes()
	s.batchRoutes()
	s.nodeRoutes()
	s.feedRoutes()
	s.historyRoutes()
	s.backupRoutes()
	s.orderRoutes()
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
	if denied := s.authorise(r, pattern); denied != nil {
		if denied.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		denied.write(w)
		return
	}
	if pattern == "" {
		handler.ServeHTTP(unrouted{w, r}, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *server) authorise(r *http.Request, pattern string) *problem {
	_, path, _ := strings.Cut(pattern, " ")
	if path == "/healthz" || path == "/readyz" {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return newProblem(http.StatusUnauthorized,
			`the request has no token; send "Authorization: Bearer TOKEN", with BULKHEAD_TOKEN or the text of DATA/token`)
	}
	isNode := subtle.ConstantTimeCompare([]byte(token), []byte(s.options.NodeToken)) == 1
	isOperator := s.control.IsOperator(token)
	switch forNodes := path == feedPath || path == reportPath; {
	case !isNode && !isOperator:
		return newProblem(http.StatusUnauthorized, "the token is not valid here; use control's BULKHEAD_TOKEN or the text of DATA/token")
	case forNodes && !isNode:
		return newProblem(http.StatusForbidden, "this route is for nodes only; read tenants at /v1/tenants")
	case !forNodes && !isOperator:
		return newProblem(http.StatusForbidden, "a node's token opens only the feed and the report; use the operator's token")
	}
	return nil
}

func (s *server) serveReady(w http.ResponseWriter, _ *http.Request) {
	if s.options.Node != nil && !s.options.Node.Ready() {
		newProblem(http.StatusServiceUnavailable, "the node is starting or draining; try again shortly").write(w)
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
