package posture

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var now = time.Date(2040, 1, 31, 12, 0, 0, 0, time.UTC)

func review(query wire.PostureQuery, show func(*Review)) wire.Posture {
	r, err := New(query, now)
	if err != nil {
		panic(err)
	}
	show(r)
	return r.Report()
}

// expect compares a report's findings with want, each of which is written as ID:SUBJECT[:PART],
// with "?" before it if it is unknown and "~" if it is a warning. It looks for says in their text.
func expect(t *testing.T, report wire.Posture, want, says string) {
	t.Helper()
	var got []string
	var text strings.Builder
	for _, c := range report.Checks {
		if (c.State == wire.PosturePass) != (c.Summary != "") {
			t.Errorf("%s is %s, and says %q", c.ID, c.State, c.Summary)
		}
		for _, f := range c.Findings {
			mark := map[string]string{wire.SeverityWarning: "~"}[f.Severity] + map[string]string{wire.PostureUnknown: "?"}[f.State]
			got = append(got, strings.TrimSuffix(mark+f.ID+":"+f.Subject+":"+f.Part, ":"))
			if fmt.Fprintln(&text, f.Problem, f.Fix); f.Problem == "" || f.Fix == "" {
				t.Errorf("%+v lacks a problem or a fix", f)
			}
		}
	}
	met := !slices.ContainsFunc(strings.Fields(want), func(f string) bool { return f[0] != '~' })
	if strings.Join(got, " ") != want || report.Met != met || !strings.Contains(text.String(), says) {
		t.Errorf("got %q, met: %v\n%swant %q with %q", got, report.Met, &text, want, says)
	}
}

func parse(text string) *tenant.Document {
	d, err := wire.ReadDocument([]byte("{" + text + "}"))
	if err != nil {
		panic(err)
	}
	return d
}

const (
	lone  = `[{"url": "http://a"}]`
	pair  = `[{"url": "http://a", "zone": "a"}, {"url": "http://b", "zone": "b"}]`
	sound = `{"origins": ` + pair + `, "probe": {}}`
	weak  = `{"origins": ` + lone + `, "probe": {}}`
)

func TestTenants(t *testing.T) {
	probed := func(origins string) string {
		return `"origin_groups": {"web": {"probe": {}, "origins": [` + origins + `]}}`
	}
	const two = `"origin_groups": {"default": ` + sound + `, "old": ` + weak + `}`
	for name, c := range map[string]struct{ document, template, want, says string }{
		"sound":         {document: `"origin_groups": {"web": ` + sound + `}`},
		"only responds": {document: `"routes": [{"respond": {}}]`},
		"only rules":    {document: `"routes": [{"rule_sets": ["a"]}], "rule_sets": {"a": [{"then": [{"respond": {}}]}]}`},
		"short form":    {document: `"origins": ` + pair, want: "no-probe:tenant/shop:default", says: "Move `origins`"},
		"disabled": {
			document: probed(`{"url": "http://a"}, {"url": "http://b", "enabled": false}`),
			want:     "single-origin:tenant/shop:web", says: "`origin_groups.web.origins`",
		},
		"one server twice": {document: probed(`{"url": "http://A:80"}, {"url": "https://a/"}`), want: "single-origin:tenant/shop:web"},
		"tunnel":           {document: probed(`{"url": "tunnel://a"}`), want: "?single-origin:tenant/shop:web", says: "several connectors"},
		"one zone": {
			document: probed(`{"url": "http://a", "zone": "a"}, {"url": "http://b", "zone": "a"}, {"url": "http://c", "zone": "c", "enabled": false}`),
			want:     "origin-zone:tenant/shop:web",
		},
		"no zones":     {document: probed(`{"url": "http://a"}, {"url": "tunnel://a", "zone": "a"}`), want: "~?origin-zone:tenant/shop:web"},
		"unused group": {document: two + `, "routes": [{}]`},
		"routed group": {document: two + `, "routes": [{"origin_group": "old"}]`, want: "single-origin:tenant/shop:old"},
		"a rule's group": {
			document: two + `, "routes": [{"rule_sets": ["a"]}], "rule_sets": {"a": [{"then": [{"origin_group": {"name": "old"}}]}]}`,
			want:     "single-origin:tenant/shop:old",
		},
		"origins that nothing reaches": {document: `"origins": ` + lone + `, "routes": [{"respond": {}}]`},
		"origins for another domain": {
			document: `"origins": ` + pair + `, "domains": [{"host": "a"}, {"host": "b"}], "routes": [{"domains": ["a"], "respond": {}}]`,
			want:     "no-probe:tenant/shop:default",
		},
		"inherited":  {document: `"from": "app"`, template: `"origin_groups": {"web": ` + weak + `}`, want: "single-origin:template/app:web"},
		"overridden": {document: `"from": "app", "origin_groups": {"web": ` + sound + `}`, template: `"origins": ` + lone},
		"one of each": {
			document: `"from": "app", "origins": ` + pair, template: two + `, "routes": [{"paths": ["/old"], "origin_group": "old"}]`,
			want: "single-origin:template/app:old no-probe:tenant/shop:default",
		},
	} {
		t.Run(name, func(t *testing.T) {
			shop := Tenant{Name: "shop", Document: parse(c.document), Template: Outline(parse(c.template))}
			expect(t, review(wire.PostureQuery{}, func(r *Review) { r.Fleet(soundFleet()); r.Tenant(shop) }), c.want, c.says)
		})
	}
}

func TestCriticalTenants(t *testing.T) {
	critical := parse(`"critical": true`)
	for _, c := range []struct {
		Tenant
		alone, want, says string
	}{
		{Tenant{Document: critical, Standby: ServedWhole}, "", "", ""},
		{Tenant{Document: critical, Standby: ServedInPart}, "", "not-on-standby:tenant/shop", "lacks some"},
		{Tenant{Document: critical}, "", "not-on-standby:tenant/shop", "not serve it"},
		{Tenant{Document: parse(`"from": "app"`), Template: Outline(critical)}, "", "not-on-standby:template/app", ""},
		{Tenant{Document: parse(`"from": "app"`), Template: critical}, "shop", "not-on-standby:tenant/shop", ""},
		{Tenant{Document: parse(`"critical": false`), Template: critical}, "", "not-critical:fleet", ""},
		{Tenant{Document: parse(``)}, "shop", "not-critical:tenant/shop", ""},
	} {
		c.Name = "shop"
		expect(t, review(wire.PostureQuery{Goal: "fleet", Tenant: c.alone}, func(r *Review) { r.Fleet(soundFleet()); r.Tenant(c.Tenant) }), c.want, c.says)
	}
}

func TestCertificates(t *testing.T) {
	const found = "expiring-certificate:tenant/shop:*.shop.example"
	for _, c := range []struct {
		Certificate
		want, says string
	}{
		{Certificate{}, "", ""},
		{Certificate{Expires: now.Add(22 * day), Troubled: true}, "", ""},
		{Certificate{Expires: now.Add(3 * day), Managed: true}, "", ""},
		{Certificate{Expires: now.Add(20 * day)}, found, "in 20 days. Give"},
		{Certificate{Expires: now.Add(5 * time.Hour), Managed: true, Troubled: true}, found, "certs retry '*.shop.example'"},
		{Certificate{Expires: now.Add(-4 * day), Managed: true}, found, "expired 4 days ago"},
		{Certificate{Unread: true}, "?" + found, ""},
	} {
		c.Host, c.Tenant = "*.shop.example", "shop"
		expect(t, review(wire.PostureQuery{Tenant: "shop"}, func(r *Review) { r.Certificate(c.Certificate) }), c.want, c.says)
	}
}

func TestATemplatesTenantsShareAFinding(t *testing.T) {
	heir, template := parse(`"from": "app"`), parse(`"origins": `+lone)
	check := func(ignore ...string) (wire.PostureCheck, []string) {
		report := review(wire.PostureQuery{Check: singleOrigin, Ignore: ignore}, func(r *Review) {
			for i := range 5 {
				r.Tenant(Tenant{Name: fmt.Sprint("t", i), Document: heir, Template: template})
			}
		})
		return report.Checks[0], report.UnusedIgnores
	}
	c, unused := check("Single-Origin:T1 ", "single-origin:node/t2", "no-probe:t9")
	if f := c.Findings[0]; c.Errors != 1 || c.Ignored != 1 || f.Tenants != 4 || fmt.Sprint(f.FirstTenants, unused) != "[t0 t2 t3] [single-origin:node/t2]" {
		t.Errorf("got %+v, and unused %q", c, unused)
	}
	for _, ignore := range []string{"single-origin", "single-origin:app", "single-origin:template/app"} {
		if c, unused := check(ignore); c.State != wire.PostureIgnored || c.Errors+len(unused) != 0 {
			t.Errorf("%s: got %+v, and unused %q", ignore, c, unused)
		}
	}
}

func TestPagesListEachFindingOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-c.-]{1,3}`), 0, 30, rapid.ID).Draw(t, "hosts")
		query := wire.PostureQuery{Check: expiringCerts, Limit: rapid.IntRange(1, 8).Draw(t, "limit")}
		var listed []string
		for more := true; more; more = query.After != "" {
			c := review(query, func(r *Review) {
				for _, host := range hosts {
					r.Certificate(Certificate{Host: host, Tenant: host[:1], Expires: now})
				}
				if kept := len(r.ledgers[expiringCerts].kept); kept >= 2*query.Limit {
					t.Fatalf("%d findings are held", kept)
				}
			}).Checks[0]
			if c.Errors != len(hosts) || len(c.Findings) > query.Limit || len(c.Findings) == 0 && len(hosts) > 0 {
				t.Fatalf("got %+v", c)
			}
			for _, f := range c.Findings {
				listed = append(listed, f.Part)
			}
			query.After = c.Next
		}
		if !slices.Equal(listed, slices.Sorted(slices.Values(hosts))) {
			t.Fatalf("listed %q", listed)
		}
	})
}

func TestWrongQueries(t *testing.T) {
	for text, want := range map[string]string{
		`{"Goal": "zones"}`:                       `goal: there is no goal "zones"; did you mean "zone"?`,
		`{"Goal": "region"}`:                      "use one of node, zone, site, fleet",
		`{"Ignore": ["single-orign:shop"]}`:       `did you mean "single-origin"?`,
		`{"Ignore": ["probes"]}`:                  `did you mean "no-probe"?`,
		`{"Ignore": ["no-probe:"]}`:               "has no subject",
		`{"Check": "no-standby"}`:                 "ask for the goal fleet",
		`{"Check": "no-drill", "Tenant": "shop"}`: "is about the fleet",
		`{"After": "error,x,"}`:                   "name that check",
		`{"After": "shop", "Check": "no-probe"}`:  "no place",
		`{"Limit": 1001}`:                         "limit:",
		`{"MaxLoad": 101}`:                        "max_load:",
		`{"BackupAge": "7"}`:                      "backup_age:",
		`{"DrillAge": "-1d"}`:                     "drill_age:",
	} {
		var query wire.PostureQuery
		if err := json.Unmarshal([]byte(text), &query); err != nil {
			t.Fatal(err)
		}
		if _, err := New(query, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("site", "single-origin:shop", "no-probe", "error,tenant/a,", "36h", 3)
	f.Add("", "", "", "", "65536d", 0)
	f.Fuzz(func(t *testing.T, goal, ignore, check, after, age string, number int) {
		r, err := New(wire.PostureQuery{Goal: goal, Ignore: []string{ignore}, Check: check, After: after, DrillAge: age, Limit: number, MaxLoad: number}, now)
		if err != nil {
			return
		}
		if r.Fleet(Fleet{}); len(r.Report().Checks) == 0 || r.drillAge <= 0 {
			t.Errorf("%+v was taken", r.settings)
		}
	})
}
