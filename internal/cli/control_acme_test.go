package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
)

func parseACME(t *testing.T, line string) (*acmeFlags, acme.Options, error) {
	f := new(acmeFlags)
	if _, err := kong.Must(f).Parse(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	secrets := map[string]string{eabVariable: f.Issuer.EABKey, fallbackEABVariable: f.Fallback.EABKey, tsigVariable: f.DNSSecret}
	options, err := f.acmeOptions(func(name string) string { return secrets[name] })
	return f, options, err
}

func TestACMEFlagsHaveLimitsOnlyForLetsEncryptAndKeepSecrets(t *testing.T) {
	if _, options, err := parseACME(t, ""); options.On() || err != nil {
		t.Errorf("with no flag, ACME is %+v (%v)", options, err)
	}
	const secret = "c2VjcmV0c2VjcmV0"
	f, options, err := parseACME(t, "--acme-email a@example.com --acme-fallback-directory https://ca.example/dir --acme-fallback-eab-kid k "+
		"--acme-fallback-eab-key "+secret+" --acme-dns-server ::1 --acme-dns-key k --acme-dns-secret "+secret)
	if err != nil {
		t.Fatal(err)
	}
	first, fallback := options.Issuers[0], options.Issuers[1]
	if first.Directory != acme.LetsEncrypt || first.Limits != schedule.LetsEncrypt() || fallback.Limits != (schedule.Limits{}) || string(fallback.MACKey) != "secretsecret" {
		t.Errorf("the issuers are %+v", options.Issuers)
	}
	if settings, _ := json.Marshal(controlFlags{acmeFlags: *f}); strings.Contains(string(settings), secret) || !strings.Contains(string(settings), "ca.example") {
		t.Errorf("the settings are %s", settings)
	}
}

func TestWrongACMEFlagsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--acme-directory ca.example":                                "--acme-directory",
		"--acme-eab-kid k":                                           "go together",
		"--acme-eab-kid k --acme-eab-key !secret!":                   "base64",
		"--acme-ca /no/such/file":                                    "--acme-ca",
		"--acme-rate fast":                                           "--acme-rate",
		"--acme-challenges email":                                    "http-01",
		"--acme-fallback-rate 1/s":                                   "--acme-fallback-directory",
		"--acme-dns-server ns.example --acme-dns-algorithm hmac-md5": "hmac-sha256",
	} {
		if _, _, err := parseACME(t, "--acme-email a@example.com "+line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "!secret!") {
			t.Errorf("%s: %v", line, err)
		}
	}
}
