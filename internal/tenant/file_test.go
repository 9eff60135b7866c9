package tenant

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// The parser looks only at the BEGIN and END lines, so these need not be real.
func block(label, body string) string {
	return "-----BEGIN " + label + "-----\n" + body + "\n-----END " + label + "-----\n"
}

var (
	someCert = block("CERTIFICATE", "cHVibGlj")
	someKey  = block("EC PRIVATE KEY", "c2VjcmV0")
)

func write(t testing.TB, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func only(t testing.TB, file *File) *Parsed {
	t.Helper()
	if len(file.Errors) > 0 || len(file.Documents) != 1 {
		t.Fatalf("want one document, got\n%s", outcome(t, file))
	}
	return file.Documents[0]
}

func parsed(t testing.TB, text string) *Parsed {
	t.Helper()
	return only(t, parseFile("a.yaml", []byte(text)))
}

func wantError(t *testing.T, file *File, words string) {
	t.Helper()
	if len(file.Documents) > 0 || len(file.Errors) != 1 || !strings.Contains(file.Errors[0].Error(), words) {
		t.Errorf("want one error with %q, got\n%.500s", words, outcome(t, file))
	}
}

func TestEncodingsAndLineEndsChangeNothing(t *testing.T) {
	savers := map[string]func(string) string{
		"CRLF": strings.NewReplacer("\n", "\r\n").Replace,
		"CR":   strings.NewReplacer("\n", "\r").Replace,
		"BOM":  func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		},
	}
	const text = "---\ndomains: {host: münchen.test, cert: a.pem}\nroutes:\n  respond:\n    body: |\n      a\n      b\n---\nname: b\nbad: 1\n"
	folder := t.TempDir()
	read := func(save func(string) string) string {
		write(t, folder, "a.pem", save(someCert+someKey))
		return outcome(t, ReadFile(write(t, folder, "a.yaml", save(text))))
	}
	want := read(strings.Clone)
	for name, save := range savers {
		if got := read(save); got != want {
			t.Errorf("%s gives\n%swant\n%s", name, got, want)
		}
	}
	wantError(t, parseFile("a.yaml", []byte("name: a\ndomains: m\xfcnchen.test\n")), "a.yaml:2:11: this is not UTF-8")
}

func TestReferencesAreReadBesideTheFile(t *testing.T) {
	folder := t.TempDir()
	cert, key := write(t, folder, "tls/a.crt", someCert), write(t, folder, "a.key", someKey)
	file := ReadFile(write(t, folder, "Shop.yaml", fmt.Sprintf(`
domains:
  - {host: a.test, cert: tls/a.crt, key: %q}
  - {host: b.test, cert: ./tls/a.crt, key: "redacted:sha256:00"}
---
{name: b, domains: {host: c.test, cert: later.pem}}`, key)))
	want := Document{Name: "shop", Domains: []Domain{{Host: "a.test", Cert: someCert, Key: someKey}, {Host: "b.test", Cert: someCert, Key: "redacted:sha256:00"}}}
	if len(file.Documents) != 1 || !reflect.DeepEqual(file.Documents[0].Document, want) {
		t.Errorf("got\n%s", outcome(t, file))
	}
	if want := []string{cert, key, filepath.Join(folder, "later.pem")}; !slices.Equal(file.References, want) {
		t.Errorf("references are %q, want %q", file.References, want)
	}
}

func TestUnusableReferencesAreExplained(t *testing.T) {
	folder := t.TempDir()
	for name, c := range map[string]struct{ text, want string }{
		"empty.pem": {"", "is empty"},
		"a.der":     {"\x30\x82\x01\x0a\xff", "DER"},
		"a.PFX":     {"\x30\x82\x01\x0a\xff", "openssl pkcs12 -in"},
		"notes.txt": {"hello", "no -----BEGIN line"},
		"huge.pem":  {someCert + strings.Repeat("x", MaxPEMSize), "is over 1MiB"},
	} {
		write(t, folder, name, c.text)
		wantError(t, ReadFile(write(t, folder, "a.yaml", "domains: {host: a.test, cert: "+name+"}")), c.want)
	}
	wantError(t, ReadFile(write(t, folder, "a.yaml", "domains: {host: a.test, cert: .}")), "regular file")
	wantError(t, ReadFile(filepath.Join(folder, "none.yaml")), "none.yaml:1:1: the file does not exist")
}

func TestMessagesNeverRepeatAKey(t *testing.T) {
	for _, text := range []string{
		"domains: {host: a.test, key: " + strings.Repeat("c2VjcmV0", 8) + "}",
		"domains: {host: a.test, key: " + strings.Repeat("c2VjcmV0", 800) + "}",
		fmt.Sprintf("origins: {weight: %q}", someKey),
	} {
		file := parseFile("a.yaml", []byte(text))
		if got := outcome(t, file); len(file.Errors) != 1 || strings.Contains(got, "c2VjcmV0") || len(file.References) > 0 {
			t.Errorf("%.40s gives %s", text, got)
		}
	}
}

func TestLocate(t *testing.T) {
	file := parseFile("a.yaml", []byte(`template: t
---
name: a
from: t
domains: a.test
origin_groups:
  eu.web:
    origins:
      - http://a
      - {url: "http://b", weight: 3}
--- {"name": "é",
	"routes": [{"paths": ["/a", "/b"]}]}`))
	for _, c := range []struct {
		document   int
		path, want string
	}{
		{1, "", "3:1: bad"},
		{1, "domains[0].host", "5:10: bad"},
		{1, "origin_groups.eu.web", "7:3: bad"},
		{1, "origin_groups.eu.web.origins[0].url", "9:9: bad"},
		{1, "origin_groups.eu.web.origins[1].weight", "10:35: bad"},
		{1, "origin_groups.eu.web.probe.path", "7:3: bad"},
		{1, "routes[2].paths[0]", `4:7: routes[2].paths[0] of template "t": bad`},
		{2, "name", "11:14: bad"},
		{2, "routes[0].paths[1]", "12:30: bad"},
	} {
		if got := file.Documents[c.document].Locate(Problem{c.path, "bad"}).Error(); got != "a.yaml:"+c.want {
			t.Errorf("%q is at %s, want %s", c.path, got, c.want)
		}
	}
}

func TestExpansionAndDepthAreBounded(t *testing.T) {
	merges := "origin_groups:\n  g0: &g0 {retries: 1}\n"
	for i := 1; i < 30; i++ {
		merges += fmt.Sprintf("  g%d: &g%d {<<: [*g%d, *g%[3]d, *g%[3]d]}\n", i, i, i-1)
	}
	lists := "routes:\n  - &r {paths: [" + strings.Repeat("/, ", 2000) + "]}\n" + strings.Repeat("  - *r\n", 2000)
	bodies := "routes:\n  - &r {respond: {body: " + strings.Repeat("x", 100_000) + "}}\n" + strings.Repeat("  - *r\n", 1000)
	for text, want := range map[string]string{
		merges:                      "expand to too many values",
		lists:                       "expand to too many values",
		bodies:                      "is over 64MiB",
		strings.Repeat("[", 50_000): "remove the nesting",
		"a: [" + strings.Repeat(",", maxValues+1): "split it",
	} {
		wantError(t, parseFile("a.yaml", []byte(text)), want)
	}
}

func TestErrorsAreCapped(t *testing.T) {
	file := parseFile("a.yaml", []byte(strings.Repeat("bad: 1\n---\n", 2*maxFileErrors)+"name: good"))
	if len(file.Errors) != maxFileErrors+1 || len(file.Documents) != 1 {
		t.Errorf("got %d errors and %d documents", len(file.Errors), len(file.Documents))
	}
}

func TestDecodeJSON(t *testing.T) {
	var d Document
	problems := DecodeJSON([]byte(`{"name": "a", "domains": "a.test", "origins": "http://a"}`), &d)
	if want := parsed(t, "{domains: a.test, origins: http://a}").Document; problems != nil || !reflect.DeepEqual(d, want) {
		t.Errorf("got %+v, %v", d, problems)
	}
	path := asJSON(t, write(t, t.TempDir(), "a.pem", someCert))
	for text, want := range map[string]Problem{
		`{"domains": {"host": "a", "cert": ` + path + `}}`: {"domains[0].cert", "opens no files"},
		`{"routes": [{"pathes": []}]}`:                     {"routes[0].pathes", `did you mean "paths"`},
		`{"name": "b", "name": "c"}`:                       {"name", "twice"},
		"{\n  name: b}":                                    {"", "line 2, column 3"},
		`{} {}`:                                            {"", "invalid JSON"},
		``:                                                 {"", "invalid JSON"},
		`null`:                                             {"", "no value"},
	} {
		problems := DecodeJSON([]byte(text), &d)
		if len(problems) != 1 || problems[0].Path != want.Path || !strings.Contains(problems[0].Message, want.Message) || d.Name != "a" {
			t.Errorf("%s gives %v, want %v", text, problems, want)
		}
	}
}

func TestBrokenDocumentKeepsTheFilesName(t *testing.T) {
	const second = "---\ndomains: u2.test\n"
	for _, broken := range []string{"domains: [u1.test\n", "domians: u1.test\n"} {
		file := parseFile("u.yaml", []byte(broken+second))
		if len(file.Documents) > 0 || len(file.Errors) != 2 || !strings.Contains(file.Errors[1].Message, "has no name") {
			t.Errorf("after %q, got\n%s", broken, outcome(t, file))
		}
	}
	file := parseFile("u.yaml", []byte("domians: u1.test\nname: other\n"+second))
	if len(file.Documents) != 1 || file.Documents[0].Document.Name != "u" {
		t.Errorf("after a broken document with a name, got\n%s", outcome(t, file))
	}
}

func TestFieldInTheWrongPlace(t *testing.T) {
	wantError(t, parseFile("a.yaml", []byte("zone: eu-1\n")), "it belongs in an origin")
	wantError(t, parseFile("a.yaml", []byte("routes: [{critical: true}]\n")), `"critical" in a route; it belongs in a tenant`)
}
