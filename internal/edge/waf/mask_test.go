package waf

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestShown(t *testing.T) {
	for _, c := range []struct{ field, name, value, what, shown string }{
		{"query_param", "q", "1' OR 1=1--", "query_param q", "1' OR 1=1--"},
		{"path", "", "/admin", "path", "/admin"},
		{"client_ip", "", "2001:db8::1", "client_ip", "2001:db8::1"},
		{"header", "user-agent", "sqlmap/1.7", "header user-agent", "sqlmap/1.7"},
		{"header", "Authorization", "Basic YTpi", "header Authorization", Masked},
		{"header", "X-Mine", "hunter2", "header X-Mine", Masked},
		{"cookie", "theme", "dark", "cookie theme", Masked},
		{"body", "", "a=1", "body", Masked},
		{"url", "", "http://a/?x=1", "url", Masked},
		{"post_arg", "user[Password]", "it's", "post_arg user[Password]", Masked},
		{"post_arg", "new_pw", "it's", "post_arg new_pw", Masked},
		{"json", "auth.value", "x", "json auth.value", Masked},
		{"query_param", "next", "/a?x=1&access_token=abc&y=2", "query_param next", "/a?x=1&access_token=***"},
		{"query_param", "next", "ftp://me:hunter2@a.test/", "query_param next", "ftp://me:***"},
		{"post_arg", "data", `{"password": "x"}`, "post_arg data", `{"password":***`},
		{"post_arg", `{"password":"x"}`, "y", `post_arg {"password":***`, Masked},
		{"query_param", "q", "<b> 4111 1111 1111 1111 <", "query_param q", "<b> *** <"},
		{"query_param", "q", "<b>sk_live_0123456789abcdefgh<", "query_param q", "<b>***<"},
		{"query_param", "q", strings.Repeat("< ", 60) + "0123456789abcdefghijk", "query_param q", strings.Repeat("< ", 60) + Masked},
		{"query_param", "q", strings.Repeat("<", 500), "query_param q", strings.Repeat("<", maxShown)},
	} {
		if what, shown := Shown(c.field, c.name, []byte(c.value)); what != c.what || shown != c.shown {
			t.Errorf("%s %s = %q is shown as %s = %q", c.field, c.name, c.value, what, shown)
		}
	}
}

func FuzzShown(f *testing.F) {
	f.Add("q", "a\xff", "b")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		const secret = "hunter2!"
		if strings.Contains(name+before, secret[:3]) {
			return
		}
		what, shown := Shown("query_param", name, []byte(before+"&password="+secret+after))
		if all := what + shown; strings.Contains(shown, secret) || len(all) > 8*maxShown || !utf8.ValidString(all) {
			t.Errorf("it shows %q = %q", what, shown)
		}
	})
}
