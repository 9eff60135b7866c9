package frontdoor

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// property is a value in a resource that remembers what has been read of it. An
// absent one can be read too, and gives the defaults.
//
// A value that cannot be used fails, and gives the default. Within an attempt
// that is the attempt's fault, and elsewhere it is a note.
type property struct {
	owner *resource
	value *arm.Value
	path  string
	// pos is the nearest enclosing value's where this one is absent.
	pos arm.Pos

	// fields, by name in lower case, and items are those that have been asked for.
	fields map[string]*property
	items  []*property
	// done says that nothing in it remains to be reported.
	done bool
}

func (p *property) child(path string, value *arm.Value) *property {
	return &property{owner: p.owner, value: value, path: path, pos: cmp.Or(value.Pos(), p.pos)}
}

// get returns a field, named in any letter case.
func (p *property) get(name string) *property {
	key := strings.ToLower(name)
	if p.fields == nil {
		p.fields = map[string]*property{}
	}
	var value *arm.Value
	if p.is(arm.Object) {
		value = p.value.Get(name)
	}
	if p.fields[key] == nil {
		p.fields[key] = p.child(tenant.KeyPath(p.path, name), value)
	}
	return p.fields[key]
}

// list returns the items of an array.
func (p *property) list() []*property {
	if p.is(arm.Array) && p.items == nil {
		for i, item := range p.value.Items() {
			p.items = append(p.items, p.child(tenant.IndexPath(p.path, i), item))
		}
	}
	return p.items
}

// present counts an empty string as absent, as Azure does.
func (p *property) present() bool {
	return p.value.Kind() != arm.Null && (p.value.Kind() != arm.String || p.value.Text() != "")
}

// hidden reports whether a single value is one that the output cannot have.
func (p *property) hidden() bool {
	kind := p.value.Kind()
	return kind == arm.Unknown || p.value.Secret() && p.present() && kind != arm.Object && kind != arm.Array
}

// is reports whether p is of a kind, and fails it if it is of another.
func (p *property) is(kind arm.Kind) bool {
	switch {
	case p.value.Kind() == kind:
		return true
	case p.hidden():
		p.failHidden()
	case p.present():
		p.fail("is %s, where Azure takes %s", p.value.Kind(), kind)
	}
	return false
}

// skip marks p as dealt with, and all that is in it.
func (p *property) skip() { p.done = true }

// ignore skips fields that have no bearing on what is served.
func (p *property) ignore(names ...string) {
	for _, name := range names {
		p.get(name).skip()
	}
}

// word returns a single value that no placeholder can stand for, or "".
func (p *property) word() string {
	p.skip()
	p.owner.im.work += 1 + len(p.value.Text())/bytesPerWork
	switch kind := p.value.Kind(); {
	case p.hidden():
		p.failHidden()
	case kind == arm.Array, kind == arm.Object:
		p.fail("is %s, where Azure takes a single value", kind)
	default:
		return p.value.Text()
	}
	return ""
}

// text returns a string, with a placeholder for what the output cannot have.
func (p *property) text() string {
	if !p.hidden() {
		return p.word()
	}
	p.hold()
	if p.value.Secret() {
		return placeholderWord + "secure-value"
	}
	return gaps().ReplaceAllStringFunc(p.value.Text(), func(gap string) string { return placeholderWord + hostLabel(gap[1:]) })
}

// each returns the items of a list, or p itself if it is a single value or not yet known.
func (p *property) each() []*property {
	if p.present() && p.value.Kind() != arm.Array {
		return []*property{p}
	}
	return p.list()
}

// choice returns the one of the choices that p spells in any letter case, or else the first.
func (p *property) choice(choices ...string) string {
	word := p.word()
	for _, choice := range choices {
		if strings.EqualFold(word, choice) {
			return choice
		}
	}
	if word != "" {
		p.fail("is %s, which has no counterpart", p.value)
	}
	return choices[0]
}

// lookup returns what a table, whose keys are in lower case, has for p. It fails an absent p too.
func lookup[T any](p *property, table map[string]T) T {
	found, ok := table[strings.ToLower(p.word())]
	switch {
	case !p.present():
		p.fail("is missing")
	case !ok && !p.hidden():
		p.fail("is %s, which has no counterpart", p.value)
	}
	return found
}

// on reads Enabled or Disabled, or true or false.
func (p *property) on(otherwise bool) bool {
	switch p.choice("", "Enabled", "true", "Disabled", "false") {
	case "":
		return otherwise
	case "Enabled", "true":
		return true
	}
	return false
}

func (p *property) number(otherwise, least, most int) int {
	if p.word() == "" {
		return otherwise
	}
	n, err := strconv.ParseFloat(p.value.Text(), 64)
	if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		p.fail("is %s, and not a whole number from %d to %d", p.value, least, most)
		return otherwise
	}
	return int(n)
}

// fault is why a part of a template cannot be carried over.
type fault struct {
	pos arm.Pos
	why string
}

func (p *property) String() string {
	return cmp.Or(p.path[strings.LastIndexByte(p.path, '.')+1:], "its definition")
}

// fail takes the rest of a sentence that starts with p's name.
func (p *property) fail(format string, args ...any) {
	p.skip()
	why := p.String() + " " + fmt.Sprintf(format, args...)
	if failure := p.owner.im.failure; failure == nil {
		p.note(p.owner.gravity(), "is imported as if this were not set: %s", why)
	} else if failure.why == "" {
		*failure = fault{p.pos, why}
	}
}

func (p *property) failHidden() {
	if p.value.Kind() == arm.Unknown {
		p.fail("waits for %s", p.owner.await(p.value))
	} else {
		p.fail("is a secure value, which is written out only if --set gives it")
	}
}

// attempt converts p, and reports whether nothing failed meanwhile. If something
// did, the caller leaves p out, and the note on its resource says that it "loses" what.
func (p *property) attempt(level Level, what string, convert func()) bool {
	im, failure := p.owner.im, new(fault)
	outer := im.failure
	im.failure = failure
	convert()
	if im.failure = outer; failure.why == "" {
		return true
	}
	p.skip()
	if what == "" {
		p.owner.note(level, failure.pos, "is left out: %s", failure.why)
	} else {
		p.owner.note(level, failure.pos, "loses %s: %s", what, failure.why)
	}
	return false
}
