package arm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func logicFunctions() map[string]function {
	ordered := func(holds func(order int) bool) function {
		return function{takes: "vv", run: func(c *call) *Value { return compare(c, holds) }}
	}
	return map[string]function{
		"true":  {run: func(c *call) *Value { return c.boolean(true) }},
		"false": {run: func(c *call) *Value { return c.boolean(false) }},
		"null":  {run: func(c *call) *Value { return c.null() }},
		"not": {takes: "b", run: func(c *call) *Value {
			b, _ := c.args[0].Bool()
			return c.boolean(!b)
		}},
		"bool": {takes: "v", run: func(c *call) *Value {
			if n, ok := c.args[0].Int(); ok {
				return c.boolean(n != 0)
			}
			return c.truth("the argument of bool", c.args[0])
		}},
		"if":              {takes: "bvv", mode: chooses, run: choose},
		"and":             {takes: "b*", mode: chooses, run: func(c *call) *Value { return decide(c, false) }},
		"or":              {takes: "b*", mode: chooses, run: func(c *call) *Value { return decide(c, true) }},
		"coalesce":        {takes: "v*", mode: chooses, run: coalesce},
		"equals":          {takes: "vv", mode: copes, run: equals},
		"less":            ordered(func(order int) bool { return order < 0 }),
		"lessOrEquals":    ordered(func(order int) bool { return order <= 0 }),
		"greater":         ordered(func(order int) bool { return order > 0 }),
		"greaterOrEquals": ordered(func(order int) bool { return order >= 0 }),
	}
}

func choose(c *call) *Value {
	condition := c.truth("the condition of if", c.eval(c.exprs[0]))
	switch {
	case isTrue(condition):
		return c.eval(c.exprs[1])
	case isFalse(condition):
		return c.eval(c.exprs[2])
	}
	// Its place keeps apart two that wait for one condition.
	return c.blocked(c.name, condition, c.str("line "+strconv.Itoa(c.at.Line)))
}

// decide is "and" or "or": one argument that is decisive settles it, even if
// others are Unknown.
func decide(c *call, decisive bool) *Value {
	var open []*Value
	for i := range c.exprs {
		v := c.argument(i, 'b')
		if v.kind == Failed && len(open) == 0 {
			return v
		}
		if b, ok := v.Bool(); ok && b == decisive {
			return c.boolean(decisive)
		}
		if v.kind == Unknown {
			open = append(open, v)
		}
	}
	if len(open) > 0 {
		return c.blocked(c.name, open...)
	}
	return c.boolean(!decisive)
}

func coalesce(c *call) *Value {
	for _, x := range c.exprs {
		if v := c.eval(x); v.kind != Null {
			return v
		}
	}
	return c.null()
}

func equals(c *call) *Value {
	a, b := c.args[0], c.args[1]
	if b.kind == Unknown {
		a, b = b, a
	}
	if a.kind != b.kind && settled(a) {
		return c.boolean(false)
	}
	c.spend((a.size + b.size) / bytesPerStep)
	if a.isText && settled(b) && (b.kind != String || !mayRead(a, b.text)) {
		return c.boolean(false)
	}
	if len(a.needs)+len(b.needs) > 0 || a.err != nil || b.err != nil {
		return c.blocked(c.name, c.args...)
	}
	return c.boolean(identity(a) == identity(b))
}

// identity returns the same text for equal values only.
func identity(v *Value) string {
	var out strings.Builder
	writeIdentity(&out, v)
	return out.String()
}

func writeIdentity(out *strings.Builder, v *Value) {
	out.WriteByte('0' + byte(v.kind))
	out.WriteString(strconv.Itoa(len(v.text) + len(v.items)))
	out.WriteByte(':')
	out.WriteString(v.text)
	for _, item := range v.Items() {
		writeIdentity(out, item)
	}
	for _, m := range sortedMembers(v) {
		out.WriteString(strconv.Quote(strings.ToLower(m.key)))
		writeIdentity(out, m.value)
	}
}

func sortedMembers(v *Value) []member {
	all := members(v)
	slices.SortFunc(all, func(a, b member) int { return collate(a.key, b.key) })
	return all
}

// collate orders text by its letters, and then puts lower case first.
func collate(a, b string) int {
	return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(b, a))
}

func compare(c *call, holds func(order int) bool) *Value {
	a, b := c.args[0], c.args[1]
	if a.kind != b.kind || a.kind != String && a.kind != Number {
		return c.fail("%s cannot compare %s with %s; give it two numbers or two strings", c.name, a, b)
	}
	if a.kind == String {
		return c.boolean(holds(collate(a.text, b.text)))
	}
	return c.boolean(holds(compareNumbers(a, b)))
}
