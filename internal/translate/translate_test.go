package translate

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

var update = flag.Bool("update", false, "rewrite the .want files in testdata")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load returns what a worker would find in the image of d.
func load(t testing.TB, d *tenant.Document, managed map[string]tenant.KeyPair) *fb.TenantT {
	t.Helper()
	if problems := Check(d); problems != nil {
		t.Fatal(problems)
	}
	data, err := Image(d, Inputs{Version: 7, Managed: managed})
	if err != nil {
		t.Fatal(err)
	}
	img, err := image.Open(data)
	if err != nil {
		t.Fatal(err)
	}
	return img.UnPack()
}

// refused checks that Check and Image both find one problem, at path.
func refused(t *testing.T, d *tenant.Document, path, words string) {
	t.Helper()
	if problems := Check(d); len(problems) != 1 || problems[0].Path != path || !strings.Contains(problems[0].Message, words) {
		t.Errorf("want %q at %q, got %.500s", words, path, fmt.Sprint(problems))
	}
	if _, err := Image(d, Inputs{}); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("want %q from Image, got %v", words, err)
	}
}

func lines[T any](label string, items []T) (text string) {
	for _, item := range items {
		text += fmt.Sprintf("  %s %s\n", label, must(json.Marshal(item)))
	}
	return text
}

// outcome lists the problems or the image of each document in a file.
func outcome(t *testing.T, file *tenant.File) (text string) {
	if len(file.Errors) > 0 {
		t.Fatal(file.Errors)
	}
	templates := map[string]*tenant.Document{}
	for _, parsed := range file.Documents {
		d := parsed.Document.Inherit(templates[parsed.Document.From])
		problems := Check(d)
		for _, problem := range problems {
			text += filepath.ToSlash(parsed.Locate(problem).Error()) + "\n"
		}
		if d.Template != "" {
			templates[d.Template] = d
		} else if problems == nil {
			out := load(t, d, nil)
			text += fmt.Sprintf("%s, version %d\n", out.Name, out.Version) +
				lines("domain", out.Domains) + lines("pattern", out.Patterns) + lines("route", out.Routes) + lines("group", out.Groups) +
				lines("firewall", out.Firewalls) + lines("firewall list", out.FirewallLists)
		}
	}
	return text
}

func TestFilesGiveTheExpectedImagesAndProblems(t *testing.T) {
	for _, path := range must(tenant.Files([]string{"testdata/good", "testdata/bad"})) {
		t.Run(path, func(t *testing.T) {
			got := outcome(t, tenant.ReadFile(path))
			if *update {
				if err := os.WriteFile(path+".want", []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want := string(must(os.ReadFile(path + ".want"))); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

var oneOrigin = []tenant.Origin{{URL: "http://a"}}

func many[T any](count int, item func(i int) T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func TestLimits(t *testing.T) {
	host := func(i int) string { return fmt.Sprintf("d%d.test", i) }
	path := func(i int) string { return fmt.Sprintf("/%d", i) }
	domains := many(maxDomains+1, func(i int) tenant.Domain { return tenant.Domain{Host: host(i)} })
	if out := load(t, &tenant.Document{Name: "a", Domains: domains[1:], Origins: oneOrigin}, nil); len(out.Domains) != maxDomains {
		t.Errorf("the image has %d domains", len(out.Domains))
	}
	refused(t, &tenant.Document{Name: "a", Domains: domains}, "domains", "may have 25000")
	refused(t, &tenant.Document{Name: "a", Origins: make([]tenant.Origin, maxOrigins+1)}, "origins", "may have 1000")
	refused(t, &tenant.Document{Name: "a", Routes: make([]tenant.Route, maxRoutes+1)}, "routes", "may have 10000")
	wide := []tenant.Route{{Paths: many(500, path), Domains: many(500, host)}}
	refused(t, &tenant.Document{Name: "a", Domains: domains[:500], Origins: oneOrigin, Routes: wide}, "routes[0]", "over 200000 paths")
	large := &tenant.Respond{Body: strings.Repeat("x", int(maxResponseBody))}
	heavy := many(64, func(i int) tenant.Route { return tenant.Route{Paths: []string{path(i)}, Respond: large} })
	refused(t, &tenant.Document{Name: "a", Routes: heavy}, "", "over 64MiB")
	if problems := Check(&tenant.Document{Name: "a", Domains: make([]tenant.Domain, 500)}); len(problems) != tenant.MaxProblems {
		t.Errorf("got %d problems", len(problems))
	}
}

// A document from the feed has not been through the parser.
func TestRangesAreCheckedWithoutTheParser(t *testing.T) {
	refused(t, &tenant.Document{Name: "a", Origins: []tenant.Origin{{URL: "http://a", Weight: 1 << 16}}}, "origins[0].weight", "1 to 1000")
	group := func(g tenant.OriginGroup) *tenant.Document {
		g.Origins = oneOrigin
		return &tenant.Document{Name: "a", OriginGroups: map[string]tenant.OriginGroup{"g": g}}
	}
	refused(t, group(tenant.OriginGroup{Retries: new(-1)}), "origin_groups.g.retries", "0 to 10")
	refused(t, group(tenant.OriginGroup{Probe: &tenant.Probe{Interval: 1}}), "origin_groups.g.probe.interval", "100ms to 24h")
	refused(t, &tenant.Document{Name: "a", Routes: []tenant.Route{{Respond: &tenant.Respond{Status: 600}}}}, "routes[0].respond.status", "200 to 599")
}

func TestHalfATenantIsCheckedButHasNoImage(t *testing.T) {
	routes := []tenant.Route{{OriginGroup: "web", Domains: []string{"a.test"}}}
	for _, d := range []*tenant.Document{{Template: "t", Routes: routes}, {Name: "a", From: "t", Routes: routes}} {
		if _, err := Image(d, Inputs{}); err == nil || Check(d) != nil {
			t.Errorf("%+v: Image gives %v, and Check %v", d, err, Check(d))
		}
	}
}

func FuzzWhatCheckAcceptsLoads(f *testing.F) {
	for _, path := range must(tenant.Files([]string{"testdata/good", "testdata/bad"})) {
		for _, parsed := range tenant.ReadFile(path).Documents {
			f.Add(must(json.Marshal(parsed.Document)))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var d tenant.Document
		if json.Unmarshal(data, &d) != nil || Check(&d) != nil || d.Template != "" || d.From != "" {
			return
		}
		out, onTheWire := load(t, &d, nil), ""
		for _, route := range out.Routes {
			onTheWire += route.OriginPath
		}
		for _, group := range out.Groups {
			for _, origin := range group.Origins {
				onTheWire += origin.HostHeader + origin.Host + origin.Sni
			}
			if group.Probe != nil {
				onTheWire += group.Probe.Method + group.Probe.Path
			}
		}
		if strings.ContainsFunc(onTheWire, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("%q could break a request's head", onTheWire)
		}
	})
}
