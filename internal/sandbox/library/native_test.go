package library_test

import (
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/library"
)

func TestTypesDeclareEveryGlobalAndNative(t *testing.T) {
	declared := func(pattern, text string) (names []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
		return slices.Sorted(slices.Values(names))
	}
	var globals []string
	for _, part := range library.Parts() {
		globals = append(globals, part.Globals...)
	}
	if slices.Sort(globals); !slices.Equal(globals, declared(`(?m)^declare \w+ (\w+)`, library.Types)) {
		t.Errorf("action.d.ts does not declare just %v", globals)
	}
	signatures, _, _ := strings.Cut(string(must(os.ReadFile("js/natives.d.ts"))), "}")
	if natives := slices.Sorted(maps.Keys(library.Natives())); !slices.Equal(natives, declared(`(?m)^  (\w+)\(`, signatures)) {
		t.Errorf("js/natives.d.ts does not declare just %v", natives)
	}
}

// A script that changes the built-ins can have any native called with anything.
func FuzzNatives(f *testing.F) {
	f.Add("http://ü.example/a?b#c", "host", []byte("\xf0\x9f\x98"), 1.0)
	f.Add("sha256", "%ff+%", []byte{}, math.NaN())
	f.Add("YQ==", "\xed\xa0\x80", []byte("a\xff"), -1e300)
	f.Add(`[["a", "b"], ["c"]]`, "?a=1&&b", []byte{0}, 0.0)
	natives := library.Natives()
	f.Fuzz(func(t *testing.T, a, b string, raw []byte, n float64) {
		host := new(library.Host)
		host.SetData(&sandbox.Data{KV: []sandbox.Pair{{Name: "a", Value: "b"}}})
		for name, native := range natives {
			for _, args := range [][]any{nil, {a}, {a, b, string(raw)}, {raw, false}, {n, b}, {false, a, n}} {
				result, _ := native(host, args)
				if text, _ := result.(string); !utf8.ValidString(text) {
					t.Errorf("%s%q gave %q", name, args, text)
				}
			}
		}
		for _, line := range host.EndRun() {
			if line.Level > sandbox.Error || len(line.Text) > sandbox.MaxLogLine || !utf8.ValidString(line.Text) {
				t.Errorf("logged %+v", line)
			}
		}
	})
}

func FuzzJWT(f *testing.F) {
	token, public := sign("EdDSA", edKey(1), object{"sub": "a"}), jsonOf(jwkOf(edKey(1), "a"))
	for _, key := range formsOf(edKey(1)) {
		f.Add(token, key)
	}
	f.Fuzz(func(t *testing.T, other, key string) {
		if got := verify(other, public, "{}"); other != token && !strings.Contains(library.Types, `"`+got+`"`) {
			t.Errorf("a token that nobody signed gave %s", got)
		}
		failed := func(token string) bool { return strings.HasPrefix(verify(token, key, "{}"), "jwt.verify") }
		if failed(token) != failed(other) {
			t.Error("the token decides whether it throws")
		}
	})
}
