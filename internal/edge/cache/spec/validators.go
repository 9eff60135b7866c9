package spec

import (
	"bytes"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Validators tell versions of a response apart. Each is nil where there is none.
type Validators struct {
	ETag, LastModified []byte
	// date is the response's, and modified is LastModified, or else date. Both are Unix seconds.
	date, modified int64
}

func readValidators(header message.Header, received time.Time) (v Validators) {
	var ok bool
	if v.date, ok = readDate(header.Get(message.Date)); !ok {
		v.date = received.Unix()
	}
	if tag := header.Find("ETag"); len(tag) > 0 {
		v.ETag = tag
	}
	v.LastModified = header.Find("Last-Modified")
	if v.modified, ok = readDate(v.LastModified); !ok {
		v.LastModified, v.modified = nil, v.date
	}
	return v
}

func weak(tag []byte) bool { return message.HasPrefixFold(tag, "W/") }

func opaque(tag []byte) []byte {
	if weak(tag) {
		return tag[2:]
	}
	return tag
}

// Strong returns the validator that changes with every byte of the body, or nil. Parts of
// a body may be joined only under one.
func (v *Validators) Strong() []byte {
	switch {
	case v.ETag != nil && !weak(v.ETag):
		return v.ETag
	case v.ETag == nil && v.modified < v.date:
		return v.LastModified
	}
	return nil
}

// Same reports whether two responses claim to be one version.
func (v *Validators) Same(other *Validators) bool {
	return bytes.Equal(v.ETag, other.ETag) && (v.ETag != nil && !weak(v.ETag) || bytes.Equal(v.LastModified, other.LastModified))
}

// Conditional reports whether the request could be answered with a 304.
func (a *Ask) Conditional() bool { return a.noneMatch || a.modifiedSince != nil }

// NotModified reports whether the client already has this version.
func (a *Ask) NotModified(v *Validators) bool {
	if a.noneMatch {
		return a.hasTag(v.ETag)
	}
	if a.modifiedSince == nil {
		return false
	}
	if v.LastModified != nil && bytes.Equal(a.modifiedSince, v.LastModified) {
		return true
	}
	since, ok := readDate(a.modifiedSince)
	return ok && v.modified <= since
}

func (a *Ask) hasTag(tag []byte) bool {
	for _, field := range a.header {
		if !message.EqualFold(field.Name, "If-None-Match") {
			continue
		}
		for item := range items(field.Value) {
			if string(item) == "*" || tag != nil && bytes.Equal(opaque(item), opaque(tag)) {
				return true
			}
		}
	}
	return false
}

// RangeApplies reports whether the request's range is meant for this version.
func (a *Ask) RangeApplies(v *Validators) bool {
	switch {
	case !a.Ranged || a.ifRange == nil:
		return a.Ranged
	case bytes.Equal(a.ifRange, v.ETag) && v.ETag != nil:
		return !weak(v.ETag)
	}
	return v.modified < v.date && bytes.Equal(a.ifRange, v.LastModified)
}

// Update returns the header of a stored response that a 304 has validated. The fields
// that describe the stored bytes stay.
func Update(stored, news message.Header) message.Header {
	replaced := map[string]bool{"age": true, "date": true}
	news = slices.DeleteFunc(slices.Clone(news), func(field message.Field) bool {
		switch name := string(appendLower(nil, field.Name)); name {
		case "content-encoding", "content-range", "content-md5", "content-digest", "etag":
			return true
		default:
			replaced[name] = true
			return false
		}
	})
	kept := slices.DeleteFunc(slices.Clone(stored), func(field message.Field) bool { return replaced[string(appendLower(nil, field.Name))] })
	return append(kept, news...)
}
