package match

import (
	"bytes"
	"net/netip"
)

// Address returns ClientIP or SocketIP. An IPv4-mapped address is returned as IPv4.
func (s *Subject) Address(part Part) netip.Addr { return s.address(part) }

// Sole returns the value that a condition would see for a part, or nil if the request has
// none, or several that differ. A header's name is in lower case.
func (s *Subject) Sole(part Part, name string) []byte {
	from := len(s.texts)
	s.extract(part, name)
	found := s.texts[from:]
	if s.texts = s.texts[:from]; len(found) == 0 {
		return nil
	}
	for _, other := range found[1:] {
		if !bytes.Equal(other, found[0]) {
			return nil
		}
	}
	return found[0]
}
