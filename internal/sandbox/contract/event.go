package contract

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Facts are what event.context has beyond the variables of rules.
type Facts struct {
	Now              time.Time
	RequestID, Route string
}

// SetTarget gives an event its path and query.
func SetTarget(e *sandbox.Event, path, query string) { e.URI, e.Query = escape(path), escape(query) }

// OriginName returns an origin's name in event.origin_data: its URL's host,
// with its port unless that is the usual one.
func OriginName(url string) string {
	scheme, authority, found := strings.Cut(strings.TrimSuffix(url, "/"), "://")
	switch {
	case !found:
		return url
	case scheme == "https":
		return strings.TrimSuffix(authority, ":443")
	}
	return strings.TrimSuffix(authority, ":80")
}

// AppendContext appends event.context, which shares the subject's text. Its last two
// entries are for Name to fill in.
func AppendContext(dst []sandbox.Pair, s *match.Subject, facts Facts) []sandbox.Pair {
	add := func(name, value string) { dst = append(dst, sandbox.Pair{Name: name, Value: value}) }
	for name, value := range s.Variables {
		text := escape(View(value))
		if add(name, text); name == "geo_country" {
			add("country_code", text)
		}
	}
	if s.Mobile() {
		add("is_mobile", "1")
	} else {
		add("is_mobile", "0")
	}
	add("now", facts.Now.UTC().Format(time.RFC3339))
	add("request_id", facts.RequestID)
	add("route", facts.Route)
	add("normal_path", strings.ToValidUTF8(View(s.NormalPath()), "\uFFFD"))
	add("action", "")
	add("action_version", "")
	return dst
}

// Name writes into a context from AppendContext which script is about to get it.
func Name(context []sandbox.Pair, action, version string) {
	last := context[len(context)-2:]
	last[0].Value, last[1].Value = action, version
}

// Request is one that no client has sent, for trying a script with.
type Request struct {
	Method string
	// URL is absolute, with the scheme http or https.
	URL *url.URL
	// Header has lines, as a client would send them.
	Header []sandbox.Pair
	// Client is 192.0.2.1 where it is zero, and Country may be empty.
	Client          netip.Addr
	Country         string
	Origins         []sandbox.Origin
	Action, Version string
}

// Event returns what a script would be given for the request, at the request hook.
func (r *Request) Event() *sandbox.Event {
	const id = "test"
	s := r.subject()
	e := &sandbox.Event{Method: r.Method, Origin: sandbox.NoOrigin, Origins: r.Origins}
	path, _ := s.ResolvedPath()
	SetTarget(e, string(path), r.URL.RawQuery)
	var headers Fields
	headers.Set("host", r.URL.Host)
	for _, line := range r.Header {
		if name := strings.ToLower(line.Name); name == "host" {
			headers.Set(name, Text(line.Value))
		} else {
			headers.Add(name, Text(line.Value))
		}
	}
	headers.Set("x-forwarded-for", s.Client.String())
	headers.Set("x-forwarded-proto", r.URL.Scheme)
	headers.Set("x-forwarded-host", headers.List[0].Value)
	headers.Add("via", "1.1 bulkhead")
	headers.Set("x-request-id", id)
	e.Headers = headers.List
	e.Context = AppendContext(nil, s, Facts{Now: time.Now(), RequestID: id, Route: id})
	Name(e.Context, r.Action, r.Version)
	return e
}

func (r *Request) subject() *match.Subject {
	s := new(match.Subject)
	s.Reset()
	s.Method, s.Target, s.Version = []byte(r.Method), []byte(r.URL.RequestURI()), "1.1"
	s.Authority, s.Host, s.ServerPort = []byte(r.URL.Host), []byte(strings.ToLower(r.URL.Hostname())), 80
	if s.Secure = r.URL.Scheme == "https"; s.Secure {
		s.TLS, s.ServerPort = 0x0304, 443
	}
	if port, err := strconv.ParseUint(r.URL.Port(), 10, 16); err == nil {
		s.ServerPort = uint16(port)
	}
	if s.Client = r.Client; !s.Client.IsValid() {
		s.Client = netip.AddrFrom4([4]byte{192, 0, 2, 1})
	}
	s.Socket, s.Geography = netip.AddrPortFrom(s.Client, 49152), country(strings.ToUpper(r.Country))
	for _, line := range r.Header {
		s.Header = append(s.Header, match.Field{Name: []byte(line.Name), Value: []byte(line.Value)})
	}
	return s
}

// country is a match.Geography that has every address in one place.
type country string

func (c country) Country(netip.Addr) (code [2]byte, known bool) {
	copy(code[:], c)
	return code, len(c) == len(code)
}

// AtResponse returns the event of the response hook. e is what the request hook has left,
// and its headers and cookies go on the response, whose own header lines are in header.
func AtResponse(e *sandbox.Event, status int, header []sandbox.Pair) *sandbox.Event {
	next := *e
	next.Hook, next.Status, next.Body, next.HasBody, next.Cookies = sandbox.ResponseHook, status, "", false, nil
	var headers Fields
	for _, line := range header {
		if name := strings.ToLower(line.Name); name == "set-cookie" {
			next.Cookies = append(next.Cookies, Text(line.Value))
		} else {
			headers.Add(name, Text(line.Value))
		}
	}
	Overlay(&headers, e.ResponseHeaders)
	next.ResponseHeaders, next.Cookies = headers.List, slices.Concat(next.Cookies, e.Cookies)
	return &next
}

// Overlay puts on a response the headers that the request hook has set for it. Each
// replaces the response's own, but for Vary, where other caches need both.
func Overlay(response *Fields, set []sandbox.Pair) {
	for _, p := range set {
		if p.Name == "vary" && !response.Has(p) {
			response.Add(p.Name, p.Value)
		} else {
			response.Set(p.Name, p.Value)
		}
	}
}
