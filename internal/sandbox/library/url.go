package library

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox/library/weburl"
)

// maxURL is for a URL, and for a name or value in a query. No request can bring a longer one,
// even once it is escaped.
const maxURL = 1 << 20

// parseURL takes a URL and perhaps its base. It gives nil where either is invalid or too long.
func parseURL(_ *Host, args []any) (any, error) {
	if size(args) > maxURL {
		return nil, nil
	}
	var base *weburl.URL
	if text, ok := arg[any](args, 1).(string); ok {
		if base = weburl.Parse(text, nil); base == nil {
			return nil, nil
		}
	}
	return partsOf(weburl.Parse(arg[string](args, 0), base)), nil
}

// editURL takes a URL, the name of a part, and its new value.
func editURL(_ *Host, args []any) (any, error) {
	u := weburl.Parse(arg[string](args, 0), nil)
	if u != nil {
		u.Set(arg[string](args, 1), arg[string](args, 2))
	}
	return partsOf(u), nil
}

// partsOf gives a line for each part, in the order that js/url.js has them.
func partsOf(u *weburl.URL) any {
	if u == nil {
		return nil
	}
	href := u.String()
	if len(href) > maxURL {
		return nil
	}
	shown := func(part string) string {
		if len(part) == 1 {
			return ""
		}
		return part
	}
	return strings.Join([]string{
		href, u.Origin(), u.Scheme + ":", u.Username, u.Password, u.Host(), u.Hostname, u.Port, u.Path, shown(u.Query), shown(u.Fragment),
	}, "\n")
}

func encodeForm(_ *Host, args []any) (any, error) {
	return weburl.EncodeForm(arg[string](args, 0)), nil
}

func decodeForm(_ *Host, args []any) (any, error) {
	return textOf([]byte(weburl.DecodeForm(arg[string](args, 0))))
}
