package body

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// JSON gives each value under its path, such as json.items.0.name, and each array's length under the array's.
func (p *Parser) JSON() error {
	w := walk{Parser: p, rest: p.Text, path: []byte("json"), nameRoom: NameRoom * p.Room}
	if p.Cut {
		w.rest = wholeRunes(w.rest)
	}
	var err error
	if first := w.peek(); first == '{' || first == '[' {
		err = w.value(0)
		for p.Several && err == nil && (w.peek() == '{' || w.peek() == '[') {
			err = w.value(0)
		}
	} else { // as if it were an array's only item
		w.path = append(w.path, ".0"...)
		if err = w.value(0); err == nil {
			err = p.add("json", "1")
		}
	}
	switch ended := errors.Is(err, io.ErrUnexpectedEOF); {
	case ended && p.Cut:
		return nil
	case ended, err == nil && w.peek() != end:
		return ErrMalformed
	}
	return err
}

type walk struct {
	*Parser
	rest     string
	path     []byte
	nameRoom int
}

// end is what peek returns at the end of the text.
const end = -1

func (w *walk) peek() int {
	if w.rest = strings.TrimLeft(w.rest, " \t\r\n"); w.rest == "" {
		return end
	}
	return int(w.rest[0])
}

// take consumes c if it comes next.
func (w *walk) take(c int) bool {
	found := w.peek() == c
	if found {
		w.rest = w.rest[1:]
	}
	return found
}

func (w *walk) unexpected() error {
	if w.peek() == end {
		return io.ErrUnexpectedEOF
	}
	return ErrMalformed
}

func (w *walk) leaf(value string) error {
	if w.nameRoom -= len(w.path); w.nameRoom < 0 {
		return ErrTooMany
	}
	return w.add(string(w.path), value)
}

func (w *walk) value(depth int) error {
	switch w.Step(1); {
	case w.take('{'):
		return w.members('}', depth+1)
	case w.take('['):
		return w.members(']', depth+1)
	}
	value, err := w.scalar()
	if err == nil || value != "" {
		if err := w.leaf(value); err != nil {
			return err
		}
	}
	return err
}

func (w *walk) members(closer, depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	parent, count := len(w.path), 0
	for ; !w.take(closer); count++ {
		if count > 0 && !w.take(',') {
			return w.unexpected()
		}
		var err error
		if w.path = append(w.path, '.'); closer == ']' {
			w.path = strconv.AppendInt(w.path, int64(count), 10)
		} else {
			err = w.key()
		}
		if err == nil {
			err = w.value(depth)
		}
		if err != nil {
			return err
		}
		w.path = w.path[:parent]
	}
	if closer == ']' && count > 0 {
		return w.leaf(strconv.Itoa(count))
	}
	return nil
}

func (w *walk) key() error {
	if w.peek() != '"' {
		return w.unexpected()
	}
	name, err := w.scalar()
	if w.path = append(w.path, name...); err == nil && !w.take(':') {
		err = w.unexpected()
	}
	return err
}

// scalar returns the next string, number or word. If the text ends in a string, it returns what there is of it too.
func (w *walk) scalar() (string, error) {
	length := 1
	if w.peek() != '"' {
		if length = strings.IndexAny(w.rest, ",]} \t\r\n"); length < 0 {
			if length = len(w.rest); w.Cut && length < MaxHead {
				return "", io.ErrUnexpectedEOF
			}
		}
	} else {
		for ; length < len(w.rest) && w.rest[length] != '"'; length++ {
			if w.rest[length] == '\\' {
				length++
			}
		}
		if length++; length > len(w.rest) {
			open := dropOpen(w.rest, '\\', len(`\u000`))
			return gjson.Parse(open + `"`).Str, io.ErrUnexpectedEOF
		}
	}
	token := w.rest[:length]
	w.rest = w.rest[length:]
	// Valid would recurse into a bracket, but none comes first here.
	switch w.Step(length); {
	case !gjson.Valid(token):
		return "", ErrMalformed
	case token[0] == '"':
		return gjson.Parse(token).Str, nil
	case token == "null":
		return "", nil
	}
	return token, nil
}
