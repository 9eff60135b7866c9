package arm

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

// An Unknown's text holds a mark, ${...}, for each part that is missing: a
// placeholder's name, or a call that waits for placeholders. So functions that
// only put text together work on it as on any text, and ids link up.
var markPattern = lazy.Regexp(`\$\{[^{}]*\}`)

// setting is one entry of Input.Set.
type setting struct {
	name, text string
	used       bool
}

func (s *setting) pos() Pos { return Pos{File: "--set " + s.name} }

// setting returns the entry for the first of the names that has one, or nil.
func (e *evaluator) setting(names ...string) *setting {
	for _, name := range names {
		if s := e.settings[strings.ToLower(name)]; s != nil {
			s.used = true
			return s
		}
	}
	return nil
}

// stem names a placeholder, and those that are its members.
type stem struct {
	name   string
	alias  string // another name that Input.Set may use, or empty
	about  string
	isText bool
}

func (s *stem) child(key string) *stem {
	child := &stem{name: s.name + "." + plainName(key), about: s.about}
	if s.alias != "" {
		child.alias = s.alias + "." + plainName(key)
	}
	return child
}

// open returns v such that the members which it lacks are placeholders.
func (s *stem) open(v *Value) *Value {
	if v.kind != Object && v.kind != Array || v.rest != nil {
		return v
	}
	opened := *v
	opened.rest = s
	return &opened
}

// plainName makes text short, and safe in a mark and on a command line.
func plainName(text string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, text)
	return shorten(name)
}

func shorten(text string) string {
	const most = 100
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-10], "") + "-" + digest(text)
}

func digest(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// placeholder returns what Input.Set gives for s, or else an Unknown.
func (e *evaluator) placeholder(s *stem) *Value {
	e.spend(1 + len(s.name)/itemsPerStep)
	if set := e.setting(s.name, s.alias); set != nil {
		e.spend(len(set.text) / itemsPerStep)
		if v, err := parseJSON(set.pos().File, set.text); err == nil && !s.isText && v.kind != String {
			return given(v)
		}
		return given(scalar(String, set.text, set.pos()))
	}
	v := *e.mark(s.name, []string{s.name})
	if _, met := e.placeholders[v.needs[0]]; !met {
		e.placeholders[v.needs[0]] = Placeholder{v.needs[0], s.about, e.at}
	}
	if v.pos, v.isText = e.at, s.isText; !s.isText {
		v.rest = s
	}
	return &v
}

// opaque returns an object of which nothing is known. As a whole it is
// NAME.properties, since a parameter may well be called NAME.
func (e *evaluator) opaque(s *stem) *Value {
	v := *e.placeholder(s.child("properties"))
	v.rest = s
	return &v
}

// mark returns the Unknown that reads ${inside}, spelt as it was at first.
func (e *evaluator) mark(inside string, needs []string) *Value {
	text := "${" + inside + "}"
	key := strings.ToLower(text)
	if e.marks[key] == nil {
		v := scalar(Unknown, text, e.at)
		v.needs = needs
		e.marks[key] = v
	}
	return e.marks[key]
}

// blocked returns the result of an operation that cannot be carried out on
// the values: their first fault, or else an Unknown that needs what they do.
func (e *evaluator) blocked(operation string, values ...*Value) *Value {
	var shown []string
	for _, v := range values {
		if v.err != nil {
			return failure(v.err)
		}
		e.spend(1 + v.size/bytesPerStep)
		text := v.text
		if v.secret && v.kind != Unknown {
			text = "secret"
		} else if v.kind == Array || v.kind == Object {
			text = digest(compact(v))
		}
		shown = append(shown, shorten(text))
	}
	inside := strings.Map(func(r rune) rune {
		if strings.ContainsRune("${}/", r) || !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, strings.Join(shown, ","))
	return e.waiting(operation+"("+shorten(inside)+")", values)
}

// blockedMember is blocked for a property or an element. In a loop over an
// array that is itself Unknown, it reads like origins.n.host.
func (e *evaluator) blockedMember(of, key *Value) *Value {
	e.spend((of.size + key.size) / bytesPerStep)
	if name, isMark := strings.CutPrefix(of.text, "${"); of.kind == Unknown && isMark && !of.isText {
		name = strings.TrimSuffix(name, "}")
		if key.kind == Unknown && slices.Equal(key.needs, of.needs) {
			return e.waiting(shorten(name+".n"), []*Value{of, key})
		}
		if settled(key) {
			return e.waiting(shorten(name+"."+plainName(key.public())), []*Value{of, key})
		}
	}
	return e.blocked("member", of, key)
}

// waiting returns the Unknown that reads ${inside} and is made of the values.
// If some are Unknown outright, what others hold may prove not to matter.
func (e *evaluator) waiting(inside string, values []*Value) *Value {
	causes := slices.DeleteFunc(slices.Clone(values), settled)
	if len(causes) == 0 {
		causes = values
	}
	needs := e.needsOf(causes)
	v := *e.mark(inside, needs)
	v.pos, v.needs, v.secret = e.at, needs, slices.ContainsFunc(values, (*Value).Secret)
	return &v
}

// marked returns text as an Unknown if it holds marks, and else as a String.
func (e *evaluator) marked(text string) *Value {
	if len(text) > maxValueSize {
		return e.tooLarge()
	}
	var found []*Value
	v := e.str(markPattern().ReplaceAllStringFunc(text, func(mark string) string {
		e.spend(1)
		if known := e.marks[strings.ToLower(mark)]; known != nil {
			found = append(found, known)
			return known.text
		}
		return mark
	}))
	if len(found) > 0 && v.kind == String {
		v.kind, v.isText, v.needs = Unknown, true, e.needsOf(found)
	}
	return v
}

// knownParts returns the text of an Unknown before, between and after its marks.
func knownParts(v *Value) []string { return markPattern().Split(v.text, -1) }

// mayRead reports whether an Unknown could turn out to be the text.
func mayRead(v *Value, text string) bool {
	parts := knownParts(v)
	return len(text) >= len(strings.Join(parts, "")) &&
		strings.HasPrefix(text, parts[0]) && strings.HasSuffix(text, parts[len(parts)-1])
}

// setAdvice says how to settle an Unknown.
func setAdvice(v *Value) string {
	const most = 5
	return "give --set " + strings.Join(v.needs[:min(len(v.needs), most)], "=VALUE --set ") + "=VALUE"
}
