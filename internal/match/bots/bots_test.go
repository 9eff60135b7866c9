package bots

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	chrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
	google = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
)

func expect(t *testing.T, l *List, cases [][3]string) {
	t.Helper()
	for _, c := range cases {
		agent, address := []byte(c[0]), netip.MustParseAddr(c[1])
		if class, name := l.Classify(agent, address); strings.TrimSpace(class.String()+" "+name) != c[2] {
			t.Errorf("%.100q from %s is %s %q, want %s", c[0], c[1], class, name, c[2])
		}
		if testing.AllocsPerRun(2, func() { l.Classify(agent, address) }) > 0 {
			t.Errorf("%.100q allocates", c[0])
		}
	}
}

func TestBuiltinClasses(t *testing.T) {
	const away = "192.0.2.1"
	expect(t, Builtin(), [][3]string{
		{chrome, away, "none"}, {chrome, "66.249.66.1", "none"},
		{"Mozilla/5.0 (Linux; Android 10; CUBOT_X30) Chrome/90.0 Mobile", away, "none"},
		{"Mozilla/5.0 (Linux; Android 9; Cubot Note; Abbott; unmapped)", away, "none"},
		{"Opera/9.80 (Android; Opera Mini/36.2)", away, "none"},
		{google, "66.249.66.1", "good googlebot"}, {google, "::ffff:66.249.66.1", "good googlebot"},
		{google, "2001:4860:4801:10::1", "good googlebot"}, {google, "157.55.39.1", "bad googlebot"},
		{google, "34.22.85.1", "unknown googlebot"}, {google, "192.178.16.1", "unknown googlebot"}, {google, away, "bad googlebot"},
		{google, "2001:4860:4801:4004::1", "unknown googlebot"}, {"bingbot", "20.15.133.161", "unknown bingbot"},
		{google + " sqlmap/1.8", "66.249.66.1", "bad sqlmap"},
		{"Mozilla/5.0 (Cubot) NIKTO", away, "bad nikto"}, {"Mozilla/5.0 (Hydra)", away, "bad hydra"},
		{"Mozilla/5.0 (Applebot/0.1; +http://www.apple.com/go/applebot)", away, "unknown applebot"},
		{"Mozilla/5.0 (compatible; NewBot/1.0)", away, "unknown other"},
		{"curl/8.5.0", away, "unknown curl"}, {"", away, "unknown"}, {"Shop/3 CFNetwork", away, "unknown"},
		{chrome + strings.Repeat("goo", 20_000), away, "unknown"},
	})
}

const sample = "# ours\ngood googlebot\n{\"prefixes\": [\n {\"ipv4Prefix\": \"192.0.2.0/28\"}]}Good Probe: Shop Probe, shop-check # note\n198.51.100.7\nnone sqlmap\nbad leech"

func TestAListAddsAndReplaces(t *testing.T) {
	for _, file := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")} {
		compiled, entries, err := Compile([]byte(file))
		l, damaged := Open(compiled)
		if err != nil || damaged != nil || entries != 6 {
			t.Fatal(entries, err, damaged)
		}
		expect(t, l, [][3]string{
			{"GoogleOther", "192.0.2.1", "good googlebot"}, {google, "66.249.66.1", "bad googlebot"},
			{"shop probe, like Googlebot", "198.51.100.7", "good probe"}, {"Leech/1", "::1", "bad leech"},
			{chrome + " sqlmap", "::1", "none"}, {"bingbot", "157.55.39.1", "good bingbot"},
		})
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"\n192.0.2.1":                   "line 2: \"192.0.2.1\" belongs to no bot",
		"good abc\n\n192.0.2.300":       "line 3: among the ranges",
		"good abc\n<html>":              "line 2: among the ranges of \"abc\", this is HTML",
		"bad abc\nbad ABC":              "line 2: the bot \"abc\" is listed twice",
		"bad abc: x":                    "line 1: \"x\" cannot be looked for",
		"#\nbad abc\n192.0.2.1\nbad cd": "line 2: \"abc\" has ranges",
		"good two words":                "line 1: \"two words\" is not a bot's name",
	} {
		_, _, err := Compile([]byte(file))
		if _, ok := errors.AsType[*wire.LineError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", file, err, want)
		}
	}
}

func FuzzList(f *testing.F) {
	compiled, _, _ := Compile([]byte(sample))
	f.Add([]byte(sample))
	f.Add(compiled)
	f.Fuzz(func(t *testing.T, data []byte) {
		compiled, _, err := Compile(data)
		if err != nil {
			compiled = data
		}
		if l, damaged := Open(compiled); damaged == nil {
			l.Classify(data, netip.IPv6Loopback())
		} else if err == nil {
			t.Fatal(damaged)
		}
	})
}
