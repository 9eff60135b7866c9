package match

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

func randomText(random *rand.Rand, alphabet string, most int) string {
	letters := []rune(alphabet)
	text := make([]rune, random.IntN(most+1))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

func TestTextOperatorsAgreeWithTheirDefinitions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	definitions := map[Operator]func(text, value string) bool{
		Equals: func(a, b string) bool { return a == b }, Contains: strings.Contains, BeginsWith: strings.HasPrefix, EndsWith: strings.HasSuffix,
		Wildcard: func(a, b string) bool {
			return regexp.MustCompile("^" + strings.ReplaceAll(b, "*", ".*") + "$").MatchString(a)
		},
	}
	for range 1000 {
		text := randomText(random, "aaaaaa\x00b", 20)
		values := make([]string, 1+random.IntN(2)*random.IntN(2*fewValues))
		for i := range values {
			cut := random.IntN(len(text) + 1)
			values[i] = []string{text, text[:cut], text[cut:], text[:cut/2] + "*" + text[cut:], randomText(random, "aaaaaaaa\x00*", 20)}[random.IntN(5)]
		}
		for operator, definition := range definitions {
			want := slices.ContainsFunc(values, func(value string) bool { return definition(text, value) })
			if programOf(t, when(Header, "x", operator, values...)).Holds(0, ask("/", "X: "+text)) != want {
				t.Fatalf("%q %s %q: want %t", text, operator, values, want)
			}
		}
	}
}

func TestRangesAgreeWithPrefixes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	address := func() netip.Addr {
		var raw [16]byte
		for range 3 {
			raw[[]int{0, 3, 7, 8, 15}[random.IntN(5)]] = byte(random.IntN(4) * 85)
		}
		return []netip.Addr{netip.AddrFrom16(raw), netip.AddrFrom4([4]byte(raw[:]))}[random.IntN(2)]
	}
	for range 500 {
		var values []string
		for range 1 + random.IntN(8) {
			a := address()
			values = append(values, netip.PrefixFrom(a, random.IntN(a.BitLen()+1)).String())
		}
		p := programOf(t, when(ClientIP, "", InCIDR, values...))
		for range 20 {
			s := ask("/")
			s.Client = address()
			want := slices.ContainsFunc(values, func(value string) bool { return netip.MustParsePrefix(value).Contains(s.Client) })
			if p.Holds(0, s) != want {
				t.Fatalf("%s in %s: want %t", s.Client, values, want)
			}
		}
	}
}

func TestExplainSaysWhatFailedAndWhatItSaw(t *testing.T) {
	long := when(Query, "", LengthGreaterThan)
	long.Length = 3
	for want, c := range map[string]*fb.ConditionT{
		``: when(Header, "X-A", Equals, "2"),
		`path, after lowercase and trim, is "/new", which does not begin with "/a" or "/b"`: after(when(Path, "", BeginsWith, "/a", "/b"), Lowercase, Trim),
		`header "X-A" is "1" and "2", which equals "2", and must not`:                       not(when(Header, "X-A", Equals, "2")),
		`header "X-A" is "1" and "2", which exists, and must not`:                           not(when(Header, "X-A", Exists)),
		`the request has no cookie "id"`:                                                    when(Cookie, "id", LengthLessOrEqual),
		`file_extension is "", which is empty`:                                              when(FileExtension, "", Exists),
		`query is "a=1", which does not have a length over 3`:                               long,
		`socket_ip is "192.0.2.1", which is not in "10.0.0.0/8"`:                            when(SocketIP, "", InCIDR, "10.0.0.0/8"),
	} {
		p, s := programOf(t, not(when(Header, "Absent", Equals, "")), c), ask("/New?a=1", "X-A: 1", "X-A: 2")
		if got := p.Explain(0, s); got != want || p.Holds(0, s) != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheBodyIsAskedForOnlyWhenItMatters(t *testing.T) {
	const form = "Content-Type: application/x-www-form-urlencoded"
	p := programOf(t, when(PostArg, "a", Equals, "1"), when(Path, "", Equals, "/form"))
	if p.NeedsBody(0, ask("/other", form)) || p.NeedsBody(0, ask("/form")) {
		t.Error("it asks for a body that cannot change the result")
	}
	s := ask("/form", form)
	if !p.UsesBody() || !p.NeedsBody(0, s) || p.Holds(0, s) {
		t.Error("it does not wait for the body")
	}
	if s.SetBody([]byte("a=1")); !p.Holds(0, s) {
		t.Error("it does not see the body")
	}
	if s.SetBody([]byte(strings.Repeat("b", MaxBody) + "&a=1")); p.Holds(0, s) {
		t.Error("it sees past MaxBody")
	}
}

func TestAPathThatOriginsReadInTwoWaysIsAnErrorOnlyWhereThatMatters(t *testing.T) {
	p := programOf(t, not(when(Path, "", BeginsWith, "/admin/")))
	for target, want := range map[string]error{"/admin/..%2Fopen": ErrAmbiguous, "/open/..;/admin/": ErrAmbiguous, "/open/a/..%2Fb": nil, "/open%2Fa": nil} {
		if s := ask(target); p.Holds(0, s) != (want == nil) || !errors.Is(s.Err(), want) {
			t.Errorf("%s: got %v, want %v", target, s.Err(), want)
		}
	}
}

func TestEarlierRequestsChangeNoResult(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	build := func() *Program {
		return programOf(t, when(Path, "", BeginsWith, "/a/"), when(Query, "", Contains, "b"), when(QueryParam, "c", Exists), not(when(Query, "", EndsWith, "d")))
	}
	used := build()
	for range 300 {
		target := []string{"/a/?", "/a/?", "/z?", "/a/..%2Fz?"}[random.IntN(4)] + randomText(random, "bcd&&", 6)
		first, later := ask(target), ask(target)
		if build().Holds(0, first) != used.Holds(0, later) || !errors.Is(later.Err(), first.Err()) {
			t.Fatalf("%s has another result after other requests", target)
		}
	}
}

func TestASubjectCarriesNothingOver(t *testing.T) {
	byPath, byHeader, s := programOf(t, when(Path, "", Equals, "/a")), programOf(t, when(Header, "x", Equals, "/a")), new(Subject)
	for _, target := range []string{"/a", "/b", "/%61"} {
		describe(s, target)
		if byPath.Holds(0, s) != (target != "/b") || byHeader.Holds(0, s) || byPath.Holds(0, s) != (target != "/b") {
			t.Errorf("%s meets an earlier verdict", target)
		}
	}
}

func TestARequestsWorkIsBoundedAndYields(t *testing.T) {
	for name, c := range map[string]struct {
		condition func(i int) *fb.ConditionT
		body      string
	}{
		"regexps":    {func(i int) *fb.ConditionT { return when(Body, "", Regex, fmt.Sprintf("x.{200}%d", i)) }, "é"},
		"scans":      {func(i int) *fb.ConditionT { return when(Body, "", Contains, fmt.Sprint(i)) }, "a"},
		"repetition": {func(i int) *fb.ConditionT { return when(PostArg, "a", Equals, fmt.Sprint(i), "x", "y") }, "a&"},
		"copies": {func(i int) *fb.ConditionT {
			return after(when(Body, "", Equals, ""), Transform(i%6), Transform(i/6%6), Transform(i/36%6), URLEncode)
		}, "a %"},
	} {
		p, s, yields := new(Program), ask("/", "Content-Type: application/x-www-form-urlencoded"), 0
		s.SetBody([]byte(strings.Repeat(c.body, MaxBody)))
		s.Yield = func() { yields++ }
		for i := 0; i < 1000 && s.Err() == nil; i++ {
			test, _ := add(p, not(c.condition(i)))
			if s.program = nil; p.Holds(test, s) == (s.Err() != nil) {
				t.Fatalf("%s: test %d holds, or fails, with the error %v", name, i, s.Err())
			}
		}
		if !errors.Is(s.Err(), ErrTooCostly) || yields < 10 || s.Held() > 4<<20 {
			t.Errorf("%s: the error is %v after %d yields, with %d bytes held", name, s.Err(), yields, s.Held())
		}
	}
}

func TestWhatTranslationWouldRefuseIsAnError(t *testing.T) {
	for _, c := range []*fb.ConditionT{
		when(99, "", Equals), when(Path, "", 99), when(Cookie, "", Exists), after(when(Path, "", Exists), 99), when(ClientIP, "", InCIDR, "x"),
	} {
		if _, err := add(new(Program), c); err == nil {
			t.Errorf("%+v was compiled", c)
		}
	}
	p, s := programOf(t, not(when(Path, "", Regex, "("))), ask("/")
	if p.Prepare(s, func() {}) == nil || p.Holds(0, s) || s.Err() == nil {
		t.Error("a bad regexp goes unnoticed")
	}
}
