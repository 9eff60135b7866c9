package match

import (
	"net/netip"
	"strings"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// ask returns the subject of a GET, with these header lines.
func ask(target string, lines ...string) *Subject {
	s := new(Subject)
	describe(s, target, lines...)
	return s
}

func describe(s *Subject, target string, lines ...string) {
	s.Reset()
	s.Request = Request{
		Method: []byte("GET"), Target: []byte(target), Authority: []byte("Shop.example:8443"), Host: []byte("shop.example"),
		Secure: true, Version: "1.1", TLS: 0x0304, ServerPort: 8443,
		Socket: netip.MustParseAddrPort("192.0.2.1:50000"), Client: netip.MustParseAddr("2001:db8::7"),
	}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		s.Header = append(s.Header, Field{[]byte(name), []byte(value)})
	}
}

func when(part Part, name string, operator Operator, values ...string) *fb.ConditionT {
	return &fb.ConditionT{Field: byte(part), Name: name, Operator: byte(operator), Values: values}
}

func after(c *fb.ConditionT, transforms ...Transform) *fb.ConditionT {
	for _, t := range transforms {
		c.Transforms = append(c.Transforms, byte(t))
	}
	return c
}

func not(c *fb.ConditionT) *fb.ConditionT {
	c.Negate = true
	return c
}

func add(p *Program, conditions ...*fb.ConditionT) (Test, error) {
	return p.Add(len(conditions), func(into *fb.Condition, i int) bool {
		builder := flatbuffers.NewBuilder(0)
		builder.Finish(conditions[i].Pack(builder))
		*into = *fb.GetRootAsCondition(builder.FinishedBytes(), 0)
		return true
	})
}

// programOf returns a Program whose one test is number zero.
func programOf(t testing.TB, conditions ...*fb.ConditionT) *Program {
	t.Helper()
	p := new(Program)
	if _, err := add(p, conditions...); err != nil {
		t.Fatal(err)
	}
	return p
}

// seen returns the values that a condition would compare.
func seen(s *Subject, part Part, name string, transforms ...Transform) (texts []string) {
	p := new(Program)
	slot := p.slotOf(part, name, transforms)
	s.begin(p)
	for _, text := range p.values(slot, s) {
		texts = append(texts, string(text))
	}
	return texts
}
