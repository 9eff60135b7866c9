package arm

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of JSON, and two more.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
	Unknown // known, or known in full, only at deployment: see Needs
	Failed  // its expression has a fault: see Err
)

func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "an array", "an object", "an unknown value", "a fault"}[k]
}

// Value is an immutable JSON value. A nil *Value is an absent one: it is Null,
// and every method may be called on it.
type Value struct {
	kind   Kind
	text   string // of a Bool, Number, String or Unknown
	items  []*Value
	keys   []string       // of an Object, one for each item
	index  map[string]int // of a large Object, by key in lower case
	lost   []Pos          // of an Object in a file, its members whose keys come again
	pos    Pos
	needs  []string
	err    *Error
	secret bool
	// given says that it comes from Input.Set, and disclosed that it would be secret otherwise.
	given, disclosed bool

	size, depth int   // of all that it holds, however much of that is shared
	isText      bool  // an Unknown that is sure to be a string
	rest        *stem // names the members that only a deployment would know
}

// Kind is Null for an absent value.
func (v *Value) Kind() Kind {
	if v == nil {
		return Null
	}
	return v.kind
}

// Pos is where the value, or the expression that gave it, is written.
func (v *Value) Pos() Pos {
	if v == nil {
		return Pos{}
	}
	return v.pos
}

// Get follows a path of keys, in any letter case. It returns nil if one is
// absent, and an Unknown or Failed value that it meets on the way.
func (v *Value) Get(path ...string) *Value {
	for _, key := range path {
		if v.Kind() == Unknown || v.Kind() == Failed {
			break
		}
		v = v.field(key)
	}
	return v
}

func (v *Value) field(key string) *Value {
	if i := v.find(key); i >= 0 {
		return v.items[i]
	}
	return nil
}

func (v *Value) find(key string) int {
	if v.Kind() != Object {
		return -1
	}
	if v.index == nil {
		return slices.IndexFunc(v.keys, func(k string) bool { return strings.EqualFold(k, key) })
	}
	if i, ok := v.index[strings.ToLower(key)]; ok {
		return i
	}
	return -1
}

// Items returns the elements of an Array, and nil for any other kind, Unknown
// included. The caller must not change them.
func (v *Value) Items() []*Value {
	if v.Kind() != Array {
		return nil
	}
	return v.items
}

// Fields yields the members of an Object in the order in which they are written.
func (v *Value) Fields() iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) {
		if v.Kind() != Object {
			return
		}
		for i, key := range v.keys {
			if !yield(key, v.items[i]) {
				return
			}
		}
	}
}

// Text returns a String, a Number or a Bool as text, even a secret one, and an
// Unknown with ${NAME} for what is missing. It is empty for the other kinds.
func (v *Value) Text() string {
	if v == nil {
		return ""
	}
	return v.text
}

// Int returns a whole Number, or a String that spells one, as Azure takes both.
func (v *Value) Int() (n int64, ok bool) {
	if len(v.Text()) > len("-9223372036854775808") {
		return 0, false
	}
	n, err := strconv.ParseInt(v.Text(), 10, 64)
	return n, err == nil
}

// Bool returns a Bool, or a String that spells one, as Azure takes both.
func (v *Value) Bool() (b, ok bool) {
	b = strings.EqualFold(v.Text(), "true")
	return b, b || strings.EqualFold(v.Text(), "false")
}

// Needs names, in order, the placeholders that the value or any part of it
// waits for. The caller must not change them.
func (v *Value) Needs() []string {
	if v == nil {
		return nil
	}
	return v.needs
}

// Err returns the first fault in the value or any part of it.
func (v *Value) Err() *Error {
	if v == nil {
		return nil
	}
	return v.err
}

// Secret reports whether the value, or any part of it, was made from a secure
// parameter that Input.Set did not give.
func (v *Value) Secret() bool { return v != nil && v.secret }

// String describes the value for a message: briefly, quoted, and never a secret.
func (v *Value) String() string {
	switch {
	case v.Secret(), v != nil && v.disclosed:
		return "a secure value"
	case v.Kind() == Bool, v.Kind() == Number:
		return v.text
	case v.Kind() == String, v.Kind() == Unknown:
		return quote(v.Text())
	}
	return v.Kind().String()
}

// public returns text that may be quoted in a message.
func (v *Value) public() string {
	if v.secret {
		return v.String()
	}
	return v.text
}

func quote(text string) string {
	const most = 80
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strconv.Quote(text)
}
