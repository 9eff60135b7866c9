package match

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// claims has, for each operator, what is so when it matches and when it does not.
var claims = [...]struct{ yes, no string }{
	Equals:               {"equals", "does not equal"},
	Contains:             {"contains", "does not contain"},
	BeginsWith:           {"begins with", "does not begin with"},
	EndsWith:             {"ends with", "does not end with"},
	Regex:                {"matches the regex", "does not match the regex"},
	Wildcard:             {"matches the wildcard", "does not match the wildcard"},
	Exists:               {"exists", "is empty"},
	InCIDR:               {"is in", "is not in"},
	InSet:                {"is in the address set", "is not in the address set"},
	LengthLessThan:       {"has a length under", "does not have a length under"},
	LengthLessOrEqual:    {"has a length of at most", "does not have a length of at most"},
	LengthGreaterThan:    {"has a length over", "does not have a length over"},
	LengthGreaterOrEqual: {"has a length of at least", "does not have a length of at least"},
}

var sizeWords = strings.NewReplacer("has a length of", "is", "has a length", "is", "does not have a length of", "is not", "does not have a length", "is not")

// Explain says in words which condition fails first, and what value it saw. It returns
// "" if the test holds.
func (p *Program) Explain(test Test, s *Subject) string {
	t := &p.tests[test]
	failed := p.firstToFail(p.uses[t.from:t.to], s)
	if failed < 0 {
		return ""
	}
	if s.err != nil {
		return s.err.Error()
	}
	c := p.uses[t.from:][failed]
	what := c.part.String()
	if c.part.Named() {
		what += " " + tenant.Quote(c.name)
	}
	var seen []literal
	for _, text := range p.values(c.slot, s) {
		seen = append(seen, literal{text: string(text)})
	}
	if len(seen) == 0 {
		return "the request has no " + what
	}
	var transforms []string
	for _, t := range c.transforms {
		transforms = append(transforms, t.String())
	}
	if transforms != nil {
		what += ", after " + strings.Join(transforms, " and ") + ","
	}
	claim, operand := claims[c.operator].no, list(c.values, " or ")
	if c.operator.OfLength() {
		operand = strconv.FormatInt(c.length, 10)
	}
	if c.negate {
		claim, operand = claims[c.operator].yes, operand+", and must not"
	}
	if c.part == BodySize {
		claim = sizeWords.Replace(claim)
	}
	if c.operator != Exists {
		claim += " "
	}
	return fmt.Sprintf("%s is %s, which %s%s", what, list(seen, " and "), claim, operand)
}

func list(values []literal, conjunction string) string {
	const shown = 4
	var quoted []string
	for _, value := range values[:min(len(values), shown)] {
		quoted = append(quoted, tenant.Quote(value.text))
	}
	if len(values) > shown {
		quoted = append(quoted, fmt.Sprintf("%d more", len(values)-shown))
	}
	return strings.Join(quoted, conjunction)
}
