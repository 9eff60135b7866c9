package arm

import (
	"slices"
	"strings"
)

func lambdaFunctions() map[string]function {
	return map[string]function{
		"lambda": {takes: "v*", mode: chooses, run: func(c *call) *Value {
			return c.fail("this lambda is not the argument of a function that takes one; pass it to filter, map, reduce or the like")
		}},
		"lambdaVariables": {takes: "s", run: func(c *call) *Value {
			if v := c.lambdas.lookup(c.text(0)); v != nil {
				return v
			}
			return c.fail("no lambda around this has a variable %s; check its name", c.args[0])
		}},
		"map":       {takes: "af", mode: moves, run: func(c *call) *Value { return c.array(c.each(1)) }},
		"filter":    {takes: "af", mode: moves, run: filter},
		"reduce":    {takes: "avf", mode: copes, run: reduce},
		"sort":      {takes: "af", mode: moves, run: sortBy},
		"toObject":  {takes: "af?f", mode: moves, run: toObject},
		"groupBy":   {takes: "af", mode: moves, run: groupBy},
		"mapValues": {takes: "of", mode: moves, run: mapValues},
	}
}

// invoke calls the lambda that is argument i.
func (c *call) invoke(i int, values ...*Value) *Value {
	parts := c.exprs[i].args
	names, body := parts[:len(parts)-1], parts[len(parts)-1]
	if len(names) > len(values) {
		return c.fail("the lambda of %s has %d variables; give it at most %d", c.name, len(names), len(values))
	}
	inner := c.env
	for i, name := range names {
		inner.lambdas = &binding{c.eval(name).text, values[i], inner.lambdas}
	}
	return inner.eval(body)
}

// each calls the lambda that is argument i with every element and its index.
func (c *call) each(i int) []*Value {
	results := make([]*Value, len(c.args[0].items))
	for at, item := range c.args[0].items {
		results[at] = c.invoke(i, item, c.number(int64(at)))
	}
	return results
}

func filter(c *call) *Value {
	var kept, open []*Value
	for i, result := range c.each(1) {
		if keep := c.truth("the result of filter's lambda", result); isTrue(keep) {
			kept = append(kept, c.args[0].items[i])
		} else if !settled(keep) {
			open = append(open, keep)
		}
	}
	if len(open) > 0 {
		return c.blocked(c.name, open...)
	}
	return c.array(kept)
}

func reduce(c *call) *Value {
	if c.args[0].kind == Unknown {
		return c.blocked(c.name, c.args...)
	}
	sum := c.args[1]
	for i, item := range c.args[0].items {
		sum = c.invoke(2, sum, item, c.number(int64(i)))
	}
	return sum
}

func sortBy(c *call) *Value {
	items := slices.Clone(c.args[0].items)
	var open *Value
	slices.SortStableFunc(items, func(a, b *Value) int {
		before := c.truth("the result of sort's lambda", c.invoke(1, a, b))
		if !settled(before) {
			open = before
		}
		if isTrue(before) {
			return -1
		}
		return 0 // a stable sort asks only whether a comes first
	})
	if open != nil {
		return c.blocked(c.name, open)
	}
	return c.array(items)
}

// keys returns what the first lambda gives for each element, if all are strings.
func (c *call) keys() (keys []*Value, fault *Value) {
	keys = c.each(1)
	for _, key := range keys {
		if !settled(key) {
			return nil, c.blocked(c.name, keys...)
		}
		if key.kind != String {
			return nil, c.fail("the lambda of %s gives %s as a key; make it a string", c.name, key)
		}
	}
	return keys, nil
}

func toObject(c *call) *Value {
	keys, fault := c.keys()
	if fault != nil {
		return fault
	}
	values := c.args[0].items
	if len(c.args) > 2 {
		values = c.each(2)
	}
	all := make([]member, len(keys))
	for i, key := range keys {
		all[i] = member{key.text, c.hideIf(key.secret, values[i])}
	}
	return c.object(all...)
}

func groupBy(c *call) *Value {
	keys, fault := c.keys()
	if fault != nil {
		return fault
	}
	var all []member
	groups := map[string][]*Value{}
	for i, key := range keys {
		c.spend(len(key.text) / bytesPerStep)
		group := strings.ToLower(key.text)
		if groups[group] == nil {
			all = append(all, member{key: key.text})
		}
		groups[group] = append(groups[group], c.hideIf(key.secret, c.args[0].items[i]))
	}
	for i, m := range all {
		all[i].value = c.array(groups[strings.ToLower(m.key)])
	}
	return c.object(all...)
}

func mapValues(c *call) *Value {
	all := members(c.args[0])
	for i, m := range all {
		all[i].value = c.invoke(1, m.value)
	}
	return c.object(all...)
}
