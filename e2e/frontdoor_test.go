package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const (
	realTemplates = "../../shared/frontdoor-templates"

	sqlInjection = "?id=1%27%20OR%20%271%27=%271%27%20--%20"
	scriptTag    = "?q=%3Cscript%3Ealert(1)%3C/script%3E"
	phpTag       = "?code=%3C%3F%20a"                                                                     // which only rule 933100 minds
	badBot       = "User-Agent: Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)" // from outside Google
	cacheable    = "X-Cache-Control: max-age=600"
)

// templateCase says how a template behaves on Front Door. Its endpoint is at
// NAME.test. What is expected comes from the template, not from the importer.
type templateCase struct {
	set     []string
	reports []string // what must be said not to carry over
	behaves func(v *visitor, site string)
}

var templateCases = map[string]templateCase{
	"basic": {set: []string{"originHostName=origin.test"}, behaves: func(v *visitor, site string) {
		quickstart(v, site)
		v.ask("POST "+site+"/form", "Body: a=1").gets("status=200", "uploaded=3")
		v.ask(site + "/" + sqlInjection).passes()
		v.awaitProbe("https://origin.test HEAD /")
	}},
	"custom-domain": {set: []string{"originHostName=origin.test", "customDomainName=www.custom.test"}, behaves: func(v *visitor, site string) {
		for _, site := range []string{site, "https://www.custom.test"} {
			redirectsToHTTPS(v, site)
			v.ask(site+"/a?v=1", cacheable, "Speaks: tls1.2").gets("origin=https://origin.test", "host=origin.test", "target=/a?v=1")
			// In the API of 2020, a queryStringCachingBehavior turns caching on.
			v.ask(site+"/a?v=2", "Speaks: tls1.2").gets("cached=true")
		}
	}},
	"rule-set": {set: []string{"originHostName=origin.test"}, behaves: func(v *visitor, site string) {
		quickstart(v, site)
		v.ask(site+"/SeCuRe/page?a=1").gets("status=307", "Location=https://microsoft.com/?a=1")
		v.ask(overHTTP(site) + "/secure/").gets("Location=" + site + "/secure/") // HTTPS comes before any rule
		v.ask(site + "/secure").passes()
		v.ask(site + "/not/secure/").passes()
	}},
	"waf-custom": {set: []string{"originHostName=origin.test"}, reports: []string{"diagnosticSettings"}, behaves: func(v *visitor, site string) {
		quickstart(v, site)
		v.ask(site, "From: 198.51.100.100").isBlocked()
		v.ask(site, "From: 203.0.113.77").isBlocked()
		v.ask(overHTTP(site), "From: 203.0.113.77").gets("origin=") // 403 on Front Door, and a redirect here
		v.ask(site, "From: 198.51.100.101").passes()
		v.ask(site + "/" + sqlInjection).passes()
	}},
	"waf-rate-limit": {set: []string{"originHostName=origin.test"}, behaves: func(v *visitor, site string) {
		quickstart(v, site)
		v.exhaust(10, site, "From: 198.51.100.1").isBlocked()
		v.ask(site+"/other", "From: 198.51.100.1").gets("status=403")
		v.ask(site, "From: 198.51.100.2").passes()
		v.exhaust(10, site, "From: 192.0.2.9").passes()
	}},
	"waf-managed": {set: []string{"originHostName=origin.test"}, behaves: func(v *visitor, site string) {
		quickstart(v, site)
		managedRulesBlock(v, site)
	}},
	"blobs-private-link": {
		set:     []string{"customDomainName=files.test", "storageAccounts.primaryEndpoints.blob=https://blobs.test/"},
		reports: []string{"Private Link"},
		behaves: func(v *visitor, site string) {
			for _, site := range []string{site, "https://files.test"} {
				redirectsToHTTPS(v, site)
				v.twice(site+"/a/b.png?v=1").gets("cached=true", "origin=https://blobs.test", "host=blobs.test", "target=/mycontainer/a/b.png?v=1")
				v.ask(site + "/a/b.png?v=2").gets("cached=false")
				v.ask(site+"/a.txt", "Accept-Encoding: gzip").gets("status=200", "Content-Encoding=")
				managedRulesBlock(v, site)
			}
		},
	},
	"cdn-profile-module": {
		set: []string{`customDomains=[{"hostname": "static.test"}]`, `origins=[
			{"hostname": "pages.test", "originGroupName": "pages", "patternsToMatch": ["/*"], "enabledState": true},
			{"hostname": "media.test", "originGroupName": "media", "patternsToMatch": ["/media/*", "/logo"], "enabledState": true}]`},
		behaves: func(v *visitor, site string) {
			for _, site := range []string{site, "https://static.test"} {
				v.twice(site+"/a?v=1").gets("cached=true", "origin=https://pages.test", "host=pages.test", "target=/a?v=1", "X-CDN=AZUR")
				v.ask(site + "/a?v=2").gets("cached=false")
				v.twice(site+"/stale", "X-Cache-Control: max-age=0").gets("cached=false")
				v.ask(site+"/media/b").gets("origin=https://media.test", "target=/media/b", "X-CDN=AZUR")
				v.ask(site + "/logo").gets("origin=https://media.test")
				v.ask(overHTTP(site) + "/a").gets("origin=") // the routes take only HTTPS
				compresses(v, site)
				v.ask("POST "+site+"/a", "Body: a=1").gets("status=403", "body=Access Denied by Firewall.")
				v.ask("OPTIONS " + site + "/a").passes()
				v.ask(site + "/" + scriptTag).passes() // the managed rules only log
				v.ask(site + "/" + sqlInjection).passes()
			}
			v.awaitProbe("https://media.test GET /")
		},
	},
	"das-endpoint": {set: []string{"originHostName=https://das.test/", "customDomainName=assets.test"}, behaves: func(v *visitor, site string) {
		for _, site := range []string{site, "https://assets.test"} {
			redirectsToHTTPS(v, site)
			v.ask(site+"/a.css?v=1").gets("origin=https://das.test", "host=das.test", "target=/assets/a.css?v=1")
			v.ask(site + "/a.css?v=2").gets("cached=true")
			v.twice(site+"/mine", "X-Cache-Control: private").gets("cached=false")
			compresses(v, site)
		}
	}},
	"netsec-demo": {set: []string{"agipaddress.ipAddress=198.51.100.9"}, behaves: func(v *visitor, site string) {
		redirectsToHTTPS(v, site)
		v.twice(site+"/a?b", cacheable, "Accept-Encoding: gzip").gets("origin=http://198.51.100.9", "host=198.51.100.9", "target=/a?b", "cached=false", "Content-Encoding=")
		v.ask(site, fromChina).gets("status=403", "body~=WAF Unique Response Code")
		v.ask(site, "User-Agent: Mozilla/5.0 (Trident/7.0; rv:11.0)").gets("status~=30", "Location=https://www.microsoft.com/en-us/edge?r=1")
		v.ask(site, fromChina, "User-Agent: Mozilla/5.0 (Trident/7.0; rv:11.0)").isBlocked()
		v.exhaust(5, site+"/find?search=a", fromUSA).gets("status=403", "body~=WAF Unique Response Code")
		v.ask(site+"/find", fromUSA).passes()
		v.ask(site+"/search", fromBrazil).passes()
		managedRulesBlock(v, site)
	}},
	// Its lists of addresses contradict each other, so nobody gets in. See customRules.
	"waf-only-custom-rules": {set: []string{"origin.*=origin.test"}, behaves: func(v *visitor, site string) {
		for _, from := range []string{fromCanada, fromUSA, fromChina, "From: 1.2.3.4"} {
			v.ask(site, from).isBlocked()
		}
	}},
}

// customRules says how each rule of waf-only-custom-rules behaves with no other.
var customRules = map[string]func(v *visitor, site string){
	"GeoAllowList": func(v *visitor, site string) {
		v.ask(site, fromUSA).passes()
		v.ask(site, fromChina).isBlocked()
		v.ask(site, "From: 203.0.113.1").isBlocked()
	},
	"GeoBlockList": func(v *visitor, site string) {
		v.ask(site, fromCanada).passes()
		v.ask(site, fromBrazil).isBlocked()
		v.ask(site, fromUSA).isBlocked()
	},
	"IPAllowList": func(v *visitor, site string) {
		v.ask(site, "From: 1.2.3.4").passes()
		v.ask(site, "From: 2.3.4.200").passes()
		v.ask(site, "From: 1.2.3.5").isBlocked()
	},
	"IPBlockList": func(v *visitor, site string) {
		v.ask(site, "From: 1.2.3.5").passes()
		v.ask(site, "From: 2.3.4.200").isBlocked()
	},
	"MethodAllowList": func(v *visitor, site string) {
		v.ask("POST "+site, "Body: a=1").passes()
		v.ask("DELETE " + site).isBlocked()
	},
	"RequestBodySizeLimit": func(v *visitor, site string) {
		form := strings.Repeat("a="+strings.Repeat("b", 997)+"&", 128)
		v.ask("POST "+site, "Body: "+form).gets("status=200", "uploaded=128000")
		v.ask("POST "+site, "Body: "+form+"c").isBlocked()
	},
	"RateLimitMethod": func(v *visitor, site string) {
		v.exhaust(100, "POST "+site, "Body: a=1").isBlocked()
		v.ask(site).passes()
	},
	"RateLimitURI": func(v *visitor, site string) {
		v.exhaust(100, site+"/STORE/a").isBlocked()
		v.ask(site + "/shop").passes()
	},
	"UserAgentBlock": func(v *visitor, site string) {
		v.ask(site).passes()
		v.ask(site, "User-Agent: Mozilla/5.0 PyThOn").isBlocked()
		managedRulesBlock(v, site)
	},
}

func overHTTP(site string) string { return strings.Replace(site, "https:", "http:", 1) }

func redirectsToHTTPS(v *visitor, site string) {
	v.ask(overHTTP(site)+"/a/b?c=1").gets("status=307", "Location="+site+"/a/b?c=1")
}

// quickstart is the route that Microsoft's samples share.
func quickstart(v *visitor, site string) {
	redirectsToHTTPS(v, site)
	v.twice(site+"/a/b?c=1", cacheable, "Accept-Encoding: gzip").gets(
		"origin=https://origin.test", "host=origin.test", "target=/a/b?c=1", "cached=false", "Content-Encoding=",
		"sent X-Forwarded-Host="+strings.TrimPrefix(site, "https://"), "sent X-Forwarded-For=192.0.2.1")
}

func compresses(v *visitor, site string) {
	v.ask(site+"/b.css", "X-Content-Type: text/css", "Accept-Encoding: gzip, br").gets("Content-Encoding=br", "origin~=://")
	v.ask(site+"/c.css", "X-Content-Type: text/css", "Accept-Encoding: gzip").gets("Content-Encoding=gzip", "origin~=://")
	v.ask(site+"/d.png", "X-Content-Type: image/png", "Accept-Encoding: gzip").gets("Content-Encoding=", "origin~=://")
}

func managedRulesBlock(v *visitor, site string) {
	v.ask(site + "/" + sqlInjection).isBlocked()
	v.ask(site + "/" + scriptTag).isBlocked()
	v.ask(site + "/" + phpTag).isBlocked()
	v.ask(site + "/?file=../../../etc/passwd").isBlocked()
	v.ask("POST "+site+"/", "Body: "+scriptTag[1:]).isBlocked()
	v.ask(site+"/", badBot).isBlocked()
	v.ask("PUT "+site+"/?q=red+shoes", "Body: name=Ann").passes()
}

func setFlags(settings ...string) (flags []string) {
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	return flags
}

// withOneRule writes a template of one WAF policy again for each of its custom rules.
func withOneRule(t *testing.T, file string) map[string]string {
	text, err := os.ReadFile(file)
	testkit.Check(t, err)
	var template map[string]any
	testkit.Check(t, json.Unmarshal(text, &template))
	custom := template["resources"].([]any)[0].(map[string]any)["properties"].(map[string]any)["customRules"].(map[string]any)
	files, folder := map[string]string{}, t.TempDir()
	for _, rule := range custom["rules"].([]any) {
		name := rule.(map[string]any)["name"].(string)
		custom["rules"], files[name] = []any{rule}, filepath.Join(folder, name+".json")
		text, err := json.Marshal(template)
		testkit.Check(t, err)
		testkit.Check(t, os.WriteFile(files[name], text, 0o600))
	}
	return files
}

func TestFrontDoorTemplatesBehave(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(realTemplates, "*.json"))
	if len(files) == 0 {
		testkit.Lacks(t, "no templates in "+realTemplates)
	}
	a, tests := newArrival(t), map[string]func(*visitor, string){}
	serve := func(name, file string, c templateCase, flags ...string) {
		if c.behaves == nil {
			t.Fatalf("nothing says how %s behaves; give it a case", name)
		}
		name = strings.ToLower(name)
		tenants, report := importTemplate(t, file, append(flags, setFlags(append(c.set, "endpoint.*="+name+".test")...)...)...)
		holds(t, report, c.reports...)
		a.take(tenants)
		tests[name] = c.behaves
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		if strings.HasSuffix(name, ".parameters") {
			continue
		}
		// It must pass `check` with placeholders too.
		importTemplate(t, file)
		var flags []string
		parameters := filepath.Join(realTemplates, name+".parameters.json")
		if _, err := os.Stat(parameters); err == nil {
			flags = []string{"--parameters", parameters}
			importTemplate(t, file, flags...)
		}
		serve(name, file, templateCases[name], flags...)
	}
	for name, file := range withOneRule(t, filepath.Join(realTemplates, "waf-only-custom-rules.json")) {
		serve(name, file, templateCase{set: []string{"origin.*=origin.test"}, behaves: customRules[name]})
	}
	a.start()
	for name, behaves := range tests {
		t.Run(name, func(t *testing.T) { behaves(a.visitor(t), "https://"+name+".test") })
	}
}
