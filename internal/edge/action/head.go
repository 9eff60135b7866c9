package action

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// keptText is the most text that a head keeps between requests.
const keptText = 8 << 10

// head is a message's header as scripts were first shown it. It shares the message's text.
type head struct {
	shown contract.Fields
	// names has that of each line, in lower case.
	names []string
	// text is only appended to.
	text []byte
}

func (h *head) reset() {
	if cap(h.text) > keptText {
		*h = head{}
	}
	*h = head{shown: contract.Fields{List: emptied(h.shown.List)}, names: emptied(h.names), text: h.text[:0]}
}

// line notes the next line of the message, and returns its name.
func (h *head) line(field *message.Field) string {
	mark := len(h.text)
	h.text = append(h.text, field.Name...)
	name := h.text[mark:]
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] = c + 'a' - 'A'
		}
	}
	h.names = append(h.names, contract.View(name))
	return contract.View(name)
}

func (h *head) show(name string, value []byte) {
	h.shown.Add(name, contract.Text(contract.View(value)))
}

func (h *head) showLength(length int64) {
	mark := len(h.text)
	h.text = strconv.AppendInt(h.text, length, 10)
	h.show("content-length", h.text[mark:])
}

// patch makes the message's header, in place, say what now does. The lines of a field that
// scripts have left alone stay byte for byte.
func (h *head) patch(header message.Header, now []sandbox.Pair) message.Header {
	if slices.Equal(h.shown.List, now) {
		return header
	}
	wanted, kept := contract.Fields{List: now}, header[:0]
	for i, name := range h.names {
		if at := h.shown.Find(name); at < 0 || wanted.Has(h.shown.List[at]) {
			kept = append(kept, header[i])
		}
	}
	for _, p := range now {
		if !h.shown.Has(p) && p.Name != "host" {
			kept = appendLine(kept, p.Name, p.Value)
		}
	}
	return kept
}

func appendLine(header message.Header, name, value string) message.Header {
	return append(header, message.NewField(bytesOf(name), bytesOf(value)))
}

// bytesOf shares text's memory. No phase writes into a field's text.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
