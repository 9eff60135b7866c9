package managed_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"weak"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// smallCore is the least that counts as a Core Rule Set. It takes three lines, and compiles at once.
const smallCore = `SecAction "id:901200,phase:1,pass,nolog,setvar:tx.inbound_anomaly_score_pl1=0"
SecRule TX:inbound_anomaly_score_pl1 "@ge 5" "id:949110,phase:2,deny,tag:'anomaly-evaluation'"
# The rules under test follow.
`

func TestAddedRules(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	source := "\ufeff" + strings.ReplaceAll(`SecRuleEngine On
SecRuleRemoveById 913100
SecRuleUpdateTargetById 942100 "!ARGS:sql"
SecDataset shells.data `+"`\nwebshell\n`"+`
SecRule	REQUEST_FILENAME "@pmFromFile shells.data" "id:10001,phase:1,deny,nolog"
SecRule ARGS:id "!@rx ^\d+$" \
    "id:10002,phase:2,pass,nolog,msg:'Bad id: %{MATCHED_VAR}',chain"
    SecRule REQUEST_FILENAME "@streq /item" "setvar:'tx.inbound_anomaly_score_pl1=+%{tx.critical_anomaly_score}'"`, "\n", "\r\n")
	set, err := managed.NewLibrary([]byte(source)).Get()
	testkit.Check(t, err)
	for _, c := range []struct{ settings, request, want string }{
		{"", "GET /?q=" + injection, "block 5: 942100+5 query_param q"},
		{"", "GET /?sql=" + injection, "pass 0:"},
		{"", "GET /\nUser-Agent: sqlmap", "pass 0:"},
		{"", "GET /webshell", "block 0: 10001+0 path"},
		{"overrides: {rules: 10001, do: log}", "GET /webshell", "pass 0: 10001+0 path"},
		{"", "GET /item?id=x", "block 5: 10002+5 query_param id"},
		{"exclusions: {field: arg, name: id}", "GET /item?id=x", "pass 0:"},
	} {
		if got := brief(verdictOn(t, set, tuned(t, c.settings), c.request)); got != c.want {
			t.Errorf("{%s} on %q: got %s, want %s", c.settings, c.request, got, c.want)
		}
	}
	if got := verdictOn(t, set, tuned(t, ""), "GET /item?id=secret").Matches[0].Message; got != "Bad id" {
		t.Errorf("the message is %q", got)
	}
	old := weak.Make(set)
	testkit.Eventually(t, "the set to be freed", func() bool { runtime.GC(); return old.Value() == nil })
}

func TestAReleaseReplacesTheBuiltinRules(t *testing.T) {
	if testkit.Race {
		t.Skip("it takes seconds, on one goroutine")
	}
	names, _ := fs.Glob(coreruleset.FS, "@owasp_crs/*.conf")
	var source []byte
	for _, name := range append([]string{"@crs-setup.conf.example"}, names...) {
		text, err := fs.ReadFile(coreruleset.FS, name)
		testkit.Check(t, err)
		source = append(source, text...)
	}
	rules, summary, err := managed.Check(source)
	if err != nil || rules < 500 || !strings.Contains(summary, "OWASP_CRS/4") || !strings.Contains(summary, "in place of") {
		t.Errorf("got %d, %q, %v", rules, summary, err)
	}
}

func TestADatasetIsEachVersionsOwn(t *testing.T) {
	version := func(word string) string {
		return smallCore + "SecDataset words `\n" + word + "\n`\nSecRule ARGS \"@pmFromDataset words\" \"id:1,phase:1,deny\"\n"
	}
	if _, err := managed.Compile([]byte(version("first") + "SecRule bad")); err == nil {
		t.Fatal("a bad rule compiled")
	}
	set, err := managed.Compile([]byte(version("second")))
	testkit.Check(t, err)
	if tuning := tuned(t, ""); verdictOn(t, set, tuning, "GET /?q=first").Blocked || !verdictOn(t, set, tuning, "GET /?q=second").Blocked {
		t.Error("the rule has an earlier version's words")
	}
}

func TestBadRules(t *testing.T) {
	const good = "SecRule ARGS \"a\" \\\n  \"id:1,deny\"\n"
	for _, c := range []struct {
		source string
		line   int
		want   string
	}{
		{good + "SecRule ARGS \\\n \"@rx (?<=a)\" \"id:2\"", 3, "RE2"},
		{good + "\nSecRule ARGS \"@nothing a\" \"id:2\"", 4, "nothing"},
		{good + "# A comment\r" + `SecRule ARGS "b" "id:2,deny"`, 3, "CR alone"},
		{good + good, 3, "taken by line 4"},
		{"SecRule ARGS \"a\" \"id:1,chain\"\nSecRule NOTHING \"a\"", 2, "variable"},
		{`SecRule ARGS "a" "id:1,chain"`, 1, "no SecRule follows"},
		{`SecRule ARGS "a" "deny"`, 1, "no id"},
		{`SecRule ARGS "a" "id:1,skipAfter:END"`, 1, "SecMarker"},
		{`SecRule ARGS "a" \`, 1, "ends inside"},
		{`SecRule ARGS "` + strings.Repeat("a", 70<<10) + `" "id:1"`, 1, "KiB"},
		{"<html>", 1, "not a directive"},
		{"SecRuleEngine DetectionOnly", 1, "disarm"},
		{`SecAction "id:1,ctl:ruleEngine=Off"`, 1, "not allowed"},
		{`SecAction "id:1,setvar:tx.blocking_paranoia_level=3"`, 1, "each tenant's"},
		{"SecRuleRemoveById 940000-950000", 1, "949110"},
		{"Include other.conf", 1, "can be included"},
		{"SecAuditLog audit.log", 1, "not allowed"},
		{"SecUploadDir uploads", 1, "not allowed"},
		{`SecRule ARGS "!@inspectFile scan" "id:1"`, 1, "not allowed"},
		{`SecRule REMOTE_ADDR "@rbl list.invalid" "id:1"`, 1, "not allowed"},
		{`SecAction "id:1, SetEnv:A=b"`, 1, "not allowed"},
		{`SecRule ARGS "@pmFromFile source_test.go" "id:1"`, 1, "data file"},
	} {
		_, _, err := managed.Check([]byte(smallCore + c.source))
		if bad, ok := errors.AsType[*wire.LineError](err); !ok || bad.Line != 3+c.line || !strings.Contains(bad.Message, c.want) {
			t.Errorf("%.80q: got %v, want line %d with %q", c.source, err, 3+c.line, c.want)
		}
	}
}

func TestAFailureToCompileStands(t *testing.T) {
	library := managed.NewLibrary([]byte("nonsense"))
	_, first := library.Get()
	if _, second := library.Get(); first == nil || !errors.Is(second, first) || library.Ready() != nil {
		t.Errorf("got %v, and then %v from another attempt", first, second)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("SecRule ARGS|!ARGS:a \"@rx a\" \\\n\"id:1,t:lowercase,chain,setvar:'tx.inbound_anomaly_score_pl1=+5'\"\nSecRule &TX:a \"@eq 0\"")
	f.Add("SecDataset a `\nb\n`\nSecRule ARGS \"@pmf a\" \"id:1,deny,msg:'%{tx.0}'\"\nSecRuleUpdateActionById 1 \"pass\"")
	f.Fuzz(func(t *testing.T, source string) {
		_, err := managed.Compile([]byte(smallCore + source))
		if bad, ok := errors.AsType[*wire.LineError](err); ok && (bad.Line < 1 || bad.Line > 4+strings.Count(source, "\n")) {
			t.Errorf("there is no such line: %v", err)
		}
	})
}
