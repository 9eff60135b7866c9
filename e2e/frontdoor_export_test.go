package e2e

import (
	"strings"
	"testing"
)

const exportedSite = "https://www.shop.test"

// The template is laid out as the portal exports one, and has every condition and action.
func TestFrontDoorExportBehaves(t *testing.T) {
	t.Parallel()
	tenants, report := importTemplate(t, "testdata/frontdoor-export.json", setFlags("endpoint.shop=endpoint.test", "endpoint.closed=closed.test")...)
	holds(t, report, "rule Signed", "route off")
	same(t, "a placeholder is left", strings.Contains(strings.ToLower(tenants), "placeholder"), false)
	a := newArrival(t)
	a.take(tenants)
	a.start()
	for name, behaves := range map[string]func(*visitor){
		"routes": exportedRoutes, "conditions": exportedConditions, "actions": exportedActions,
		"caching": exportedCaching, "custom rules": exportedCustomRules, "managed rules": exportedManagedRules,
	} {
		t.Run(name, func(t *testing.T) { behaves(a.visitor(t)) })
	}
}

func exportedRoutes(v *visitor) {
	const site, web, api = exportedSite, "origin=https://web.test", "origin=http://api.test:8080"
	for range 10 { // neither the spare origin nor the disabled one
		v.ask(site+"/").gets(web, "host=site.test")
	}
	v.awaitProbe("https://web.test GET /health")
	v.ask(site+"/api").gets(api, "host=www.shop.test", "target=/api")
	v.ask(site+"/API/v2").gets(api, "target=/API/v2")
	v.ask(site+"/api/v2/users?a=1").gets(api, "target=/second/users?a=1")
	v.ask(site + "/apix").gets(web)
	v.ask(site + "/off/a").gets(web)
	v.ask(overHTTP(site)+"/api/a").gets("status=307", "Location="+site+"/api/a")
	v.ask(overHTTP(site) + "/api/v2/a").gets(api)
	v.ask(overHTTP(site) + "/secure/a").gets(web) // that route takes only HTTPS
	v.ask("https://endpoint.test/api").gets(web)
	v.ask("https://other.shop.test/api").gets(web)
	v.ask("https://img.shop.test/img/a.png").gets(web, "target=/a.png")
	v.ask("https://img.shop.test/a.png").gets("status=404")
	v.ask("http://closed.test/").gets("origin=")

	first := v.ask(site+"/secure/a", "X-Cache-Control: no-store")
	cookie, _, _ := strings.Cut(first.facts["set-cookie"], ";")
	origins := map[string]bool{}
	for range 40 {
		v.ask(site+"/secure/a", "Cookie: "+cookie).gets("origin=" + first.facts["origin"])
		origins[v.ask(site + "/secure/a").facts["origin"]] = true
	}
	same(v.t, "both origins share new clients", origins["https://one.test"] && origins["https://two.test"], true)
}

func exportedConditions(v *visitor) {
	// For each rule, requests that meet it and then, after "", some that do not.
	// A request is a path or a URL, and header lines, with | between them.
	for rule, requests := range map[string][]string{
		"Uri":          {"/uri?a=1", "", "/uri", "http://www.shop.test/uri?a=1"},
		"Path":         {"/docs/a", "/docs/b?c", "", "/docs/A", "/docs/a/"},
		"PathWildcard": {"/files/a/b/view", "", "/files/a/edit"},
		"PathRegex":    {"/v12/a", "", "/a/v12/"},
		"PathLength":   {"/abc", "", "/abcd"},
		"PathContains": {"/big-SALE/a", "", "/a?sale"},
		"FileName":     {"/a/report1.txt", "", "/report/a.txt"},
		"Extension":    {"/a.PDF", "/a.b.doc", "", "/a.pdf.txt", "/pdf"},
		"Query":        {"/?x&q=a%20b", "", "/?q=ab"},
		"NoNulls":      {"/?a%00b", "", "/?a0b"},
		"Trimmed":      {"/?%20x%20", "", "/?x%20x"},
		"Encoded":      {"/|X-Value: a b", "", "/|X-Value: a%20b"},
		"Any":          {"/|X-Value: a", "", "/"},
		"Absent":       {"/", "", "/|X-Value: a"},
		"Ends":         {"/|X-Value: the end", "", "/|X-Value: the END"},
		"Less":         {"/|X-Value: 99", "", "/|X-Value: 001"},
		"Greater":      {"/|X-Value: 0001", "", "/|X-Value: 999"},
		"AtLeast":      {"/|X-Value: 001", "", "/|X-Value: 99"},
		"Bracket":      {"/|X-Value: b7", "", "/|X-Value: [7"},
		"Cookie":       {"/|Cookie: a=1; tier=gold", "", "/|Cookie: a=gold"},
		"PostArg":      {"POST /|Body: a=1&user=ann", "", "POST /?user=ann|Body: user=bob"},
		"Body":         {"POST /|Body: a=needle", "", "POST /|Body: a=hay"},
		"Host":         {"/", "", "https://endpoint.test/"},
		"ClientPort":   {"/|From: 192.0.2.1:4321", "", "/"},
		"ServerPort":   {"/", "", "http://www.shop.test/"},
		"Remote":       {"/|From: 198.51.100.5", "/|From: 2001:db8::1", "", "/"},
		"Country":      {"/|" + fromChina, "/|" + fromBrazil, "", "/|" + fromUSA},
		"Socket":       {"/|From: 203.0.113.7", "", "/|X-Forwarded-For: 203.0.113.7"},
		"Method":       {"PUT /", "DELETE /", "", "POST /"},
		"Scheme":       {"http://www.shop.test/", "", "/"},
		"Version":      {"/|Speaks: h2", "", "/"},
		"Tls":          {"/|Speaks: tls1.2", "", "/", "http://www.shop.test/"},
		"Mobile":       {"/|User-Agent: Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) Mobile/15E148", "", "/"},
		"Both":         {"/both?c", "", "/both?a", "/both?b", "/one?c"},
	} {
		want := "yes"
		for _, request := range requests {
			if request == "" {
				want = ""
				continue
			}
			lines := strings.Split(request, "|")
			if !strings.Contains(lines[0], "://") {
				lines[0] = strings.Replace(lines[0], "/", exportedSite+"/", 1)
			}
			v.ask(lines[0], lines[1:]...).gets("status=200", "X-"+rule+"="+want)
		}
	}
}

func exportedActions(v *visitor) {
	const do = exportedSite + "/do/"
	v.ask(exportedSite+"/", "X-Azure-ClientIP: 10.0.0.1", "X-Azure-FDID: forged", "X_Azure_FDID: forged", "X-FD-HealthProbe: 1").gets("status=200",
		"sent X-Azure-ClientIP=192.0.2.1", "sent X-Azure-SocketIP=192.0.2.1", "sent X-Azure-FDID=", "sent X_Azure_FDID=", "sent X-FD-HealthProbe=")
	v.ask(do + "order").gets("X-Order=124")
	v.ask(do + "order/stop").gets("X-Order=123")
	v.ask(do+"headers", "X-Set: old", "X-More: a", "X-Gone: a").gets(
		"sent X-Set=new", "sent X-More=ab", "sent X-Gone=", "Content-Type=text/x-new", "X-Origin=here-edge", "X-Powered-By=")
	v.ask(do+"variables/a/b?id=7", "From: 192.0.2.65:4321", "X-Value: v").gets(
		"sent X-Client=192.0.2.65 192.0.2.65 4321 CN", "sent X-Request=GET https www.shop.test do/variables/a/b id=7 HTTP/1.1",
		"sent X-Parts=a variables/a www test 7 v", `X-Json={"was": "here"}`)
	v.ask(overHTTP(do)+"moved/a?b").gets("status=301", "Location=https://new.test/to/a?from=old#top")
	v.ask(overHTTP(do)+"found/a?b").gets("status=302", "Location=http://new.test/do/found/a?b")
	v.ask(do+"temporary?b").gets("status=307", "Location=http://www.shop.test/do/temporary?b")
	v.ask(do+"permanent").gets("status=308", "Location=https://www.shop.test/")
	v.ask(do + "old/a?b").gets("target=/do/new/a?b")
	v.ask(do + "older").gets("target=/do/older")
	v.ask(do + "app/deep/link").gets("target=/do/index.html")
	v.ask(do + "elsewhere").gets("origin=http://api.test:8080")
	group := v.ask(do + "group").facts["origin"]
	same(v.t, group+" is in the other group", group == "https://one.test" || group == "https://two.test", true)
	v.ask(do + "signed/a").isBlocked()
	v.ask(do + "signed/a?expires=4000000000&keyId=a&signature=00").isBlocked()
}

func exportedCaching(v *visitor) {
	const do, stale = exportedSite + "/do/", "X-Cache-Control: max-age=0"
	v.twice(exportedSite+"/uncached", cacheable).gets("cached=false")
	v.twice(do+"plain?a=1&b=2", "Accept-Encoding: gzip").gets("cached=true", "Content-Encoding=")
	v.ask(do + "plain?b=2&a=1").gets("cached=true")
	v.ask(do + "plain?a=2").gets("cached=false")
	v.twice(do+"elsewhere/a", cacheable).gets("cached=false") // an override that says nothing of caching turns it off

	v.twice(do+"always/a?1", stale).gets("cached=true")
	v.ask(do + "always/a?2").gets("cached=true")
	v.twice(do+"always/b", "X-Cache-Control: no-store").gets("cached=false")
	v.ask(do+"always/c", "Accept-Encoding: gzip").gets("Content-Encoding=gzip")

	v.twice(do+"missing/a", stale).gets("cached=false")
	v.ask(do + "missing/b?id=1&utm=1").gets("target=/do/missing/b?id=1&utm=1")
	v.ask(do + "missing/b?id=1&ref=2").gets("cached=true")
	v.ask(do + "missing/b?id=2").gets("cached=false")

	v.twice(do+"honor/a", stale).gets("cached=false")
	v.twice(do+"honor/b?id=1&x=1", cacheable).gets("cached=true")
	v.ask(do + "honor/b?id=1&x=2").gets("cached=true")
	v.ask(do + "honor/b?id=2&x=1").gets("cached=false")

	v.twice(do+"bypass", cacheable).gets("cached=false")
	v.twice(do+"expire?1", stale).gets("cached=true")
	v.ask(do + "expire?2").gets("cached=false")
	v.twice(do + "key?id=1&utm=1").gets("cached=true")
	v.ask(do + "key?id=1&utm=2").gets("cached=true")
	v.ask(do + "key?id=2").gets("cached=false")

	v.ask("https://img.shop.test/img/b.svg", "X-Content-Type: image/svg+xml", "Accept-Encoding: br").gets("Content-Encoding=br")
	v.ask("https://img.shop.test/img/b.txt", "Accept-Encoding: br").gets("status=200", "Content-Encoding=")
}

var exportedBlock = []string{"status=429", "body=<p>Not today.</p>"}

func exportedCustomRules(v *visitor) {
	const site = "https://guarded.test"
	v.ask(site + "/switched-off").passes()
	v.ask(site + "/Admin/users").gets(exportedBlock...)
	v.ask(site+"/admin/"+sqlInjection, "From: 203.0.113.7").passes() // Allow comes first, and ends it all
	v.ask(exportedSite + "/admin").passes()
	v.ask("https://watched.test/admin").passes()
	v.ask(site, "Cookie: plan=old").gets("status~=30", "Location=https://sorry.test/why")
	v.ask(site+"/?debug=1", fromUSA).gets(exportedBlock...)
	v.ask(site+"/?debug=1", fromCanada).passes()
	v.ask("POST "+site, "Body: user=+ROOT").gets(exportedBlock...)
	v.ask("POST "+site, "Body: text=best+casino").gets(exportedBlock...)
	v.ask("POST "+site, "Body: user=ann").passes()
	v.ask(site+"/local", "From: 198.51.100.1").gets(exportedBlock...)
	v.ask(site + "/local").passes()
	v.ask(site+"/checkout", "Accept: text/html").gets("origin=", "body~=<script")
	v.exhaust(1, site+"/vote", fromBrazil).passes()
	v.ask(site+"/vote", "From: 192.0.2.130").gets(exportedBlock...)
	v.ask(site+"/vote", fromUSA).passes()
	v.exhaust(1, site+"/export", fromBrazil).passes()
	v.ask(site+"/export", fromUSA).gets(exportedBlock...)
}

func exportedManagedRules(v *visitor) {
	const site = "https://guarded.test/"
	_, injection, _ := strings.Cut(sqlInjection, "=")
	v.ask(site + sqlInjection).gets(exportedBlock...)
	v.ask(site, badBot).gets(exportedBlock...)
	v.ask(site + "?rawText=" + injection).passes()
	v.ask(site, "Cookie: other="+injection).gets(exportedBlock...)
	v.ask(site, "Cookie: FILTER="+injection).passes()
	v.ask(site, "Cookie: filter="+scriptTag[3:]).gets(exportedBlock...) // it is excluded from one group only
	v.ask(site + phpTag).passes()                                       // its rule is disabled
	v.ask("https://watched.test/" + sqlInjection).passes()
	v.ask(exportedSite + "/" + sqlInjection).passes()
}
