package body

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// The names under which XML gives attributes' values and elements' texts.
const (
	Attributes = "//@*"
	Texts      = "/*"
)

// XML reads a document in UTF-8 leniently, as Coraza does, but knows no HTML tags. It expands no entity that the document
// declares, and having read the rest, returns ErrEntity for it: the origin might.
func (p *Parser) XML() error {
	text := p.Text
	if p.Cut {
		text = wholeRunes(text)
		if open := dropOpen(text, '&', len("&thetasym")); !strings.ContainsAny(text[len(open):], `;<>"'`) {
			text = open
		}
	}
	decoder, depth, measured := lenient(text), 0, -1
	var entity error
	var run textRun
	for {
		at := int(decoder.InputOffset())
		if at > measured && longTag(text[at:]) {
			return ErrLongHead
		}
		measured = at
		token, err := decoder.Token()
		p.Step(int(decoder.InputOffset()) - at)
		syntax, _ := errors.AsType[*xml.SyntaxError](err)
		switch {
		case err == nil:
		case p.Cut && int(decoder.InputOffset()) == len(text):
			return errors.Join(p.lastToken(text[at:]), run.end(p), entity)
		case errors.Is(err, io.EOF), syntax != nil && syntax.Msg == "unexpected EOF":
			return errors.Join(run.end(p), entity)
		default:
			return ErrMalformed
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
			err = run.end(p)
		case xml.EndElement:
			depth--
			err = run.end(p)
		case xml.CharData:
			run.add(token)
		case xml.Directive:
			if bytes.Contains(token, []byte("ENTITY")) {
				entity = ErrEntity
			}
		}
		if err := cmp.Or(err, p.token(token)); err != nil {
			return err
		}
	}
}

// textRun is the text since the last tag.
type textRun struct {
	text []byte
	// pieces counts those that are not blank.
	pieces int
}

func (r *textRun) add(piece []byte) {
	if r.text = append(r.text, piece...); len(bytes.TrimSpace(piece)) > 0 {
		r.pieces++
	}
}

func (r *textRun) end(p *Parser) (err error) {
	if p.Joins && r.pieces > 1 {
		err = p.token(xml.CharData(r.text))
	}
	r.text, r.pieces = r.text[:0], 0
	return err
}

func lenient(text string) *xml.Decoder {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Strict, decoder.Entity = false, xml.HTMLEntity
	return decoder
}

func (p *Parser) token(token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		for _, attribute := range token.Attr {
			if err := p.add(Attributes, attribute.Value); err != nil {
				return err
			}
		}
	case xml.CharData:
		if text := bytes.TrimSpace(token); len(text) > 0 {
			return p.add(Texts, string(text))
		}
	}
	return nil
}

// lastToken gives what a tag or a CDATA section holds, in which the text was cut.
func (p *Parser) lastToken(open string) error {
	for _, closer := range []string{`]]>`, `>`, `"">`, `">`, `'>`} {
		p.Step(len(open))
		if token, err := lenient(open + closer).RawToken(); err == nil && open != "" && open[0] == '<' {
			return p.token(token)
		}
	}
	return nil
}

// longTag reports whether text begins with a tag that has too much outside its quoted
// values. The decoder would gather all of its attributes before it returned.
func longTag(text string) bool {
	if len(text) <= MaxHead || text[0] != '<' || text[1] == '!' || text[1] == '?' {
		return false
	}
	for bare := 0; text != "" && text[0] != '>'; bare++ {
		if bare > MaxHead {
			return true
		}
		first := text[:1]
		if text = text[1:]; first == `"` || first == `'` {
			_, text, _ = strings.Cut(text, first)
		}
	}
	return false
}
