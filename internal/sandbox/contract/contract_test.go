package contract_test

import (
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

type event = sandbox.Event

func pairs(texts ...string) (all []sandbox.Pair) {
	for pair := range slices.Chunk(texts, 2) {
		all = append(all, sandbox.Pair{Name: pair[0], Value: pair[1]})
	}
	return all
}

func request(method string, header ...string) *event {
	target, _ := url.Parse("https://a.test/x/../p?q=1")
	r := contract.Request{Method: method, URL: target, Header: pairs(header...), Country: "de", Origins: []sandbox.Origin{{ID: 2}}, Action: "a", Version: "v"}
	return r.Event()
}

func response(status int) *event {
	return contract.AtResponse(request("GET"), status, pairs("ETag", `"e"`, "Content-Length", "5", "Content-Type", "text/html", "Set-Cookie", "a=1"))
}

// judge has a script work on a copy of an event.
func judge(given *event, script func(*event)) (*event, *sandbox.Failure) {
	e := *given
	e.Headers, e.ResponseHeaders, e.Cookies = slices.Clone(e.Headers), slices.Clone(e.ResponseHeaders), slices.Clone(e.Cookies)
	script(&e)
	return contract.Judge(given, &e)
}

func asks(header ...string) func(*event) {
	return func(e *event) { e.Headers = append(e.Headers, pairs(header...)...) }
}

func tells(header ...string) func(*event) {
	return func(e *event) { e.ResponseHeaders = append(e.ResponseHeaders, pairs(header...)...) }
}

func answers(status int, body string) func(*event) {
	return func(e *event) { e.Status, e.Body, e.HasBody = status, body, body != "" }
}

func TestJudgeNamesTheFieldAtFault(t *testing.T) {
	get, huge := request("GET"), strings.Repeat("x", contract.MaxWritten)
	for i, c := range []struct {
		given  *event
		script func(*event)
		want   string
	}{
		{get, func(e *event) { e.URI = "teams" }, "request.uri must be a path"},
		{get, func(e *event) { e.URI = "/a?b" }, "request.uri holds a ?"},
		{get, func(e *event) { e.URI = "/a\r\nX: y" }, "request.uri holds a line break"},
		{get, func(e *event) { e.URI += huge }, "have grown"},
		{get, func(e *event) { e.Query = "a#b" }, "request.query_string holds a #"},
		{get, func(e *event) { e.Query = "a\x00" }, "request.query_string holds a line break"},
		{get, func(e *event) { e.Method = "GET /" }, "request.method is not"},
		{get, func(e *event) { e.Method = "connect" }, "cannot become CONNECT"},
		{get, func(e *event) { e.Method = "head" }, "to or from HEAD"},
		{request("HEAD"), func(e *event) { e.Method = "GET" }, "to or from HEAD"},
		{get, func(e *event) { e.Origin = 0 }, "origin.id is 0"},
		{get, asks("a b", "c"), `request.headers has the name "a b"`},
		{get, asks(":path", "/"), "request.headers has the name"},
		{get, asks("a", "b\nc"), `request.headers["a"] holds a line break`},
		{get, asks("Content_Length", "1"), "is the edge's to set"},
		{get, asks("X.Edge.Id", "1"), "is the edge's to set"},
		{get, asks("cdn-loop", "x"), "is the edge's to set"},
		{get, asks("Host", "a.test/b"), "must be a host name"},
		{get, asks("a", huge), "too much that is new"},
		{get, tells("connection", "close"), `response.headers["connection"] is the edge's`},
		{get, tells("Set-Cookie", "a\r"), "response.set_cookie_headers[0] holds"},
		{get, func(e *event) { e.Cookies = slices.Repeat([]string{"a=1"}, contract.MaxWrittenFields+1) }, "too much that is new"},
		{get, answers(101, ""), "response.response_code is 101"},
		{get, answers(600, ""), "response.response_code is 600"},
		{get, answers(0, "text"), "response.body is set while"},
		{get, answers(204, "text"), "status 204 has none"},
		{response(200), answers(0, ""), "is 0 at the response hook"},
		{response(101), answers(403, ""), "cannot change from 101"},
		{response(101), answers(101, "text"), "status 101 has none"},
		{response(200), answers(304, "text"), "status 304 has none"},
		{response(200), tells("Content-Length", "6"), "is the edge's to set"},
	} {
		if e, failure := judge(c.given, c.script); e != nil || failure.Cause != sandbox.BadResult || !strings.Contains(failure.Message, c.want) {
			t.Errorf("case %d: got %v, want %q", i, failure, c.want)
		}
	}
}

func TestJudgeReturnsNormalForm(t *testing.T) {
	get := request("GET", "X-A", "1", "X_B", "2", "X.D", "3", "Content-Length", "0")
	header := func(name string) func(*event) any {
		return func(e *event) any { value, _ := contract.Lookup(e.Headers, name); return value }
	}
	head := func(e *event) any { return fmt.Sprint(e.Status, e.ResponseHeaders, e.Cookies) }
	for i, c := range []struct {
		given  *event
		script func(*event)
		part   func(*event) any
		want   string
	}{
		{get, func(e *event) { e.URI, e.Query = "/é %41", "?a=b c" }, func(e *event) any { return e.URI + "?" + e.Query }, "/%C3%A9%20%41?a=b%20c"},
		{get, asks("X-A", " later\t"), header("x-a"), "later"},
		{get, asks("list", "1", "list", "2"), header("list"), "1, 2"},
		{get, asks("cookie", "a=1", "cookie", "b=2"), header("cookie"), "a=1; b=2"},
		{get, asks("x-b", "mine"), header("x_b"), ""},
		{get, asks("x-c", "mine"), header("x_b"), "2"},
		{get, asks("x-d", "mine"), header("x.d"), ""},
		{&event{URI: "/", Query: "?a=1", Origin: sandbox.NoOrigin}, func(e *event) { e.Query += "&b=2" }, func(e *event) any { return e.Query }, "?a=1&b=2"},
		{get, func(e *event) { e.Headers = nil }, func(e *event) any { return e.Headers }, "[{host a.test} {content-length 0}]"},
		{get, tells("Set-Cookie", "a=1", "Set-Cookie", "b=2"), head, "0 [] [a=1 b=2]"},
		{get, answers(200, "\xff"), head, "200 [{content-type application/octet-stream}] []"},
		{response(206), answers(206, "new"), head, "200 [{content-type text/html}] [a=1]"},
		{response(200), func(e *event) { tells("Etag", `"mine"`)(e); answers(200, "new")(e) }, head, `200 [{etag "mine"} {content-type text/html}] [a=1]`},
		{response(200), func(e *event) { e.URI, e.Origin = "nonsense", 9 }, func(e *event) any { return fmt.Sprint(e.URI, e.Origin) }, "/p-1"},
	} {
		if e, failure := judge(c.given, c.script); failure != nil {
			t.Errorf("case %d: %v", i, failure)
		} else if got := fmt.Sprint(c.part(e)); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

// A client that could make a run fail could have a guard skipped.
func TestNoRequestMakesAnIdleScriptFail(t *testing.T) {
	header := []string{"X-Latin", strings.Repeat("\xe9", 60<<10), strings.Repeat("n", 300), "", "Upgrade", "websocket", "CDN-Loop", "other"}
	for i := range 500 {
		header = append(header, fmt.Sprint("x-", i%300), "v")
	}
	for _, given := range []*event{request("odd", header...), contract.AtResponse(request("GET"), 999, pairs(header...))} {
		if e, failure := judge(given, func(*event) {}); !reflect.DeepEqual(e, given) {
			t.Errorf("an unchanged event has changed, or failed with %v", failure)
		}
		if _, failure := judge(given, func(e *event) { asks("x-new", "1")(e); tells("x-new", "1")(e) }); failure != nil {
			t.Error(failure)
		}
	}
}

func TestARangeOrAConditionFailsNoScript(t *testing.T) {
	for _, c := range []struct {
		was, status int
		body        string
		want        int
	}{{304, 304, "new", 304}, {304, 200, "", 304}, {206, 200, "", 206}, {304, 200, "new", 200}, {206, 204, "", 204}, {304, 403, "", 403}} {
		e, failure := judge(response(c.was), func(e *event) { tells("x-new", "1")(e); answers(c.status, c.body)(e) })
		if failure != nil || e.Status != c.want || e.HasBody != (c.want == 200) || !slices.Contains(e.ResponseHeaders, pairs("x-new", "1")[0]) {
			t.Errorf("%+v: got %+v, %v", c, e, failure)
		}
	}
}

func TestEventOfARequest(t *testing.T) {
	e := request("GET", "User-Agent", "Android", "X-Forwarded-For", "10.0.0.1")
	got := fmt.Sprint(e.URI, e.Headers, e.Context)
	for _, want := range []string{
		"/p[{host a.test}", "{x-forwarded-for 192.0.2.1}", "{country_code DE}", "{is_mobile 1}", "{url_path p}", "{normal_path /p}",
		"{ssl_protocol TLSv1.3}", "{query_string q=1}", "{action a} {action_version v}",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
	e.ResponseHeaders, e.Cookies = pairs("vary", "x-team", "server", "mine"), []string{"b=2"}
	e = contract.AtResponse(e, 200, pairs("Vary", "Accept", "Server", "theirs", "Set-Cookie", "a=1"))
	if got := fmt.Sprint(e.ResponseHeaders, e.Cookies); got != "[{vary Accept, x-team} {server mine}] [a=1 b=2]" {
		t.Errorf("at the response hook: %s", got)
	}
}

func TestMask(t *testing.T) {
	secrets := pairs("a", "hunter2hunter2\n", "b", "ter2-and-more", "c", "two\n\"lines\"", "short", "pw", "empty", "")
	for text, want := range map[string]string{
		"nothing here":                    "nothing here",
		"key=hunter2hunter2, pw":          "key=[secret], [secret]",
		"overlap hunter2hunter2-and-more": "overlap [secret]",
		`{"k":"two\n\"lines\""}`:          `{"k":"[secret]"}`,
		"cut at hunter2hun…":              "cut at [secret]…",
		"a hunter2 is no secret":          "a hunter2 is no secret",
		"hunter2hunter2hunter2 twice":     "[secret] twice",
		"huhunter2hunthunter2hunter2!":    "huhunter2hunt[secret]!",
	} {
		if got := contract.Mask(text, secrets); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestMaskHidesEveryOccurrenceAndNoMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, secret := rapid.StringMatching("[ab]{0,30}").Draw(t, "text"), rapid.StringMatching("[ab]{1,9}").Draw(t, "secret")
		want := []byte(text)
		for at := range len(text) {
			if rest := text[at:]; strings.HasPrefix(rest, secret) || len(rest) >= 6 && strings.HasPrefix(secret, rest) {
				copy(want[at:], strings.Repeat(" ", len(secret)))
			}
		}
		if got, want := contract.Mask(text, pairs("k", secret)), regexp.MustCompile(" +").ReplaceAllString(string(want), contract.Masked); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkMaskAtItsWorst(b *testing.B) {
	text, secrets := strings.Repeat("a", sandbox.MaxLogLine), slices.Repeat(pairs("k", strings.Repeat("a", sandbox.MaxLogLine/2)), 100)
	for b.Loop() {
		contract.Mask(text, secrets)
	}
}
