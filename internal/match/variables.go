package match

// Variables yields the name and value of each variable that describes the request or its
// connection, and has a value. The values last as long as the Subject's request.
func (s *Subject) Variables(yield func(name string, value []byte) bool) {
	for _, known := range variables {
		switch known.part {
		case Header, responseHeader, QueryParam, Bot, BotName, Reputation:
			continue
		}
		v := variable{part: known.part}
		value := v.whole(s)
		if (len(value) > 0 || known.part == Path || known.part == Query) && !yield(known.name, value) {
			return
		}
	}
}

// Mobile reports whether the client is a phone or a tablet.
func (s *Subject) Mobile() bool { return s.device() == "mobile" }

// NormalPath returns the path as conditions see it.
func (s *Subject) NormalPath() []byte { return s.normalPath().wide }

// ResolvedPath returns the path as the client spelt it, but for any dot segments. It
// reports false where origins disagree on where those lead.
func (s *Subject) ResolvedPath() (path []byte, certain bool) {
	p, raw := s.normalPath(), s.rawPath()
	if isNormal(raw) {
		return raw, true
	}
	if _, dots := s.resolve(raw, reading{wide: true, decode: true}); !dots {
		return raw, true
	}
	return p.spelt, p.strict == nil
}
