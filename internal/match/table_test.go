package match

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func checkPattern(t *testing.T, source string, texts ...string) {
	want, err := regexp.Compile(source)
	if _, ours := CheckRegexp(source); (ours == nil) != (err == nil) {
		t.Fatalf("%q: got %v, want %v", source, ours, err)
	}
	p := pattern{source: source}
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
		p := pattern{source: source}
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
