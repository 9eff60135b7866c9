package arm

import (
	"slices"
	"strconv"
	"strings"
)

func scalar(kind Kind, text string, pos Pos) *Value {
	return &Value{kind: kind, text: text, pos: pos, size: nodeSize + len(text)}
}

// put adds a member to an Object that is being built. Of two with one key the
// later counts, as in Azure.
func (v *Value) put(key string, item *Value) {
	if i := v.find(key); i >= 0 {
		v.items[i] = item
		return
	}
	v.keys, v.items = append(v.keys, key), append(v.items, item)
	const few = 8
	if v.index == nil && len(v.keys) > few {
		v.index = map[string]int{}
		for i, key := range v.keys {
			v.index[strings.ToLower(key)] = i
		}
	} else if v.index != nil {
		v.index[strings.ToLower(key)] = len(v.keys) - 1
	}
}

// seal ends the building of an Array or Object: it sums up the parts.
func (v *Value) seal() *Value {
	v.size = nodeSize
	for _, key := range v.keys {
		v.size += len(key)
	}
	for _, item := range v.items {
		v.size += item.size
		v.depth = max(v.depth, item.depth+1)
		v.secret = v.secret || item.secret
		if v.err == nil {
			v.err = item.err
		}
	}
	return v
}

// The evaluator's constructors place a value at the expression in hand, charge
// for it, and hold it to the limits.

func (e *evaluator) scalar(kind Kind, text string) *Value {
	e.spend(1 + len(text)/bytesPerStep)
	if len(text) > maxValueSize {
		return e.tooLarge()
	}
	return scalar(kind, text, e.at)
}

func (e *evaluator) null() *Value           { return e.scalar(Null, "") }
func (e *evaluator) str(text string) *Value { return e.scalar(String, text) }
func (e *evaluator) boolean(b bool) *Value  { return e.scalar(Bool, strconv.FormatBool(b)) }
func (e *evaluator) number(n int64) *Value  { return e.scalar(Number, strconv.FormatInt(n, 10)) }

func (e *evaluator) fail(format string, args ...any) *Value {
	e.spend(1)
	return failure(errorAt(e.at, format, args...))
}

func failure(err *Error) *Value { return &Value{kind: Failed, err: err, pos: err.Pos, size: nodeSize} }

func (e *evaluator) array(items []*Value) *Value {
	return e.finish(&Value{kind: Array, items: items})
}

type member struct {
	key   string
	value *Value
}

func (e *evaluator) object(members ...member) *Value {
	v := &Value{kind: Object}
	for _, m := range members {
		e.spend(1 + len(m.key)/bytesPerStep)
		v.put(m.key, m.value)
	}
	return e.finish(v)
}

func members(v *Value) []member {
	var all []member
	for key, value := range v.Fields() {
		all = append(all, member{key, value})
	}
	return all
}

func (e *evaluator) finish(v *Value) *Value {
	e.spend(1 + len(v.items)/itemsPerStep)
	v.pos = e.at
	if v.seal(); v.size > maxValueSize {
		return e.tooLarge()
	}
	if v.depth > maxDepth {
		return e.fail("the value is nested more than %d deep; flatten it", maxDepth)
	}
	v.needs = e.needsOf(v.items)
	return v
}

func (e *evaluator) needsOf(values []*Value) []string {
	var needs []string
	for _, v := range values {
		e.spend(len(v.needs) / 2)
		needs = append(needs, v.needs...)
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// hide returns v with every part of it marked secret. What Input.Set gives is
// meant for the output, so that is only kept out of messages.
func (e *evaluator) hide(v *Value) *Value {
	e.spend(1)
	hidden := *v
	hidden.secret, hidden.disclosed = !v.given, v.given
	if v.given && v.kind == String && v.text != "" {
		e.result.Disclosed[v.text] = true
	}
	hidden.items = make([]*Value, len(v.items))
	for i, item := range v.items {
		hidden.items[i] = e.hide(item)
	}
	return &hidden
}

// given marks a value that has just been read from Input.Set.
func given(v *Value) *Value {
	v.given = true
	for _, item := range v.items {
		given(item)
	}
	return v
}

func (e *evaluator) hideIf(secret bool, v *Value) *Value {
	if secret {
		return e.hide(v)
	}
	return v
}

// settled reports whether at least the outermost layer of v is known.
func settled(v *Value) bool { return v.Kind() != Unknown && v.Kind() != Failed }
