package match

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// condition holds what a test needs most, in one line of the processor's cache.
type condition struct {
	part     Part
	operator Operator
	negate   bool
	slot     int32
	// cost is the work of a comparison that does not scan the value.
	cost   int32
	length int32
	values []string
	more   *details
}

type details struct {
	name       string
	transforms []Transform
	// set holds the values of Equals, if they are many.
	set map[string]struct{}
	// pieces holds each value of Wildcard, split at its stars.
	pieces   [][]string
	patterns []*pattern
	ranges   ranges
}

// fewValues are compared one by one sooner than looked up.
const fewValues = 8

func (p *Program) compile(source *fb.Condition) (condition, error) {
	more := &details{name: string(source.Name())}
	c := condition{part: Part(source.Field()), operator: Operator(source.Operator()), negate: source.Negate(), length: source.Length(), more: more}
	if int(c.part) >= len(PartNames) || int(c.operator) >= len(OperatorNames) || c.part.Named() == (more.name == "") {
		return c, errUnknown
	}
	for _, t := range source.TransformsBytes() {
		if int(t) >= len(TransformNames) {
			return c, errUnknown
		}
		more.transforms = append(more.transforms, Transform(t))
	}
	c.slot, c.values, c.cost = p.slotOf(c.part, more.name, more.transforms), make([]string, source.ValuesLength()), 1
	for i := range c.values {
		c.values[i] = string(source.Values(i))
		c.cost += int32(4 + len(c.values[i])/16)
		p.size += valueSize + len(c.values[i])
	}
	p.size += conditionSize
	var err error
	switch c.operator {
	case Equals:
		if len(c.values) > fewValues {
			c.cost, more.set = 4*fewValues, make(map[string]struct{}, len(c.values))
			for _, value := range c.values {
				more.set[value] = struct{}{}
			}
		}
	case Wildcard:
		for _, value := range c.values {
			more.pieces = append(more.pieces, strings.Split(value, "*"))
			stars := strings.Count(value, "*")
			c.cost, p.size = c.cost+int32(4*stars), p.size+16*stars
		}
	case Regex:
		for _, value := range c.values {
			more.patterns = append(more.patterns, p.pattern(value))
		}
	case InCIDR:
		more.ranges, err = parseRanges(c.values)
	}
	return c, err
}

func (p *Program) pattern(source string) *pattern {
	if p.patterns[source] == nil {
		if p.patterns == nil {
			p.patterns = map[string]*pattern{}
		}
		p.patterns[source] = &pattern{source: source}
		p.size += patternSize + valueSize*len(source)
	}
	return p.patterns[source]
}

func (c *condition) matchesAny(texts [][]byte, s *Subject) bool {
	if len(texts) == 2 && c.part.OfPath() {
		if matched := c.matches(view(texts[0]), s); matched == c.matches(view(texts[1]), s) {
			return matched
		}
		if s.err == nil {
			s.err = ErrAmbiguous
		}
		return false
	}
	for _, text := range texts {
		if c.matches(view(text), s) || s.err != nil {
			return true
		}
	}
	return false
}

// matches compares one of the request's values, before any negation.
func (c *condition) matches(text string, s *Subject) bool {
	if !s.spend(int(c.cost)) {
		return false
	}
	switch c.operator {
	case Equals:
		if len(c.values) > fewValues {
			_, found := c.more.set[text]
			return found
		}
		for _, value := range c.values {
			if text == value {
				return true
			}
		}
	case BeginsWith:
		for _, value := range c.values {
			if strings.HasPrefix(text, value) {
				return true
			}
		}
	case EndsWith:
		for _, value := range c.values {
			if strings.HasSuffix(text, value) {
				return true
			}
		}
	case Contains:
		for _, value := range c.values {
			if s.spend(len(text)) && strings.Contains(text, value) {
				return true
			}
		}
	case Wildcard:
		for _, pieces := range c.more.pieces {
			if s.fits(text, pieces) {
				return true
			}
		}
	case Regex:
		for _, pattern := range c.more.patterns {
			if pattern.matches(text, s) {
				return true
			}
		}
	case Exists:
		return len(text) > 0 || c.part.Named()
	case LengthLessThan:
		return len(text) < int(c.length)
	case LengthLessOrEqual:
		return len(text) <= int(c.length)
	case LengthGreaterThan:
		return len(text) > int(c.length)
	case LengthGreaterOrEqual:
		return len(text) >= int(c.length)
	}
	return false
}

// fits reports whether text is the pieces, in order, with anything between them.
func (s *Subject) fits(text string, pieces []string) bool {
	if len(pieces) == 1 {
		return text == pieces[0]
	}
	text, begins := strings.CutPrefix(text, pieces[0])
	if !begins {
		return false
	}
	text, ends := strings.CutSuffix(text, pieces[len(pieces)-1])
	if !ends || len(pieces) > 2 && !s.spend(len(text)) {
		return false
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		at := strings.Index(text, piece)
		if at < 0 {
			return false
		}
		text = text[at+len(piece):]
	}
	return true
}
