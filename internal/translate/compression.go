package translate

import (
	"cmp"
	"mime"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	maxMediaTypes        = 256
	maxMediaType         = 255
	defaultMinCompressed = 1 << 10
	defaultMaxCompressed = 64 << 20
)

var codings = []string{"zstd", "br", "gzip"}

// compression returns nil where it is off.
func (t *translation) compression(path string, c *tenant.Compression) *fb.CompressionT {
	if c == nil {
		return nil
	}
	out := &fb.CompressionT{
		Codings: t.codings(path+".encodings", c.Encodings), Types: t.mediaTypes(path+".types", c.Types),
		MinSize: defaultMinCompressed, MaxSize: cmp.Or(int64(c.MaxSize), defaultMaxCompressed),
	}
	if c.MinSize != nil {
		out.MinSize = int64(*c.MinSize)
	} else {
		out.MinSize = min(out.MinSize, out.MaxSize)
	}
	if out.MinSize < 0 || out.MinSize > out.MaxSize {
		t.fail(path, "no body is between min_size %s and max_size %s; lower the first or raise the second", tenant.Size(out.MinSize), tenant.Size(out.MaxSize))
	}
	if c.Enabled != nil && !*c.Enabled {
		return nil
	}
	t.grow(16 * len(out.Codings))
	return out
}

func (t *translation) codings(path string, names []string) (out []string) {
	if names == nil {
		return codings
	}
	if len(names) == 0 {
		t.fail(path, `the list of encodings is empty; leave it out for all of them, or write "compress: false"`)
	}
	for i, name := range names {
		coding := strings.Replace(strings.ToLower(name), "brotli", "br", 1)
		if !slices.Contains(codings, coding) {
			t.fail(tenant.IndexPath(path, i), "there is no encoding %s; %s", tenant.Quote(name), suggest(name, codings))
		} else if !slices.Contains(out, coding) {
			out = append(out, coding)
		}
	}
	return out
}

func (t *translation) mediaTypes(path string, types []string) (out []string) {
	if types != nil && (len(types) == 0 || len(types) > maxMediaTypes) {
		t.fail(path, "there are %d media types; list 1 to %d, or leave the field out for the usual ones", len(types), maxMediaTypes)
		return nil
	}
	for i, written := range types {
		pattern := strings.Replace(strings.ToLower(written), "*/*", "*", 1)
		if !validMediaPattern(pattern) {
			t.fail(tenant.IndexPath(path, i), `%s is not a media type; write one such as text/css, "text/*" or "*+json", with no parameters`, tenant.Quote(written))
		}
		out = append(out, pattern)
		t.size += len(pattern) + 16
	}
	return out
}

func validMediaPattern(pattern string) bool {
	example := pattern
	if rest, ok := strings.CutPrefix(pattern, "*"); ok {
		example = "a/b" + rest
	} else if rest, ok := strings.CutSuffix(pattern, "*"); ok {
		example = rest + "b"
	}
	parsed, _, err := mime.ParseMediaType(example)
	return err == nil && parsed == example && strings.Contains(example, "/") && !strings.Contains(example, "*") && len(pattern) <= maxMediaType
}
