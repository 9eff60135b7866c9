package translate

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxPath = 2048

// checkPath reports whether value is a URL path with none of the characters in
// banned. If not, it records the problem at path.
func (t *translation) checkPath(path, value, banned string) bool {
	_, escapeErr := url.PathUnescape(value)
	var fault string
	switch at := strings.IndexAny(value, banned); {
	case !strings.HasPrefix(value, "/"):
		fault = "does not start with a slash; write it as in /api"
	case len(value) > maxPath:
		fault = fmt.Sprintf("is over %d bytes; shorten it", maxPath)
	case strings.ContainsFunc(value, unicode.IsControl):
		fault = "has a line break or another control character; remove it"
	case at >= 0 && value[at] == '*':
		fault = "has a misplaced *; only a route's path can have one, at its end and after a slash, as in /api/*"
	case at >= 0:
		fault = fmt.Sprintf("has a %c, which would end it; write only the path, or %%%X for the character itself", value[at], value[at])
	case escapeErr != nil:
		fault = "has a % that starts no escape; write %25 for the character itself"
	default:
		return true
	}
	t.fail(path, "the path %s %s", tenant.Quote(value), fault)
	return false
}

// escapePath percent-encodes what cannot stand in a request line, and leaves
// the escapes that path has.
func escapePath(path string) string {
	var escaped []byte
	for _, c := range []byte(path) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}", c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
