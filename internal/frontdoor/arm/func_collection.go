package arm

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

func collectionFunctions() map[string]function {
	return map[string]function{
		"createArray":  {takes: "?v*", mode: copes, run: func(c *call) *Value { return c.array(c.args) }},
		"createObject": {takes: "?v*", mode: copes, run: createObject},
		"array": {takes: "v", mode: copes, run: func(c *call) *Value {
			if v := c.args[0]; v.kind == Array || v.kind == Unknown && !v.isText {
				return v
			}
			return c.array(c.args)
		}},
		"concat":   {takes: "?v*", mode: copes, run: concat},
		"length":   {takes: "v", mode: moves, run: length},
		"empty":    {takes: "v", mode: copes, run: empty},
		"contains": {takes: "vv", mode: copes, run: contains},
		"first":    {takes: "q", mode: moves, run: func(c *call) *Value { return end(c, 0) }},
		"last":     {takes: "q", mode: moves, run: func(c *call) *Value { return end(c, count(c, c.args[0])-1) }},
		"take":     {takes: "qi", mode: copes, run: take},
		"skip":     {takes: "qi", mode: moves, run: func(c *call) *Value { return slice(c, c.int(1), maxValueSize) }},
		"tryGet":   {takes: "vv*", mode: copes, run: func(c *call) *Value { return tryGet(c, c.args[0], c.args[1:]) }},
		"indexFromEnd": {takes: "ai", mode: moves, run: func(c *call) *Value {
			if v := fromEnd(c); v != nil {
				return v
			}
			return c.fail("an array of %d has no element %s from its end; count from 1", len(c.args[0].items), c.args[1])
		}},
		"tryIndexFromEnd": {takes: "vi?v*", mode: moves, run: func(c *call) *Value { return tryGet(c, fromEnd(c), c.args[2:]) }},
		"indexOf":         {takes: "qv", run: func(c *call) *Value { return position(c, false) }},
		"lastIndexOf":     {takes: "qv", run: func(c *call) *Value { return position(c, true) }},
		"flatten":         {takes: "a", mode: moves, run: func(c *call) *Value { return flatten(c, c.args[0].items) }},
		"distinct":        {takes: "a", mode: moves, run: union},
		"union":           {takes: "v*", mode: moves, run: union},
		"intersection":    {takes: "v*", run: intersection},
		"shallowMerge":    {takes: "a", mode: moves, run: func(c *call) *Value { return merge(c, c.args[0].items, false) }},
		"items": {takes: "o", mode: moves, run: func(c *call) *Value {
			return eachKey(c, func(key, value *Value) *Value { return c.object(member{"key", key}, member{"value", value}) })
		}},
		"objectKeys": {takes: "o", mode: moves, run: func(c *call) *Value {
			return eachKey(c, func(key, _ *Value) *Value { return key })
		}},
	}
}

func createObject(c *call) *Value {
	if len(c.args)%2 != 0 {
		return c.fail("createObject is given a key without a value; give it pairs")
	}
	var all []member
	for pair := range slices.Chunk(c.args, 2) {
		if pair[0].kind == Unknown {
			return c.blocked(c.name, c.args...)
		}
		if pair[0].kind != String {
			return c.fail("a key of createObject is %s; give it a string", pair[0])
		}
		all = append(all, member{pair[0].text, c.hideIf(pair[0].secret, pair[1])})
	}
	return c.object(all...)
}

func concat(c *call) *Value {
	if slices.ContainsFunc(c.args, func(v *Value) bool { return v.kind == Array }) {
		return flatten(c, c.args)
	}
	return c.apply(function{mode: splices, run: func(c *call) *Value {
		if !slices.ContainsFunc(c.args, func(v *Value) bool { return settled(v) || v.isText }) && len(c.args) > 0 {
			return c.blocked(c.name, c.args...) // they may be arrays
		}
		var out strings.Builder
		for _, arg := range c.args {
			out.WriteString(display(arg))
		}
		return c.spliced(out.String())
	}})
}

func flatten(c *call, arrays []*Value) *Value {
	var items []*Value
	for _, v := range arrays {
		switch {
		case !settled(v):
			return c.blocked(c.name, arrays...)
		case v.kind != Array && v.kind != Null:
			return c.fail("%s is given %s among arrays; give it arrays only", c.name, v)
		}
		c.spend(1 + len(v.items)/itemsPerStep)
		items = append(items, v.items...)
	}
	return c.array(items)
}

// count returns the characters, elements or members in v.
func count(c *call, v *Value) int64 {
	c.spend(len(v.text) / bytesPerStep)
	return int64(utf8.RuneCountInString(v.text) + len(v.items))
}

func length(c *call) *Value {
	if v := c.args[0]; v.kind == Bool || v.kind == Number {
		return c.fail("%s has no length; give length a string, an array or an object", v)
	}
	return c.number(count(c, c.args[0]))
}

func empty(c *call) *Value {
	v := c.args[0]
	c.spend(len(v.text) / bytesPerStep)
	if v.kind == Unknown && mayRead(v, "") {
		return c.blocked(c.name, v)
	}
	return c.boolean(v.text == "" && len(v.items) == 0)
}

func contains(c *call) *Value {
	in, sought := c.args[0], c.args[1]
	if in.kind == Object && settled(sought) {
		c.spend(sought.size / itemsPerStep)
		if found := in.field(sought.text) != nil; found || in.rest == nil {
			return c.boolean(found)
		}
		return c.blocked(c.name, c.member(in, sought))
	}
	c.spend((in.size + sought.size) / bytesPerStep)
	found := false
	switch in.kind {
	case Array:
		key := identity(sought)
		found = slices.ContainsFunc(in.items, func(item *Value) bool { return identity(item) == key })
	case String:
		found = settled(sought) && strings.Contains(in.text, sought.text)
	case Unknown:
		found = settled(sought) && in.isText && slices.ContainsFunc(knownParts(in), func(part string) bool { return strings.Contains(part, sought.text) })
	case Bool, Number, Null:
		return c.fail("contains looks in %s; give it a string, an array or an object", in)
	}
	if !found && (len(in.needs)+len(sought.needs) > 0 || in.err != nil || sought.err != nil) {
		return c.blocked(c.name, c.args...)
	}
	return c.boolean(found)
}

func end(c *call, i int64) *Value {
	switch v := c.args[0]; {
	case v.kind == String:
		return slice(c, i, i+1)
	case len(v.items) > 0:
		return v.items[i]
	}
	return c.null()
}

var uniqueMark = lazy.Regexp(`\$\{uniqueString(-\w+)?\}`)

// take leaves a name with a hash in it as it is, if that is sure to be short enough.
func take(c *call) *Value {
	if v := c.args[0]; v.kind == Unknown && settled(c.args[1]) {
		c.spend(len(v.text) / itemsPerStep)
		if text := uniqueMark().ReplaceAllString(v.text, uniqueString("")); !strings.Contains(text, "${") && int64(len(text)) <= c.int(1) {
			return v
		}
	}
	if c.unsettled() {
		return c.blocked(c.name, c.args...)
	}
	return slice(c, 0, c.int(1))
}

func slice(c *call, from, to int64) *Value {
	v := c.args[0]
	size := count(c, v)
	from, to = min(max(from, 0), size), min(max(to, 0), size)
	if v.kind == Array {
		return c.array(v.items[from:to:to])
	}
	return c.hideIf(v.secret, c.str(string([]rune(v.text)[from:to])))
}

func tryGet(c *call, v *Value, path []*Value) *Value {
	for _, key := range path {
		if v != nil {
			v = c.member(v, key)
		}
	}
	if v == nil {
		return c.null()
	}
	return v
}

func fromEnd(c *call) *Value {
	items := c.args[0].Items()
	if i := c.int(1); i >= 1 && i <= int64(len(items)) {
		return items[int64(len(items))-i]
	}
	return nil
}

func position(c *call, last bool) *Value {
	if c.args[0].kind == String {
		text, index := strings.ToLower(c.text(0)), strings.Index
		if last {
			index = strings.LastIndex
		}
		at := index(text, strings.ToLower(c.text(1)))
		if at > 0 {
			at = utf8.RuneCountInString(text[:at])
		}
		return c.number(int64(at))
	}
	found, key := -1, identity(c.args[1])
	for i, item := range c.args[0].items {
		if (last || found < 0) && identity(item) == key {
			found = i
		}
	}
	return c.number(int64(found))
}

func union(c *call) *Value {
	if slices.ContainsFunc(c.args, func(v *Value) bool { return v.kind == Object }) {
		return merge(c, c.args, true)
	}
	all := flatten(c, c.args)
	if all.kind != Array {
		return all
	}
	c.spend(all.size/bytesPerStep + len(all.items)/2)
	return c.array(withoutRepeats(all.items))
}

func withoutRepeats(items []*Value) []*Value {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item *Value) bool {
		key := identity(item)
		repeated := seen[key] && item.err == nil
		seen[key] = true
		return repeated
	})
}

// merge puts objects together, the later over the earlier. If deep, it merges
// the objects that they have under one key as well.
func merge(c *call, objects []*Value, deep bool) *Value {
	merged := &Value{kind: Object}
	for _, v := range objects {
		switch {
		case !settled(v):
			return c.blocked(c.name, objects...)
		case v.kind != Object && v.kind != Null:
			return c.fail("%s is given %s among objects; give it objects only", c.name, v)
		}
		for key, value := range v.Fields() {
			c.spend(1 + len(key)/bytesPerStep)
			if before := merged.field(key); deep && before.Kind() == Object && value.kind == Object {
				value = merge(c, []*Value{before, value}, deep)
			}
			merged.put(key, value)
		}
	}
	return c.finish(merged)
}

func intersection(c *call) *Value {
	first := c.args[0]
	items, fields := withoutRepeats(first.Items()), members(first)
	for _, other := range c.args {
		if other.kind != first.kind || other.kind != Array && other.kind != Object {
			return c.fail("intersection is given %s; give it all arrays or all objects", other)
		}
		c.spend(first.size/bytesPerStep + len(other.items)/2)
		has := map[string]bool{}
		for _, item := range other.Items() {
			has[identity(item)] = true
		}
		items = slices.DeleteFunc(items, func(item *Value) bool { return !has[identity(item)] })
		fields = slices.DeleteFunc(fields, func(m member) bool {
			theirs := other.field(m.key)
			return theirs == nil || identity(theirs) != identity(m.value)
		})
	}
	if first.kind == Array {
		return c.array(items)
	}
	return c.object(fields...)
}

func eachKey(c *call, item func(key, value *Value) *Value) *Value {
	var items []*Value
	for _, m := range sortedMembers(c.args[0]) {
		items = append(items, item(c.hideIf(m.value.secret, c.str(m.key)), m.value))
	}
	return c.array(items)
}
