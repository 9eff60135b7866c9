// Package console serves the pages at the admin address.
//
// It is only a client of the API: every page is made from calls with the token that
// signed in, so it can show nothing which that token could not read, and the audit
// log names the right actor. Its cookie opens pages, never the API. A page loads
// nothing from elsewhere, and has no inline script or style.
package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	prefix = "/console/"

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Sessions is all that the console asks of control other than through the API.
type Sessions interface {
	SessionRealm() string
	BeginSession(token, secret string) string
	ResumeSession(ctx context.Context, text string) (control.Session, error)
	EndSession(ctx context.Context, session control.Session) error
}

// Console is the handler for the admin address. What is not a page goes to the API.
type Console struct {
	api      http.Handler
	client   *wire.Client
	sessions Sessions
	origins  http.CrossOriginProtection
	streams  streamCount
	// requests and texts keep tenants' and read-only tokens from using up control.
	requests *turns.Queue
	texts    turns.Texts
	mux      *http.ServeMux
	routes   []string
}

// New returns the console of an API.
func New(api http.Handler, sessions Sessions) *Console {
	c := &Console{
		api: api, client: wire.NewClientOver(inProcess{api}), sessions: sessions,
		requests: turns.Several(), texts: turns.NewTexts(), mux: http.NewServeMux(),
	}
	c.sessionRoutes()
	c.incidentRoutes()
	c.rolloutRoutes()
	c.postureRoutes()
	c.planRoutes()
	c.homeRoutes()
	c.tenantRoutes()
	c.trafficRoutes()
	c.requestRoutes()
	c.handle("GET "+prefix+"assets/{name}", serveAsset)
	c.handle("GET "+prefix+"{$}", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusSeeOther) })
	c.mux.Handle("/", c.signedIn(maxFormBytes, func(*visit) error {
		return refusal(http.StatusNotFound, "there is no such page; check the address")
	}))
	return c
}

// Routes returns the patterns that the console serves.
func (c *Console) Routes() []string { return c.routes }

func (c *Console) handle(pattern string, handler http.HandlerFunc) {
	c.routes = append(c.routes, pattern)
	c.mux.Handle(pattern, handler)
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path := r.URL.Path; (path != "/" || !reads(r)) && !strings.HasPrefix(path+"/", prefix) {
		c.api.ServeHTTP(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	if c.foreign(r) {
		c.visit(w, r).fail(refusal(http.StatusForbidden, "this request came from another site's page; open the console, and do it from there"))
		return
	}
	c.mux.ServeHTTP(w, r)
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// foreign reports whether another origin's page did more than link here. Tenants'
// sites may be on the same site, where SameSite does not hold the cookie back.
func (c *Console) foreign(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return c.origins.Check(r) != nil || strings.HasSuffix(site, "-site") && r.Header.Get("Sec-Fetch-Mode") != "navigate"
}
