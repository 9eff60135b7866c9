package arm

import (
	"slices"
	"strings"
)

// env is what an expression can see.
type env struct {
	*evaluator
	scope   *scope
	loops   *binding // the innermost first
	loop    *Value   // the index of the loop that copyIndex() need not name
	lambdas *binding
	locals  *Value // in a user-defined function, its parameters
}

type binding struct {
	name  string
	value *Value
	outer *binding
}

func (b *binding) lookup(name string) *Value {
	for ; b != nil; b = b.outer {
		if strings.EqualFold(b.name, name) {
			return b.value
		}
	}
	return nil
}

// expand evaluates the expressions and loops in a piece of a template. What is
// absent becomes null.
func (n env) expand(raw *Value) *Value {
	if raw == nil {
		return n.null()
	}
	n.spend(1)
	defer n.move(raw.pos)()
	n.recursion++
	defer func() { n.recursion-- }()
	switch raw.kind {
	case String:
		return n.expandString(raw)
	case Array:
		items := make([]*Value, len(raw.items))
		for i, item := range raw.items {
			items[i] = n.expand(item)
		}
		return n.array(items)
	case Object:
		return n.expandObject(raw)
	}
	return raw
}

func (n env) expandString(raw *Value) *Value {
	if !isExpression(raw.text) {
		if text := unescape(raw.text); len(text) != len(raw.text) {
			return n.hideIf(raw.secret, n.str(text))
		}
		return raw
	}
	x := n.parsed[raw]
	if x == nil {
		n.spend(len(raw.text) / itemsPerStep)
		var err *Error
		if x, err = parseExpression(raw.text, raw.pos); err != nil {
			x = &expr{literal: failure(err)}
		}
		n.parsed[raw] = x
	}
	return n.eval(x)
}

func (n env) expandObject(raw *Value) *Value {
	var all []member
	for key, value := range raw.Fields() {
		if isLoops(key, value) {
			for _, loop := range value.items {
				all = append(all, member{n.expand(loop.Get("name")).text, n.repeat(loop)})
			}
			continue
		}
		if isExpression(key) {
			name := n.expand(scalar(String, key, value.pos))
			if name.kind == Failed {
				value = name
			} else {
				key = name.text
			}
		}
		all = append(all, member{unescape(key), n.expand(value)})
	}
	return n.object(all...)
}

// isLoops tells "copy": [{"name", "count", "input"}] from data of that name.
func isLoops(key string, value *Value) bool {
	return strings.EqualFold(key, "copy") && value.kind == Array &&
		!slices.ContainsFunc(value.items, func(loop *Value) bool { return loop.Get("input") == nil && loop.Get("count") == nil })
}

// repeat evaluates the loop of a property, a variable or an output.
func (n env) repeat(loop *Value) *Value {
	defer n.move(loop.pos)()
	if loop.Get("input") == nil {
		return n.fail(`the loop has no input; give it "input"`)
	}
	count := n.count(loop)
	if !settled(count) {
		return n.blocked("copy", count)
	}
	name := n.expand(loop.Get("name")).text
	times, _ := count.Int()
	items := make([]*Value, times)
	for i := range items {
		inner, index := n, n.number(int64(i))
		inner.loops = &binding{name, index, n.loops}
		if name == "" {
			inner.loop = index
		}
		items[i] = inner.expand(loop.Get("input"))
	}
	return n.array(items)
}

// count returns a loop's count within its limits, or an Unknown or Failed value.
func (n env) count(loop *Value) *Value {
	defer n.move(loop.pos)()
	count := n.expand(loop.Get("count"))
	if times, ok := count.Int(); settled(count) && (!ok || times < 0 || times > maxCopies) {
		return n.fail("the loop's count is %s; make it a whole number from 0 to %d", count, maxCopies)
	}
	return count
}

// condition returns a Bool, true if raw is absent, or an Unknown or Failed value.
func (n env) condition(raw *Value) *Value {
	if raw == nil {
		return n.boolean(true)
	}
	defer n.move(raw.pos)()
	return n.truth("the condition", n.expand(raw))
}

func (e *evaluator) truth(what string, v *Value) *Value {
	if !settled(v) {
		return v
	}
	if b, ok := v.Bool(); ok {
		return e.boolean(b)
	}
	return e.fail("%s is %s; make it true or false", what, v)
}

func isTrue(v *Value) bool  { return v.Kind() == Bool && v.text == "true" }
func isFalse(v *Value) bool { return v.Kind() == Bool && v.text == "false" }

func (n env) eval(x *expr) *Value {
	n.spend(1)
	if x.literal != nil {
		return x.literal
	}
	if n.recursion > maxRecursion {
		return n.fail("more than %d variables and calls wait for each other here; shorten the chain, or end the recursion", maxRecursion)
	}
	n.recursion++
	defer func() { n.recursion-- }()
	if x.of == nil {
		return n.call(x)
	}
	of := n.eval(x.of)
	if of.kind == Failed {
		return of
	}
	key := n.eval(x.key)
	if found := n.member(of, key); found != nil {
		return found
	}
	return n.noMember(of, key)
}

// member returns a property or an element, or nil if there is none.
func (e *evaluator) member(of, key *Value) *Value {
	if !settled(key) || !settled(of) && of.rest == nil {
		return e.blockedMember(of, key)
	}
	e.spend(len(key.text) / itemsPerStep)
	found := of.field(key.text)
	if i, ok := key.Int(); ok && i >= 0 && i < int64(len(of.Items())) {
		found = of.items[i]
	}
	if of.rest == nil {
		return found
	}
	rest := of.rest.child(key.text)
	if found == nil {
		return e.hideIf(of.kind == Unknown && of.secret, e.placeholder(rest))
	}
	return rest.open(found)
}

func (e *evaluator) noMember(of, key *Value) *Value {
	switch {
	case of.kind == Array:
		return e.fail("an array of %d has no element %s; count from 0, or use tryGet", len(of.items), key)
	case of.kind != Object:
		return e.fail("%s has no property %s; give an object here, or use tryGet", of, key)
	case of.secret:
		return e.fail("the object has no property %s; add it, or use tryGet", key)
	}
	return e.fail("the object at %s has no property %s; %s", of.pos, key, e.suggest(key.text, of.keys, "add it, or use tryGet"))
}
