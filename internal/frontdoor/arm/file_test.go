package arm

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const handWritten = `// by hand
{ "RESOURCES": [ /* one */
  { "Type": "A.B/c", 'name': "r\u00e9\ud83d\ude00", "Properties": {
      "é": 1.0, "lines": "a
b", "sum": "[add(1,
                 2)]", "url": "http://a.test/*", }, },
] }`

func TestFilesAsTheyAreSaved(t *testing.T) {
	windows := strings.ReplaceAll(handWritten, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{handWritten, windows, "\ufeff" + windows, utf16, `{"template": ` + handWritten + "}"} {
		result := mustEvaluate(t, input(text))
		if got := outline(result); got != `A.B/c/ré😀 {"é":1,"lines":"a\nb","sum":3,"url":"http://a.test/*"}` {
			t.Errorf("%q: got %s", text, got)
		}
		if r := result.Resources[0]; r.Pos.String() != "t.json:3:3" || r.Body.Get("properties", "LINES").Pos().String() != "t.json:4:26" {
			t.Errorf("%q: wrong places: %s, %s", text, r.Pos, r.Body.Get("properties", "lines").Pos())
		}
	}
}

func TestWhatIsNoTemplateIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		" \n": "t.json: the file is empty",
		"// x\n@description('a')\nparam a string":               "az bicep build --file",
		"resource p 'Microsoft.Cdn/profiles@2021-06-01' = {\n}": "this is Bicep",
		"using './main.bicep'\nparam a = 'b'":                   "az bicep build-params",
		`resource "azurerm_cdn_frontdoor_profile" "p" {}`:       "this is Terraform",
		`{"terraform_version": "1.9.0", "resources": []}`:       "Terraform's JSON",
		`{"parameters": {"a": {"value": 1}}}`:                   "this is a parameters file",
		`[{"id": "/subscriptions/s/resourcegroups/g"}]`:         "az afd",
		`{"type": "A.B/c", "apiVersion": "1"}`:                  "a resource without its template",
		`{"$schema": "x/deploymentTemplate.json#"}`:             "no list of resources",
		`{"name": "my-package"}`:                                "t.json:1:1: this JSON is not an ARM template",
		"42":                                                    "this JSON is not an ARM template",
		"PK\x03\x04":                                            "zip archive",
		"<!DOCTYPE html>":                                       "download the raw file",
		"name: shop":                                            "this is not JSON",
		"{\n \"a\": 1\n \"b\": 2}":                              "t.json:3:2: a comma or } is missing",
		"{\n \"a\": [1,":                                        "t.json:2:7: the JSON ends before",
		`{"a": "\d"}`:                                           `t.json:1:9: JSON has no such escape`,
		`{"a": True}`:                                           "t.json:1:7: a value is missing",
		`{a: 1}`:                                                "a key is missing",
		`{} }`:                                                  "more after the end",
		`{ /* `:                                                 "the comment never ends",
	} {
		wantComplaint(t, input(text), want)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(handWritten)
	f.Add(`{"a": [1.5e3, -0, true, null, "\"\\\/\b\ud800x"], "b": {}}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseJSON("f", text)
		if err != nil {
			if json.Valid([]byte(text)) && !strings.Contains(err.Message, "more than") {
				t.Fatalf("strict JSON is refused: %v", err)
			}
			return
		}
		written := compact(v)
		again, err := parseJSON("f", written)
		if err != nil || !json.Valid([]byte(written)) || utf8.ValidString(text) && identity(again) != identity(v) {
			t.Fatalf("%s does not read back: %v", written, err)
		}
	})
}
