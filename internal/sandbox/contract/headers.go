package contract

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// head judges the headers that a script has returned for one message.
type head struct {
	// field names them in messages.
	field   string
	request bool
	given   Fields
	// written and count are the size and number of what is new.
	written, count int
}

func judgeRequestHeaders(given, returned []sandbox.Pair) ([]sandbox.Pair, *sandbox.Failure) {
	h := head{field: "request.headers", request: true, given: Fields{List: given}}
	headers, _, failure := h.judge(returned)
	if failure != nil {
		return nil, failure
	}
	return h.withoutTwins(headers), nil
}

func judgeResponseHeaders(given, returned *sandbox.Event) (headers []sandbox.Pair, cookies []string, failure *sandbox.Failure) {
	h := head{field: "response.headers", given: Fields{List: given.ResponseHeaders}}
	if headers, cookies, failure = h.judge(returned.ResponseHeaders); failure != nil {
		return nil, nil, failure
	}
	if len(cookies) == 0 && slices.Equal(given.Cookies, returned.Cookies) {
		return headers, given.Cookies, nil
	}
	cookies = slices.Concat(returned.Cookies, cookies)
	old := make(map[string]bool, len(given.Cookies))
	for _, cookie := range given.Cookies {
		old[cookie] = true
	}
	for i, cookie := range cookies {
		if old[cookie] {
			delete(old, cookie) // a copy counts as written
			continue
		}
		if hasControl(cookie, true) {
			return nil, nil, refuse("response.set_cookie_headers[%d] holds a line break or another control character", i)
		}
		if failure = h.write("set-cookie", cookie); failure != nil {
			return nil, nil, failure
		}
		cookies[i] = tidy(cookie)
	}
	return headers, slices.DeleteFunc(cookies, func(cookie string) bool { return cookie == "" }), nil
}

// judge returns the headers in normal form, and apart from them a response's cookies.
func (h *head) judge(returned []sandbox.Pair) (headers []sandbox.Pair, cookies []string, failure *sandbox.Failure) {
	if slices.Equal(h.given.List, returned) {
		return h.given.List, nil, nil
	}
	out := Fields{List: make([]sandbox.Pair, 0, len(returned))}
	for i, p := range returned {
		if len(p.Name) > maxName && h.given.Find(p.Name) < 0 || !httpguts.ValidHeaderFieldName(p.Name) {
			return nil, nil, refuse("%s has the name %q; use up to %d letters, digits and hyphens", h.field, sandbox.Cut(p.Name, 64), maxName)
		}
		switch name := strings.ToLower(p.Name); {
		case name == "set-cookie" && !h.request:
			cookies = append(cookies, p.Value)
		case i > 0 && p.Name == returned[i-1].Name: // the next item of an array
			out.Add(name, p.Value)
		default: // of two spellings, the later was assigned last
			out.Set(name, p.Value)
		}
	}
	for i := range out.List {
		if failure = h.check(&out.List[i]); failure != nil {
			return nil, nil, failure
		}
	}
	// A script that keeps only the headers it knows has not asked for these to go.
	for _, p := range h.given.List {
		if (p.Name == "host" || h.restricted(p.Name)) && out.Find(p.Name) < 0 {
			out.Set(p.Name, p.Value)
		}
	}
	return out.List, cookies, nil
}

func (h *head) check(p *sandbox.Pair) *sandbox.Failure {
	switch {
	case h.given.Has(*p):
		return nil
	case h.restricted(p.Name):
		return refuse("%s[%q] is the edge's to set; leave it alone", h.field, p.Name)
	case hasControl(p.Value, true):
		return refuse("%s[%q] holds a line break or another control character", h.field, p.Name)
	}
	if p.Value = tidy(p.Value); p.Name == "host" && !validHost(p.Value) {
		return refuse("%s[%q] must be a host name or an address, with or without a port", h.field, p.Name)
	}
	return h.write(p.Name, p.Value)
}

func (h *head) write(name, value string) *sandbox.Failure {
	if h.written, h.count = h.written+len(name)+len(value), h.count+1; h.written > MaxWritten || h.count > MaxWrittenFields {
		return refuse("%s has too much that is new; write up to %d headers, of %d KiB in all", h.field, MaxWrittenFields, MaxWritten>>10)
	}
	return nil
}

// restricted reports whether a header is one that no rule may change either.
func (h *head) restricted(name string) bool {
	switch hyphenated(name) {
	case "content-length", "transfer-encoding", "connection", "keep-alive", "proxy-connection", "upgrade", "te", "trailer",
		"expect", "http2-settings", "proxy-authorization", "proxy-authenticate":
		return true
	case "cdn-loop", "x-edge-id":
		return h.request
	case "host":
		return !h.request
	}
	return false
}

// hyphenated returns a lower-case name as those servers read it that take any punctuation for a hyphen.
func hyphenated(name string) string {
	var plain []byte
	for i := range len(name) {
		if c := name[i]; c != '-' && (c < 'a' || c > 'z') && (c < '0' || c > '9') {
			if plain == nil {
				plain = []byte(name)
			}
			plain[i] = '-'
		}
	}
	if plain == nil {
		return name
	}
	return string(plain)
}

// withoutTwins drops a client's x_user or x.user where there is, or was, an x-user. CGI and its
// heirs read them as one, so it could pass for what the script vouches for.
func (h *head) withoutTwins(headers []sandbox.Pair) []sandbox.Pair {
	now := Fields{List: headers}
	twin := func(p sandbox.Pair) bool {
		plain := hyphenated(p.Name)
		return plain != p.Name && h.given.Has(p) && (now.Find(plain) >= 0 || h.given.Find(plain) >= 0)
	}
	if !slices.ContainsFunc(headers, twin) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), twin)
}

func validHost(authority string) bool {
	const longest = 253 + len(":65535")
	return authority != "" && len(authority) <= longest && httpguts.ValidHostHeader(authority) && !strings.ContainsAny(authority, "!$%&'()*+,;=~")
}
