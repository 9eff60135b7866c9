package managed

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// decode returns the body as the origin will read it, up to the limit, and whether there
// is more. What cannot be decoded is refused, or if
// the tenant has overridden that, returned as it is.
func (i *Inspection) decode() (text string, cut bool) {
	r := i.request
	raw := string(r.Body)
	var decoder io.Reader
	err := errors.ErrUnsupported
	switch from := (paced{bytes.NewReader(r.Body), i}); strings.ToLower(strings.Join(i.state().Variables().RequestHeaders().Get("content-encoding"), ",")) {
	case "", "identity":
		return raw, r.Cut
	case "gzip", "x-gzip":
		decoder, err = gzip.NewReader(from)
	case "deflate":
		decoder, err = zlib.NewReader(from)
	}
	var plain strings.Builder
	if err == nil {
		_, err = io.Copy(&plain, io.LimitReader(paced{decoder, i}, int64(i.tuning.BodyLimit)+1))
	}
	switch {
	case plain.Len() > i.tuning.BodyLimit:
		if !r.Cut {
			i.refusesOversize()
		}
		return plain.String()[:i.tuning.BodyLimit], true
	case err == nil, r.Cut && errors.Is(err, io.ErrUnexpectedEOF):
		return plain.String(), r.Cut
	}
	i.refuse(encodingRule, "The body's Content-Encoding cannot be decoded")
	return raw, r.Cut
}
