package purge

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// MaxTags is how many of a response's tags are told apart. One that has more is purged
// with any tag.
const MaxTags = 1000

const tagSize = 8

// Tags are a response's tags, in a form that may be stored: 8 bytes for each.
type Tags []byte

// AppendTags appends the tags in an origin's Cache-Tag fields, which commas separate, and
// its Surrogate-Key fields, which spaces do. Letter case is ignored.
func AppendTags(tags Tags, header message.Header) Tags {
	count := 0
	for i := range header {
		var separates func(rune) bool
		switch name := header[i].Name; {
		case bytes.EqualFold(name, []byte("Cache-Tag")):
			separates = func(c rune) bool { return c == ',' }
		case bytes.EqualFold(name, []byte("Surrogate-Key")):
			separates = func(c rune) bool { return c == ' ' || c == '\t' }
		default:
			continue
		}
		for tag := range bytes.FieldsFuncSeq(header[i].Value, separates) {
			if tag = bytes.Trim(tag, " \t"); len(tag) == 0 {
				continue
			}
			if count++; count > MaxTags {
				return le.AppendUint64(tags, uint64(anyTag))
			}
			tags = le.AppendUint64(tags, uint64(hash(tagKey, tag)))
		}
	}
	return tags
}
