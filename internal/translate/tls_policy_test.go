package translate

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// withTLS has a domain for each policy, which is JSON.
func withTLS(t *testing.T, policies ...string) *tenant.Document {
	t.Helper()
	var domains []string
	for i, policy := range policies {
		domains = append(domains, fmt.Sprintf(`{"host": "d%d.test", "tls": %s}`, i, policy))
	}
	var d tenant.Document
	if problems := tenant.DecodeJSON(fmt.Appendf(nil, `{"name": "a", "origins": "http://a", "domains": [%s]}`, strings.Join(domains, ",")), &d); problems != nil {
		t.Fatal(problems)
	}
	return &d
}

func tlsImage(t *testing.T, policies ...string) *fb.TenantT {
	t.Helper()
	data, err := Image(withTLS(t, policies...), Inputs{})
	testkit.Check(t, err)
	img, err := image.Open(data)
	testkit.Check(t, err)
	return img.UnPack()
}

func TestTLSPoliciesThatMeanTheSameAreStoredOnce(t *testing.T) {
	t.Parallel()
	a, b := testkit.NewAuthority(t), testkit.NewAuthority(t)
	for _, c := range []struct {
		stored   int
		policies []string
	}{
		{0, []string{`{}`, `{"min_version": 1.2}`, `{"hsts": false}`}},
		{1, []string{`{"min_version": 1.3}`, `{"min_version": "TLSv1.3"}`}},
		{1, []string{`{"hsts": true}`, `{"hsts": {"max_age": 31536000}}`, `{"hsts": {"max_age": "365d"}}`, `{"hsts": {"max_age": "8760h"}}`}},
		{2, []string{`{"hsts": true}`, `{"hsts": {"max_age": 0}}`}},
		{1, []string{`{"cipher_suites": "ECDHE-RSA-AES128-GCM-SHA256"}`, `{"cipher_suites": ["TLS_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"]}`}},
		{1, []string{fmt.Sprintf(`{"client_certificates": %q}`, a.Cert+b.Cert), fmt.Sprintf(`{"client_certificates": {"mode": "required", "ca": %q}}`, b.Cert+a.Cert+b.Cert)}},
		{4, []string{
			fmt.Sprintf(`{"client_certificates": %q}`, a.Cert), fmt.Sprintf(`{"client_certificates": %q}`, b.Cert),
			fmt.Sprintf(`{"client_certificates": {"ca": %q, "names": "x"}}`, a.Cert), fmt.Sprintf(`{"client_certificates": {"ca": %q, "mode": "optional"}}`, a.Cert),
		}},
	} {
		if img := tlsImage(t, c.policies...); len(img.TlsPolicies) != c.stored || len(img.Needs) != min(c.stored, 1) {
			t.Errorf("%.200q gave %d policies, and needs %q", c.policies, len(img.TlsPolicies), img.Needs)
		}
	}
}

func TestARevokedCAIsNotTrustedNorAnyBelowIt(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	fallen, sound := root.Intermediate(t), root.Intermediate(t)
	bundle := root.Cert + fallen.Cert + fallen.Intermediate(t).Cert + sound.Cert
	img := tlsImage(t, fmt.Sprintf(`{"client_certificates": {"ca": %q, "crl": %q}}`, bundle, root.Revoke(t, fallen.Pair)))
	if kept, err := x509.ParseCertificates(img.TlsPolicies[0].Clients.Ca); err != nil || len(kept) != 2 {
		t.Errorf("%d CAs are trusted (%v)", len(kept), err)
	}
}

func TestBadTLSPoliciesAreRefusedWhereTheyAreWrong(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	clients := func(format string, args ...any) string {
		return `{"client_certificates": {` + fmt.Sprintf(format, args...) + `}}`
	}
	for policy, want := range map[string]string{
		`{"min_version": 1.1}`:                                                     "min_version: the edge does not speak",
		`{"min_version": "new"}`:                                                   `min_version: "new" is not`,
		`{"cipher_suites": ["RC4-SHA"]}`:                                           "cipher_suites[0]: the edge has no",
		`{"cipher_suites": "TLS_AES_128_GCM_SHA256"}`:                              "cipher_suites: the suites of TLS 1.3",
		`{"hsts": {"max_age": -1}}`:                                                "hsts.max_age: ",
		`{"hsts": {"max_age": "1\r\nX: y"}}`:                                       "hsts.max_age: ",
		clients(``):                                                                "client_certificates: there is no CA",
		clients(`"mode": "passthrough", "names": "a"`):                             `client_certificates: "names" and "crl"`,
		clients(`"mode": "maybe"`):                                                 "client_certificates.mode: ",
		clients(`"ca": %q`, ca.Cert+ca.Key):                                        "client_certificates.ca: there is a private key",
		clients(`"ca": %q, "names": []`, ca.Cert):                                  "client_certificates.names: the list",
		clients(`"ca": %q, "names": "a*"`, ca.Cert):                                "client_certificates.names[0]: a star",
		clients(`"ca": %q, "crl": %[1]q`, ca.Cert):                                 "client_certificates.crl: block 1 is not a CRL",
		clients(`"ca": %q, "crl": %q`, ca.Cert, testkit.NewAuthority(t).Revoke(t)): "client_certificates.crl: the CRL of",
	} {
		problems := Check(withTLS(t, policy))
		if len(problems) != 1 || !strings.HasPrefix(problems[0].Path+": "+problems[0].Message, "domains[0].tls."+want) {
			t.Errorf("%.100s gave %v, want %s", policy, problems, want)
		}
	}
}
