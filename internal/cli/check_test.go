package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"
)

func TestCheck(t *testing.T) {
	type files = map[string]string
	cases := map[string]struct {
		files  files
		status int
		want   []string
	}{
		"typo":             {files{"a.yaml": typedFile}, 1, []string{"a.yaml:2:1: ", "origins"}},
		"later template":   {files{"a.yaml": acmeFile, "z.yaml": appFile}, 0, nil},
		"absent template":  {files{"a.yaml": acmeFile}, 0, []string{`a.yaml:1:7: warning: template "app" is not among`}},
		"and a bad domain": {files{"a.yaml": "from: app\ndomains: [a..b]\n"}, 1, []string{"a.yaml:2:11: "}},
		"bad template":     {files{"a.yaml": acmeFile, "z.yaml": "template: app\norigins: [ftp://x]\n"}, 1, []string{"z.yaml:2:11: "}},
		"one name twice":   {files{"a.yaml": shopFile, "b/a.yaml": shopFile}, 1, []string{`tenant "a" is already defined at a.yaml:1:1`}},
		"one host twice": {
			files{"a.yaml": shopFile, "b.yaml": anOrigin + "domains: SHOP.localhost.\n"}, 1,
			[]string{`b.yaml:2:10: shop.localhost already belongs to tenant "a", at a.yaml:1:11`},
		},
		"no certificate":  {files{"a.yaml": "domains: [example.com]\n" + anOrigin}, 0, []string{"warning: example.com will have no certificate"}},
		"enforced limits": {files{"a.yaml": shopFile + "limits: {connections: 5, requests_per_second: 9, memory: 64MiB, cache: 1GiB}\n"}, 0, nil},
		"idle firewall":   {files{"a.yaml": shopFile + "waf: {mode: prevent}\n"}, 0, []string{"warning: the firewall protects nothing"}},
		"firewall off":    {files{"a.yaml": shopFile + "waf: false\n"}, 0, nil},
		"route firewall":  {files{"a.yaml": shopFile + "waf: {mode: detect}\nroutes: {waf: {bots: true}}\n"}, 0, nil},
		"no files":        {files{"a.txt": shopFile}, 1, []string{"found no tenant files"}},
		"only empty":      {files{"a.yaml": "# later\n"}, 1, []string{"are empty"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.files)
			if got := invoke(t, c.status, "check", ".").warns(c.want...); c.want == nil && got.err != "" {
				t.Errorf("unexpected problems:\n%s", got.err)
			}
		})
	}
}

func TestCheckWarnsOfExpiry(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	leaf := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"example.com"}, NotAfter: time.Date(2020, 2, 3, 12, 0, 0, 0, time.UTC)}
	der, certErr := x509.CreateCertificate(rand.Reader, leaf, leaf, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	inFolder(t, map[string]string{
		"a.yaml": "domains: [{host: example.com, cert: a.pem, key: a.key}]\n" + anOrigin,
		"a.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		"a.key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	})
	invoke(t, 0, "check", "a.yaml").warns("expired on 2020-02-03")
}

func TestCheckAsJSON(t *testing.T) {
	inFolder(t, map[string]string{"a.yaml": shopFile, "b.yaml": typedFile})
	t.Setenv("BULKHEAD_JSON", "true")
	got := decodeOutput[checkReport](invoke(t, 1, "check", "."))
	if got.Files != 2 || got.Tenants != 1 || len(got.Errors) != 1 || got.Errors[0].place() != "b.yaml:2:1" {
		t.Errorf("the report is %+v", got)
	}
}

func TestExamplesAreClean(t *testing.T) {
	invoke(t, 0, "check", "../../examples/tenants").prints("0 errors, 0 warnings")
}

func TestInit(t *testing.T) {
	inFolder(t, nil)
	invoke(t, 0, "init").prints("bulkhead run tenants", "https://hello.localhost")
	invoke(t, 0, "init", "my sites").prints("bulkhead run 'my sites'")
	invoke(t, 0, "init", ".")
	invoke(t, 1, "init", "hello.yaml").warns(`cannot make the folder "hello.yaml"`)
	invoke(t, 0, "init", "new/tenants").prints("hello.localhost")
	invoke(t, 0, "check", "new").prints("1 tenant", "0 errors, 0 warnings")
	save(t, "new/tenants/hello.yaml", "mine")
	invoke(t, 1, "init", "new/tenants").warns("already exists")
	if text, _ := os.ReadFile("new/tenants/hello.yaml"); string(text) != "mine" {
		t.Errorf("the file now holds %q", text)
	}
}

func TestUsage(t *testing.T) {
	line := invoke(t, 0, "--version").out
	invoke(t, 0, "version").prints(strings.TrimSpace(line), "platform ")
	if build := decodeOutput[map[string]any](invoke(t, 0, "version", "--json")); line != fmt.Sprintln("bulkhead", build["version"]) {
		t.Errorf("--version prints %q, and version %v", line, build)
	}
	invoke(t, 0, "apply", "--help").prints("BULKHEAD_DRY_RUN", "BULKHEAD_ADMIN")
	invoke(t, 2).warns("Usage:", "check")
	invoke(t, 2, "chekc").warns(`"check"`)
	invoke(t, 2, "check").warns("bulkhead check --help")
	if schema := decodeOutput[map[string]any](invoke(t, 0, "schema")); schema["$schema"] == nil {
		t.Errorf("the schema is %v", schema)
	}
}
