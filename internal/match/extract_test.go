package match

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

type everywhere string

func (e everywhere) Country(netip.Addr) ([2]byte, bool) { return [2]byte([]byte(e)), true }

func TestEachPartHasItsValues(t *testing.T) {
	s := ask("/a/Rep%6Frt.tar.GZ?x=1&&%78=a+b%26c&flag&xy=2&z=%2541",
		"X-A: one", "x-a: two, three", "Empty: ", `Cookie: id=1; idx=2;quoted="q" ; bare`, "cookie: id = 3",
		"Content-Type: Application/X-WWW-Form-URLEncoded; charset=utf-8")
	s.SetBody([]byte("user=a%40b&user=c"))
	s.Length, s.SaysLength, s.Upgrade = 17, true, []byte("websocket")
	for _, c := range []struct {
		part       Part
		name, want string
	}{
		{Path, "", "/a/Report.tar.GZ"}, {FileName, "", "Report.tar.GZ"}, {FileExtension, "", "GZ"},
		{URL, "", "https://shop.example:8443" + string(s.Target)}, {Query, "", "x=1&&%78=a+b%26c&flag&xy=2&z=%2541"},
		{QueryParam, "x", "1|a b&c"}, {QueryParam, "flag", ""}, {QueryParam, "z", "%41"}, {QueryParam, "X", "none"},
		{Header, "X-A", "one|two, three"}, {Header, "empty", ""}, {Header, "X-B", "none"},
		{Header, "Host", "Shop.example:8443"}, {Header, "Content-Length", "17"}, {Header, "Upgrade", "websocket"},
		{Cookie, "id", "1|3"}, {Cookie, "quoted", "q"}, {Cookie, "bare", ""}, {Cookie, "i", "none"}, {Cookie, "ID", "none"},
		{PostArg, "user", "a@b|c"}, {Body, "", "user=a%40b&user=c"},
		{Host, "", "shop.example"}, {Method, "", "GET"}, {Scheme, "", "https"}, {HTTPVersion, "", "1.1"}, {TLSVersion, "", "1.3"},
		{ClientIP, "", "2001:db8::7"}, {SocketIP, "", "192.0.2.1"}, {ClientPort, "", "50000"}, {ServerPort, "", "8443"},
		{Country, "", "ZZ"}, {Device, "", "desktop"},
	} {
		got := seen(s, c.part, c.name)
		if got == nil {
			got = []string{"none"}
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s %s is %q, want %q", c.part, c.name, got, c.want)
		}
	}

	describe(s, "/", "Content-Type: application/json")
	s.SetBody([]byte("user=a"))
	s.Geography = everywhere("SE")
	if args, country := seen(s, PostArg, "user"), seen(s, Country, ""); args != nil || country[0] != "SE" || seen(s, Cookie, "id") != nil {
		t.Errorf("the next request has %q and %q, or the last one's cookie", args, country)
	}
}

func TestPathsAreSeenInOneForm(t *testing.T) {
	for raw, want := range map[string]string{
		"/admin": "/admin", "/%61dmin": "/admin", "//admin": "/admin", "/x/../admin": "/admin", "/./admin/": "/admin/",
		"/../../admin": "/admin", "/x/%2e%2E/admin": "/admin", "/%2fadmin": "/admin", `/\admin`: "/admin", "/;x/admin;y": "/admin",
		"/Admin": "/Admin", "/%2561dmin": "/%61dmin", "/a+b%20c": "/a+b c", "/a/..": "/", "/a/.": "/a/", "/%zz%": "/%zz%",
		"/.well-known/...": "/.well-known/...", "/a?/../b": "/a", "*": "/*",
		"/x/..%2fadmin": "/admin|/x/../admin", "/x/..;/admin": "/admin|/x/..;/admin",
	} {
		if got := strings.Join(seen(ask(raw), Path, ""), "|"); got != want {
			t.Errorf("%s is seen as %q, want %q", raw, got, want)
		}
	}
}

func TestTransforms(t *testing.T) {
	for _, c := range []struct {
		part       Part
		text, want string
		transforms []Transform
	}{
		{Header, "@AZ[`az{ ÉCOLE \xff", "@az[`az{ école \xff", []Transform{Lowercase}},
		{Header, "@AZ[`az{ école", "@AZ[`AZ{ ÉCOLE", []Transform{Uppercase}},
		{Header, "a b/c%", "a%20b%2Fc%25", []Transform{URLEncode}},
		{Header, "%20a%00+b%2541%09", "a b%41", []Transform{URLDecode, RemoveNulls, Trim}},
		{Path, "/%2541+", "/%41+", []Transform{Trim, URLDecode}},
		{Path, "/%2541", "/A", []Transform{URLDecode, URLDecode}},
		{Path, "/a%20b/c", "/a%20b/c", []Transform{URLEncode}},
		{Path, "/a%20b", "/a b", []Transform{URLEncode, URLDecode}},
	} {
		s, name := ask(c.text), ""
		if c.part == Header {
			s, name = ask("/", "X: "+c.text), "x"
		}
		if got := seen(s, c.part, name, c.transforms...); !slices.Equal(got, []string{c.want}) {
			t.Errorf("%v of %q gives %q, want %q", c.transforms, c.text, got, c.want)
		}
	}
}

func TestPhonesAndTabletsAreMobile(t *testing.T) {
	for line, want := range map[string]string{
		"User-Agent: Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X)":    "mobile",
		"User-Agent: Mozilla/5.0 (iPad; CPU OS 12_2 like Mac OS X)":             "mobile",
		"User-Agent: Mozilla/5.0 (Linux; Android 14; SM-X710) Chrome/131.0.0.0": "mobile",
		"User-Agent: Mozilla/5.0 (Mobile; rv:26.0) Gecko/26.0":                  "mobile",
		"Sec-CH-UA-Mobile: ?1": "mobile",
		"User-Agent: Mozilla/5.0 (Windows NT 10.0; ThinkPad) AppleWebKit/537.36 Mob": "desktop",
	} {
		if got := seen(ask("/", line), Device, ""); got[0] != want {
			t.Errorf("%s is %s", line, got)
		}
	}
}

func FuzzValuesAgreeWithTheStandardLibrary(f *testing.F) {
	f.Add("a=1&b=%41+c&%61=ÄÖ and some MORE text")
	f.Fuzz(func(t *testing.T, query string) {
		s := ask("/?" + query)
		if want, err := url.ParseQuery(query); err == nil && !slices.Equal(seen(s, QueryParam, "a"), want["a"]) {
			t.Errorf("a is %q, want %q", seen(s, QueryParam, "a"), want["a"])
		}
		lower, upper := seen(s, Query, "", Lowercase), seen(s, Query, "", Uppercase)
		if s.Err() == nil && utf8.ValidString(query) && (lower[0] != strings.ToLower(query) || upper[0] != strings.ToUpper(query)) {
			t.Errorf("got %q and %q", lower, upper)
		}
	})
}
