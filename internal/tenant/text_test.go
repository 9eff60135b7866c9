package tenant

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestParseText(t *testing.T) {
	const clean = "# shop\ndomains: shop.test\nroutes:\n  - respond:\n      body: |\n        one\n        two\n"
	want, errs := ParseText(clean)
	if errs != nil || want.Document.Name != "" || want.Document.Routes[0].Respond.Body != "one\ntwo\n" {
		t.Fatalf("got %+v, %v", want, errs)
	}
	for _, text := range []string{strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, "---\n" + clean + "---\n"} {
		if got, errs := ParseText(text); errs != nil || !reflect.DeepEqual(got.Document, want.Document) {
			t.Errorf("%q: got %+v, %v", text, got, errs)
		}
	}

	file := filepath.Join(t.TempDir(), "there.pem")
	if err := os.WriteFile(file, []byte("-----BEGIN CERTIFICATE-----\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"\r\n# nothing\r\n":                                       ":1:1: the text is empty",
		"name: a\r\n\r\ndomans: x\r\n":                            ":3:1: ",
		"name: a\n---\n\nname: b\n":                               ":4:1: a second document",
		"name: [a\n---\nname: b\n":                                ":1:",
		fmt.Sprintf("domains:\n- host: a.test\n  cert: %s", file): "opens no files",
		fmt.Sprintf("actions:\n  a: {file: %q}", file):            `:2:13: the API opens no files; send the file's text as "code"`,
	} {
		if got, errs := ParseText(text); got != nil || len(errs) != 1 || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("%q: got %v, want %s", text, errs, want)
		}
	}
}

func FuzzParseText(f *testing.F) {
	f.Add("name: a\r\ndomains: [a.test]\n---\n{}")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, errs := ParseText(text)
		if (parsed == nil) == (errs == nil) {
			t.Fatalf("got %v and %v", parsed, errs)
		}
		for _, e := range errs {
			if e.Line < 1 || e.Column < 1 {
				t.Fatalf("%v has no place", e)
			}
		}
	})
}
