package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func TestValuesTakeTheFormThatRequestsHave(t *testing.T) {
	for source, want := range map[string]string{
		`"path", "begins_with": ["old/", "/a%20b", ""]`:                            "begins_with /old/|/a b|/",
		`"path", "ends_with": "old"`:                                               "ends_with old",
		`"path", "wildcard": ["a/*", "*.png"]`:                                     "wildcard /a/*|*.png",
		`"path", "equals": "/a%20b", "transform": "url_encode"`:                    "equals /a%20b",
		`"path", "regex": ["^old/", "(?i)^v1", "^a?/", "old", "^/a", "[^ab]"]`:     "regex ^/old/|(?i)^/v1|^a?/|old|^/a|[^ab]",
		`"file_extension", "equals": [".png", "jpg"]`:                              "equals png|jpg",
		`"query", "begins_with": "?a="`:                                            "begins_with a=",
		`"method", "equals": "post"`:                                               "equals POST",
		`"method", "equals": "post", "transform": "lowercase"`:                     "equals post",
		`"HOST", "equals": "Bücher.Example."`:                                      "equals xn--bcher-kva.example",
		`"scheme", "equals": "HTTPS", "transform": "uppercase"`:                    "equals https",
		`"http_version", "equals": [2, 1.1, "HTTP/1.0"]`:                           "equals 2.0|1.1|1.0",
		`"tls_version", "equals": ["TLSv1", "TLSv1.2", 1.3]`:                       "equals 1.0|1.2|1.3",
		`"country", "equals": "de"`:                                                "equals DE",
		`"client_ip", "equals": ["10.1.2.3/8", "::FFFF:192.0.2.1", "2001:db8::1"]`: "in_cidr 10.0.0.0/8|192.0.2.1/32|2001:db8::1/128",
		`"cookie", "name": "a", "exists": false`:                                   "not exists ",
		`"cookie", "name": "a", "exists": false, "not": true`:                      "exists ",
	} {
		var d tenant.Document
		if problems := tenant.DecodeJSON([]byte(`{"rule_sets": {"s": {"when": {"field": `+source+`}}}}`), &d); problems != nil {
			t.Fatal(source, problems)
		}
		var tr translation
		out := tr.conditions("when", d.RuleSets["s"][0].When)
		if tr.problems != nil {
			t.Fatal(source, tr.problems)
		}
		got := fmt.Sprint(match.Operator(out[0].Operator), " ", strings.Join(out[0].Values, "|"))
		if out[0].Negate {
			got = "not " + got
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}

func TestRegexpsAreCountedOnceAndBounded(t *testing.T) {
	for _, c := range []struct {
		format          string
		count, problems int
	}{{"same%.0s", 3 * maxRegexps, 0}, {"a%s", maxRegexps, 0}, {"a%s", 3 * maxRegexps, 1}, {"[a-z]{1000}%s", 1000, 1}} {
		condition := tenant.Condition{Field: "query"}
		for i := range c.count {
			condition.Regex = append(condition.Regex, fmt.Sprintf(c.format, fmt.Sprint(i)))
		}
		var tr translation
		if tr.conditions("when", []tenant.Condition{condition}); len(tr.problems) != c.problems {
			t.Errorf("%d of %s: %.300s", c.count, c.format, fmt.Sprint(tr.problems))
		}
	}
}

func TestTheValuesThatARequestKeepsAreBounded(t *testing.T) {
	var tr translation
	for i := range maxTested {
		if tr.conditions("when", []tenant.Condition{{Field: "cookie", Name: fmt.Sprint(i), Transform: []string{"trim"}, Exists: new(true)}}); len(tr.problems) != i*2/maxTested {
			t.Fatalf("after %d: %v", i, tr.problems)
		}
	}
}

func TestSignedRoutesNeedTheFeatureAndARealSecret(t *testing.T) {
	d := &tenant.Document{
		Name: "a", Domains: []tenant.Domain{{Host: "a.test"}}, SigningKeys: []tenant.SigningKey{{ID: "k", Secret: "0123456789abcdef"}},
		Routes: []tenant.Route{{Respond: &tenant.Respond{}, SignedURLs: &tenant.Signing{Enabled: new(false)}}},
	}
	if out := load(t, d, nil); out.Routes[0].Signing != nil || len(out.Needs) > 0 {
		t.Error("signed_urls: false asks for a signature")
	}
	d.Routes[0].SignedURLs = &tenant.Signing{}
	if out := load(t, d, nil); out.Routes[0].Signing == nil || !slices.Contains(out.Needs, image.NeedsSigning) {
		t.Error("an older release would serve the route unguarded")
	}
	if _, err := Image(d.Redacted(), Inputs{}); err == nil || Check(d.Redacted()) != nil {
		t.Error("a redacted secret must pass a check, and never sign")
	}
}

func TestWhatRulesBuildIsBounded(t *testing.T) {
	header := tenant.Action{RequestHeader: &tenant.HeaderChange{Set: "A", Value: new(strings.Repeat("{hostname}", 64))}}
	for want, rule := range map[string]tenant.Rule{
		"values":    {Stop: true, When: []tenant.Condition{{Field: "query", Wildcard: []string{strings.Repeat("*", 1000)}}}},
		"variables": {Then: []tenant.Action{header}},
		"actions":   {Then: slices.Repeat([]tenant.Action{{Compress: &tenant.Compression{Enabled: new(false)}}}, maxActions)},
	} {
		var tr translation
		if tr.ruleSets(&tenant.Document{RuleSets: map[string][]tenant.Rule{"s": slices.Repeat([]tenant.Rule{rule}, 800)}}); len(tr.problems) != 1 || !strings.Contains(tr.problems[0].Message, want) {
			t.Errorf("too many %s: %.300s", want, fmt.Sprint(tr.problems))
		}
	}
}
