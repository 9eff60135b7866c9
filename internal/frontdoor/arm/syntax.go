package arm

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// expr is a parsed expression: a literal, a call, or a member of another.
type expr struct {
	literal  *Value
	function string // as written
	args     []*expr
	of, key  *expr
}

// isExpression tells "[...]" from plain text and from the escape "[[...]".
func isExpression(text string) bool {
	return strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") && !strings.HasPrefix(text, "[[")
}

func unescape(text string) string {
	if strings.HasPrefix(text, "[[") && strings.HasSuffix(text, "]") {
		return text[1:]
	}
	return text
}

type exprParser struct {
	text, rest string
	pos        Pos
}

// parseExpression parses text for which isExpression holds.
func parseExpression(text string, pos Pos) (*expr, *Error) {
	if len(text) > maxExpression {
		return nil, errorAt(pos, "the expression is longer than %d KiB; move parts of it into variables", maxExpression>>10)
	}
	p := exprParser{text: text[:len(text)-1], rest: text[1 : len(text)-1], pos: pos}
	x, err := p.expression(0)
	if p.space(); err == nil && p.rest != "" {
		err = p.lacks("its end")
	}
	return x, err
}

func (p *exprParser) lacks(what string) *Error {
	at := utf8.RuneCountInString(p.text[:len(p.text)-len(p.rest)]) + 1
	return errorAt(p.pos, "the expression needs %s at character %d; mend it or, if it is plain text, begin it with [[", what, at)
}

func (p *exprParser) space() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

func (p *exprParser) take(token string) (found bool) {
	p.space()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *exprParser) name() string {
	p.space()
	before := p.rest
	p.rest = strings.TrimLeftFunc(before, func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_$-", r)
	})
	return before[:len(before)-len(p.rest)]
}

func (p *exprParser) expression(depth int) (*expr, *Error) {
	x, err := p.primary(depth)
	for ; err == nil; depth++ {
		var key *expr
		switch {
		case depth > maxDepth:
			return nil, p.tooDeep()
		case p.take("."):
			name := p.name()
			if name == "" {
				return nil, p.lacks("the name of a property")
			}
			key = &expr{literal: scalar(String, name, p.pos)}
		case p.take("["):
			if key, err = p.expression(depth + 1); err == nil && !p.take("]") {
				err = p.lacks("]")
			}
		default:
			return x, nil
		}
		x = &expr{of: x, key: key}
	}
	return nil, err
}

func (p *exprParser) tooDeep() *Error {
	return errorAt(p.pos, "the expression is nested more than %d deep; move parts of it into variables", maxDepth)
}

func (p *exprParser) primary(depth int) (*expr, *Error) {
	if depth > maxDepth {
		return nil, p.tooDeep()
	}
	if p.take("'") {
		return p.quoted()
	}
	name := p.name()
	if name == "" {
		return nil, p.lacks("a function, a number or a string in single quotes")
	}
	if n, err := strconv.ParseInt(name, 10, 64); err == nil {
		return &expr{literal: scalar(Number, strconv.FormatInt(n, 10), p.pos)}, nil
	}
	if p.take(".") {
		name = fmt.Sprintf("%s.%s", name, p.name())
	}
	if p.take("(") {
		return p.arguments(&expr{function: name}, depth)
	}
	switch strings.ToLower(name) {
	case "true", "false", "null":
		return &expr{function: name}, nil
	}
	return nil, p.lacks("(")
}

func (p *exprParser) arguments(x *expr, depth int) (*expr, *Error) {
	for !p.take(")") {
		if len(x.args) > 0 && !p.take(",") {
			return nil, p.lacks("a comma or )")
		}
		arg, err := p.expression(depth + 1)
		if err != nil {
			return nil, err
		}
		x.args = append(x.args, arg)
	}
	return x, nil
}

func (p *exprParser) quoted() (*expr, *Error) {
	var text strings.Builder
	for {
		part, rest, closed := strings.Cut(p.rest, "'")
		if p.rest = rest; !closed {
			return nil, p.lacks("a closing '")
		}
		text.WriteString(part)
		if !strings.HasPrefix(rest, "'") {
			return &expr{literal: scalar(String, text.String(), p.pos)}, nil
		}
		text.WriteByte('\'')
		p.rest = rest[1:]
	}
}
