package match

import "encoding/binary"

// literal is text with its first and last eight bytes as numbers. Those settle most
// comparisons with no call.
type literal struct {
	text string
	// In shorter text, head has the bytes at its low end, and tail at its high end.
	head, tail uint64
}

const wordSize = 8

func newLiteral(text string) literal {
	if last := len(text) - wordSize; last >= 0 {
		return literal{text, binary.LittleEndian.Uint64(bytesOf(text)), binary.LittleEndian.Uint64(bytesOf(text[last:]))}
	}
	var head uint64
	for i := len(text) - 1; i >= 0; i-- {
		head = head<<8 | uint64(text[i])
	}
	return literal{text, head, head << spareBits(text)}
}

// spareBits are those of a word that text does not fill.
func spareBits(text string) uint { return uint(max(wordSize-len(text), 0)) * 8 }

func (l *literal) equals(other *literal) bool {
	return l.head == other.head && l.tail == other.tail && len(l.text) == len(other.text) && (len(l.text) <= 2*wordSize || l.text == other.text)
}

func (l *literal) beginsWith(prefix *literal) bool {
	size := len(prefix.text)
	return (l.head^prefix.head)<<spareBits(prefix.text) == 0 && len(l.text) >= size && (size <= wordSize || l.text[:size] == prefix.text)
}

func (l *literal) endsWith(suffix *literal) bool {
	rest := len(l.text) - len(suffix.text)
	return (l.tail^suffix.tail)>>spareBits(suffix.text) == 0 && rest >= 0 && (len(suffix.text) <= wordSize || l.text[rest:] == suffix.text)
}
