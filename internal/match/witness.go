package match

// Witness returns what made a test hold: the field and name of its last condition that is
// not negated, or else of its last, and the value that matched. The value is the request's
// own, before any transform, and lasts until the Subject is reset. It is nil if the
// request has none. For a test with no conditions, field is empty.
func (p *Program) Witness(test Test, s *Subject) (field, name string, value []byte) {
	var c *condition
	for _, next := range p.uses[p.tests[test].from:p.tests[test].to] {
		if c == nil || c.negate || !next.negate {
			c = next
		}
	}
	if c == nil {
		return "", "", nil
	}
	if s.program != p {
		s.begin(p)
	}
	// Looking again is not the request's work, and must not fail it.
	work, nextPause, err := s.work, s.nextPause, s.err
	defer func() { s.work, s.nextPause, s.err = work, nextPause, err }()
	s.work, s.nextPause = 0, pauseEvery

	matched, origin := 0, c.slot
	if texts := p.values(c.slot, s); len(texts) > 1 && !c.negate {
		for matched < len(texts)-1 && !c.matchesAny(texts[matched:matched+1], s) {
			matched++
		}
	}
	for p.slots[origin].source != noSource {
		origin = p.slots[origin].source
	}
	if texts := p.values(origin, s); matched < len(texts) {
		value = texts[matched]
	}
	return c.part.String(), c.name, value
}
