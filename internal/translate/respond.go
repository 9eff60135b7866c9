package translate

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	maxResponseBody    tenant.Size = 1 << 20
	maxResponseHead    tenant.Size = 32 << 10
	maxResponseHeaders             = 100
	defaultContentType             = "text/plain; charset=utf-8"
)

func (t *translation) respond(path string, respond *tenant.Respond) *fb.RespondT {
	t.report(tenant.OutOfRange(path, respond))
	status := cmp.Or(respond.Status, http.StatusOK)
	out := &fb.RespondT{Status: uint16(status), Headers: t.headers(path+".headers", respond.Headers)}
	switch {
	case respond.Body == "":
	case status == http.StatusNoContent || status == http.StatusResetContent || status == http.StatusNotModified:
		t.fail(path+".body", "a %d response cannot have a body; remove it, or use another status", status)
	case len(respond.Body) > int(maxResponseBody):
		t.fail(path+".body", "the body is over %s; serve it from an origin", maxResponseBody)
	default:
		out.Body = []byte(respond.Body)
		if !slices.ContainsFunc(out.Headers, func(h *fb.HeaderT) bool { return strings.EqualFold(h.Name, "Content-Type") }) {
			out.Headers = append(out.Headers, &fb.HeaderT{Name: "Content-Type", Value: defaultContentType})
		}
	}
	t.grow(len(out.Body))
	for _, header := range out.Headers {
		t.grow(len(header.Name) + len(header.Value))
	}
	return out
}

// headers never quotes a value, which may be a cookie or a token.
func (t *translation) headers(path string, headers map[string]string) []*fb.HeaderT {
	size := 0
	for name, value := range headers {
		size += len(name) + len(value)
	}
	if len(headers) > maxResponseHeaders || size > int(maxResponseHead) {
		t.fail(path, "there are over %d headers, or over %s of them; remove some", maxResponseHeaders, maxResponseHead)
		return nil
	}
	var out []*fb.HeaderT
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		at, lower := tenant.KeyPath(path, name), strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			t.fail(at, "%s is not a header name; use letters, digits and hyphens", tenant.Quote(name))
		case isFraming(lower):
			t.fail(at, "the header %s belongs to the connection, and the edge sets it; remove it", tenant.Quote(name))
		case seen[lower]:
			t.fail(at, "the header %s is set twice (letter case does not count); remove one", tenant.Quote(name))
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			t.fail(at, "the value of %s has a line break or another control character; write it on one line (in YAML, >- joins several)", tenant.Quote(name))
		}
		seen[lower] = true
		out = append(out, &fb.HeaderT{Name: name, Value: strings.Trim(headers[name], " \t")})
	}
	return out
}

func isFraming(lower string) bool {
	switch lower {
	case "content-length", "transfer-encoding", "connection", "keep-alive", "proxy-connection", "upgrade", "te", "trailer":
		return true
	}
	return false
}
