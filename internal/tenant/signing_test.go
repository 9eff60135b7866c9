package tenant

import (
	"strings"
	"testing"
)

func TestSigningSecretsAreRedactedAndRestored(t *testing.T) {
	stored := &Document{SigningKeys: []SigningKey{{ID: "a", Secret: "hunter2"}, {ID: "b", Secret: "hunter3"}}}
	shown := stored.Redacted()
	if strings.Contains(asJSON(t, shown), "hunter") || stored.SigningKeys[0].Secret != "hunter2" {
		t.Fatalf("shown as %s, and stored as %s", asJSON(t, shown), asJSON(t, stored))
	}
	next := Document{SigningKeys: []SigningKey{{ID: "c", Secret: "new"}, shown.SigningKeys[1]}}
	elsewhere := next
	if problems := next.RestoreSecrets(stored); problems != nil || next.SigningKeys[1].Secret != "hunter3" {
		t.Errorf("restored as %s: %v", asJSON(t, next), problems)
	}
	if problems := elsewhere.RestoreSecrets(nil); len(problems) != 1 || problems[0].Path != "signing_keys[1].secret" {
		t.Errorf("a marker of another tenant's gives %v", problems)
	}
}

func TestNoMistakeQuotesASecret(t *testing.T) {
	for _, key := range []string{
		"hunter2", "{hunter2}", "{secret: !hunter2 }", "{secret: *hunter2 }", "{secret: [hunter2]}", "{secret: a,hunter2}", "{secret_file: hunter2}", `{secret: "hunter2}`,
	} {
		file := parseFile("a.yaml", []byte("signing_keys:\n  - "+key))
		if got := outcome(t, file); len(file.Errors) == 0 || strings.Contains(got, "hunter") {
			t.Errorf("%s gives %s", key, got)
		}
	}
}

func TestTheAPIOpensNoTextFile(t *testing.T) {
	problems := DecodeJSON([]byte(`{"signing_keys": {"id": "a", "secret_file": "testdata/good/switches.secret"}}`), new(Document))
	if len(problems) != 1 || problems[0].Path != "signing_keys[0].secret_file" || !strings.Contains(problems[0].Message, "opens no files") {
		t.Errorf("got %v", problems)
	}
}
