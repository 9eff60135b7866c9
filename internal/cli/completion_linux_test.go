package cli

import (
	"strings"
	"testing"
)

func TestComplete(t *testing.T) {
	for line, want := range map[string]string{
		"ro":                     "words rollback",
		"att":                    "words",
		"token re":               "words revoke",
		"apply --dr":             "words --dry-run",
		"certs --js":             "words --json",
		"apply a.yaml --json ":   "files",
		"apply -- --dr":          "files",
		"init ":                  "folders",
		"init a ":                "words",
		"run --data ":            "folders",
		"run --data=":            "folders",
		"run --data ring --rin":  "words --ring",
		"run --ring ":            "words primary fallback",
		"node --ring=f":          "words fallback",
		"run --otlp-endpoint ":   "words off",
		"run --workers ":         "words",
		"explain -f ":            "files",
		"purge shop ":            "words",
		"data put r":             "words reputation rules",
		"data put rules ":        "files",
		"drill --rate 5 fl":      "words flood fleet-down",
		"drill --variant hang_o": "words hang_on_load",
		"token create --scope t": "words tenant tunnel",
		"posture --goal=s":       "words site",
		"certs --state p":        "words pending",
		"completion z":           "words zsh",
		"nonsense --x y,z ":      "words",
	} {
		words := strings.Split(line, " ")
		last := len(words) - 1
		var got []string
		for line := range strings.Lines(invoke(t, 0, append([]string{"complete", "--word=" + words[last], "--"}, words[:last]...)...).out) {
			got = append(got, strings.Fields(line)[0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
}
