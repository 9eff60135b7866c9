package frontdoor

import (
	"regexp"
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

// wholeURL parts one around its port, which a URL in Azure's firewall has, and clients leave out.
var wholeURL = lazy.Regexp(`^(\w+://[^/:]+)(?::443|:80)?(/.*)$`)

// urlValues makes values match on whatever port a node listens, and makes those
// such as /admin, with which no whole URL starts, mean what their author did. It
// returns the operator to use.
func urlValues(out *tenant.Condition, operator string, values []string, at *property, aim purpose) string {
	const beforePath = `^[^/]*//[^/]*`
	literal := operator == "Equal" || operator == "BeginsWith"
	paths, wholes, relative := 0, 0, false
	for _, value := range values {
		switch {
		case literal && wholeURL().MatchString(value):
			wholes++
		case literal && strings.HasPrefix(value, "/"):
			if relative = true; !strings.ContainsAny(value, "?;") {
				paths++
			}
		case strings.Contains(value, ":443"):
			at.note(Security, "looks for :443 in the URL, which here has a port only if the client sends one; test \"host\" and \"path\" instead")
		}
	}
	switch {
	case paths == len(values):
		out.Field = "path"
	case relative, wholes > 0, operator == "RegEx":
		for i, value := range values {
			if literal {
				value = "^" + wholeURL().ReplaceAllString(regexp.QuoteMeta(value), `$1(:\d+)?$2`) + map[string]string{"Equal": "$"}[operator]
			}
			values[i] = atStart(value, func(slashed bool) string { return map[bool]string{true: beforePath, false: "^"}[slashed] })
			relative = relative || values[i] != value
		}
		operator = "RegEx"
	}
	if relative {
		level := Differs
		if aim == admits && !out.Not || aim == refuses && out.Not {
			level = Security // it lets in more than it did
		}
		at.note(level, "compares a value that starts with a slash from the start of the path; Front Door may have compared it with the whole URL, and never matched")
	}
	return operator
}
