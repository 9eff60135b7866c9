package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// tourTenants are 1,200 tenants of one origin. A request for /checkout of the last crashes its worker.
func tourTenants(origin string) string {
	var all strings.Builder
	fmt.Fprintf(&all, "template: store\norigins: [%q]\nroutes: [{paths: /static/*, cache: {ttl: 1m}}, {paths: /*}]\n", origin)
	for i := range 1200 {
		name := fmt.Sprintf("%s-%d", []string{"bakery", "cycles", "gallery", "garden", "outfitters", "studio"}[i%6], 1+i/6)
		fmt.Fprintf(&all, "---\nname: %s\ndomains: %[1]s.test\nfrom: store\n", name)
	}
	fmt.Fprintf(&all, "---\nname: tickets\ndomains: tickets.test\norigins: [%q]\n"+
		"routes: [{paths: /checkout, fault: crash}, {paths: /static/*, cache: {ttl: 1m}}, {paths: /*}]\n", origin)
	return all.String()
}

// keepVisiting asks for URLs in turn until the test ends, whatever the answers.
func (e *edge) keepVisiting(pause time.Duration, urls ...string) {
	client, visits := e.client(false), new(sync.WaitGroup)
	ctx, stop := context.WithCancel(context.Background())
	e.t.Cleanup(func() { stop(); visits.Wait() })
	visits.Go(func() {
		for i := 0; pace.Sleep(ctx, pause); i++ {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, urls[i%len(urls)], nil)
			if response, err := client.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}
		}
	})
}

// awaitCulprit returns the incident in which a tenant is named.
func (e *edge) awaitCulprit(tenant string) (incident wire.Incident) {
	e.t.Helper()
	testkit.Eventually(e.t, tenant+" is named", func() bool {
		open := e.openIncidentsOf(tenant)
		if len(open) > 0 {
			incident = open[len(open)-1]
		}
		return len(open) > 0
	})
	return incident
}

// TestConsoleTour photographs every page, with a fleet, traffic and an incident. Its
// console.png is the one in docs.
func TestConsoleTour(t *testing.T) {
	folder := os.Getenv(shotsVariable)
	if folder == "" {
		t.Skip("set " + shotsVariable + " to a folder for the screenshots")
	}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(rand.ExpFloat64() * float64(8*time.Millisecond)))
		if r.URL.Path == "/search" && rand.N(60) == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, "hello")
	}))
	t.Cleanup(origin.Close)
	f := startFleet(t, "", "--bake", "6s")
	for i, name := range []string{"ams-1", "ams-2", "ams-3", "ams-4"} {
		f.addNode(name, min(i, 2), "--workers", "8", "--site", "ams", "--zone", fmt.Sprint("z", i%2), "--peer", ownAddress(), "--allow-faults", "--quarantine-for", "30m")
	}
	f.apply(tourTenants(origin.URL))
	for _, node := range f.Nodes {
		node.keepVisiting(40*time.Millisecond, "http://tickets.test/", "http://tickets.test/static/app.js", "http://tickets.test/search",
			"http://bakery-1.test/", "http://bakery-1.test/static/logo.png", "http://bakery-1.test/search", "http://studio-7.test/")
	}
	f.apply("name: garden-3\ndomains: garden-3.test\nfrom: store\ncritical: true\n")
	f.cli("apply", f.tenantFile("name: garden-4\ndomains: garden-4.test\nfrom: store\nfault: crash_on_load\n"))
	history, _ := time.ParseDuration(os.Getenv(shotsVariable + "_AFTER")) // for the plots to show; none by default
	time.Sleep(history)
	b := openConsole(t, f.edge, operatorToken)
	f.Nodes[1].keepVisiting(time.Second, "http://tickets.test/checkout")
	incident := f.awaitCulprit("tickets")
	b.open("/?tenant=tickets")
	b.awaitText("#live", "Live")
	b.awaitText("main", "On 4 nodes")
	testkit.Check(t, os.MkdirAll(folder, 0o750))
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "console.png"), inTab(b, chromedp.CaptureScreenshot()), 0o600))

	f.cli("quarantine", "cycles-9", "--reason", "Scraping reported by its neighbours")
	visit := func(name, path string) {
		b.open(path)
		b.until(`document.querySelector('#live')?.dataset.state !== 'connecting'`)
		b.shot(name)
	}
	rollout := f.beginSaying("gallery-2", "closed for the night")
	visit("rollouts", "/console/rollouts")
	visit("rollout", "/console/rollouts/"+rollout)
	for _, page := range [][2]string{
		{"incidents", "incidents"}, {"incident", "incidents/" + incident.ID + "?tenant=bakery-1"}, {"posture", "posture"}, {"plan", "plan"},
		{"traffic", "traffic"}, {"tenants", "tenants"}, {"tenant", "tenants/tickets"},
	} {
		visit(page[0], "/console/"+page[1])
	}
	for path := range strings.FieldsSeq(b.eval(`[...document.querySelectorAll('.tabs a:not([aria-current])')].map(a => a.pathname).join(' ')`)) {
		visit("tenant-"+filepath.Base(path), path)
	}
	visit("fleet", "/")
	visit("fleet-tenant", "/?tenant=tickets")

	b = openConsole(t, f.edge, "")
	visit("sign-in", "/")
	b = openConsole(t, f.edge, f.newToken(`{"name": "tickets-team", "tenant": "tickets"}`))
	visit("own-tenant", "/")
	visit("own-incident", "/console/incidents/"+incident.ID)
}
