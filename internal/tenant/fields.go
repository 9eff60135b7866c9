package tenant

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// field is what the struct tags say about one field of a tenant file.
type field struct {
	index int
	// name is the json tag's. A field that is never omitted is required.
	name     string
	required bool
	// doc is the description in the schema.
	doc string
	// aka lists what users may call the field instead, for a "did you mean".
	aka []string
	// short marks the field that a single value sets, in place of the whole struct.
	short bool
	// pem is "public" or "secret" for PEM text, which a file may name instead.
	pem string
	// into marks the name of a text file. The parser puts the file's text in the field
	// with this name, and leaves the marked one empty. The API refuses it.
	into string
	// secret marks text that no message may quote. From a file, it loses the space around it.
	secret bool
	// large marks text whose file may have MaxListSize.
	large bool
	// oneOf lists the values that editors offer.
	oneOf []string
	// bounds is nil for a field with no range tag.
	bounds *bounds
}

// bounds is the range of a number or a duration, both ends included.
type bounds struct {
	least, most int64
	text        string
}

// shape is a struct's fields, in the order in which they are written.
type shape struct {
	// noun names the struct in messages.
	noun   string
	fields []field
}

// shapes has every struct in a Document. Each takes its noun from the noun tag of the
// first field that holds it, or else from that field's name.
var shapes = sync.OnceValue(func() map[reflect.Type]*shape {
	all := map[reflect.Type]*shape{}
	var add func(t reflect.Type, noun string)
	add = func(t reflect.Type, noun string) {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || all[t] != nil {
			return
		}
		s := &shape{noun: noun}
		all[t] = s
		for i := range t.NumField() {
			part := t.Field(i)
			s.fields = append(s.fields, readTags(i, part.Tag))
			add(part.Type, cmp.Or(part.Tag.Get("noun"), s.fields[i].name))
		}
	}
	add(reflect.TypeFor[Document](), "a tenant")
	return all
})

func readTags(index int, tag reflect.StructTag) field {
	name, _, optional := strings.Cut(tag.Get("json"), ",")
	f := field{index: index, name: name, required: !optional, doc: tag.Get("doc"), short: tag.Get("short") != "", pem: tag.Get("pem")}
	f.into, f.secret, f.large = tag.Get("into"), tag.Get("secret") != "", tag.Get("large") != ""
	if names := tag.Get("aka"); names != "" {
		f.aka = strings.Split(names, ",")
	}
	if values := tag.Get("oneof"); values != "" {
		f.oneOf = strings.Split(values, ",")
	}
	if least, most, ok := strings.Cut(tag.Get("range"), ","); ok {
		f.bounds = &bounds{readBound(least), readBound(most), least + " to " + most}
	}
	return f
}

func readBound(text string) int64 {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number
	}
	var duration Duration
	if err := duration.UnmarshalText([]byte(text)); err != nil {
		panic("tenant: bad range tag: " + text)
	}
	return int64(duration)
}

// find returns the first field that matches, or nil.
func (s *shape) find(matches func(*field) bool) *field {
	for i := range s.fields {
		if matches(&s.fields[i]) {
			return &s.fields[i]
		}
	}
	return nil
}

func (s *shape) named(name string) *field {
	return s.find(func(f *field) bool { return f.name == name })
}

func (s *shape) shorthand() *field {
	return s.find(func(f *field) bool { return f.short })
}

// isEntry is true for a Value and a Secret.
func (s *shape) isEntry() bool { return s.fields[0].short && s.fields[0].name == "value" }

func (s *shape) holdsSecret() bool {
	return s.find(func(f *field) bool { return f.secret }) != nil
}

func (s *shape) names() []string {
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
	}
	return names
}

// guess returns the field that a user who wrote name most likely meant, or "".
func (s *shape) guess(name string) string {
	alike := func(other string) bool { return Plain(other) == Plain(name) }
	if f := s.find(func(f *field) bool { return alike(f.name) || slices.ContainsFunc(f.aka, alike) }); f != nil {
		return f.name
	}
	return Closest(name, s.names())
}

// unknown returns the message for a name that is none of the shape's fields.
func (s *shape) unknown(name string) string {
	problem := fmt.Sprintf("unknown field %s in %s", Quote(name), s.noun)
	if guess := s.guess(name); guess != "" {
		return fmt.Sprintf("%s; did you mean %q?", problem, guess)
	}
	var homes []string
	for _, other := range shapes() {
		if other.named(name) != nil {
			homes = append(homes, other.noun)
		}
	}
	if len(homes) > 0 {
		slices.Sort(homes)
		return fmt.Sprintf("%s; it belongs in %s, so move it or check its indentation", problem, strings.Join(homes, " or "))
	}
	return fmt.Sprintf("%s; use one of %s", problem, strings.Join(s.names(), ", "))
}

// outOfRange returns a message if value, the field's own, is past its bounds.
func (f *field) outOfRange(value reflect.Value) string {
	value = reflect.Indirect(value)
	if f.bounds == nil || f.bounds.least <= value.Int() && value.Int() <= f.bounds.most {
		return ""
	}
	problem := fmt.Sprintf("%s cannot be %v; use %s", f.name, value.Interface(), f.bounds.text)
	if f.required {
		return problem
	}
	return problem + ", or leave it out for the default"
}

// OutOfRange returns a problem for each number or duration that is set in part,
// which is at path, and is past the bounds that the schema gives it. It does
// not look into the structs that part holds.
func OutOfRange[T any](path string, part *T) []Problem {
	var problems []Problem
	value := reflect.ValueOf(part).Elem()
	for _, f := range shapes()[value.Type()].fields {
		if value.Field(f.index).IsZero() {
			continue
		}
		if message := f.outOfRange(value.Field(f.index)); message != "" {
			problems = append(problems, Problem{KeyPath(path, f.name), message})
		}
	}
	return problems
}
