package compress

import (
	"bytes"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

var (
	varyField    = message.NewField([]byte("Vary"), []byte("Accept-Encoding"))
	encodingName = []byte("Content-Encoding")
	weakMark     = []byte("W/")
	// ofTheOriginal are the fields that hold only for the bytes as they were.
	ofTheOriginal = []string{"Accept-Ranges", "Content-MD5", "Content-Digest", "Repr-Digest", "Digest"}
)

// vary tells other caches that the response depends on Accept-Encoding.
func vary(response *message.Response) {
	for item := range response.Header.FindItems("Vary") {
		if string(item) == "*" || message.EqualFold(item, "Accept-Encoding") {
			return
		}
	}
	// On the same line, since many clients read only the first.
	if f := find(response.Header, "Vary"); f != nil && len(f.Value) > 0 {
		f.Value = slices.Concat(f.Value, []byte(", "), varyField.Value)
		return
	}
	response.Header = append(response.Header, varyField)
}

func find(header message.Header, name string) *message.Field {
	for i := range header {
		if message.EqualFold(header[i].Name, name) {
			return &header[i]
		}
	}
	return nil
}

// weakTag returns the response's entity tag as a compressed body has it, in room if it
// fits, or nil. A weak tag still validates, but lets no range be joined to other bytes.
func weakTag(room []byte, response *message.Response) []byte {
	tag := response.Header.Find("ETag")
	if len(tag) == 0 || bytes.HasPrefix(tag, weakMark) {
		return tag
	}
	return append(append(room[:0], weakMark...), tag...)
}

func setTag(response *message.Response, tag []byte) {
	if f := find(response.Header, "ETag"); f != nil {
		f.Value = tag
	}
}

// holds reports whether the client says that it has the body with just this tag.
func holds(request *message.Request, tag []byte) bool {
	for item := range request.Header.FindItems("If-None-Match") {
		if len(tag) > 0 && bytes.Equal(item, tag) {
			return true
		}
	}
	return false
}

func dropOriginal(header message.Header) message.Header {
	return slices.DeleteFunc(header, func(f message.Field) bool {
		return slices.ContainsFunc(ofTheOriginal, func(name string) bool { return message.EqualFold(f.Name, name) })
	})
}
