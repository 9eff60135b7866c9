package body

import (
	"encoding/hex"
	"strings"
)

// Form reads application/x-www-form-urlencoded. If Text is cut, it loses a last escape that is incomplete.
func (p *Parser) Form() error {
	if p.Cut {
		p.Text = wholeRunes(dropOpen(p.Text, '%', 2))
	}
	for pair := range strings.SplitSeq(p.Text, "&") {
		if p.Step(len(pair)); pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		if err := p.add(unescape(name), unescape(value)); err != nil {
			return err
		}
	}
	return nil
}

// unescape leaves a bad escape as it is, where net/url would give up the whole text.
func unescape(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	var plain strings.Builder
	plain.Grow(len(text))
	for at := 0; at < len(text); at++ {
		c := [1]byte{text[at]}
		if c[0] == '+' {
			c[0] = ' '
		} else if c[0] == '%' && at+2 < len(text) {
			if _, err := hex.Decode(c[:], []byte(text[at+1:at+3])); err == nil {
				at += 2
			}
		}
		plain.WriteByte(c[0])
	}
	return plain.String()
}
