package crstest

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/match"
)

// Subject describes the request as a worker would.
func (r *Request) Subject() *match.Subject {
	host, _ := r.Get("Host")
	client := netip.MustParseAddr(Client)
	return &match.Subject{Request: match.Request{
		Method: []byte(r.Method), Target: []byte(r.Target), Version: strings.TrimPrefix(r.Version, "HTTP/"), Header: Fields(r.Header),
		Authority: []byte(host), Host: []byte(host), Socket: netip.AddrPortFrom(client, 49152), Client: client, ServerPort: 80,
	}}
}

// Fields returns a header as a worker has it.
func Fields(header [][2]string) []match.Field {
	fields := make([]match.Field, len(header))
	for i, field := range header {
		fields[i] = match.Field{Name: []byte(field[0]), Value: []byte(field[1])}
	}
	return fields
}

// Inspector is Plain's Inspect, or the product's equal.
type Inspector func(*Request, *Response) (Result, error)

const (
	// reportRule only writes the scores to the log, and is run only where there is one to write.
	reportRule = 980170
	// A part's head that never ends is refused by Coraza as malformed, and sooner by the product as too long.
	malformedRule, longNameRule = 200002, 200012
)

// Differ returns an error unless both give a request, and the origin's answer to it, the same
// rules, score and verdict. Coraza takes a request's values in random order, on which a few
// chained rules depend, so results that differ are tried again until they have one in common.
func Differ(r Request, reference, other Inspector) error {
	r.Version = "HTTP/" + strings.TrimPrefix(r.Version, "HTTP/") // a worker refuses any other
	var seen [2][]string
	for range 40 {
		for i, inspect := range []Inspector{reference, other} {
			result, err := inspect(&r, Reflect(&r))
			if err != nil {
				return err
			}
			rules := slices.DeleteFunc(result.Rules, func(id int) bool { return id == reportRule })
			if slices.Equal(rules, []int{longNameRule}) {
				rules[0] = malformedRule
			}
			text := fmt.Sprintf("blocked %v, score %d, rules %v", result.Blocked, result.Score, rules)
			if slices.Contains(seen[1-i], text) {
				return nil
			}
			seen[i] = append(seen[i], text)
		}
	}
	return fmt.Errorf("want %s\ngot  %s\nfor %.1000q", seen[0][0], seen[1][0], r.Bytes())
}

// disguises are what rules undo, or trip over.
var disguises = []func(string) string{
	strings.ToUpper, url.QueryEscape, strconv.QuoteToASCII,
	func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	strings.NewReplacer("k", "\u212a", "s", "ſ").Replace,
	strings.NewReplacer(" ", "/**/", "(", "\n(").Replace,
	strings.NewReplacer("<", "&lt;", "a", "&#x61;", "e", `\x65`, "o", "%u006f").Replace,
	strings.NewReplacer("t", "t\x00", "c", "^c", "/", `\`).Replace,
	strings.NewReplacer("i", "\xffi", "<", "\xbc", ">", "\xbe").Replace,
	func(s string) string { return s[:len(s)/2] },
	func(s string) string { return "plain words\n" + s + " and more" },
	func(s string) string { return s },
}

// Mutate returns a request that has a part of r, disguised, in some other place.
func Mutate(r *Request, random *rand.Rand) Request {
	text := string(r.Body)
	if text == "" {
		text = r.Target
	}
	text = text[strings.IndexByte(text, '=')+1:]
	if plain, err := url.QueryUnescape(text); err == nil {
		text = plain
	}
	text = text[:min(len(text), 400)]
	for range 1 + random.IntN(2) {
		text = disguises[random.IntN(len(disguises))](text)
	}
	m := Ordinary(random)
	switch escaped := url.QueryEscape(text); random.IntN(7) {
	case 0:
		m.Target = "/" + url.PathEscape(text)
	case 1:
		m.Target = "/?a=1&b=" + escaped
	case 2:
		m.Target = "/?" + escaped + "=1"
	case 3:
		m.Header = append(m.Header, [2]string{"Cookie", []string{"a=", "_ga=", ""}[random.IntN(3)] + text})
	case 4:
		m.Header = append(m.Header, [2]string{[]string{"Referer", "User-Agent", "X-Filename"}[random.IntN(3)], text})
	case 5:
		m.post("application/x-www-form-urlencoded", "a="+escaped)
	default:
		m.post("application/json", asJSON(map[string]any{"a": []string{text}}))
	}
	return m
}
