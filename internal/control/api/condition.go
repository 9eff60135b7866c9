package api

import (
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control"
)

// Conditional is the headers that make a change depend on the current version.
type Conditional struct {
	IfMatch     string `header:"If-Match" doc:"Change the document only if it has this ETag."`
	IfNoneMatch string `header:"If-None-Match" doc:"With *, create the document but never replace it."`
}

func (c Conditional) condition() control.Condition {
	return func(version uint64) bool {
		return (c.IfMatch == "" || matches(c.IfMatch, version)) && !matches(c.IfNoneMatch, version)
	}
}

func etag(version uint64) string { return `"` + strconv.FormatUint(version, 10) + `"` }

// matches reports whether a list of tags names a version. It accepts a tag whose
// quotes a shell took away, and one that a compressing proxy marked as weak.
func matches(tags string, version uint64) bool {
	if version == 0 {
		return false
	}
	for tag := range strings.SplitSeq(tags, ",") {
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		if tag == "*" || tag == strconv.FormatUint(version, 10) {
			return true
		}
	}
	return false
}
