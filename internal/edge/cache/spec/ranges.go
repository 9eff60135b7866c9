package spec

import (
	"bytes"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Span is the bytes from First up to, but without, End.
type Span struct{ First, End int64 }

// Open is the End of a Span that runs to the end of a body of unknown length.
const Open = huge + 1

// Length returns the number of bytes.
func (s Span) Length() int64 { return s.End - s.First }

// Range is what a request asks for: a Span, or with Suffix the last End bytes.
type Range struct {
	Span
	Suffix bool
}

func readRange(value []byte) (Range, bool) {
	const unit = "bytes="
	if !message.HasPrefixFold(value, unit) {
		return Range{}, false
	}
	from, to, dashed := bytes.Cut(message.TrimSpace(value[len(unit):]), []byte("-"))
	first, hasFirst := readNumber(from)
	last, hasLast := readNumber(to)
	switch {
	case !dashed:
		return Range{}, false
	case len(from) == 0:
		return Range{Span: Span{End: last}, Suffix: true}, hasLast
	case len(to) == 0:
		return Range{Span: Span{first, Open}}, hasFirst
	}
	return Range{Span: Span{first, last + 1}}, hasFirst && hasLast && first <= last
}

// Within returns the part of a body of this length that r selects, and false if that is none.
func (r Range) Within(length int64) (Span, bool) {
	s := Span{r.First, min(r.End, length)}
	if r.Suffix {
		s = Span{max(length-r.End, 0), length}
	}
	return s, s.First < s.End
}

// Append appends r as the value of a Range.
func (r Range) Append(dst []byte) []byte {
	if dst = append(dst, "bytes="...); r.Suffix {
		return strconv.AppendInt(append(dst, '-'), r.End, 10)
	}
	if dst = append(strconv.AppendInt(dst, r.First, 10), '-'); r.End < Open {
		dst = strconv.AppendInt(dst, r.End-1, 10)
	}
	return dst
}

// AppendContentRange appends the value of a Content-Range. An empty span gives that of a 416.
func AppendContentRange(dst []byte, s Span, length int64) []byte {
	if dst = append(dst, "bytes "...); s.First < s.End {
		dst = strconv.AppendInt(append(strconv.AppendInt(dst, s.First, 10), '-'), s.End-1, 10)
	} else {
		dst = append(dst, '*')
	}
	return strconv.AppendInt(append(dst, '/'), length, 10)
}

// Answers returns the span that a 206 holds and the length of the whole body. It reports
// false unless the response is, by all that it says, exactly what r asked for.
func (r Range) Answers(response *message.Response) (s Span, length int64, ok bool) {
	const unit = "bytes "
	value := response.Header.Find("Content-Range")
	if !message.HasPrefixFold(value, unit) {
		return Span{}, 0, false
	}
	part, total, _ := bytes.Cut(value[len(unit):], []byte("/"))
	from, to, _ := bytes.Cut(part, []byte("-"))
	first, hasFirst := readNumber(from)
	last, hasLast := readNumber(to)
	length, hasLength := readNumber(total)
	s, ok = r.Within(length)
	return s, length, ok && hasFirst && hasLast && hasLength && length < huge && s == Span{first, last + 1} &&
		(response.Length == message.UnknownLength || response.Length == s.Length())
}
