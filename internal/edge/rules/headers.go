package rules

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

const (
	// MaxAdded bounds what rules write into one head. Each change counts changeSize
	// besides its name and value, which bounds their number too.
	MaxAdded   = 64 << 10
	changeSize = 32
)

// HeaderChange is one action on a header.
type HeaderChange struct {
	Verb fb.HeaderVerb
	// Field has the name, and the value if that has no variables.
	Field message.Field
	text  *match.Text
	// loose makes an underscore in a name match a hyphen, as CGI and its heirs would.
	loose bool
	// attributes says that the value is attributes for each cookie that is set.
	attributes bool
}

func (l *loader) headerChanges(count int, at func(*fb.HeaderChange, int) bool, request bool) []HeaderChange {
	if count == 0 {
		return nil
	}
	changes := make([]HeaderChange, count)
	for i := range changes {
		var source fb.HeaderChange
		at(&source, i)
		c, place := HeaderChange{Verb: source.Verb(), Field: message.NewField(source.Name(), nil), loose: request && source.Verb() != fb.HeaderVerbAppend}, match.InHeader
		if c.Field.Known == message.Host {
			place = match.InHost
		}
		if c.text = l.text(source.Value(), place); c.text != nil {
			if value, constant := c.text.Constant(); constant {
				c.Field.Value, c.text = value, nil
			}
		}
		// Cookies cannot share a line.
		if c.Verb == fb.HeaderVerbAppend && message.EqualFold(c.Field.Name, "Set-Cookie") {
			if c.attributes = message.HasPrefixFold(message.TrimSpace(source.Value()), ";"); !c.attributes {
				c.Verb = fb.HeaderVerbAdd
			}
		}
		changes[i] = c
		l.size += partSize / 2
	}
	return changes
}

// UsesResponse reports whether the value depends on the response.
func (c *HeaderChange) UsesResponse() bool { return c.text.UsesResponse() }

// AppendValue appends the change's own value.
func (c *HeaderChange) AppendValue(dst []byte, s *match.Subject) []byte {
	if c.text == nil {
		return append(dst, c.Field.Value...)
	}
	return c.text.Append(dst, s)
}

func (c *HeaderChange) names(field *message.Field) bool {
	if len(field.Name) != len(c.Field.Name) {
		return false
	}
	for i, ours := range c.Field.Name {
		if theirs := field.Name[i]; theirs != ours && c.fold(theirs) != c.fold(ours) {
			return false
		}
	}
	return true
}

func (c *HeaderChange) fold(b byte) byte {
	switch {
	case 'A' <= b && b <= 'Z':
		return b + 'a' - 'A'
	case b == '_' && c.loose:
		return '-'
	}
	return b
}

// Editor changes one head. It rearranges Header in place, and writes into no field's text.
type Editor struct {
	Header message.Header
	// Text is where new values go. It is only appended to.
	Text []byte
	// Host is what a change has set it to, or nil.
	Host []byte
	// DroppedVia says that a change has replaced or deleted Via.
	DroppedVia bool

	added int
}

// Apply makes the changes in order. It reports false, and stops, once all that it has
// been given come to over MaxAdded.
func (e *Editor) Apply(changes []HeaderChange, s *match.Subject) bool {
	for i := range changes {
		c := &changes[i]
		switch e.added += changeSize + len(c.Field.Name); {
		case c.Field.Known == message.Host:
			if e.Host = e.value(c, s); len(e.Host) == 0 {
				e.Host = s.Authority
			}
		case c.Verb == fb.HeaderVerbAppend:
			e.extend(c, s)
		case c.Verb == fb.HeaderVerbAdd:
			e.add(c, s)
		default:
			e.DroppedVia = e.DroppedVia || c.Field.Known == message.Via
			if e.remove(c); c.Verb == fb.HeaderVerbSet {
				e.add(c, s)
			}
		}
		if e.added > MaxAdded {
			return false
		}
	}
	return true
}

// Finish returns the header, with no space around any value: HTTP/2 allows none.
func (e *Editor) Finish() message.Header {
	for i := range e.Header {
		e.Header[i].Value = message.TrimSpace(e.Header[i].Value)
	}
	return e.Header
}

func (e *Editor) value(c *HeaderChange, s *match.Subject) []byte {
	value := c.Field.Value
	if c.text != nil {
		mark := len(e.Text)
		e.Text = c.text.Append(e.Text, s)
		value = e.Text[mark:]
	}
	e.added += len(value)
	return value
}

func (e *Editor) add(c *HeaderChange, s *match.Subject) {
	e.Header = append(e.Header, message.Field{Name: c.Field.Name, Value: e.value(c, s), Known: c.Field.Known})
}

func (e *Editor) remove(c *HeaderChange) {
	for i := len(e.Header) - 1; i >= 0; i-- {
		if c.names(&e.Header[i]) {
			e.Header = slices.Delete(e.Header, i, i+1)
		}
	}
}

// extend appends to the header's last line, or for attributes to every line.
func (e *Editor) extend(c *HeaderChange, s *match.Subject) {
	for i := len(e.Header) - 1; i >= 0 && e.added <= MaxAdded; i-- {
		field := &e.Header[i]
		if !c.names(field) {
			continue
		}
		before, start := len(e.Text), len(e.Text)-len(field.Value)
		if len(field.Value) == 0 || start < 0 || &e.Text[start] != &field.Value[0] { // else it grows where it is
			start, e.Text = before, append(e.Text, field.Value...)
		}
		e.Text = c.AppendValue(e.Text, s)
		field.Value = e.Text[start:]
		if e.added += len(e.Text) - before; !c.attributes {
			return
		}
	}
	if !c.attributes {
		e.add(c, s)
	}
}
