package match

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

type countedList struct{ lookups int }

func (l *countedList) Contains(netip.Addr) bool { l.lookups++; return true }

func TestClientFactsAreLookedUpOncePerRequest(t *testing.T) {
	s, list := ask("/", "User-Agent: sqlmap/1.8"), new(countedList)
	s.Reputation = list
	for range 2 {
		p := programOf(t, when(Reputation, "", Exists), when(Bot, "", Equals, "bad"), when(BotName, "", Equals, "sqlmap"))
		if !p.Holds(0, s) || list.lookups != 1 {
			t.Errorf("after %d lookups: %s", list.lookups, p.Explain(0, s))
		}
	}
	describe(s, "/", "User-Agent: Mozilla/5.0")
	if p := programOf(t, not(when(Reputation, "", Exists)), when(Bot, "", Equals, "none")); !p.Holds(0, s) {
		t.Error(p.Explain(0, s))
	}
}

func TestAnUndeclaredBodyIsLargerThanAny(t *testing.T) {
	p := programOf(t, &fb.ConditionT{Field: byte(BodySize), Operator: byte(LengthLessThan), Size: 5 << 30})
	for length, want := range map[int64]string{
		0: "", 5<<30 - 1: "", 5 << 30: `body_size is "5368709120", which is not under 5368709120`, -1: `body_size is "undeclared", which is not under 5368709120`,
	} {
		s := ask("/")
		if s.Length = length; p.Explain(0, s) != want {
			t.Errorf("got %q, want %q", p.Explain(0, s), want)
		}
	}
}

func TestWitnessNamesTheValueThatMatched(t *testing.T) {
	absent := not(when(Cookie, "id", Exists))
	for want, conditions := range map[string][]*fb.ConditionT{
		"header X-A EVIL": {when(Method, "", Equals, "GET"), after(when(Header, "X-A", Equals, "evil"), Lowercase), absent},
		"cookie id ":      {absent},
		"  ":              nil,
	} {
		p, s := programOf(t, conditions...), ask("/", "X-A: fine", "X-A: EVIL", "X-A: too")
		held := p.Holds(0, s)
		if field, name, value := p.Witness(0, s); !held || fmt.Sprintf("%s %s %s", field, name, value) != want {
			t.Errorf("got %t, %s, %s and %q, want %q", held, field, name, value, want)
		}
	}
}
