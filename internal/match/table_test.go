package match

import (
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func checkPattern(t *testing.T, source string, texts ...string) {
	want, err := regexp.Compile(source)
	switch _, ours := CheckRegexp(source); {
	case ours != nil && !strings.Contains(ours.Error(), "is not valid"):
		return // it is too large
	case (ours == nil) != (err == nil):
		t.Fatalf("%q: got %v, want %v", source, ours, err)
	}
	p := new(Program).pattern(source)
	for _, text := range texts {
		if s := ask("/"); err == nil && p.matches(text, s) != want.MatchString(text) && s.Err() == nil {
			t.Fatalf("%q on %q: want %t", source, text, want.MatchString(text))
		}
	}
}

func TestPatternsAgreeWithPackageRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	atoms := strings.Fields(`a b K / . \. é \n ^ $ \b \B \A \z [ab] [^a] \w \s \pL * + ? *? {2} {1,3} | | ( ) (a|b) (a*) (?:b|) (?i) (?m) (?s)`)
	for range 3000 {
		var source string
		for range random.IntN(8) {
			source += atoms[random.IntN(len(atoms))]
		}
		texts := make([]string, 20)
		for i := range texts {
			texts[i] = randomText(random, []string{"ab", "aAbk/. \n", "aké\u212a"}[i%3], 6)
		}
		checkPattern(t, source, texts...)
	}
}

func TestOnlyRegexpsWithFewStatesGetATable(t *testing.T) {
	for source, want := range map[string]bool{
		`^/api/v[0-9]+/users/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`: true, `(a+)+$`: true,
		`(?i)(googlebot|bingbot|yandex|baiduspider|crawler|slurp)`: true, `a[ab]{20}$`: false,
	} {
		p := new(Program).pattern(source)
		if err := p.prepare(); err != nil || (p.table != nil) != want {
			t.Errorf("%s: table %t, error %v", source, p.table != nil, err)
		}
		checkPattern(t, source, strings.Repeat("a", 5000), strings.Repeat("a", 5000)+"!")
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add(`(?i)^/a\b.*(x|y)$`, "/A y")
	f.Fuzz(func(t *testing.T, source, text string) { checkPattern(t, source, text) })
}

// Each of these took from 0.1 to 3 s to parse, or hundreds of megabytes to compile.
func TestCostlyRegexpsAreRefusedBeforeTheWork(t *testing.T) {
	for _, source := range []string{
		"(?i)[" + strings.Repeat("B-\U0001E942", 600) + "]", "(?si:" + strings.Repeat(`[B-\x{1E942}]`, 300) + ")",
		"[" + strings.Repeat(`\pL`, 1300) + "]", "(?:" + strings.Repeat("a", 3000) + "){1000}",
	} {
		if _, err := CheckRegexp(source); err == nil {
			t.Errorf("%.20q is accepted", source)
		}
	}
	for _, source := range []string{`(?i)^/[а-яё一-龥\x{80}-\x{10FFFF}-]+$`, `^[\pL\pN_-]{1,255}$`, strings.Repeat(`[B-\x{1E942}]`, 300)} {
		if _, err := CheckRegexp(source); err != nil {
			t.Error(err)
		}
	}
}

func TestRegexpsOwnUpToTheirMemory(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, source := range []string{`^\pL{800}$`, "^" + strings.Repeat(`(\pL)`, 80), `^\w{990}$`, strings.Repeat(`\W`, 2000), "(?i)" + strings.Repeat(`[B-\777]`, 500)} {
		told, before := 0, heap()
		p := (&Program{Grew: func(bytes int) { told += bytes }}).pattern(source)
		if err, held := p.prepare(), heap()-before; err != nil || held > told*3/2 || told > 1<<20 {
			t.Errorf("%.20q holds %d bytes, and tells of %d: %v", source, held, told, err)
		}
		runtime.KeepAlive(p)
	}
}
