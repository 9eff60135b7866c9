package match

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// responseHeader is the one variable that no condition has a Part for.
const responseHeader = Part(len(PartNames))

type variableName struct {
	name string
	part Part
}

// variables has the names of variables. One that ends in an underscore takes a further name.
var variables = [...]variableName{
	{"client_ip", ClientIP}, {"client_port", ClientPort}, {"geo_country", Country}, {"hostname", Host},
	{"http_method", Method}, {"http_version", HTTPVersion}, {"query_string", Query}, {"request_scheme", Scheme},
	{"request_uri", URL}, {"server_port", ServerPort}, {"socket_ip", SocketIP}, {"ssl_protocol", TLSVersion},
	{"bot_name", BotName}, {"bot", Bot}, {"reputation", Reputation},
	{"url_path", Path}, {"http_req_header_", Header}, {"http_resp_header_", responseHeader}, {"http_req_arg_", QueryParam},
}

// variable is one use of a variable.
type variable struct {
	part Part
	// name is that of a header or a parameter. If no header has it, hyphenated is tried.
	name, hyphenated string
	// offset and length count bytes or, with segments, those of the path.
	offset, length int
	segments       bool
	cased          bool
	casing         Transform
}

const toTheEnd = math.MaxInt32

// parseVariable reads what is between a variable's braces.
func parseVariable(source string) (*variable, error) {
	v, words := &variable{length: toTheEnd}, strings.Split(source, ":")
	for _, i := range []int{0, len(words) - 1} {
		for casing, suffix := range [...]string{Lowercase: ".tolower", Uppercase: ".toupper"} {
			if cut := len(words[i]) - len(suffix); cut > 0 && !v.cased && strings.EqualFold(words[i][cut:], suffix) {
				words[i], v.cased, v.casing = words[i][:cut], true, Transform(casing)
			}
		}
	}
	if !v.identify(words[0]) {
		return nil, fmt.Errorf("there is no variable %s; %s", tenant.Quote("{"+words[0]+"}"), suggestVariable(words[0]))
	}
	if !v.slice(words[1:]) {
		return nil, fmt.Errorf("the variable %s is not well formed; write {name:offset}, {name:offset:length}, {url_path:seg1} or {url_path:seg1:count}, with whole numbers",
			tenant.Quote("{"+source+"}"))
	}
	return v, nil
}

func (v *variable) identify(name string) bool {
	for _, known := range variables {
		if len(name) < len(known.name) || !equalFold([]byte(name[:len(known.name)]), known.name) {
			continue
		}
		switch v.part, v.name = known.part, name[len(known.name):]; v.part {
		case Header, responseHeader:
			v.name = strings.ToLower(v.name)
			v.hyphenated = strings.ReplaceAll(v.name, "_", "-")
			return httpguts.ValidHeaderFieldName(v.name)
		case QueryParam:
			return v.name != ""
		}
		return v.name == ""
	}
	return false
}

func (v *variable) slice(words []string) bool {
	if len(words) > 0 && v.part == Path {
		if words[0], v.segments = strings.CutPrefix(words[0], "seg"); v.segments {
			v.length = 1
		}
	}
	for i, word := range words {
		number, err := strconv.ParseInt(word, 10, 32)
		switch {
		case err != nil || i > 1:
			return false
		case i == 0:
			v.offset = int(number)
		case number != 0 || !v.segments:
			v.length = int(number)
		}
	}
	return true
}

func suggestVariable(name string) string {
	// What conditions, nginx and Caddy call them.
	guesses := map[string]string{
		"path": "url_path", "uri": "url_path", "url": "request_uri", "query": "query_string", "args": "query_string",
		"host": "hostname", "method": "http_method", "request_method": "http_method", "scheme": "request_scheme",
		"protocol": "request_scheme", "tls_version": "ssl_protocol", "country": "geo_country", "ip": "client_ip",
		"remote_addr": "client_ip", "remote_host": "client_ip", "remote_port": "client_port", "port": "server_port",
	}
	for _, known := range variables {
		if guesses[known.name] = known.name; strings.HasSuffix(known.name, "_") {
			guesses[known.name] += "NAME"
		}
	}
	if guess := tenant.Closest(name, slices.Sorted(maps.Keys(guesses))); guess != "" {
		return "did you mean {" + guesses[guess] + "}?"
	}
	for _, family := range [...]struct{ mark, prefix string }{
		{"resp_header", "http_resp_header_"}, {"response_header", "http_resp_header_"}, {"header", "http_req_header_"},
		{"arg", "http_req_arg_"}, {"param", "http_req_arg_"}, {"query", "http_req_arg_"}, {"http", "http_req_header_"},
	} {
		if _, rest, _ := strings.Cut(name, family.mark); len(rest) > 1 && len(rest) < 64 && httpguts.ValidHeaderFieldName(rest) && strings.ContainsAny(rest[:1], "_.") {
			return "did you mean {" + family.prefix + rest[1:] + "}?"
		}
	}
	return "use client_ip, client_port, geo_country, hostname, http_method, http_version, query_string, request_scheme, request_uri, " +
		"server_port, socket_ip, ssl_protocol, url_path, bot, bot_name, reputation, http_req_header_NAME, http_resp_header_NAME or http_req_arg_NAME, or write {{ for a brace"
}

// value returns the variable's value, as the client spelt it.
func (v *variable) value(s *Subject) []byte {
	text := v.whole(s)
	if v.segments {
		text = v.someSegments(text)
	} else {
		from, to := v.bounds(len(text))
		text = text[from:to]
	}
	if v.cased {
		return s.transform(text, v.casing, 0)
	}
	return text
}

func (v *variable) whole(s *Subject) []byte {
	mark := len(s.made)
	switch v.part {
	case Path:
		return s.normalPath().spelt[1:]
	case Header, responseHeader, QueryParam:
		return v.named(s)
	case HTTPVersion:
		s.made = append(append(s.made, "HTTP/"...), s.Version...)
	case TLSVersion:
		if version := tlsVersion(s.TLS); version != "" {
			s.made = append(append(s.made, "TLSv"...), version...)
		}
	default:
		return s.single(v.part)
	}
	return s.since(mark)
}

// named returns the first value of a parameter, or all the lines of a header as one.
func (v *variable) named(s *Subject) []byte {
	from := len(s.texts)
	for _, name := range [...]string{v.name, v.hyphenated} {
		switch v.part {
		case Header:
			s.requestFields(name)
		case responseHeader:
			s.fields(s.Response, name)
		default:
			s.parameters(QueryParam, name, false)
		}
		if len(s.texts) > from || v.part == QueryParam {
			break
		}
	}
	found := s.texts[from:]
	if s.texts = s.texts[:from]; len(found) == 0 {
		return nil
	}
	if len(found) == 1 || v.part == QueryParam {
		return found[0]
	}
	mark, separator := len(s.made), ", "
	if v.name == "cookie" {
		separator = "; "
	}
	s.made = append(s.made, found[0]...)
	for _, text := range found[1:] {
		s.made = append(append(s.made, separator...), text...)
	}
	return s.since(mark)
}

// bounds returns the range that the offset and length select from count things.
func (v *variable) bounds(count int) (from, to int) {
	if from = min(v.offset, count); from < 0 {
		from = max(count+from, 0)
	}
	if v.length < 0 {
		return from, max(count+v.length, from)
	}
	return from, from + min(v.length, count-from)
}

// someSegments takes a path with no leading slash. A final slash stays only where more
// segments are asked for than there are.
func (v *variable) someSegments(path []byte) []byte {
	inner := bytes.TrimSuffix(path, []byte("/"))
	count := bytes.Count(inner, []byte("/")) + 1
	from, to := v.bounds(count)
	if from == to {
		return nil
	}
	start, end := 0, -1
	for i := range to {
		if i == from {
			start = end + 1
		}
		segment, _, _ := bytes.Cut(inner[end+1:], []byte("/"))
		end += 1 + len(segment)
	}
	if v.length > count-from {
		end = len(path)
	}
	return path[start:end]
}
