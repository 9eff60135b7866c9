package translate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func TestAFirewallFindsItsTemplatesAddressSets(t *testing.T) {
	template := &tenant.Document{
		Template: "app", Routes: []tenant.Route{{Paths: []string{"/*"}, Respond: &tenant.Respond{Status: 200}}},
		AddressSets: map[string]tenant.AddressSet{"office": {Ranges: []string{"192.0.2.0/24"}}},
	}
	for name, want := range map[string]int{"office": 0, "ofice": 1} {
		path := filepath.Join(t.TempDir(), "t.yaml")
		text := "from: app\ndomains: a.test\nwaf: {rules: {when: {field: client_ip, in_set: " + name + "}, do: block}}"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		d := &tenant.ReadFile(path).Documents[0].Document
		if alone, whole := Check(d), Check(d.Inherit(template)); len(alone) != 0 || len(whole) != want {
			t.Errorf("%s gave %v alone, and %v with its template", name, alone, whole)
		}
	}
}

func TestClientFactsAreCheckedAndMarked(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(folder, name)
	}
	write("feed.txt", "# ours\r\n192.0.2.1\r\n192.0.2.\r\n")
	const head = "domains: a.test\nroutes: {respond: {}, rule_sets: s}\nrule_sets: {s: {stop: true, when: "
	for rest, want := range map[string]string{
		"{field: client_ip, in_set: a}}}\naddress_sets: {a: {file: feed.txt}}":   `feed.txt:3:1: "192.0.2." is not`,
		"{field: client_ip, in_set: ofice}}}\naddress_sets: {office: 192.0.2.1}": `did you mean "office"?`,
		"{field: client_ip, in_set: a}}}\naddress_sets: {a: [192.0.2.1, x]}":     `t.yaml:4:31: "x" is not`,
		"{field: client_ip, in_set: a}}}":                                        "has no address sets",
		"{field: path, in_set: a}}}":                                             "not an address",
		"{field: path, larger_than: 1KiB}}}":                                     "is for body_size",
		"{field: body_size, equals: 1}}}":                                        `use "larger_than"`,
		"{field: bot, equals: evil}}}":                                           "bot is never",
		"{field: body_size, larger_than: 50GiB}}}":                               "",
		"{field: reputation, equals: Listed}}}":                                  "",
		"[], then: {request_header: {set: X-Bot, value: '{bot_name}'}}}}":        "",
	} {
		file := tenant.ReadFile(write("t.yaml", head+rest))
		if len(file.Documents) != 1 {
			t.Fatal(rest, file.Errors)
		}
		parsed := file.Documents[0]
		switch problems := Check(&parsed.Document); {
		case len(problems) > 0:
			if got := parsed.Locate(problems[0]).Error(); want == "" || !strings.Contains(got, want) {
				t.Errorf("%s gave %s, want %q", rest, got, want)
			}
		case want != "" || !slices.Contains(load(t, &parsed.Document, nil).Needs, image.NeedsClientFacts):
			t.Errorf("%s is accepted, and should be refused or marked", rest)
		}
	}
}
