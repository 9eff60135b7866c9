package api

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	shop   = `{"domains": "shop.test", "origins": "http://127.0.0.1:9000"}`
	asNode = "Authorization: Bearer node"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fakeNode struct {
	ready     atomic.Bool
	incidents []wire.Incident
}

func (n *fakeNode) Ready() bool       { return n.ready.Load() }
func (*fakeNode) Describe() wire.Node { return wire.Node{Name: "edge"} }
func (*fakeNode) Where(host string) (wire.Placement, bool) {
	return wire.Placement{Tenant: "books"}, host == "xn--bcher-kva.test"
}
func (n *fakeNode) Incidents() []wire.Incident { return n.incidents }

func (*fakeNode) Holds(string) bool { return false }

func (*fakeNode) RecentErrors(string) []wire.EdgeError { return nil }

type fixture struct {
	*testing.T
	url     string
	node    fakeNode
	service *control.Service
}

func start(t *testing.T) *fixture { return startWith(t, control.Options{Token: "operator"}) }

func startWith(t *testing.T, options control.Options) *fixture {
	f := &fixture{T: t}
	if options.Data == "" {
		options.Data = t.TempDir()
	}
	options.Logger = slog.New(slog.DiscardHandler)
	options.Domains.Unproved = !options.Domains.Resolver.IsValid() // no test asks public DNS
	f.service = must(control.Open(t.Context(), options))
	server := httptest.NewServer(New(f.service, Options{Node: &f.node, NodeToken: "node"}))
	t.Cleanup(func() {
		server.Close()
		_ = f.service.Close()
	})
	f.url = server.URL
	return f
}

// call sends a request as curl -d does, and checks the status and a part of the body.
func (f *fixture) call(line, body string, status int, part string, headers ...string) (string, http.Header) {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(f.Context(), method, f.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer operator")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "*/*")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status || !strings.Contains(text, part) {
		f.Errorf("%s: got %d %.600s, want %d with %s", line, response.StatusCode, text, status, part)
	}
	if status >= 400 && (response.Header.Get("Content-Type") != problemType || parse[wire.Problem](text).Status != status) {
		f.Errorf("%s: %s %s is not a problem", line, response.Header.Get("Content-Type"), text)
	}
	if strings.Contains(text, "PRIVATE KEY-----") && !strings.HasPrefix(path, feedPath) {
		f.Errorf("%s revealed a key", line)
	}
	return text, response.Header
}

// land reports as a node that takes every change, until none is rolling.
func (f *fixture) land() {
	f.Helper()
	testkit.Eventually(f.T, "every change is live", func() bool {
		text, _ := f.call("GET /v1/feed", "", 200, "", asNode)
		feed := parse[wire.Feed](text)
		f.call("PUT /v1/nodes/edge/report", string(must(json.Marshal(wire.Report{Log: feed.Log, Applied: feed.Head}))), 204, "", asNode)
		return must(f.service.Status(f.Context())).Rolling == 0
	})
}

func parse[T any](text string) (value T) {
	return must(value, json.Unmarshal([]byte(text), &value))
}

func TestAccess(t *testing.T) {
	f := start(t)
	const anonymous = "Authorization: "
	f.call("GET /healthz", "", 200, "ok", anonymous)
	f.call("GET /readyz", "", 503, "starting", anonymous)
	f.node.ready.Store(true)
	f.call("GET /readyz", "", 200, "ready", anonymous)
	for _, path := range []string{"/v1/tenants", "/metrics", "/openapi.json", "/v1/node", "/nothing"} {
		f.call("GET "+path, "", 401, "no token", anonymous)
		f.call("GET "+path, "", 401, "not valid", "Authorization: Bearer wrong")
		f.call("GET "+path, "", 403, "only the feed", asNode)
	}
	f.call("GET /v1/feed", "", 403, "nodes only")
	f.call("GET /v1/%66eed", "", 403, "nodes only")
	f.call("PUT /v1/nodes/edge/report", "{}", 403, "nodes only")
	f.call("GET /v1/feed", "", 200, `"entries":[]`, "Authorization: bearer node")
}

func TestTenantLifecycle(t *testing.T) {
	f := start(t)
	f.call("GET /v1/tenants/shop", "", 404, "no tenant")
	f.call("PUT /v1/tenants/shop", shop, 412, "no tenant", "If-Match: *")
	f.call("PUT /v1/tenants/shop", shop, 202, `"version":1`, "If-None-Match: *")
	f.call("PUT /v1/tenants/shop", shop, 412, "version 1", "If-None-Match: *")
	f.call("PUT /v1/tenants/shop", shop, 200, `"unchanged"`)
	f.call("PUT /v1/tenants/other", shop, 409, `"path":"domains[0]"`)

	_, header := f.call("GET /v1/tenants/shop", "", 200, `"name":"shop"`)
	tag := header.Get("ETag")
	f.call("GET /v1/tenants/shop", "", 304, "", "If-None-Match: "+tag)
	f.call("PUT /v1/tenants/shop", strings.Replace(shop, "9000", "9001", 1), 202, `"version":2`, "If-Match: "+tag)
	f.call("DELETE /v1/tenants/shop", "", 412, "version 2", "If-Match: "+tag)
	f.call("GET /v1/tenants/shop/errors", "", 200, `"items":[]`)
	f.call("DELETE /v1/tenants/shop", "", 202, `"version":3`)
	f.call("DELETE /v1/tenants/shop", "", 404, "no tenant")
	f.call("GET /v1/tenants/shop/errors", "", 404, "no tenant")
}

func TestTemplatesAndLists(t *testing.T) {
	f := start(t)
	f.call("PUT /v1/tenants/a", `{"from": "app", "domains": "a.test"}`, 422, `"path":"from"`)
	f.call("PUT /v1/templates/app", `{"origins": "http://127.0.0.1:9000"}`, 202, "")
	for _, name := range []string{"c", "a", "b"} {
		f.call("PUT /v1/tenants/"+name, `{"from": "app", "domains": "`+name+`.test"}`, 202, "")
	}
	f.call("DELETE /v1/templates/app", "", 409, "in use")
	f.call("GET /v1/templates", "", 200, `"name":"app"`)
	f.call("GET /v1/tenants?limit=2", "", 200, `"next":"b"`)
	text, _ := f.call("GET /v1/tenants?limit=1&after=b", "", 200, `"domains":["c.test"]`)
	if next := parse[wire.TenantPage](text).Next; next != "" {
		t.Errorf("the last page has next %q", next)
	}
	f.call("GET /v1/status", "", 200, `"tenants":3,"templates":1,"domains":3`)
	f.call("GET /metrics", "", 200, "bulkhead_control_tenants 3")
	f.call("GET /metrics", "", 200, "bulkhead_control_files_with_problems 0")
}

func TestDomainsAndKeys(t *testing.T) {
	f := start(t)
	authority := must(certs.Load(must(certs.Generate(time.Now()))))
	pair := must(authority.Issue("own.test", time.Now()))
	f.call("PUT /v1/tenants/shop/domains/a.test", "", 404, "no tenant")
	f.call("PUT /v1/tenants/shop", shop, 202, "")
	f.call("PUT /v1/tenants/shop/domains/*.Shop.example.com", "", 202, "")
	f.call("PUT /v1/tenants/shop/domains/*.shop.example.com", "", 200, "")
	f.call("PUT /v1/tenants/shop/domains/own.test", string(must(json.Marshal(map[string]string{"cert": pair.Key, "key": pair.Key}))), 422, "")
	f.call("PUT /v1/tenants/shop/domains/own.test", string(must(json.Marshal(pair))), 202, "")

	f.call("GET /v1/domains/SHOP.test.", "", 200, `"state":"valid","source":"local_ca"`)
	f.call("GET /v1/domains/own.test", "", 200, `"state":"valid","source":"tenant"`)
	f.call("GET /v1/domains/eu.shop.example.com", "", 200, `"state":"none","last_error"`)
	f.call("GET /v1/domains/shop.example.com", "", 404, "no tenant")

	document, _ := f.call("GET /v1/tenants/shop", "", 200, "redacted:")
	f.call("PUT /v1/tenants/shop", document, 200, "unchanged")
	f.call("POST /v1/apply", `{"dry_run": true, "delete": [{"kind": "tenant", "name": "shop"}]}`, 200, "redacted:")
	f.call("PUT /v1/tenants/shop", strings.Replace(document, "9000", "9001", 1), 202, "")
	f.land()
	f.call("GET /v1/feed", "", 200, string(must(json.Marshal(pair.Key))), asNode)

	f.call("DELETE /v1/tenants/shop/domains/OWN.test", "", 202, "")
	f.call("DELETE /v1/tenants/shop/domains/own.test", "", 404, "no domain")
	f.call("PUT /v1/tenants/shop", document, 422, "key")
}

func TestRollouts(t *testing.T) {
	f := start(t)
	text, _ := f.call("POST /v1/apply", `{"put": [{"document": {"name": "shop", `+shop[1:]+`}]}`, 200, `"created"`)
	id := parse[wire.ApplyResponse](text).Results[0].Rollout
	ids := `{"ids": ["` + id + `"]}`
	f.call("GET /v1/rollouts/"+id+"?wait=1ms", "", 200, `"rolling"`)
	f.call("POST /v1/rollouts/wait", ids, 200, `"rolling"`)

	f.land()
	f.call("GET /v1/rollouts/"+id+"?wait=10s", "", 200, `"state":"live"`)
	f.call("POST /v1/rollouts/wait?wait=10s", ids, 200, `{"live":1,"rollouts":[]}`)
	f.call("GET /v1/nodes", "", 200, `"name":"edge"`)
	f.call("GET /v1/rollouts/1?wait=1m", "", 404, "no rollout")
}

func TestNodeRoutes(t *testing.T) {
	f := start(t)
	f.call("GET /v1/node", "", 200, `"name":"edge"`)
	f.call("GET /v1/where/B%C3%BCcher.TEST.:8443", "", 200, `"tenant":"books"`)
	f.call("GET /v1/where/other.test", "", 404, "no tenant")
}

func TestBadRequests(t *testing.T) {
	f := start(t)
	f.call("GET /v1/tenant", "", 404, "no route")
	f.call("POST /v1/tenants/shop", shop, 405, "PUT")
	f.call("PUT /v1/tenants/shop", "", 400, "body")
	f.call("PUT /v1/tenants/shop", "{", 422, "")
	f.call("PUT /v1/tenants/shop", `{"domain": "a.test"}`, 422, "domains")
	f.call("PUT /v1/tenants/shop", `{"name": "other"}`, 422, `"path":"name"`)
	f.call("PUT /v1/tenants/shop", `{"template": "app"}`, 422, `"path":"template"`)
	f.call("PUT /v1/tenants/shop", strings.Replace(shop, "http:", "ftp:", 1), 422, `"path":"origins[0]`)
	f.call("PUT /v1/tenants/no%20name", shop, 422, `"path":"name"`)
	f.call("PUT /v1/tenants/shop/domains/a.test", `{"crt": ""}`, 422, `"path":"crt"`)
	f.call("PUT /v1/tenants/shop/domains/a.test", strings.Repeat(" ", maxMessageBytes), 404, "no tenant")
	f.call("PUT /v1/tenants/shop/domains/a.test", strings.Repeat(" ", maxMessageBytes+1), 413, "send less")
	f.call("PUT /v1/tenants/shop/domains/a..test", "", 422, `"path":"path.host"`)
	f.call("GET /v1/tenants/a%00", "", 400, "zero byte")
	f.call("GET /v1/tenants?after=%ff", "", 400, "UTF-8")
	f.call("GET /v1/tenants?limit=many", "", 422, "query.limit")
	f.call("GET /v1/rollouts/1?wait=30", "", 422, "30s")
	f.call("POST /v1/apply", `{"put": [{"document": {"nmae": "a"}}]}`, 422, "put[0].document")
	f.call("POST /v1/apply", `{"delete": [`+strings.Repeat("{},", wire.MaxApplyChanges)+`{}]}`, 413, "at most")
}

func TestFullDiskIs507(t *testing.T) {
	s := &server{control: start(t).service}
	if got := s.explain(fmt.Errorf("cannot write: %w", store.ErrFull)); got.Status != http.StatusInsufficientStorage {
		t.Errorf("got %+v", got)
	}
}

func TestSpecification(t *testing.T) {
	f := start(t)
	text, _ := f.call("GET /openapi.json", "", 200, `"202"`)
	if strings.Contains(text, "octet-stream") || !strings.Contains(text, `"#/components/schemas/TenantDocument"`) {
		t.Error("bodies must be described by their types")
	}
	// Generated clients name their types after these, so a schema keeps the name that it was released with.
	released, err := os.ReadFile("testdata/schemas.txt")
	testkit.Check(t, err)
	for name := range strings.FieldsSeq(string(released)) {
		if !strings.Contains(text, `"#/components/schemas/`+name+`"`) {
			t.Errorf("the schema %s is gone; see schemaName", name)
		}
	}
	f.call("GET /docs", "", 404, "")
}
