package tenant

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCanonicalHost(t *testing.T) {
	for host, want := range map[string]string{
		"A.Test.":             "a.test",
		"*.MÜNCHEN.test":      "*.xn--mnchen-3ya.test",
		"XN--MNCHEN-3YA.test": "xn--mnchen-3ya.test",
		"faß.test":            "xn--fa-hia.test",
		"ａ。test":              "a.test",
		"my_app":              "my_app",
		"r3---sn.ü.test":      "r3---sn.xn--tda.test",
		"192.0.2.1":           "192.0.2.1",
		"[2001:DB8:0::1]":     "2001:db8::1",
		"::ffff:192.0.2.1":    "192.0.2.1",
	} {
		if got, err := CanonicalHost(host); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", host, got, err, want)
		}
	}
	for _, host := range []string{
		"", ".", "..", "*", "*.", "*.*.test", "a*.test", "*.192.0.2.1", ".a.test", "a..test", "a.test..", "-a.test", "a.test:80",
		"https://a.test", "a／b.test", "a b", "a\n", "a\xff.test", "192.0.2.256", "010.0.0.1", "12345", "fe80::1%eth0", "[192.0.2.1]",
		strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 127) + "test",
	} {
		if got, err := CanonicalHost(host); err == nil {
			t.Errorf("%q gives %q, want an error", host, got)
		}
	}
}

func TestInherit(t *testing.T) {
	const (
		origins = "origins: http://t\n"
		groups  = "origin_groups: {api: {origins: http://t}}\n"
		routes  = "routes: {paths: /api, origin_group: api}\n"
		own     = "origin_groups: {api: {origins: http://own}}\n"
	)
	for name, c := range map[string]struct{ template, tenant, want string }{
		"everything":            {origins + groups + routes, "domains: a.test", origins + groups + routes + "domains: a.test"},
		"own origins":           {origins + groups + routes, "origins: http://own", groups + routes + "origins: http://own"},
		"empty lists":           {origins + groups + routes, "origins: []\nroutes: []", groups + "origins: []\nroutes: []"},
		"own group for a route": {origins + groups + routes, own, origins + routes + own},
		"own group for all":     {origins, own, own},
		"own default group":     {origins, "origin_groups: {default: {origins: http://own}}", "origin_groups: {default: {origins: http://own}}"},
		"origins over default":  {"origin_groups: {default: {origins: http://t}, api: {origins: http://t}}", "origins: http://own", groups + "origins: http://own"},
	} {
		template := parsed(t, "template: t\n"+c.template).Document
		before := asJSON(t, template)
		// Control inherits from what it stored, so an empty list must survive JSON.
		var tenant Document
		if err := json.Unmarshal([]byte(asJSON(t, parsed(t, "from: t\n"+c.tenant).Document)), &tenant); err != nil {
			t.Fatal(err)
		}
		if got, want := asJSON(t, tenant.Inherit(&template)), asJSON(t, parsed(t, c.want).Document); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
		if asJSON(t, template) != before || tenant.From != "t" {
			t.Errorf("%s: an input changed", name)
		}
	}
}

func withKeysEverywhere() *Document {
	origins := []Origin{{URL: "https://a", CA: someKey + someCert, ClientCert: someCert + someKey}}
	return &Document{
		Name: "a",
		Domains: []Domain{
			{Host: "A.test", Cert: someKey + someCert},
			{Host: "b.test", Cert: someCert + someKey[:len(someKey)-20]},
			{Host: "c.test", Certificates: []KeyPair{{Cert: someCert + someKey, Key: someKey + someCert}}},
		},
		Origins:      origins,
		OriginGroups: map[string]OriginGroup{"web": {Origins: origins}},
	}
}

func TestKeysLeavePublicFieldsOnEveryRoad(t *testing.T) {
	var decoded Document
	text := asJSON(t, withKeysEverywhere())
	if problems := DecodeJSON([]byte(text), &decoded); problems != nil {
		t.Fatal(problems)
	}
	want := []Origin{{URL: "https://a", CA: someCert, ClientCert: someCert, ClientKey: someKey}}
	for road, d := range map[string]*Document{"file": &parsed(t, text).Document, "API": &decoded, "Canonical": withKeysEverywhere().Canonical()} {
		if d.Domains[0].Cert != someCert || d.Domains[0].Key != someKey || d.Domains[1].Cert != someCert || d.Domains[2].Certificates[0].Cert != someCert ||
			!reflect.DeepEqual(d.Origins, want) || !reflect.DeepEqual(d.OriginGroups["web"].Origins, want) {
			t.Errorf("%s gives %s", road, asJSON(t, d))
		}
	}
}

func TestRedactedKeysCanBeRestored(t *testing.T) {
	stored := withKeysEverywhere()
	text, err := stored.Redacted().YAML()
	if err != nil || strings.Contains(string(text), "c2VjcmV0") {
		t.Fatalf("got %s, %v", text, err)
	}
	if !reflect.DeepEqual(stored, withKeysEverywhere()) {
		t.Error("Redacted changed the document")
	}
	edited := parsed(t, string(text)).Document
	if problems := edited.RestoreSecrets(nil); len(problems) != 5 || problems[4].Path != "origin_groups.web.origins[0].client_key" {
		t.Errorf("with nothing stored, got %v", problems)
	}
	if problems := edited.RestoreSecrets(stored); problems != nil || !reflect.DeepEqual(edited.Canonical(), stored.Canonical()) {
		t.Errorf("got %s, %v", asJSON(t, edited), problems)
	}
}

// roundTrip checks that each way of writing d reads back as d.
func roundTrip(t interface{ Fatalf(string, ...any) }, d *Document) {
	want, err := json.Marshal(d)
	if err != nil {
		t.Fatalf("%v", err)
	}
	text, err := d.YAML()
	file := parseFile(".yaml", text)
	if err != nil || len(file.Documents) != 1 {
		t.Fatalf("%s as YAML is\n%s%v %v", want, text, err, file.Errors)
	}
	var plain, strict Document
	if err, problems := json.Unmarshal(want, &plain), DecodeJSON(want, &strict); err != nil || problems != nil {
		t.Fatalf("%s: %v %v", want, err, problems)
	}
	for road, back := range map[string]Document{"YAML": file.Documents[0].Document, "Unmarshal": plain, "DecodeJSON": strict} {
		if got, _ := json.Marshal(back); string(got) != string(want) {
			t.Fatalf("%s gives %s, want %s", road, got, want)
		}
	}
}

func TestAnyTextAndQuantitySurvivesWriting(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", " ", "\t", "\r", "---", "...", "#", ": ", "a", "null", "~", "<<", "*", "007", "'", `"`, "\u2028", "\ufeff"})
	text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(pieces), func(parts []string) string { return strings.Join(parts, "") }))
	rapid.Check(t, func(t *rapid.T) {
		roundTrip(t, &Document{
			Name:         "a",
			Domains:      []Domain{{Host: text.Draw(t, "host")}},
			OriginGroups: map[string]OriginGroup{text.Draw(t, "group"): {Timeout: Duration(rapid.Int64Range(1e6, 24*3600e9).Draw(t, "timeout"))}},
			Routes: []Route{{
				MaxBody: Size(rapid.Int64Range(0, int64(MaxSize)).Draw(t, "size")),
				Respond: &Respond{Body: text.Draw(t, "body")},
			}},
		})
	})
}

func FuzzParse(f *testing.F) {
	for _, path := range inputs(f, ".") {
		f.Add(contents(f, path))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		DecodeJSON(data, new(Document))
		data, err := decodeText(data)
		if err != nil {
			return
		}
		file := parseFile(folder+"/a.yaml", data)
		for _, parsed := range file.Documents {
			roundTrip(t, &parsed.Document)
			file.Errors = append(file.Errors, parsed.Locate(Problem{"routes[0].paths[0]", "bad; fix"}))
		}
		for _, err := range file.Errors {
			if err.Line < 1 || err.Column < 1 || !isPrintable(strings.ReplaceAll(err.Message, "\ufffd", "")) || !strings.Contains(err.Message, "; ") {
				t.Errorf("malformed error %q", err)
			}
		}
	})
}

func FuzzCanonicalHost(f *testing.F) {
	for _, host := range []string{"*.München.test.", "[::1]", "a_b"} {
		f.Add(host)
	}
	f.Fuzz(func(t *testing.T, host string) {
		canonical, err := CanonicalHost(host)
		if err != nil {
			return
		}
		if again, err := CanonicalHost(canonical); again != canonical || strings.Trim(canonical, "abcdefghijklmnopqrstuvwxyz0123456789-_.*:") != "" {
			t.Errorf("%q gives %q, then %q, %v", host, canonical, again, err)
		}
	})
}
