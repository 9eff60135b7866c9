package weburl

import (
	"strings"
	"testing"
)

const invalid = ""

var parsed = []struct{ text, want string }{
	{"", "http://u@h:81/a/b?q"},
	{"#g", "http://u@h:81/a/b?q#g"},
	{"?", "http://u@h:81/a/b?"},
	{"c/./d/..", "http://u@h:81/a/c/"},
	{"http:c", "http://u@h:81/a/c"},
	{"/../%2E%2e/c//d", "http://u@h:81/c//d"},
	{`/\other\c`, "http://other/c"},
	{" \x00HTTPS:Oth\ner:0443 ", "https://other/"},
	{"//a@b:c:d@e:", "http://a%40b:c%3Ad@e/"},
	{"/ ü^{|%zz? '`{#` '#", "http://u@h:81/%20%C3%BC%5E%7B|%zz?%20%27`{#%60%20'#"},
	{"//Faß。EXAMPLE", "http://xn--fa-hia.example/"},
	{"//a_b.%41-.", "http://a_b.a-./"},
	{"//0x7F.1", "http://127.0.0.1/"},
	{"//0300.0.0.１.", "http://192.0.0.1/"},
	{"//4294967295", "http://255.255.255.255/"},
	{"//[0:0::FFFF:1.2.3.4]:80", "http://[::ffff:102:304]/"},
	{"//[1:0:0:2:0:0:0:3]", "http://[1:0:0:2::3]/"},
	{"app://Hü:80?'", "app://H%C3%BC:80?'"},
	{`app:/.//a\b`, `app:/.//a\b`},
	{"mailto:a b/../ü ?c", "mailto:a b/../%C3%BC%20?c"},
	{"file://localhost/a", "file:///a"},
	{"file:a", "file:///a"},
	{"//", invalid}, {"//a@", invalid}, {"//a:65536", invalid}, {"//a:+1", invalid}, {"//a b", invalid}, {"//a%2fb", invalid},
	{"//%ff", invalid}, {"//xn--a", invalid}, {"//\u00ad", invalid}, {"//" + strings.Repeat("ü", 600), invalid},
	{"//1.2.3.256", invalid}, {"//1.2.3.4.5", invalid}, {"//a.09", invalid}, {"//4294967296", invalid},
	{"//[::1", invalid}, {"//[1.2.3.4]", invalid}, {"//[::1%25a]", invalid}, {"app://:1", invalid}, {"file://a:1", invalid},
}

func show(u *URL) string {
	if u == nil {
		return invalid
	}
	return u.String()
}

func TestParse(t *testing.T) {
	base := Parse("http://u@h:81/a/b?q#f", nil)
	for _, c := range parsed {
		if got := show(Parse(c.text, base)); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
	for text, want := range map[string]string{"#f": "data:a?q#f", "b": invalid, "?r#f": invalid, "": invalid} {
		if got := show(Parse(text, Parse("data:a?q", nil))); got != want {
			t.Errorf("%q on an opaque path: got %q, want %q", text, got, want)
		}
	}
}

func TestSet(t *testing.T) {
	for _, c := range []struct{ url, part, value, want string }{
		{"http://h:443/", "protocol", "HTTPS://ignored", "https://h/"},
		{"http://h/", "protocol", "app", "http://h/"},
		{"http://h:1/", "protocol", "file", "http://h:1/"},
		{"http://h/", "username", "a:\n", "http://a%3A%0A@h/"},
		{"http://h/", "password", "b", "http://:b@h/"},
		{"file://h/", "username", "a", "file://h/"},
		{"http://h:1/", "host", "G", "http://g:1/"},
		{"http://h:1/", "host", "g:80x/y", "http://g/"},
		{"http://h/", "host", "", "http://h/"},
		{"http://h/", "hostname", "g:2", "http://h/"},
		{"http://h/", "hostname", "[::1]", "http://[::1]/"},
		{"http://h:1/", "port", "", "http://h/"},
		{"http://h:1/", "port", "65536", "http://h:1/"},
		{"http://h/a?q", "pathname", `b\..\c?#`, "http://h/c%3F%23?q"},
		{"app:/a", "pathname", "//b", "app:/.//b"},
		{"mailto:a", "pathname", "b", "mailto:a"},
		{"http://h/?q", "search", "?#", "http://h/?%23"},
		{"http://h/?q#f", "search", "", "http://h/#f"},
		{"http://h/#f", "hash", "#", "http://h/#"},
	} {
		u := Parse(c.url, nil)
		if u.Set(c.part, c.value); u.String() != c.want {
			t.Errorf("%+v: got %s", c, u)
		}
	}
}

// Scripts hold a URL as its text, so that must say all there is.
func FuzzTextParsesToTheSameURL(f *testing.F) {
	parts := strings.Fields("protocol username password host hostname port pathname search hash")
	for i, c := range parsed {
		f.Add(c.text, "https://h/a", uint8(i), c.want)
	}
	f.Fuzz(func(t *testing.T, text, base string, part uint8, value string) {
		if got := DecodeForm(EncodeForm(value)); got != value {
			t.Errorf("%q came back from a form as %q", value, got)
		}
		u := Parse(text, Parse(base, nil))
		if u == nil {
			return
		}
		for range 2 {
			if again := Parse(u.String(), nil); again == nil || *again != *u || escape(u.String(), "") != u.String() {
				t.Fatalf("%#v parses to %#v", u, again)
			}
			u.Set(parts[int(part)%len(parts)], value)
		}
	})
}
