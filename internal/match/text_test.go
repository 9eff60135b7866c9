package match

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

func fill(t *testing.T, source string, place Place, s *Subject) string {
	t.Helper()
	text, err := ParseText(source, place)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	const before = "/../kept "
	got, ok := strings.CutPrefix(string(text.Append([]byte(before), s)), before)
	if !ok {
		t.Fatalf("%s wrote over what came before it: %q", source, got)
	}
	return got
}

func TestVariables(t *testing.T) {
	s := ask("/a/b/c/d?k=V%201&k=2", "V: abcdefgh", "X-Two: 1", "x-two: 2", "Cookie: a=1", "Cookie: b=2")
	s.Response = []Field{{[]byte("ETag"), []byte(`"e"`)}}
	for source, want := range map[string]string{
		"{socket_ip} {client_ip} {client_port} {server_port} {hostname} {geo_country}": "192.0.2.1 2001:db8::7 50000 8443 shop.example ZZ",
		"{http_method} {http_version} {request_scheme} {ssl_protocol}":                 "GET HTTP/1.1 https TLSv1.3",
		"{query_string} {request_uri} {url_path}":                                      "k=V%201&k=2 https://shop.example:8443/a/b/c/d?k=V%201&k=2 a/b/c/d",

		"{http_req_header_X-Two}": "1, 2", "{http_req_header_x_two}": "1, 2", "{http_req_header_cookie}": "a=1; b=2", "{http_req_header_none}": "",
		"{http_resp_header_etag}": `"e"`, "{http_req_arg_k}": "V%201", "{http_req_arg_K}": "",

		"{http_req_header_v:2}": "cdefgh", "{http_req_header_v:-3}": "fgh", "{http_req_header_v:2:3}": "cde", "{http_req_header_v:2:-2}": "cdef",
		"{http_req_header_v:-99}": "abcdefgh", "{http_req_header_v:0:99}": "abcdefgh",
		"{http_req_header_v:99}": "", "{http_req_header_v:2:0}": "", "{http_req_header_v:2:-99}": "",

		"{url_path:seg1}": "b", "{url_path:seg1:2}": "b/c", "{url_path:seg-1}": "d", "{url_path:seg9}": "", "{url_path:seg1:-1}": "b/c",
		"{url_path:seg0:0}": "a", "{url_path:seg-9}": "a", "{url_path:seg2:99}": "c/d", "{url_path:2:3}": "b/c",

		"{url_path.toupper}": "A/B/C/D", "{http_method.tolower}": "get", "{url_path:seg1.toupper}": "B", "{url_path.toupper:seg1}": "B",

		"{{client_port}}": "{client_port}", "{{{client_port}}}": "{50000}", "{ client_port }": "50000", "{}{1}}{": "{}{1}}{",
		`{"a":{"port":"{client_port}"}}`: `{"a":{"port":"50000"}}`, " {client_port} {http_req_arg_none}": " 50000",
	} {
		if got := fill(t, source, InHeader, s); got != want {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}

func TestVariablesAreDataInEachPlace(t *testing.T) {
	for _, c := range []struct {
		place                Place
		source, target, want string
	}{
		{InHeader, "<{http_req_arg_x}|{http_req_header_x}>", "/?x=%0d%0aA:1", "<%0d%0aA:1|../a b?c#d&e=f%2F>"},
		{InPath, "/n/{url_path:seg1:9}", "//o/./x/../a%2Fb%20;v=1/", "/n/a%2Fb%20;v=1/"},
		{InPath, "/n/{url_path:seg-1}", "/o/a/", "/n/a"},
		{InPath, "/n/{url_path}", "/a/..%2f..%5C..;/b", "/n/a/b"},
		{InPath, "/{url_path}/end", "/a%2F..", "/a%2F/end"},
		{InPath, "/n/{url_path:1}", "/a../b", "/n/b"},
		{InPath, "/n/{url_path:0:3}5", "/a%25", "/n/a%2525"},
		{InPath, "/n/.{http_req_arg_x}/b", "/?x=.", "/n/b"},
		{InPath, "/n/{http_req_arg_x}", "/?x=a+b%3F", "/n/a%20b%3F"},
		{InPath, "/n é/{http_req_header_x}", "/", "/n%20%C3%A9/a%20b%3Fc%23d&e=f%252F"},
		{InPath, "/{http_req_arg_none}/{url_path}", "/evil.example", "/evil.example"},
		{InPath, "/{url_path}", `/\evil.example`, "/%5Cevil.example"},
		{InQuery, "{query_string}&n=1", "/?a=1&b=%20", "a=1&b=%20&n=1"},
		{InQuery, "{query_string}&n=1", "/", "n=1"},
		{InQuery, "q={query_string}&u=/{url_path}", "/a%20b?a=1&b=+", "q=a=1%26b=%2B&u=/a%2520b"},
		{InQuery, "{http_req_arg_x}={http_req_arg_x}", "/?x=a%3Db+%26", "a%3Db%20%26=a=b%20%26"},
		{InHost, "{http_req_arg_x}.cdn.example", "/?x=evil.example/@", "evil.example.cdn.example"},
		{InHost, "www.{hostname}:{server_port}", "/", "www.shop.example:8443"},
		{InHost, "{http_req_arg_none}:81", "/", "shop.example:81"},
		{InFragment, "{url_path}-{http_req_header_x:3}", "/a%20b", "a%20b-a%20b?c%23d&e=f%252F"},
	} {
		if got := fill(t, c.source, c.place, ask(c.target, "X: ../a b?c#d&e=f%2F")); got != c.want {
			t.Errorf("%s on %s gives %q, want %q", c.source, c.target, got, c.want)
		}
	}
}

func TestBadTextsAreRefusedWithAFix(t *testing.T) {
	for _, c := range []struct {
		place         Place
		source, words string
	}{
		{InHeader, "{clientip}", "did you mean {client_ip}?"}, {InHeader, "{remote_addr}", "did you mean {client_ip}?"},
		{InHeader, "{http_request_header_X-A}", "did you mean {http_req_header_X-A}?"}, {InHeader, "{arg_id}", "{http_req_arg_id}?"},
		{InHeader, "{http_req_header_}", "{http_req_header_NAME}"}, {InHeader, "{wholly_other}", "write {{ for a brace"},
		{InHeader, "{url_path", "not closed"}, {InHeader, "{url_path:segx}", "not well formed"}, {InHeader, "{hostname:seg1}", "not well formed"},
		{InHeader, "{url_path:1:2:3}", "not well formed"}, {InHeader, "{url_path:99999999999}", "not well formed"},
		{InHeader, "a\r\nB: c", "line break"}, {InHeader, strings.Repeat("{hostname}", 65), "at most 64"}, {InHeader, strings.Repeat("a", 20000), "over 16KiB"},
		{InPath, "/a?b", "would end the path"}, {InPath, "/a/%2e./b", "segment"}, {InPath, "//a", "two slashes"}, {InQuery, "a#b", "would end the query"},
		{InHost, "https://a.example", "not a host"}, {InHost, "a@b", "not a host"}, {InHost, "[::1", "not a host"},
	} {
		if _, err := ParseText(c.source, c.place); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%.40s: got %v, want %q", c.source, err, c.words)
		}
	}
}

// checkStructure puts what a client sent into every part of a URL, and into a header.
func checkStructure(t *testing.T, sent string) {
	variables := []string{"{http_req_header_x}", "{http_req_arg_x:1}", "{url_path:seg1:9}", "{url_path:-3}", "{query_string:-4}"}
	all := strings.Join(variables, "")
	s := ask("/"+sent+"?x="+sent, "X: "+sent)
	if value := fill(t, all, InHeader, s); strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		t.Fatalf("%q gives the header %q", sent, value)
	}
	for _, variable := range append(variables, all) {
		path := fill(t, "/"+variable+"/end", InPath, s)
		text := "https://" + fill(t, variable+"a.cdn.example", InHost, s) + path + "?" + fill(t, "k="+variable+"&z=1", InQuery, s) + "#" + fill(t, variable, InFragment, s)
		u, err := url.Parse(text)
		if err != nil || !strings.HasSuffix(u.Host, ".cdn.example") || u.User != nil || strings.Count(text, "#") != 1 || !strings.HasSuffix(u.Path, "/end") {
			t.Fatalf("%q in %s gives %q: %v", sent, variable, text, err)
		}
		query, err := url.ParseQuery(u.RawQuery)
		if _, dots := s.resolve([]byte(path), reading{wide: true}); err != nil || len(query) != 2 || dots || strings.HasPrefix(path, "//") {
			t.Fatalf("%q in %s gives %q: %v", sent, variable, text, err)
		}
	}
}

func TestNothingThatAClientSendsChangesAStructure(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	atoms := []string{".", "..", "/", "/", `\`, "%2e", "%2F", "%5c", "%", "2", "e", ";", "?", "#", "&", "=", "@", ":", "\r\n", "\x00", "%0a", " ", "é"}
	for range 1500 {
		var sent string
		for range random.IntN(8) {
			sent += atoms[random.IntN(len(atoms))]
		}
		checkStructure(t, sent)
	}
}

func FuzzTexts(f *testing.F) {
	f.Add("/{url_path:seg-1:2.tolower}{{", "a/../%2e")
	f.Fuzz(func(t *testing.T, source, sent string) {
		for place := range InFragment + 1 {
			if text, err := ParseText(source, place); err == nil {
				text.Append(nil, ask("/"+sent))
			}
		}
		if len(sent) < 1000 {
			checkStructure(t, sent)
		}
	})
}

func TestFillingInAllocatesNothing(t *testing.T) {
	text, _ := ParseText("/{url_path:seg1}/{client_ip}/{http_req_arg_a.tolower}/{request_uri}", InPath)
	s, dst := ask("/a//b?a=B"), make([]byte, 0, 256)
	request := s.Request
	if count := testing.AllocsPerRun(10, func() { s.Reset(); s.Request = request; text.Append(dst, s) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
}
