package translate

import (
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	maxHeaderName              = 256
	maxHeaderValue tenant.Size = 16 << 10
)

// headerChange never quotes a value, which may be a token.
func (t *translation) headerChange(path string, change *tenant.HeaderChange, request bool) *fb.HeaderChangeT {
	out, verbs, at := &fb.HeaderChangeT{}, 0, path
	for verb, name := range [...]string{
		fb.HeaderVerbSet: change.Set, fb.HeaderVerbAppend: change.Append, fb.HeaderVerbAdd: change.Add, fb.HeaderVerbDelete: change.Delete,
	} {
		if name != "" {
			out.Verb, out.Name, verbs = fb.HeaderVerb(verb), name, verbs+1
			at = path + "." + strings.ToLower(out.Verb.String())
		}
	}
	if verbs != 1 {
		t.fail(path, "a header change names one header, in one of set, append, add and delete; write it as in {set: X-Name, value: text}, with one action for each header")
		return out
	}
	lower, place := strings.ToLower(out.Name), match.InHeader
	switch {
	case !httpguts.ValidHeaderFieldName(out.Name) || len(out.Name) > maxHeaderName:
		t.fail(at, "%s is not a header name; use up to %d letters, digits and hyphens", tenant.Quote(out.Name), maxHeaderName)
	case endsAtThisHop(strings.ReplaceAll(lower, "_", "-")):
		t.fail(at, "the header %s belongs to the connection, and the edge sets it; remove the action", tenant.Quote(out.Name))
	case request && strings.ReplaceAll(lower, "_", "-") == "cdn-loop":
		t.fail(at, "CDN-Loop keeps requests from going round for ever, so no rule may change it; remove the action")
	case lower == "host" && (!request || out.Verb != fb.HeaderVerbSet):
		t.fail(at, `Host can only be set, and only in a request; write "request_header: {set: Host, value: NAME}"`)
	case lower == "host":
		place = match.InHost
	}
	switch deletes := out.Verb == fb.HeaderVerbDelete; {
	case deletes && change.Value != nil && *change.Value != "":
		t.fail(path+".value", `a header that is deleted has no value; remove "value"`)
	case deletes:
	case change.Value == nil:
		t.fail(path, `the header %s has no value; add "value", or use "delete"`, tenant.Quote(out.Name))
	case len(*change.Value) > int(maxHeaderValue):
		t.fail(path+".value", "the value is over %s; shorten it", maxHeaderValue)
	default:
		out.Value = *change.Value
		t.ruleText(path+".value", out.Value, place, !request)
	}
	t.grow(len(out.Name))
	return out
}

func endsAtThisHop(lower string) bool {
	switch lower {
	case "expect", "http2-settings", "proxy-authorization", "proxy-authenticate":
		return true
	}
	return isFraming(lower)
}

// ruleText checks an action's text.
func (t *translation) ruleText(path, source string, place match.Place, inResponse bool) {
	t.size += len(source) + 8
	if t.text(path, source, place).UsesResponse() && !inResponse {
		t.fail(path, "there is no response yet, so its headers cannot be used here; use them only in a response_header")
	}
}
