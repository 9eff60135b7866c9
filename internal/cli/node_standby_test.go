package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func TestStandbyFlag(t *testing.T) {
	const refused = -1
	for line, want := range map[string]time.Duration{
		"": 0, "--standby": 24 * time.Hour, "--standby --name a": 24 * time.Hour, "--standby=2s": 2 * time.Second, "--standby 90m --name a": 90 * time.Minute,
		"env 2s": 2 * time.Second, "env true": 24 * time.Hour, "env false": 0, "env ": 0,
		"--standby 0": refused, "--standby=-1h": refused, "--standby -1h": refused, "--standby 1d": refused, "--standby 721h": refused, "env soon": refused,
	} {
		t.Run(line, func(t *testing.T) {
			if value, found := strings.CutPrefix(line, "env "); found {
				t.Setenv("BULKHEAD_STANDBY", value)
				line = ""
			}
			var flags struct {
				Name string
				standbyFlags
			}
			_, err := kong.Must(&flags, kong.DefaultEnvars("BULKHEAD")).Parse(strings.Fields(line))
			if want == refused && (err == nil || !strings.Contains(err.Error(), "such as 24h")) || want != refused && (err != nil || time.Duration(flags.Standby) != want) {
				t.Fatalf("got %v, %v", time.Duration(flags.Standby), err)
			}
		})
	}
}
