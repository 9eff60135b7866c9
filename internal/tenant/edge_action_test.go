package tenant

import (
	"reflect"
	"strings"
	"testing"
)

func TestNamedSecretsAreRedactedAndRestored(t *testing.T) {
	stored := &Document{Secrets: map[string]Secret{"pin": {Value: "hunter2"}, "key": {Value: "hunter2-hunter2-hunter2"}}}
	other := &Document{Secrets: map[string]Secret{"pin": {Value: "hunter3"}, "key": {Value: "hunter3-hunter3-hunter3"}}}
	shown := stored.Redacted()
	if strings.Contains(asJSON(t, shown), "hunter") || stored.Secrets["pin"].Value != "hunter2" {
		t.Fatalf("shown as %s, and stored as %s", asJSON(t, shown), asJSON(t, stored))
	}
	if unlike := other.Redacted().Secrets; unlike["pin"] != shown.Secrets["pin"] || unlike["key"] == shown.Secrets["key"] {
		t.Errorf("only a long secret's marker may depend on it, but there are %v and %v", unlike, shown.Secrets)
	}
	next, elsewhere := *shown, *shown
	if problems := next.RestoreSecrets(stored); problems != nil || !reflect.DeepEqual(next.Secrets, stored.Secrets) {
		t.Errorf("restored as %s: %v", asJSON(t, next), problems)
	}
	if problems := elsewhere.RestoreSecrets(nil); len(problems) != 2 || problems[1].Path != "secrets.pin" {
		t.Errorf("the markers of another tenant give %v", problems)
	}
	next.BlindShortSecrets()
	other.BlindShortSecrets()
	if next.Secrets["pin"] != other.Secrets["pin"] || next.Secrets["key"] != stored.Secrets["key"] {
		t.Errorf("a right guess becomes %v, and a wrong one %v", next.Secrets, other.Secrets)
	}
}

func TestNoMistakeQuotesANamedSecret(t *testing.T) {
	for _, entry := range []string{
		"hunter2", "[hunter2]", "{k: {hunter2}}", "{k: !hunter2 }", "{k: *hunter2 }", "{k: [hunter2]}", "{k: a,hunter2}",
		"{k: {value: a,hunter2}}", "{k: {file: hunter2}}", `{k: "hunter2}`,
	} {
		file := parseFile("a.yaml", []byte("secrets: "+entry))
		if got := outcome(t, file); len(file.Errors) == 0 || strings.Contains(got, "hunter") {
			t.Errorf("%s gives %s", entry, got)
		}
	}
}

func TestActionsDataAndSecretsAreInheritedApart(t *testing.T) {
	template := &Document{Actions: map[string]EdgeAction{"a": {}}, KV: map[string]Value{"shared": {}}, Secrets: map[string]Secret{"shared": {}}}
	own := &Document{KV: map[string]Value{"own": {}}, Secrets: map[string]Secret{}}
	want := &Document{Actions: template.Actions, KV: own.KV, Secrets: own.Secrets}
	if got := own.Inherit(template); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(new(Document).Inherit(template), template) {
		t.Errorf("got %s", asJSON(t, got))
	}
}

func TestAScriptReadsBackWhateverItsWhiteSpace(t *testing.T) {
	const letters, length = "a \t\n", 5
	for n := range 1 << (2 * length) {
		code := make([]byte, length)
		for i := range code {
			code[i] = letters[n>>(2*i)&3]
		}
		d := &Document{Name: "a", Actions: map[string]EdgeAction{"a": {Code: string(code)}}}
		text, err := d.YAML()
		if file := parseFile("a.yaml", text); err != nil || len(file.Documents) != 1 || !reflect.DeepEqual(&file.Documents[0].Document, d) {
			t.Fatalf("%q is written as %q (%v), which gives %s", code, text, err, outcome(t, file))
		}
	}
}
