// Package compress compresses responses on their way to the client.
//
// Compression is never needed for a right answer, so whatever stands in its way leaves
// the response as it was. Only whole representations are compressed: a range is always
// one of the origin's bytes.
package compress

import (
	"bytes"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// usualTypes has patterns as a Policy does, the commonest first.
var usualTypes = []string{
	"text/*", "application/json", "application/javascript", "*+xml", "*+json", "application/xml", "application/wasm",
	"application/x-javascript", "application/ecmascript", "application/x-ndjson", "application/jsonl", "application/yaml",
	"application/x-yaml", "application/toml", "application/graphql", "application/rtf", "application/xml+rss",
	"application/x-mpegurl", "application/vnd.apple.mpegurl", "application/x-httpd-cgi", "application/x-perl",
	"application/pkcs7-mime", "image/bmp", "image/x-icon", "image/vnd.microsoft.icon",
	"font/ttf", "font/otf", "font/eot", "font/opentype", "font/sfnt", "application/vnd.ms-fontobject",
	"application/eot", "application/font", "application/font-sfnt", "application/opentype", "application/otf",
	"application/truetype", "application/ttf", "application/x-font-opentype", "application/x-font-truetype",
	"application/x-font-ttf", "application/x-opentype", "application/x-otf", "application/x-ttf",
}

// eventStream is compressed only where it is named in full: it would hold an encoder for hours.
const eventStream = "text/event-stream"

// Policy is a route's or a rule's settings, loaded. It does not change.
type Policy struct {
	codings          []Coding
	types            []string
	minSize, maxSize int64
}

// NewPolicy returns nil for nil.
func NewPolicy(settings *fb.Compression) (*Policy, error) {
	if settings == nil {
		return nil, nil //nolint:nilnil // off
	}
	s := settings.UnPack()
	p := &Policy{types: s.Types, minSize: max(s.MinSize, 1), maxSize: s.MaxSize}
	if len(p.types) == 0 {
		p.types = usualTypes
	}
	for _, name := range s.Codings {
		if coding := slices.IndexFunc(codingNames[:], func(known []byte) bool { return string(known) == name }); coding > 0 {
			p.codings = append(p.codings, Coding(coding))
		}
	}
	return p, nil
}

// Encodings returns the names of those on offer, most preferred first.
func (p *Policy) Encodings() []string {
	names := make([]string, len(p.codings))
	for i, coding := range p.codings {
		names[i] = coding.String()
	}
	return names
}

// covers reports whether some client would get this response, or the whole that it is a
// range of, compressed.
func (p *Policy) covers(response *message.Response) bool {
	sized := response.Length == message.UnknownLength || response.Status == 206 || p.minSize <= response.Length && response.Length <= p.maxSize
	return sized && response.Status != 204 && response.Status != 205 &&
		p.hasType(response.Header.Get(message.ContentType)) && !response.Header.IsGRPC() &&
		response.Header.Find("Content-Encoding") == nil && !response.Header.Has(message.CacheControl, "no-transform")
}

func (p *Policy) hasType(contentType []byte) bool {
	name, _, _ := bytes.Cut(contentType, []byte(";"))
	if name = message.TrimSpace(name); message.EqualFold(name, eventStream) {
		return slices.Contains(p.types, eventStream)
	}
	return slices.ContainsFunc(p.types, func(pattern string) bool {
		if suffix, ok := strings.CutPrefix(pattern, "*"); ok {
			return message.EqualFold(name[max(len(name)-len(suffix), 0):], suffix)
		}
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
			return message.HasPrefixFold(name, prefix)
		}
		return message.EqualFold(name, pattern)
	})
}
