package match

import (
	"errors"
	"math"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
	"github.com/bulkhead/bulkhead/internal/match/bots"
)

// Listed is the value of Reputation for a client on the platform's list. Any other's is empty.
const Listed = "listed"

// clientFacts are looked up once for a request, whatever programs test it.
type clientFacts struct {
	classified, reputed bool
	class               bots.Class
	botName, reputation string
}

func (s *Subject) bot() *clientFacts {
	if f := &s.facts; !f.classified {
		list, agent := s.Bots, s.firstField("user-agent")
		if list == nil {
			list = bots.Builtin()
		}
		f.classified = true
		f.class, f.botName = list.Classify(bytesOf(agent), s.address(ClientIP))
	}
	return &s.facts
}

func (s *Subject) reputation() string {
	if f := &s.facts; !f.reputed {
		if f.reputed = true; s.Reputation != nil && s.Reputation.Contains(s.address(ClientIP)) {
			f.reputation = Listed
		}
	}
	return s.facts.reputation
}

// bodySize takes a body of undeclared length for larger than any, so that leaving the
// length out is no way round a limit.
func (s *Subject) bodySize() int64 {
	if s.Length < 0 {
		return math.MaxInt64
	}
	return s.Length
}

func (s *Subject) appendBodySize(dst []byte) []byte {
	if s.Length < 0 {
		return append(dst, "undeclared"...)
	}
	return strconv.AppendInt(dst, s.Length, 10)
}

var errNoSet = errors.New("a condition names an address set that the image lacks")

// addressSet opens one of the tenant's sets, which stays in the image.
func (p *Program) addressSet(name string) (*addrset.Set, error) {
	if set := p.sets[name]; set != nil {
		return set, nil
	}
	var source fb.AddressSet
	for i := 0; p.Tenant != nil && i < p.Tenant.AddressSetsLength(); i++ {
		if p.Tenant.AddressSets(&source, i); string(source.Name()) != name {
			continue
		}
		set, err := addrset.Open(source.CompiledBytes())
		if p.sets == nil {
			p.sets = map[string]*addrset.Set{}
		}
		p.sets[name], p.size = set, p.size+addressSetSize
		return set, err
	}
	return nil, errNoSet
}

func inAddressSet(c *condition, _ *literal, s *Subject) bool {
	for _, set := range c.sets {
		if set.Contains(s.address(c.part)) {
			return true
		}
	}
	return false
}
