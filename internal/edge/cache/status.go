package cache

import (
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Result is what the cache did for a request. Zero is nothing.
type Result uint8

// The results.
const (
	// Hit is a fresh response, and Stale one past its lifetime.
	Hit Result = iota + 1
	Stale
	// Rescued is a stored response in place of the origin's failure.
	Rescued
	// Revalidated is a stored response that the origin has vouched for.
	Revalidated
	// Collapsed is the response to another request's fetch.
	Collapsed
	Miss
	// Bypass is a request that the cache never answers.
	Bypass
)

var results = [...]struct {
	name  string
	event int
}{
	Hit: {"hit", board.CacheHits}, Stale: {"stale", board.CacheStaleHits}, Rescued: {"stale", board.CacheStaleHits},
	Revalidated: {"revalidated", board.CacheRevalidations}, Collapsed: {"collapsed", board.CacheCollapsed},
	Miss: {"miss", board.CacheMisses}, Bypass: {"bypass", board.CacheBypasses},
}

// String returns the result's name in logs and metrics.
func (r Result) String() string { return results[r].name }

// Status is a Result with what RFC 9211 says of it.
type Status struct {
	Result Result
	// forwarded is why the origin was asked, and answer its status, if it gave one.
	forwarded string
	answer    int
	stored    bool
	detail    string
}

var ageName, statusName = []byte("Age"), []byte("Cache-Status")

// append appends this cache's member of Cache-Status, for a response with the status sent.
func (s *Status) append(dst []byte, sent int) []byte {
	switch dst = append(dst, spec.Device...); {
	case s.forwarded != "":
		dst = append(append(dst, "; fwd="...), s.forwarded...)
	case s.Result == Hit || s.Result == Stale:
		dst = append(dst, "; hit"...)
	}
	if s.answer != 0 && s.answer != sent {
		dst = strconv.AppendInt(append(dst, "; fwd-status="...), int64(s.answer), 10)
	}
	if s.stored {
		dst = append(dst, "; stored"...)
	}
	if s.Result == Collapsed {
		dst = append(dst, "; collapsed"...)
	}
	if s.detail != "" {
		dst = append(append(dst, "; detail="...), s.detail...)
	}
	return dst
}

// Field returns the Cache-Status of an answer that the edge makes up.
func (s *Status) Field() message.Field {
	return message.Field{Name: statusName, Value: s.append(nil, 0)}
}

func isStatus(field message.Field) bool { return message.EqualFold(field.Name, "Cache-Status") }

// appendUpstream appends the members of a header's Cache-Status, each with a comma after it.
func appendUpstream(dst []byte, header message.Header) []byte {
	for _, field := range header {
		if isStatus(field) && len(field.Value) > 0 {
			dst = append(append(dst, field.Value...), ", "...)
		}
	}
	return dst
}

// stamp gives a response that comes straight from the origin its Cache-Status.
func (x *Exchange) stamp(response *message.Response) {
	x.text = x.Status.append(appendUpstream(x.text[:0], response.Header), response.Status)
	response.Header = append(slices.DeleteFunc(response.Header, isStatus), message.Field{Name: statusName, Value: slices.Clip(x.text)})
}
