package platform

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/match/bots"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// browsers are user agents that no list of bots should know.
var browsers = [...]string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1 Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
	"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Mobile Safari/537.36",
}

// ordinary are requests that any site may get.
var ordinary = [...]struct{ method, target, contentType, body string }{
	{"GET", "/", "", ""},
	{"GET", "/index.html", "", ""},
	{"GET", "/assets/site.css?v=3", "", ""},
	{"GET", "/assets/app.js", "", ""},
	{"GET", "/images/logo.png", "", ""},
	{"HEAD", "/about", "", ""},
	{"GET", "/products/42?colour=blue&size=m", "", ""},
	{"GET", "/search?q=garden+chairs&page=2", "", ""},
	{"GET", "/api/v1/items?limit=20", "", ""},
	{"POST", "/account/login", "application/x-www-form-urlencoded", "name=customer&remember=1"},
	{"POST", "/api/v1/orders", "application/json", `{"items":[{"id":42,"count":2}],"note":"Leave it at the door"}`},
	{"POST", "/upload", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nHoliday\r\n--b--\r\n"},
}

// Exercise does with a prepared file all that a worker would, and says why it must not
// serve. It calls step after each piece of work.
func Exercise(kind wire.DataKind, path string, file File, step func()) error {
	v := &version{view: NewView(Options{}), kind: Index(kind), file: file, path: path}
	if err := v.load(); err != nil {
		return fmt.Errorf("it cannot be loaded: %w", err)
	}
	step()
	var err error
	// Not in mapping.read: a panic here is to be seen.
	switch v.kind {
	case GeoIP:
		for i := 0; i < samples && v.geography != nil; i++ {
			v4, v6 := sample(i)
			v.geography.Country(v4)
			v.geography.Country(v6)
		}
	case Reputation:
		if percent, family := coverage(v.addresses); percent > 50 {
			err = fmt.Errorf("it covers about %d%% of public %s addresses; look for a line with a very short prefix, such as /0", percent, family)
		}
	case Bots:
		err = exerciseBots(v.bots)
	case Rules:
		err = exerciseRules(v.library, step)
	}
	runtime.KeepAlive(v)
	step()
	runtime.GC() // which releases it
	return err
}

func exerciseBots(list *bots.List) error {
	taken, as := 0, ""
	for _, agent := range browsers {
		var class bots.Class
		var name string
		for i := range 256 {
			v4, v6 := sample(i)
			list.Classify([]byte(agent[:i%len(agent)]), v6)
			class, name = list.Classify([]byte(agent), v4)
		}
		if class != bots.None {
			taken, as = taken+1, name
		}
	}
	if 2*taken > len(browsers) {
		return fmt.Errorf("it takes %d of %d ordinary browsers for bots, such as for %q; narrow that entry", taken, len(browsers), as)
	}
	return nil
}

func exerciseRules(library *managed.Library, step func()) error {
	set, err := library.Get()
	if err != nil {
		return fmt.Errorf("it cannot be compiled: %w", err)
	}
	blocked, example := 0, ""
	host := []byte("www.example.com")
	like := &match.Request{Authority: host, Host: host, Secure: true, ServerPort: 443, Client: netip.MustParseAddr("198.51.100.0")}
	for i, r := range ordinary {
		step()
		like.Client = like.Client.Next()
		// The strictest tuning runs every rule, and its verdict is its tenant's own affair.
		_, _, errStrict := try(set, &managed.Tuning{BodyLimit: match.MaxBody, Responses: true, Paranoia: 4}, i, like)
		rule, stopped, err := try(set, &managed.Tuning{BodyLimit: match.MaxBody, Responses: true}, i, like)
		if err = errors.Join(err, errStrict); err != nil {
			return fmt.Errorf("it fails on %s %s: %w", r.method, r.target, err)
		}
		if stopped {
			if blocked++; blocked == 1 {
				example = fmt.Sprintf("%s %s, by rule %d", r.method, r.target, rule)
			}
		}
	}
	if 2*blocked > len(ordinary) {
		return fmt.Errorf("it blocks %d of %d ordinary requests, such as %s", blocked, len(ordinary), example)
	}
	return nil
}

// ShutsOut reports whether rules stop a browser's request for the front page of like's host, from like's client.
func ShutsOut(set *managed.Set, tuning *managed.Tuning, like *match.Request) bool {
	_, blocked, err := try(set, tuning, 0, like)
	return blocked || err != nil
}

// try puts one of the ordinary requests through the rules, and an ordinary response.
func try(set *managed.Set, tuning *managed.Tuning, index int, like *match.Request) (rule int, blocked bool, err error) {
	field := func(name, value string) match.Field { return match.Field{Name: []byte(name), Value: []byte(value)} }
	r, s := ordinary[index], new(match.Subject)
	s.Reset()
	s.Method, s.Target, s.Authority, s.Host, s.Version, s.Secure = []byte(r.method), []byte(r.target), like.Authority, like.Host, "1.1", like.Secure
	s.Client, s.ServerPort = like.Client, like.ServerPort
	s.Socket = netip.AddrPortFrom(s.Client, 49152)
	s.Header = []match.Field{
		field("User-Agent", browsers[index%len(browsers)]), field("Accept", "text/html,application/json,*/*;q=0.8"),
		field("Accept-Language", "en-GB,en;q=0.9"), field("Accept-Encoding", "gzip, br"), field("Cookie", "session=5f2b1c9e"),
	}
	request := &managed.Request{Subject: s, Hidden: []match.Field{field("Host", string(like.Authority))}, Body: []byte(r.body)}
	if strings.HasPrefix(r.method, "P") {
		s.Header, s.Length, s.SaysLength = append(s.Header, field("Content-Type", r.contentType)), int64(len(r.body)), true
		request.Hidden = append(request.Hidden, field("Content-Length", fmt.Sprint(len(r.body))))
	}
	var inspection managed.Inspection
	defer inspection.Reset()
	if err = inspection.Request(set, tuning, request); err == nil {
		err = inspection.Response(200, []match.Field{field("Content-Type", "text/html")}, []byte("<!doctype html><title>Shop</title><p>Welcome."))
	}
	if len(inspection.Matches) > 0 {
		rule = inspection.Matches[0].Rule
	}
	return rule, inspection.Blocked, err
}
