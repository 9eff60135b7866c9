package match

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
)

type condition struct {
	part     Part
	operator Operator
	negate   bool
	// index is its place among a Subject's verdicts.
	index, slot int32
	// cost is the work of a comparison that does not scan the value.
	cost    int32
	length  int64
	values  []literal
	compare comparison

	// set holds the values of Equals, if they are many.
	set map[string]struct{}
	// pieces holds each value of Wildcard, split at its stars.
	pieces   [][]string
	patterns []*pattern
	ranges   ranges
	sets     []*addrset.Set

	name       string
	transforms []Transform
}

// fewValues are compared one by one sooner than looked up.
const fewValues = 8

// condition compiles source, unless the Program has the same already.
func (p *Program) condition(source *fb.Condition) (*condition, error) {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%d %q %d %d %q %t", source.Field(), source.Name(), source.Operator(), lengthOf(source), source.TransformsBytes(), source.Negate())
	for i := range source.ValuesLength() {
		value := source.Values(i)
		sum.Write(binary.AppendUvarint(nil, uint64(len(value))))
		sum.Write(value)
	}
	key := [sha256.Size]byte(sum.Sum(nil))
	if c := p.conditions[key]; c != nil {
		return c, nil
	}
	c, err := p.compile(source)
	if err != nil {
		return nil, err
	}
	if p.conditions == nil {
		p.conditions = map[[sha256.Size]byte]*condition{}
	}
	c.index = int32(len(p.conditions))
	p.conditions[key] = c
	return c, nil
}

func (p *Program) compile(source *fb.Condition) (*condition, error) {
	c := &condition{part: Part(source.Field()), name: string(source.Name()), operator: Operator(source.Operator()), negate: source.Negate(), length: lengthOf(source)}
	if int(c.part) >= len(PartNames) || int(c.operator) >= len(OperatorNames) || c.part.Named() == (c.name == "") {
		return c, errUnknown
	}
	for _, t := range source.TransformsBytes() {
		if int(t) >= len(TransformNames) {
			return c, errUnknown
		}
		c.transforms = append(c.transforms, Transform(t))
	}
	c.slot, c.values, c.cost = p.slotOf(c.part, c.name, c.transforms), make([]literal, source.ValuesLength()), 1
	for i := range c.values {
		c.values[i] = newLiteral(string(source.Values(i)))
		c.cost += int32(4 + len(c.values[i].text)/16)
		p.size += valueSize + len(c.values[i].text)
	}
	p.size += conditionSize
	var err error
	switch c.compare = comparisons[c.operator]; c.operator {
	case Equals:
		if len(c.values) > fewValues {
			c.cost, c.compare, c.set = 4*fewValues, inSet, make(map[string]struct{}, len(c.values))
			for _, value := range c.values {
				c.set[value.text] = struct{}{}
			}
		}
	case Wildcard:
		for _, value := range c.values {
			c.pieces = append(c.pieces, strings.Split(value.text, "*"))
			stars := strings.Count(value.text, "*")
			c.cost, p.size = c.cost+int32(4*stars), p.size+16*stars
		}
	case Regex:
		for _, value := range c.values {
			c.patterns = append(c.patterns, p.pattern(value.text))
		}
	case InCIDR:
		c.cost = 4 * fewValues
		c.ranges, err = parseRanges(c.values)
	case InSet:
		c.cost, c.sets = int32(8*fewValues*len(c.values)), make([]*addrset.Set, len(c.values))
		for i := 0; i < len(c.values) && err == nil; i++ {
			c.sets[i], err = p.addressSet(c.values[i].text)
		}
	}
	return c, err
}

func lengthOf(source *fb.Condition) int64 { return max(int64(source.Length()), source.Size()) }

func (p *Program) pattern(source string) *pattern {
	if p.patterns[source] == nil {
		if p.patterns == nil {
			p.patterns = map[string]*pattern{}
		}
		p.patterns[source] = &pattern{source: source, owner: p}
		p.size += patternSize
	}
	return p.patterns[source]
}

// cheap reports whether the condition searches no text, and has few values.
func (c *condition) cheap() bool {
	return !c.part.ofBody() && c.operator != Contains && c.operator != Wildcard && c.operator != Regex && c.cost <= 8*fewValues
}
