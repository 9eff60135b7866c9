package managed

import (
	"errors"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/waf/body"
)

const (
	byteOrderMark = "\ufeff"
	// textField is the post_arg that holds a body of plain text.
	textField = "body"
)

// fileTypes are those whose bytes mean nothing to the rules, like an uploaded file's.
var fileTypes = strings.Fields(`image/* audio/* video/* font/* application/grpc* application/*protobuf application/octet-stream
	application/pdf application/*zip application/x-tar application/wasm application/*cbor application/*msgpack`)

// parseOther reads a body for whose type no rule has chosen a parser. Coraza takes all of those
// for forms, and so refuses every file, and every text of two lines. Here a type that the
// tenant allows goes by what the body looks like, since many origins ignore the type.
func (i *Inspection) parseOther(p *body.Parser) error {
	v, kind := i.state().Variables(), mediaType(i.contentType())
	as := func(format string) error {
		assign(v.RequestBodyProcessor(), format)
		return i.parse(p)
	}
	switch {
	case !fitsAny(kind, i.tuning.contentTypes):
		return as("URLENCODED")
	case strings.HasSuffix(kind, "+xml"):
		return as("XML")
	case looksLikeJSON(p.Text):
		assign(v.RequestBodyProcessor(), "JSON")
		if err := i.tryJSON(*p); !errors.Is(err, body.ErrMalformed) {
			return err
		}
	case looksLikeForm(p.Text):
		return as("URLENCODED")
	}
	if !fitsAny(kind, fileTypes) {
		if v.RequestBodyProcessor().Get() == "" {
			assign(v.RequestBodyProcessor(), "RAW")
		}
		i.adder(v.ArgsPost())(textField, p.Text)
		assign(v.RequestBody(), p.Text)
	}
	assign(v.RequestBodyLength(), strconv.Itoa(len(p.Text)))
	return nil
}

// tryJSON gives the fields of JSON that has another type, up to any fault.
func (i *Inspection) tryJSON(p body.Parser) error {
	p.Text, p.Field, p.Several = strings.TrimPrefix(p.Text, byteOrderMark), i.adder(i.state().Variables().ArgsPost()), true
	return p.JSON()
}

// alsoJSON is for a body that is said to be a form or XML, as curl says of all. It does
// nothing where the tenant keeps to the Core Rule Set's own types.
func (i *Inspection) alsoJSON(p *body.Parser) error {
	if len(i.tuning.contentTypes) > 0 && looksLikeJSON(p.Text) {
		if err := i.tryJSON(*p); !errors.Is(err, body.ErrMalformed) {
			return err
		}
	}
	return nil
}

func looksLikeJSON(text string) bool {
	text = strings.TrimLeft(strings.TrimPrefix(text, byteOrderMark), " \t\r\n")
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// looksLikeForm reports whether text is one line of printable ASCII, with a name and a value.
func looksLikeForm(text string) bool {
	text = strings.TrimRight(text, "\r\n")
	name, _, found := strings.Cut(text, "=")
	return found && !strings.ContainsAny(name, ` "'<`) && !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}
