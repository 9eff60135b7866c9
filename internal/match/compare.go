package match

import "strings"

// comparison reports whether one of the request's values matches, before any negation.
// It spends the work that c.cost leaves out.
type comparison func(c *condition, value *literal, s *Subject) bool

var comparisons = [len(OperatorNames)]comparison{
	Equals: equals, Contains: contains, BeginsWith: beginsWith, EndsWith: endsWith, Regex: matchesRegexp, Wildcard: matchesWildcard,

	Exists:               func(c *condition, v *literal, _ *Subject) bool { return v.text != "" || c.part.Named() },
	InCIDR:               func(c *condition, _ *literal, s *Subject) bool { return c.ranges.contain(s.address(c.part)) },
	InSet:                inAddressSet,
	LengthLessThan:       func(c *condition, v *literal, s *Subject) bool { return c.measure(v, s) < c.length },
	LengthLessOrEqual:    func(c *condition, v *literal, s *Subject) bool { return c.measure(v, s) <= c.length },
	LengthGreaterThan:    func(c *condition, v *literal, s *Subject) bool { return c.measure(v, s) > c.length },
	LengthGreaterOrEqual: func(c *condition, v *literal, s *Subject) bool { return c.measure(v, s) >= c.length },
}

func (c *condition) measure(v *literal, s *Subject) int64 {
	if c.part == BodySize {
		return s.bodySize()
	}
	return int64(len(v.text))
}

// matchesAny is for a part that has no value, or several. Those of a path must agree.
func (c *condition) matchesAny(texts [][]byte, s *Subject) bool {
	matches := 0
	for _, text := range texts {
		if s.current = newLiteral(view(text)); !s.spend(int(c.cost)) {
			return false
		}
		if c.compare(c, &s.current, s) {
			if matches++; !c.part.OfPath() {
				return true
			}
		}
	}
	if 0 < matches && matches < len(texts) && s.err == nil {
		s.err = ErrAmbiguous
	}
	return matches > 0
}

func equals(c *condition, v *literal, _ *Subject) bool {
	for i := range c.values {
		if v.equals(&c.values[i]) {
			return true
		}
	}
	return false
}

func inSet(c *condition, v *literal, s *Subject) bool {
	s.spend(len(v.text) / wordSize)
	_, found := c.set[v.text]
	return found
}

func beginsWith(c *condition, v *literal, _ *Subject) bool {
	for i := range c.values {
		if v.beginsWith(&c.values[i]) {
			return true
		}
	}
	return false
}

func endsWith(c *condition, v *literal, _ *Subject) bool {
	for i := range c.values {
		if v.endsWith(&c.values[i]) {
			return true
		}
	}
	return false
}

func contains(c *condition, v *literal, s *Subject) bool {
	for i := range c.values {
		if s.spend(len(v.text)) && strings.Contains(v.text, c.values[i].text) {
			return true
		}
	}
	return false
}

func matchesRegexp(c *condition, v *literal, s *Subject) bool {
	for _, pattern := range c.patterns {
		if s.err == nil && pattern.matches(v.text, s) {
			return true
		}
	}
	return false
}

func matchesWildcard(c *condition, v *literal, s *Subject) bool {
	for _, pieces := range c.pieces {
		if fits(v.text, pieces, s) {
			return true
		}
	}
	return false
}

// fits reports whether text is the pieces, in order, with anything between them.
func fits(text string, pieces []string, s *Subject) bool {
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
