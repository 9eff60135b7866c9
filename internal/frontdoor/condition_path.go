package frontdoor

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// pathValue allows for the leading slash, which Front Door's path lacks and its values may have.
func pathValue(operator, value string) string {
	switch {
	case operator == "RegEx":
		return atStart(value, func(slashed bool) string {
			if slashed {
				return "^"
			}
			return "^/"
		})
	case operator != "Contains" && operator != "EndsWith":
		return rooted(value)
	case value == "/":
		return value
	}
	return strings.TrimPrefix(value, "/")
}

// anchors finds each ^ with a slash that follows it, and the escapes and classes in which a ^ is none.
var anchors = lazy.Regexp(`\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\^(?:(?:\((?:\?:)?)*\\?/)?`)

// atStart replaces each ^ of a regexp, by whether a slash follows it.
func atStart(source string, anchor func(slashed bool) string) string {
	return anchors().ReplaceAllStringFunc(source, func(found string) string {
		if rest, ok := strings.CutPrefix(found, "^"); ok {
			return anchor(rest != "") + rest
		}
		return found
	})
}

// relativeURLs rewrites values such as /admin, with which no whole URL starts,
// to mean what their author did. It returns the operator to use.
func relativeURLs(out *tenant.Condition, operator string, values []string, at *property) string {
	const beforePath = `^[^/]*//[^/]*`
	relative := func(value string) bool { return strings.HasPrefix(value, "/") }
	written := slices.Clone(values)
	switch {
	case operator != "RegEx" && (operator != "Equal" && operator != "BeginsWith" || !slices.ContainsFunc(values, relative)):
		return operator
	case operator != "RegEx" && !slices.ContainsFunc(values, func(value string) bool { return !relative(value) || strings.ContainsAny(value, "?;") }):
		out.Field = "path"
	default:
		for i, value := range values {
			if operator != "RegEx" {
				value = "^" + regexp.QuoteMeta(value) + map[string]string{"Equal": "$"}[operator]
			}
			values[i] = atStart(value, func(slashed bool) string { return map[bool]string{true: beforePath, false: "^"}[slashed] })
		}
		if operator = "RegEx"; slices.Equal(values, written) {
			return operator
		}
	}
	at.note(Differs, "compares a value that starts with a slash from the start of the path; Front Door may have compared it with the whole URL, and never matched")
	return operator
}
