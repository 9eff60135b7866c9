// Package body takes forms, JSON and XML apart into the fields that Coraza would make of
// them, and measures multipart bodies before Coraza reads them.
//
// Time and memory are linear in the text, whatever it holds. A text that was cut short
// is not malformed for that, and gives all that it has, its last value included.
package body

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Limits that do not depend on a body's size.
const (
	MaxDepth = 256
	// MaxHead bounds a part's header, and an XML tag without its quoted values.
	MaxHead = 8 << 10
	// MaxHeadLines bounds the lines of a part's header.
	MaxHeadLines = 16
	// NameRoom is the length that JSON's paths may have, on average over the fields allowed.
	NameRoom = 64
	// PartWeight is how many fields a part counts as.
	PartWeight = 16
)

// The ways in which a body is refused. The fields before the fault have been given.
var (
	ErrMalformed = errors.New("the body is malformed")
	ErrTooDeep   = errors.New("the body is nested too deeply")
	ErrTooMany   = errors.New("the body has too many fields")
	ErrLongHead  = errors.New("a tag or a part's header is too long")
	ErrEntity    = errors.New("the body declares an XML entity")
)

// Parser reads one body.
type Parser struct {
	Text string
	// Cut says that Text is only the start.
	Cut bool
	// Several lets JSON be a series of documents.
	Several bool
	// Joins has XML also give as one the texts that only comments, instructions or CDATA marks divide.
	Joins bool
	// Room is how many more fields are allowed.
	Room int
	// Field gets each field. Its texts may be parts of Text.
	Field func(name, value string)
	// Step is told of bytes that have been read, at least once for each token.
	Step func(bytes int)
}

func (p *Parser) add(name, value string) error {
	if p.Room--; p.Room < 0 {
		return ErrTooMany
	}
	p.Field(name, value)
	return nil
}

// wholeRunes drops a last character that is incomplete.
func wholeRunes(text string) string {
	for at := len(text) - 1; at >= max(len(text)-utf8.UTFMax, 0); at-- {
		if utf8.RuneStart(text[at]) && !utf8.FullRuneInString(text[at:]) {
			return text[:at]
		}
	}
	return text
}

// dropOpen drops the last mark and what follows it, if that is among the last bytes.
func dropOpen(text string, mark byte, last int) string {
	from := max(len(text)-last, 0)
	if at := strings.LastIndexByte(text[from:], mark); at >= 0 {
		return text[:from+at]
	}
	return text
}
