package arm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each template in testdata ends with a comment that holds its outline.
func TestTemplates(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonc")
	if len(files) == 0 {
		t.Fatal("no templates")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		_, want, _ := strings.Cut(string(data), "/* gives\n")
		if got := outline(mustEvaluate(t, input(string(data)))); got+"\n*/\n" != want {
			t.Errorf("%s gives\n%s\nwant\n%s", file, got, want)
		}
	}
}

func TestIDsLinkUpWhereverTheTemplateIsDeployed(t *testing.T) {
	const template = `{"parameters": {"host": {"type": "string"}}, "resources": [
		{"type": "A.B/c/d", "name": "[format('p{0}/{1}', uniqueString(resourceGroup().id), replace(parameters('host'), '.', '-'))]", "properties": [
			"[resourceId('a.b/C/D', concat('p', uniqueString(resourceGroup().id)), replace(parameters('host'), '.', '-'))]",
			"[toLower(concat(resourceGroup().id, '/providers/A.B/c/p', uniqueString(resourceGroup().id), '/d/', replace(parameters('host'), '.', '-')))]"]}]}`
	for _, set := range [][]string{nil, {"host=a.test"}, {"resourceGroup.name=g"}, {"resourceGroup.name=g", "subscription.subscriptionId=1"}} {
		r := mustEvaluate(t, input(template, set...)).Resources[0]
		for _, id := range r.Body.Get("properties").Items() {
			if !strings.EqualFold(id.Text(), r.ID) {
				t.Errorf("%v: %s is not %s", set, id.Text(), r.ID)
			}
		}
	}
}
