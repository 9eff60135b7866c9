package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestTrustedProxiesInEverySpelling(t *testing.T) {
	for args, variable := range map[string]string{
		"dir --trusted-proxies 10.1.2.3/8 ::1":                   "",
		"--trusted-proxies 10.0.0.0/8 ::1 dir":                   "",
		"--trusted-proxies 10.0.0.0/8, ::1 --workers 2 dir":      "",
		"--trusted-proxies=10.0.0.0/8,::1 dir":                   "192.0.2.1",
		"--trusted-proxies 10.0.0.0/8 --trusted-proxies ::1 dir": "",
		"dir": "10.0.0.0/8, ::1",
	} {
		t.Setenv("BULKHEAD_TRUSTED_PROXIES", variable)
		var run runCommand
		_, err := kong.Must(&run, kong.DefaultEnvars("BULKHEAD")).Parse(strings.Fields(args))
		testkit.Check(t, err)
		if got := fmt.Sprint(run.TrustedProxies.list, run.Paths); got != "[10.0.0.0/8 ::1/128] [dir]" {
			t.Errorf("%s: %s", args, got)
		}
	}
}
