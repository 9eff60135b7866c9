package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestTokenFileAsUsersSaveIt(t *testing.T) {
	c := &connectCommand{TokenFile: filepath.Join(t.TempDir(), "token")}
	for text, want := range map[string]string{
		"bh_A": "bh_A", "\uFEFFbh_A\r\n": "bh_A", "\xff\xfeb\x00h\x00_\x00A\x00\r\x00\n\x00": "bh_A",
		"\n": "is empty", "bh_A\nbh_B\n": "more than a token", strings.Repeat("bh_A", 9999): "more than a token",
	} {
		testkit.Check(t, os.WriteFile(c.TokenFile, []byte(text), 0o600))
		if token, err := c.token(); token != want && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "bh_A")) {
			t.Errorf("%.20q: got %q, %v", text, token, err)
		}
	}
}

func TestConnectRefusesWrongFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                   "--origin",
		"--origin tunnel://a":                "the scheme must be",
		"--origin a:80 --origin-name b":      "has no TLS",
		"--origin a:80 --node a":             "not a node and its address",
		"--origin a:80 --node a=b:0":         "not a node and its address",
		"--origin a:80 --control ftp://a":    "not valid",
		"--origin a:80 --control http://a:1": "need TLS",
	} {
		var said strings.Builder
		if status := Main(strings.Fields("connect "+flags), &said, &said); status != exitUsage || !strings.Contains(said.String(), want) {
			t.Errorf("%s: status %d: %s", flags, status, &said)
		}
	}
}
