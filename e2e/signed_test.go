package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const (
	signedOldSecret = "the old secret, of some length"
	signedNewSecret = "the new secret, of some length"
	signedTenant    = `
name: signed
domains: [signed.test, other.test]
origins: %s
signing_keys: [%s]
routes:
  - {paths: /files/*, signed_urls: true, cache: {ttl: 1h}}
  - {paths: /note, signed_urls: {expires_param: e, key_id_param: k, signature_param: s}, respond: {body: noted}}
  - {paths: /*, rule_sets: site}
rule_sets:
  site:
    when: {field: file_extension, equals: pdf}
    then: [{signed_urls: true}, {rewrite: {query: "{query_string}&by=rule"}}]
`
)

func TestSignedURLs(t *testing.T) {
	t.Parallel()
	origin, folder := newWitness(t, "origin"), t.TempDir()
	e, file := startEdge(t, ""), filepath.Join(folder, "signed.yaml")
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "new.secret"), []byte(signedNewSecret+"\r\n"), 0o600))
	run := func(args ...string) string {
		t.Helper()
		text, status := e.cli(args...)
		if status != 0 || strings.Contains(text, "secret, of") {
			t.Fatalf("%s: status %d\n%s", args, status, text)
		}
		return text
	}
	withKeys := func(keys ...string) {
		testkit.Check(t, os.WriteFile(file, fmt.Appendf(nil, signedTenant, origin.URL, strings.Join(keys, ", ")), 0o600))
		run("apply", "--dry-run", file)
		run("apply", file)
	}
	sign := func(path string, flags ...string) string {
		lines := strings.Fields(run(append([]string{"sign", "http://signed.test" + path, "--file", file}, flags...)...))
		return lines[len(lines)-1]
	}
	refused := func(link, why string) {
		t.Helper()
		r := e.get(link)
		if checkEdgeError(t, r, 403, "http_request_denied"); !strings.Contains(r.Text, why) || r.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s: got %q, want %q", link, r.Text, why)
		}
	}
	oldKey, newKey := `{id: old, secret: "`+signedOldSecret+`"}`, "{id: new, secret_file: new.secret}"
	withKeys(oldKey)

	first := sign("/files/é a.txt?x=1")
	checkSame(t, "what the origin gets", sighted(t, e.get(first)).Target, "/files/%C3%A9%20a.txt?x=1")
	checkSame(t, "another signature's status", e.get(sign("/files/é a.txt?x=1", "--expires", "7d")).StatusCode, 200)
	checkSame(t, "requests to the origin", origin.Requests.Load(), 1)
	bare, _, _ := strings.Cut(first, "&expires")
	refused(bare, "not signed")
	refused(first+"&y=2", "not valid")
	refused(first+"&keyId=old", "repeated")
	refused(strings.Replace(first, "signed.test", "other.test", 1), "not valid")
	refused(sign("/files/é a.txt?x=1", "--expires", "2020-01-01"), "expired")

	refused("http://signed.test/note", "not signed")
	checkSame(t, "a route that responds", e.get(sign("/note")).Text, "noted")
	checkSame(t, "what no rule guards", e.get("http://signed.test/a.txt").StatusCode, 200)
	refused("http://signed.test/a.%70df", "not signed")
	link, err := url.Parse(sign("/a.pdf"))
	testkit.Check(t, err)
	checkSame(t, "a rewritten query", sighted(t, e.get(link.String())).Target, "/a.pdf?by=rule")
	query := link.Query()
	seen := rawDial(t, e.HTTP).sight("signed.test", "/a.pdf", "Signature: "+query.Get("signature"), "Cookie: keyId=old; own=1; expires="+query.Get("expires"))
	checkSame(t, "the headers that are left", seen.Header.Get("Cookie")+seen.Header.Get("Signature"), "own=1")

	withKeys(newKey, oldKey)
	second := strings.TrimSpace(run("sign", bare, "--key-id", "new", "--secret-file", filepath.Join(folder, "new.secret")))
	checkSame(t, "both keys' statuses", e.get(first).StatusCode+e.get(second).StatusCode, 400)
	// What `get` shows can be applied again.
	shown := run("get", "signed")
	e.apply(strings.Replace(shown, "id: old", "id: retired", 1))
	refused(first, "not valid")
	checkSame(t, "the new key's status", e.get(second).StatusCode, 200)
	run("history", "signed", "--json")

	testkit.Check(t, filepath.WalkDir(e.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.Contains(path, "/node/") {
			return nil // images hold secrets, as they do private keys
		}
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("secret, of")) {
			t.Errorf("%s has a secret in the clear", path)
		}
		return nil
	}))
}
