package tenant

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

var update = flag.Bool("update", false, "rewrite the .want files in testdata")

func inputs(t testing.TB, folder string) []string {
	t.Helper()
	paths, err := Files([]string{filepath.Join("testdata", folder)})
	if err != nil || len(paths) == 0 {
		t.Fatalf("testdata/%s has %d files: %v", folder, len(paths), err)
	}
	return paths
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// outcome is a line for each document of a file, then one for each error.
func outcome(t testing.TB, file *File) string {
	t.Helper()
	var text strings.Builder
	for _, parsed := range file.Documents {
		text.WriteString(asJSON(t, parsed.Document) + "\n")
	}
	for _, err := range file.Errors {
		text.WriteString(filepath.ToSlash(err.Error()) + "\n")
	}
	return text.String()
}

func TestFilesGiveTheExpectedDocumentsAndErrors(t *testing.T) {
	for _, path := range inputs(t, ".") {
		t.Run(path, func(t *testing.T) {
			got := outcome(t, ReadFile(path))
			if *update {
				if err := os.WriteFile(path+".want", []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want := string(contents(t, path+".want")); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	resource, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	if err != nil {
		t.Fatal(err)
	}
	if err := compiler.AddResource("tenant.json", resource); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("tenant.json")
	if err != nil {
		t.Fatal(err)
	}
	for folder, valid := range map[string]bool{"good": true, "../../translate/testdata/good": true, "shape": false} {
		for _, path := range inputs(t, folder) {
			for source := range split(contents(t, path)) {
				var value any
				if json.Valid(source.text) {
					err = json.Unmarshal(source.text, &value)
				} else {
					err = yaml.Unmarshal(source.text, &value)
				}
				if err != nil {
					t.Fatalf("%s:%d: %v", path, source.before+1, err)
				}
				if err := schema.Validate(value); (err == nil) != valid {
					t.Errorf("%s:%d: want valid %t, got %v", path, source.before+1, valid, err)
				}
			}
		}
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	var manual string
	for _, page := range []string{"tenant-file", "conditions", "signed-urls", "rules", "cache", "compression", "tls", "certificates", "domains", "waf", "managed-rules", "rate-limits", "bots", "egress"} {
		text, _ := os.ReadFile("../../docs/" + page + ".md") // a page that is missing shows in its fields
		manual += string(text)
	}
	for _, s := range shapes() {
		for _, f := range s.fields {
			if f.doc == "" || !strings.Contains(manual, "`"+f.name+"`") {
				t.Errorf("%s of %s lacks a doc tag or a place in the manual", f.name, s.noun)
			}
			if f.bounds != nil && !strings.Contains(manual, f.bounds.text) {
				t.Errorf("the manual does not give the range of %s, %s", f.name, f.bounds.text)
			}
		}
	}
}
