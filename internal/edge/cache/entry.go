package cache

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/purge"
)

// name is random, and never given out twice.
type name [16]byte

func newName() (n name) {
	_, _ = rand.Read(n[:]) // it never fails
	return n
}

// record is a stored response but for its body: the meta of its item.
type record struct {
	status              int
	reason              []byte
	header              message.Header
	requested, received time.Time
	mark                purge.Mark
	// variant is what a request must come to, to select the response.
	variant []byte
	// body names its bytes, and so its chunks. family names the other variants of its URL.
	body, family name
	// length may be message.UnknownLength.
	length int64
	// split means that every chunk is an item apart. Otherwise the first is the item's own body.
	split bool
	// sealed means that all of a body which cannot be fetched in parts was stored.
	sealed bool
}

// entry is a record with all that is worked out from it. It does not change.
type entry struct {
	record
	spec.Terms
	vary spec.Vary
	// served is header less Age and Cache-Status, and upstream is the latter's members.
	served   message.Header
	upstream []byte
	tags     purge.Tags
	stamp    purge.Stamp
}

// joinable reports whether parts of the body can be fetched apart.
func (e *entry) joinable() bool { return e.status == 200 && e.length >= 0 && e.Strong() != nil }

// sameAs reports whether two entries, or nils, are one storing of one response.
func (e *entry) sameAs(other *entry) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.body == other.body && e.received.Equal(other.received)
}

// format starts a record. A release takes one in another format for none.
const format = 1

const (
	splitFlag = 1 << iota
	sealedFlag
)

// ownField reports whether the cache writes this field afresh for each response.
func ownField(field message.Field) bool {
	return message.EqualFold(field.Name, "Age") || message.EqualFold(field.Name, "Cache-Status")
}

func appendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func (r *record) encode() []byte {
	size, flags := 128+len(r.reason)+len(r.variant), int64(0)
	for _, field := range r.header {
		size += len(field.Name) + len(field.Value) + 4
	}
	if r.split {
		flags |= splitFlag
	}
	if r.sealed {
		flags |= sealedFlag
	}
	meta := make([]byte, 0, size)
	for _, number := range [...]int64{format, flags, int64(r.status), r.length, r.requested.UnixNano(), r.received.UnixNano(), int64(r.mark), int64(len(r.header))} {
		meta = binary.AppendVarint(meta, number)
	}
	for _, text := range [...][]byte{r.body[:], r.family[:], r.variant, r.reason} {
		meta = appendText(meta, text)
	}
	for _, last := range [...]bool{false, true} {
		for _, field := range r.header {
			if ownField(field) == last {
				meta = appendText(appendText(meta, field.Name), field.Value)
			}
		}
	}
	return meta
}

type decoder struct {
	rest   []byte
	broken bool
}

func (d *decoder) number() int64 {
	number, size := binary.Varint(d.rest)
	d.rest, d.broken = d.rest[max(size, 0):], d.broken || size <= 0
	return number
}

// text has no room to grow, so that appending to it harms nothing.
func (d *decoder) text() (text []byte) {
	length := d.number()
	if length < 0 || length > int64(len(d.rest)) {
		length, d.broken = 0, true
	}
	text, d.rest = d.rest[:length:length], d.rest[length:]
	return text
}

// decode returns nil for anything but a record. The entry refers to meta.
func decode(meta []byte) *entry {
	d, e := decoder{rest: meta}, new(entry)
	if d.number() != format {
		return nil
	}
	flags := d.number()
	e.split, e.sealed, e.status, e.length = flags&splitFlag != 0, flags&sealedFlag != 0, int(d.number()), d.number()
	e.requested, e.received, e.mark = time.Unix(0, d.number()), time.Unix(0, d.number()), purge.Mark(d.number())
	fields := d.number()
	copy(e.body[:], d.text())
	copy(e.family[:], d.text())
	if e.variant, e.reason = d.text(), d.text(); fields < 0 || fields > int64(len(d.rest)) {
		return nil
	}
	e.header = make(message.Header, fields)
	for i := range e.header {
		e.header[i] = message.NewField(d.text(), d.text())
	}
	if d.broken || e.status < 200 || e.status > 999 || e.length < message.UnknownLength {
		return nil
	}
	e.derive()
	return e
}

func (e *entry) derive() {
	e.Terms = spec.Judge(e.status, e.header, e.requested, e.received)
	e.vary, _ = spec.ReadVary(e.header)
	e.tags, e.served = purge.AppendTags(nil, e.header), e.header
	e.stamp.Set(e.mark)
	if first := slices.IndexFunc(e.header, ownField); first >= 0 {
		e.served, e.upstream = e.header[:first], appendUpstream(nil, e.header[first:])
	}
}
