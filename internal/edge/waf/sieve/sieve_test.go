package sieve

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"

	"rsc.io/binaryregexp"
)

func free(int) bool { return true }

var (
	atoms = strings.Fields(`a b k s K . \w \W \d \s [^a] [a-k] \b \B ^ $ \A \z \n é \x{17f} \x{212a} \xff \x{fffd} \pL [^\x00-\x{10ffff}] (?i:k) (?i:s) (?i:é) (?-s:.) (?-m:^) (?-m:$)`)
	parts = []string{"a", "b", "k", "s", "K", "S", "1", "_", " ", "\n", "\x00", "é", "É", "ſ", "\u212a", "\xff", "\xc3", "\xe9", "ÿ", "\ufffd", "😀"}
)

func pick(random *rand.Rand, from []string, most int) (text string) {
	for range random.IntN(most + 1) {
		text += from[random.IntN(len(from))]
	}
	return text
}

func expression(random *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(random, atoms, 2)
	}
	a, b := expression(random, depth-1), expression(random, depth-1)
	return []string{a + b, "(" + a + "|" + b + ")", "(?:" + a + ")*" + b, a + "(" + b + ")+?", "(?i:" + a + "){1,3}" + b, a}[random.IntN(6)]
}

func agrees(t *testing.T, source string, cache *Cache, texts ...string) (matches int) {
	t.Helper()
	check := func(binary bool, want func(string) bool) {
		p, err := Compile(source, binary)
		if err != nil {
			t.Fatalf("%q: %v", source, err)
		}
		for _, text := range texts {
			got := p.Match(text, cache, free)
			if p.Excludes(AlphabetOf(text), free) {
				got = No
			}
			if got == Yes {
				matches++
			}
			if got != Unknown && (got == Yes) != want(text) {
				t.Fatalf("%q on %.80q, binary %v: got %v", source, text, binary, got == Yes)
			}
		}
	}
	if re, err := regexp.Compile(source); err == nil {
		check(false, re.MatchString)
		// That package has the Unicode tables of its day, which only matter above a byte.
		if re, err := binaryregexp.Compile(source); err == nil {
			check(true, re.MatchString)
		}
	} else if _, err := Compile(source, false); err == nil {
		t.Fatalf("%q is accepted", source)
	}
	return matches
}

func TestPatternsAgreeWithRegexp(t *testing.T) {
	random, matches := rand.New(rand.NewPCG(1, 2)), 0
	const patterns, each = 300, 30
	for i := range patterns {
		texts := make([]string, each)
		for j := range texts {
			texts[j] = pick(random, parts, 7)
		}
		matches += agrees(t, "(?sm)"+expression(random, 2), &Cache{Limit: i % 2 << 20}, texts...)
	}
	if all := 2 * patterns * each; matches < all/5 || matches > all*4/5 {
		t.Errorf("%d of %d match, which tests one answer too little", matches, all)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?i)\bks$`, "\u212aſ")
	f.Add(`(?m)^\xff+\B`, "a\n\xff")
	f.Fuzz(func(t *testing.T, source, text string) { agrees(t, source, new(Cache), text) })
}

func TestAlphabetsExclude(t *testing.T) {
	p, _ := Compile(`(?i)\bor\s+\d|<script`, false)
	for text, want := range map[string]bool{"": true, "or else": true, "a1.b2": true, "page 2": false, "<": false} {
		for range 2 { // the second answer is a remembered one
			if p.Excludes(AlphabetOf(text), free) != want {
				t.Errorf("%q: want %v", text, want)
			}
		}
	}
}

func TestLongTextsAreReadInPieces(t *testing.T) {
	p, _ := Compile(`^a*é\b`, false)
	for length := piece - 3; length < piece+3; length++ {
		// A cache with no room forgets the state between pieces.
		if text := strings.Repeat("a", length) + "é"; p.Match(text+"a", new(Cache), free) != Yes || p.Match(text, new(Cache), free) != No {
			t.Errorf("wrong after %d bytes", length)
		}
	}
	calls := 0
	if got := p.Match(strings.Repeat("a", 9*piece), new(Cache), func(int) bool { calls++; return calls < 3 }); got != Unknown || calls != 3 {
		t.Errorf("got %v after %d calls, though the work was ended", got, calls)
	}
}

func TestStatesStayBounded(t *testing.T) {
	const source = `a[ab]{20}c|defghijklmnopqrstuvwxyz`
	p, _ := Compile(source, false)
	var group sync.WaitGroup
	for _, limit := range []int{32 << 10, 1 << 30} {
		cache := &Cache{Limit: limit}
		for seed := range uint64(2) {
			group.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 12 {
					text := pick(random, parts[:2], 900) + "c"
					if got := p.Match(text, cache, free); got == Unknown || (got == Yes) != regexp.MustCompile(source).MatchString(text) {
						t.Errorf("%q: got %v", text, got)
					}
				}
			})
		}
		group.Wait()
		if p.table != nil && 2*len(p.table.next) > min(limit, 129<<10) {
			t.Errorf("%d entries under a limit of %d bytes", len(p.table.next), limit)
		}
	}
	random := rand.New(rand.NewPCG(3, 0))
	text := make([]byte, 8*freeStates)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
	}
	bystander, _ := Compile(`abc`, false)
	cache := &Cache{Limit: 32 << 10}
	bystander.Match("abab", cache, free)
	if got := p.Match(string(text), cache, free); got != Unknown {
		t.Errorf("a text with a new state for each byte got %v", got)
	}
	if bystander.table == nil {
		t.Error("that text cost another pattern its states")
	}
}

func TestWordsAreFoundLeftmostAndLongest(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	for i := range 500 {
		words := make([]string, random.IntN(12))
		for j := range words {
			words[j] = strings.Repeat("a", i%5) + pick(random, []string{"a", "k", "\x00", "é"}, 3) + parts[random.IntN(3)]
		}
		text := pick(random, []string{"a", "A", "aa", "K", "k", "b", "\x00", "é", "É", "\u212a"}, 20)
		folded := strings.NewReplacer("A", "a", "K", "k").Replace(text)
		wantStart, wantLength := len(text), 0
		for _, word := range words {
			if at := strings.Index(folded, word); at >= 0 && (at < wantStart || at == wantStart && len(word) > wantLength) {
				wantStart, wantLength = at, len(word)
			}
		}
		if start, length := NewWords(words).Find(text, free); length != wantLength || length > 0 && start != wantStart {
			t.Fatalf("%q in %q: got %d+%d, want %d+%d", words, text, start, length, wantStart, wantLength)
		}
	}
}
