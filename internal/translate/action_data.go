package translate

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of the data that scripts read, besides the sandbox's own. docs/tenant-file.md lists them.
const (
	maxEntryName             = 1024
	maxSecrets               = 100
	maxSecret    tenant.Size = 64 << 10
)

func (t *translation) actionData(d *tenant.Document) {
	switch {
	case len(d.KV) > sandbox.MaxEntries:
		t.fail("kv", "there are %d entries, and a tenant may have %d; join some into one value of JSON", len(d.KV), sandbox.MaxEntries)
		return
	case len(d.Secrets) > maxSecrets:
		t.fail("secrets", "there are %d secrets, and a tenant may have %d; remove those that no script reads", len(d.Secrets), maxSecrets)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(d.KV)) {
		t.out.Kv = append(t.out.Kv, t.entry("kv", name, d.KV[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Secrets)) {
		t.checkSecret(tenant.KeyPath("secrets", name), d.Secrets[name])
		t.out.Secrets = append(t.out.Secrets, t.entry("secrets", name, tenant.Value(d.Secrets[name])))
	}
	size := 0
	for _, entry := range slices.Concat(t.out.Kv, t.out.Secrets) {
		size += len(entry.Name) + len(entry.Value)
	}
	if size > sandbox.MaxData {
		t.fail("kv", "the names and values of kv and secrets come to %d bytes, and may have %s; leave some to an origin", size, tenant.Size(sandbox.MaxData))
	}
}

func (t *translation) entry(table, name string, value tenant.Value) *fb.EntryT {
	switch {
	case name == "" || len(name) > maxEntryName || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		t.fail(tenant.KeyPath(table, name), "this is not a valid name in %s; use one line of 1 to %d bytes", table, maxEntryName)
	case value.File != "":
		t.fail(tenant.KeyPath(table, name)+".file", `only the command line reads "file"; put the file's text in "value"`)
	case !utf8.ValidString(value.Value):
		t.fail(tenant.KeyPath(table, name), "the value is not text; encode it as base64, and decode it in the script")
	}
	t.grow(len(name) + len(value.Value))
	return &fb.EntryT{Name: name, Value: value.Value}
}

func (t *translation) checkSecret(path string, secret tenant.Secret) {
	switch {
	case secret == tenant.Secret{}:
		t.fail(path, "the secret is empty; give its text, or {file: NAME}")
	case len(secret.Value) > int(maxSecret):
		t.fail(path, "the secret is over %s; check that it is the right one", maxSecret)
	case tenant.IsRedacted(secret.Value) && !t.trustRedacted:
		t.fail(path, "the secret is redacted; give the secret itself")
	}
}
