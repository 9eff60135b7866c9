package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/control/console"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// All that is the rival's holds one of these marks. A request may name the rival, or its
// host, but never its secret. No tenant is called ghost.
const (
	rivalName, rivalHost, rivalSecret = "zzrival", "zzhost", "zzsecret"
	ghostName                         = "zzghost"
	// markup is in whatever text the walk can choose. No page may have it as it is.
	markup = `"'><zzmarkup>`

	rivalTenants = `
template: zzsecret-plan
routes: [{paths: /zzsecret/boom, fault: crash}, {paths: /zzsecret/down}, {respond: {body: zzsecret}}]
origins: %s
---
name: zzrival
from: zzsecret-plan
domains: [zzhost.test, zzsecret.test]
---
name: mine
domains: mine.test
origins: %[1]s
actions:
  say: {code: "function handler(e) { console.log(decodeURIComponent(e.request.uri)); return e }"}
rule_sets: {all: [{then: [{action: say}]}]}
routes: [{paths: /down/*, rule_sets: all}, {respond: {body: %[2]q}}]
`
)

// probe is one request of a walk, and what came of it.
type probe struct {
	route, method, path, body string
	events                    bool
	status                    int
	text                      string
}

// send reads a page's stream up to its first update, and any other for some seconds of the rival's traffic.
func (p *probe) send(e *edge, token string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*testkit.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, p.method, "http://"+e.Admin+p.path, strings.NewReader(p.body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if p.events {
		request.Header.Set("Accept", "text/event-stream")
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s %s: %w", p.method, p.path, err)
	}
	defer response.Body.Close()
	kind := response.Header.Get("Content-Type")
	if strings.HasPrefix(p.path, "/v1/") && (strings.Contains(kind, "event-stream") || strings.Contains(kind, "ndjson")) {
		defer time.AfterFunc(2*time.Second, cancel).Stop()
	}
	var text string
	for chunk := make([]byte, 32<<10); err == nil; {
		var n int
		n, err = response.Body.Read(chunk)
		text += string(chunk[:n])
		if strings.HasSuffix(text, "\n\n") && (strings.Contains(text, "event: page\n") || strings.Count(text, "event: pulse\n") > 5) {
			break
		}
	}
	response.Header.Del("Date")
	response.Header.Del("Content-Length")
	p.status, p.text = response.StatusCode, fmt.Sprint(response.Header, text)
	return nil
}

// leak returns a mark that the answer has and the request had not, with the text around it.
func (p *probe) leak() string {
	for _, mark := range []string{rivalName, rivalHost, rivalSecret} {
		if at := strings.Index(p.text, mark); at >= 0 && !strings.Contains(p.path+p.body, mark) {
			return p.text[max(at-100, 0):min(at+100, len(p.text))]
		}
	}
	return ""
}

// everyRoute returns the patterns of the API, as it describes itself, and of the console.
func (e *edge) everyRoute() []string {
	var api struct{ Paths map[string]map[string]any }
	e.read("/openapi.json", &api)
	routes := append(console.New(nil, nil).Routes(), "GET /metrics", "GET /openapi.json", "GET /healthz", "GET /readyz")
	for path, methods := range api.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(routes)
	return slices.Compact(routes)
}

// probesOf asks a route about each of some names, by its path, its query and its body.
func probesOf(route string, names, ids []string) (probes []*probe) {
	method, pattern, _ := strings.Cut(strings.TrimSuffix(route, "{$}"), " ")
	seen, marked := map[probe]bool{}, "?"
	for _, parameter := range []string{"q", "node", "site", "next", "action", "host", "path", "layers", "tenant"} {
		marked += parameter + "=" + url.QueryEscape(markup) + "&"
	}
	add := func(p probe) {
		if p.route, p.method = route, method; !seen[p] {
			seen[p], probes = true, append(probes, &p)
		}
	}
	if !strings.Contains(pattern, "{id}") {
		ids = ids[:1]
	}
	for _, name := range names {
		host := strings.Replace(name, rivalName, rivalHost, 1) + ".test"
		for _, id := range ids {
			path := strings.NewReplacer("{name}", name, "{host}", host, "{id}", id).Replace(pattern)
			path = regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "1")
			if method != http.MethodGet {
				for _, body := range []string{
					`{}`, `{"ids": ["` + id + `"]}`, `{"url": "http://` + host + `/"}`, `{"tenant": "` + name + `", "tunnel": "t"}`,
					`{"put": [{"document": {"name": "` + name + `"}}], "dry_run": true}`,
					`{"domains": "` + host + `", "routes": {"respond": {}}}`, `{"put": [{"document": {"name": "` + name + `", "domains": "` + host + `", "routes": {"respond": {}}}}]}`,
					url.Values{"version": {"1"}, "to": {"1"}, "everything": {""}, "host": {host}, "text": {markup}, "paths": {markup}, "next": {markup}}.Encode(),
					`{"put": [{"document": {"name": "mine", "domains": ["` + rivalHost + `.test"], "routes": [{"respond": {}}]}}], "dry_run": true}`,
				} {
					add(probe{path: path, body: body})
				}
				continue
			}
			for _, query := range []string{"", "?tenant=" + name, "?tenant=" + rivalName, "?q=zz", "?node=local&workers=0,1", marked} {
				add(probe{path: path + query})
			}
			add(probe{path: path, events: true})
			add(probe{path: path + "?tenant=" + name, events: true})
		}
	}
	return probes
}

func sendProbes(t *testing.T, e *edge, token string, probes []*probe) {
	var group errgroup.Group
	group.SetLimit(16)
	for _, p := range probes {
		group.Go(func() error { return p.send(e, token) })
	}
	testkit.Check(t, group.Wait())
}

func TestATenantSeesNothingOfAnotherOnAnyRoute(t *testing.T) {
	t.Parallel()
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(origin.Close)
	dns, err := acmetest.StartDNS() // for the proofs of the domains that the walk adds
	testkit.Check(t, err)
	t.Cleanup(dns.Close)
	// With two workers, the tenants share both.
	e := startEdge(t, fmt.Sprintf(rivalTenants, origin.URL, markup), "--resolver", dns.Addr, "--allow-faults", "--workers", "2", "--quarantine-for", "1h")
	e.issueToken(`{"name": "zzsecret-ci", "tenant": "zzrival"}`)
	e.keepVisiting(50*time.Millisecond, "http://zzhost.test/zzsecret/boom", "http://mine.test/down/"+url.PathEscape(markup), "http://zzhost.test/zzsecret/down", "http://zzsecret.test/")
	ids := []string{"", e.awaitCulprit(rivalName).ID}
	e.overrides("quarantined", "quarantine", rivalName, "--reason", rivalSecret)
	e.overrides("quarantined", "quarantine", "mine", "--reason", markup)
	ids = append(ids, e.awaitCulprit("mine").ID)
	var rollouts wire.RolloutPage
	e.read("/v1/rollouts", &rollouts)
	for _, r := range rollouts.Items {
		if ids = append(ids, r.ID); r.Name == rivalName {
			ids[0] = r.ID
		}
	}
	before := e.api(http.MethodGet, "/v1/tenants/"+rivalName, "").Text

	var reads, writes, deletes, controls, attempts []*probe
	for _, route := range e.everyRoute() {
		probes := probesOf(route, []string{"mine", rivalName, ghostName, "local"}, ids)
		if !strings.HasPrefix(route, "GET ") {
			attempts = append(attempts, probesOf(route, []string{"mine"}, ids[:1])...)
		}
		switch {
		case strings.HasPrefix(route, "GET "):
			reads, controls = append(reads, probes...), append(controls, probesOf(route, []string{rivalName}, ids[:2])...)
		case strings.HasPrefix(route, "DELETE ") || strings.HasSuffix(route, "/delete"):
			deletes = append(deletes, probes...)
		default:
			writes = append(writes, probes...)
		}
	}
	owner, reader := e.issueToken(`{"tenant": "mine"}`), e.issueToken(`{"scope": "read-only"}`)
	var both sync.WaitGroup
	both.Go(func() { sendProbes(t, e, reader, controls) })
	sendProbes(t, e, owner, reads)
	both.Wait()
	audit := e.api(http.MethodGet, "/v1/audit", "").Text
	sendProbes(t, e, reader, attempts)
	same(t, "the audit log after a read-only token's attempts", e.api(http.MethodGet, "/v1/audit", "").Text, audit)
	sendProbes(t, e, owner, writes)
	sendProbes(t, e, owner, deletes)

	all, answers, opened := slices.Concat(reads, writes, deletes), map[probe]*probe{}, map[string]bool{}
	for _, p := range all {
		answers[probe{method: p.method, path: p.path, body: p.body, events: p.events}] = p
		opened[p.route] = opened[p.route] || p.status == http.StatusOK
	}
	asGhost := strings.NewReplacer(rivalName, ghostName, rivalHost, ghostName)
	for _, p := range all {
		if leak := p.leak(); leak != "" || p.status == http.StatusInternalServerError || p.status == http.StatusUnauthorized && p.path != "/console/sign-in" {
			t.Errorf("%s %s %s: status %d, and shows %q", p.method, p.path, p.body, p.status, leak)
		}
		// Nor may a status, or a refusal's words, tell the rival from a tenant that does not exist.
		ghost := answers[probe{method: p.method, path: asGhost.Replace(p.path), body: asGhost.Replace(p.body), events: p.events}]
		limited := p.status == http.StatusTooManyRequests || ghost != nil && ghost.status == http.StatusTooManyRequests
		if ghost != nil && !limited && (ghost.status != p.status || p.status >= http.StatusBadRequest && asGhost.Replace(ghost.text) != asGhost.Replace(p.text)) {
			t.Errorf("%s %s %s: %d %s\nbut for a tenant that does not exist: %d %s", p.method, p.path, p.body, p.status, p.text, ghost.status, ghost.text)
		}
	}
	escaped := map[string]bool{}
	for _, p := range slices.Concat(all, controls, attempts) {
		if strings.Contains(p.text, "Content-Security-Policy") && strings.Contains(p.text, "<zzmarkup") {
			t.Errorf("%s %s: text has become markup", p.method, p.path)
		}
		if strings.Contains(p.text, "&lt;zzmarkup") {
			escaped[p.route] = true
		}
	}
	for _, tab := range []string{"", "/edit", "/logs", "/purge"} {
		if !escaped["GET /console/tenants/{name}"+tab] {
			t.Errorf("the text is not on the tab %q, but on %v", tab, slices.Sorted(maps.Keys(escaped)))
		}
	}
	same(t, "the rival afterwards", e.api(http.MethodGet, "/v1/tenants/"+rivalName, "").Text, before)

	// The walk proves something only if it gets in, and finds the marks where they may be seen.
	marked := map[string]bool{}
	for _, p := range controls {
		if p.leak() != "" {
			marked[p.route+map[bool]string{true: " as a stream"}[p.events]] = true
		}
	}
	for _, route := range []string{"GET /v1/incidents/{id}", "GET /v1/tenants/{name}/errors", "GET /v1/audit", "GET /console/incidents/{id}", "GET /console/rollouts",
		"GET /v1/tenants/{name}/tail", "GET /console/tenants/{name}/requests"} {
		if !opened[route] || !marked[route] || !marked[route+" as a stream"] {
			t.Errorf("%s: opened %v; marks were found in %v", route, opened[route], slices.Sorted(maps.Keys(marked)))
		}
	}
	t.Logf("%d requests to %d routes", len(all), len(opened))
}
