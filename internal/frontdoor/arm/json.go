package arm

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonParser reads JSON as Azure does: with comments, trailing commas, either
// kind of quote, and line breaks in strings. Its errors quote nothing, since
// the text may hold secrets.
type jsonParser struct {
	text   string
	offset int
	values int

	pos     Pos // of text[counted]
	counted int
}

func parseJSON(file, text string) (*Value, *Error) {
	p := jsonParser{text: text, pos: Pos{file, 1, 1}}
	v, err := p.value(0)
	if err == nil {
		err = p.space()
	}
	if err == nil && p.offset < len(text) {
		err = errorAt(p.here(), "there is more after the end of the JSON; remove it, or look for a closing bracket too many")
	}
	return v, err
}

func (p *jsonParser) here() Pos {
	for _, r := range p.text[p.counted:p.offset] {
		if p.pos.Column++; r == '\n' {
			p.pos.Line, p.pos.Column = p.pos.Line+1, 1
		}
	}
	p.counted = p.offset
	return p.pos
}

func (p *jsonParser) take(prefix string) bool {
	found := strings.HasPrefix(p.text[p.offset:], prefix)
	if found {
		p.offset += len(prefix)
	}
	return found
}

func (p *jsonParser) space() *Error {
	for {
		rest := strings.TrimLeftFunc(p.text[p.offset:], unicode.IsSpace)
		p.offset = len(p.text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			p.offset += len(line)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return errorAt(p.here(), "the comment never ends; close it with */")
			}
			p.offset += len("/**/") + len(comment)
		default:
			return nil
		}
	}
}

func (p *jsonParser) value(depth int) (*Value, *Error) {
	if err := p.space(); err != nil {
		return nil, err
	}
	pos := p.here()
	if p.values++; p.values > maxFileValues {
		return nil, errorAt(pos, "the JSON has more than %d values; split it", maxFileValues)
	}
	switch {
	case depth > maxDepth:
		return nil, errorAt(pos, "the JSON is nested more than %d deep; flatten it", maxDepth)
	case p.take("{"):
		return p.container(&Value{kind: Object, pos: pos}, "}", depth)
	case p.take("["):
		return p.container(&Value{kind: Array, pos: pos}, "]", depth)
	case p.atQuote():
		text, err := p.quoted()
		return scalar(String, text, pos), err
	}
	return p.word(pos)
}

func (p *jsonParser) word(pos Pos) (*Value, *Error) {
	rest := p.text[p.offset:]
	word := rest[:len(rest)-len(strings.TrimLeft(rest, "+-.0123456789Eaeflnrstu"))]
	p.offset += len(word)
	switch {
	case word == "null":
		return scalar(Null, "", pos), nil
	case word == "true", word == "false":
		return scalar(Bool, word, pos), nil
	case json.Valid([]byte(word)):
		if whole, fraction, _ := strings.Cut(word, "."); strings.Trim(fraction, "0") == "" {
			word = whole // some tools write 443 as 443.0
		}
		return scalar(Number, word, pos), nil
	}
	return nil, errorAt(pos, "a value is missing here; write a string in double quotes, a number, true, false, null, [ or {")
}

func (p *jsonParser) container(v *Value, closer string, depth int) (*Value, *Error) {
	for separated := true; ; separated = p.take(",") {
		if err := p.space(); err != nil {
			return nil, err
		}
		switch {
		case p.take(closer):
			return v.seal(), nil
		case p.offset == len(p.text):
			return nil, errorAt(v.pos, "the JSON ends before this bracket is closed; add the missing %s, or copy the whole file again", closer)
		case !separated:
			return nil, errorAt(p.here(), "a comma or %s is missing before this; add it", closer)
		}
		if err := p.element(v, depth+1); err != nil {
			return nil, err
		}
		if err := p.space(); err != nil {
			return nil, err
		}
	}
}

func (p *jsonParser) element(of *Value, depth int) *Error {
	if of.kind == Array {
		item, err := p.value(depth)
		of.items = append(of.items, item)
		return err
	}
	if !p.atQuote() {
		return errorAt(p.here(), "a key is missing here; write it in double quotes")
	}
	key, err := p.quoted()
	if err == nil {
		err = p.space()
	}
	if err != nil {
		return err
	}
	if !p.take(":") {
		return errorAt(p.here(), "a colon is missing after the key; add it")
	}
	item, err := p.value(depth)
	if earlier := of.field(key); earlier != nil {
		of.lost = append(of.lost, earlier.pos)
	}
	of.put(key, item)
	return err
}

// repeats returns the places, in a parsed file, of the values whose keys come again.
func repeats(v *Value) []Pos {
	if v == nil {
		return nil
	}
	found := slices.Clone(v.lost)
	for _, item := range v.items {
		found = append(found, repeats(item)...)
	}
	return found
}

func (p *jsonParser) atQuote() bool {
	return p.offset < len(p.text) && (p.text[p.offset] == '"' || p.text[p.offset] == '\'')
}

func (p *jsonParser) quoted() (string, *Error) {
	start, mark := p.here(), p.text[p.offset:p.offset+1]
	p.offset++
	var text strings.Builder
	for !p.take(mark) {
		switch {
		case p.offset == len(p.text):
			return "", errorAt(start, "the string never ends; close it with %s", mark)
		case p.take("\r\n"):
			text.WriteByte('\n')
		case p.take(`\`):
			r, ok := p.escape()
			if !ok {
				return "", errorAt(p.here(), `JSON has no such escape; write a backslash as \\`)
			}
			text.WriteRune(r)
		default:
			text.WriteByte(p.text[p.offset])
			p.offset++
		}
	}
	return text.String(), nil
}

func (p *jsonParser) escape() (rune, bool) {
	const letters, meanings = `"'\/bfnrt`, "\"'\\/\b\f\n\r\t"
	for i := range letters {
		if p.take(letters[i : i+1]) {
			return rune(meanings[i]), true
		}
	}
	first, ok := p.codeUnit("u")
	if !utf16.IsSurrogate(first) {
		return first, ok
	}
	if second, ok := p.codeUnit(`\u`); ok {
		return utf16.DecodeRune(first, second), true
	}
	return utf8.RuneError, true
}

func (p *jsonParser) codeUnit(prefix string) (rune, bool) {
	digits, ok := strings.CutPrefix(p.text[p.offset:], prefix)
	if !ok || len(digits) < 4 {
		return 0, false
	}
	n, err := strconv.ParseUint(digits[:4], 16, 16)
	if err != nil {
		return 0, false
	}
	p.offset += len(prefix) + 4
	return rune(n), true
}

// compact writes a value as JSON without spaces, an Unknown as its text.
func compact(v *Value) string {
	var out strings.Builder
	writeJSON(&out, v)
	return out.String()
}

func writeJSON(out *strings.Builder, v *Value) {
	switch v.Kind() {
	case Null, Failed:
		out.WriteString("null")
	case Bool, Number:
		out.WriteString(v.text)
	case String, Unknown:
		writeString(out, v.text)
	case Array, Object:
		brackets := "[]"
		if v.kind == Object {
			brackets = "{}"
		}
		out.WriteByte(brackets[0])
		for i, item := range v.items {
			if i > 0 {
				out.WriteByte(',')
			}
			if v.kind == Object {
				writeString(out, v.keys[i])
				out.WriteByte(':')
			}
			writeJSON(out, item)
		}
		out.WriteByte(brackets[1])
	}
}

func writeString(out *strings.Builder, text string) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	out.WriteString(strings.TrimSuffix(line.String(), "\n"))
}
