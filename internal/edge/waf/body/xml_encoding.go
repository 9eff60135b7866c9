package body

import (
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var declaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*["']1\.\d["'](?:\s+encoding\s*=\s*["']([\w.:-]+)["'])?`)

// DecodeXML turns Text into UTF-8, by its byte order mark or its declaration. An encoding
// in which other bytes stand for ASCII, such as UTF-7 or EBCDIC, is left for XML to refuse.
func (p *Parser) DecodeXML() {
	var decoder transform.Transformer = transform.Nop
	text := p.transform(unicode.BOMOverride(decoder), p.Text)
	found := declaration.FindStringSubmatch(text[:min(len(text), 200)])
	if found == nil {
		p.Text = text
		return
	}
	if label := found[1]; label != "" {
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return
		}
		switch name, _ := htmlindex.Name(encoding); {
		case name == "replacement", name == "iso-2022-jp":
			return
		case text == p.Text && !strings.HasPrefix(name, "utf-"): // a declaration that could be read is not in UTF-16, whatever it says
			decoder = encoding.NewDecoder()
		}
	}
	p.Text = p.transform(decoder, `<?xml version="1.0"`+text[len(found[0]):])
}

func (p *Parser) transform(by transform.Transformer, text string) string {
	var decoded strings.Builder
	from, piece := transform.NewReader(strings.NewReader(text), by), make([]byte, 4<<10)
	for err := error(nil); err == nil; { // decoders replace what they cannot read, so this is the end
		var n int
		n, err = from.Read(piece)
		decoded.Write(piece[:n])
		p.Step(n)
	}
	return decoded.String()
}
