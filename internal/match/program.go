package match

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
)

// Test names, in its Program, the conditions of one rule. Tests count from zero, in the
// order in which they were added.
type Test int32

// Program is the tests of many rules. The zero value is empty. Once all have been added,
// it is safe for concurrent use. Tests share work only with those of their own Program.
type Program struct {
	// Grew, unless nil, is told the bytes that a regexp has taken on its first use.
	Grew func(bytes int)
	// Tenant has the address sets that conditions name. It is set before the first Add.
	// They are searched in place, so its image must outlast the Program.
	Tenant *fb.Tenant

	tests []span
	// uses has the conditions of each test in turn. Those that are the same are one.
	uses       []*condition
	conditions map[[sha256.Size]byte]*condition
	slots      []slot
	slotIndex  map[slot]int32
	patterns   map[string]*pattern
	sets       map[string]*addrset.Set
	usesBody   bool
	size       int
}

// span is a test's place in uses. Conditions that look at the body come last.
type span struct {
	from, body, to int32
	// likely, unless zero, is the offset of a cheap condition that failed lately, and so
	// is tried first. It is atomic, and changes no result.
	likely int32
}

// slot is one distinct value that conditions look at: a part of the request, or what a
// transform makes of the slot source.
type slot struct {
	part      Part
	transform Transform
	source    int32
	name      string
}

const noSource = -1

var errUnknown = errors.New("a condition has a field, operator or transform that this release lacks")

// Add compiles a rule's conditions, as in Add(rule.WhenLength(), rule.When). It fails
// only for what translation would have refused.
func (p *Program) Add(count int, at func(*fb.Condition, int) bool) (Test, error) {
	test := span{from: int32(len(p.uses))}
	var ofBody []*condition
	var source fb.Condition
	for i := range count {
		at(&source, i)
		switch c, err := p.condition(&source); {
		case err != nil:
			return 0, err
		case c.part.ofBody():
			ofBody, p.usesBody = append(ofBody, c), true
		default:
			p.uses = append(p.uses, c)
		}
	}
	test.body = int32(len(p.uses))
	p.uses = append(p.uses, ofBody...)
	test.to = int32(len(p.uses))
	p.tests, p.size = append(p.tests, test), p.size+useSize*(1+count)
	return Test(len(p.tests) - 1), nil
}

// slotOf returns the slot of a part after its transforms.
func (p *Program) slotOf(part Part, name string, transforms []Transform) int32 {
	if part == Header {
		name = strings.ToLower(name)
	}
	index, decoded := p.intern(slot{part: part, name: name, source: noSource}), part.decoded()
	for _, t := range transforms {
		// The value's own decoding stands for the first that is asked for.
		if t != URLDecode || !decoded {
			index = p.intern(slot{part: part, transform: t, source: index})
		}
		decoded = decoded && t != URLDecode && t != URLEncode
	}
	return index
}

func (p *Program) intern(s slot) int32 {
	index, ok := p.slotIndex[s]
	if !ok {
		if p.slotIndex == nil {
			p.slotIndex = map[slot]int32{}
		}
		index = int32(len(p.slots))
		p.slots, p.slotIndex[s] = append(p.slots, s), index
		p.size += slotSize
	}
	return index
}

type verdict uint8

const (
	untested verdict = iota
	fails
	holds
)

// Holds reports whether all of a test's conditions hold, as they do if it has none.
func (p *Program) Holds(test Test, s *Subject) bool {
	t := &p.tests[test]
	conditions, likely := p.uses[t.from:t.to], int(atomic.LoadInt32(&t.likely))
	// Whether an ambiguous path is an error depends on which conditions are reached.
	if likely > 0 && s.normalPath().strict == nil && p.firstToFail(conditions[likely:likely+1], s) >= 0 {
		return false
	}
	failed := p.firstToFail(conditions, s)
	if failed >= 0 && failed != likely && (failed == 0 || conditions[failed].cheap()) {
		atomic.StoreInt32(&t.likely, int32(failed))
	}
	return failed < 0
}

// firstToFail returns an index, or -1 if all the conditions hold.
func (p *Program) firstToFail(conditions []*condition, s *Subject) int {
	if s.program != p {
		s.begin(p)
	}
	for i, c := range conditions {
		verdict := &s.verdicts[c.index]
		if *verdict == untested {
			var matched bool
			if v := &s.values[c.slot]; v.single == s.epoch {
				matched = c.compare(c, &v.literal, s)
			} else {
				matched = p.extractAndCompare(c, s)
			}
			if *verdict = fails; matched != c.negate {
				*verdict = holds
			}
			s.spend(int(c.cost))
		}
		if *verdict == fails || s.err != nil {
			return i
		}
	}
	return -1
}

func (p *Program) extractAndCompare(c *condition, s *Subject) bool {
	if c.operator == InCIDR || c.operator == InSet {
		return c.compare(c, nil, s) // they need no text
	}
	if texts := p.values(c.slot, s); len(texts) != 1 {
		return c.matchesAny(texts, s)
	}
	return c.compare(c, &s.values[c.slot].literal, s)
}

// begin forgets the values and verdicts of another program, or of an earlier body.
func (s *Subject) begin(p *Program) {
	s.program, s.texts = p, s.texts[:0]
	if s.epoch++; len(s.values) < len(p.slots) {
		s.values = make([]value, len(p.slots))
	}
	s.verdicts = append(s.verdicts[:0], make([]verdict, len(p.conditions))...)
}

// values returns a slot's values, and works them out if this is the first call.
func (p *Program) values(index int32, s *Subject) [][]byte {
	v := &s.values[index]
	if v.epoch == s.epoch {
		return s.texts[v.from:v.to]
	}
	slot, from := &p.slots[index], len(s.texts)
	if slot.source == noSource {
		s.extract(slot.part, slot.name)
	} else {
		var kept class
		if slot.part == Path {
			kept = slash
		}
		source := p.values(slot.source, s)
		from = len(s.texts)
		for _, text := range source {
			if !s.found(s.transform(text, slot.transform, kept)) {
				break
			}
		}
	}
	if v.epoch, v.from, v.to = s.epoch, int32(from), int32(len(s.texts)); v.to-v.from == 1 {
		v.single, v.literal = s.epoch, newLiteral(view(s.texts[from]))
	}
	return s.texts[from:]
}

// NeedsBody reports whether the test's result depends on this request's body: it looks
// at the body, and its other conditions hold. The caller then calls SetBody before Holds.
func (p *Program) NeedsBody(test Test, s *Subject) bool {
	t := &p.tests[test]
	if t.body == t.to || p.firstToFail(p.uses[t.from:t.body], s) >= 0 {
		return false
	}
	return s.isForm() || slices.ContainsFunc(p.uses[t.body:t.to], func(c *condition) bool { return c.part == Body })
}

// UsesBody reports whether any test looks at the body.
func (p *Program) UsesBody() bool { return p.usesBody }

// Prepare compiles the regexps that would otherwise wait for a request, and tries each
// condition on s. It calls step after each. It is for the taster.
func (p *Program) Prepare(s *Subject, step func()) error {
	for _, pattern := range p.patterns {
		if err := pattern.prepare(); err != nil {
			return err
		}
		step()
	}
	for i := range p.uses {
		p.firstToFail(p.uses[i:i+1], s)
		s.work, s.nextPause, s.err = 0, 0, nil // no request need meet them all
		step()
	}
	return nil
}

// Estimates of memory, in bytes.
const (
	slotSize       = 128
	useSize        = 16
	conditionSize  = 256
	valueSize      = 96
	patternSize    = 256
	textSize       = 64
	variableSize   = 160
	addressSetSize = 512
	generalSize    = 1 << 10
)

// Size estimates the bytes that the Program holds, less those that Grew is told of.
func (p *Program) Size() int { return p.size }

func (p *Program) grow(bytes int) {
	if p.Grew != nil {
		p.Grew(bytes)
	}
}
