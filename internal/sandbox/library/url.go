package library

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox/library/weburl"
)

// No request can bring a URL or a query that is over these, even once it is escaped.
const (
	maxURL        = 1 << 20
	maxParameters = 100_000
)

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

// parseQuery gives a list of the names and a list of the values.
func parseQuery(_ *Host, args []any) (any, error) {
	query := strings.TrimPrefix(arg[string](args, 0), "?")
	most := min(strings.Count(query, "&")+1, maxParameters)
	lists := [][]string{make([]string, 0, most), make([]string, 0, most)}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		if len(lists[0]) == maxParameters {
			return nil, fmt.Errorf("a query may have %d parameters", maxParameters)
		}
		name, value, _ := strings.Cut(pair, "=")
		for i, escaped := range [2]string{name, value} {
			text, err := textOf([]byte(weburl.DecodeForm(escaped)))
			if err != nil {
				return nil, err
			}
			lists[i] = append(lists[i], text)
		}
	}
	return lists, nil
}

// writeQuery undoes parseQuery, whose lists it takes in JSON.
func writeQuery(_ *Host, args []any) (any, error) {
	var lists [2][]string
	if err := json.Unmarshal(bytesArg(args, 0), &lists); err != nil {
		return nil, err
	}
	pairs := lists[0][:min(len(lists[0]), len(lists[1]))]
	for i, name := range pairs {
		pairs[i] = weburl.EncodeForm(name) + "=" + weburl.EncodeForm(lists[1][i])
	}
	return strings.Join(pairs, "&"), nil
}
