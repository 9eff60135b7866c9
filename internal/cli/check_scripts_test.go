package cli

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/sandboxtest"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	soundScript = "function handler(event) { return event }\n"
	runsIt      = "rule_sets: {site: {then: {action: a}}}\nroutes: {rule_sets: site}\n"
	// withAction ends on line 5, in the action's definition.
	withAction = shopFile + runsIt + "actions:\n  a:"
)

func withSandbox(t *testing.T) { sandboxProgram = sandboxtest.Program(t) }

func TestCheckFindsFaultsInScripts(t *testing.T) {
	withSandbox(t)
	type files = map[string]string
	const broken, template = "// one\nlet two = );\n", "template: app\n" + anOrigin + runsIt + "actions: {a: a.js}\n"
	const reader = "const limit = kv.json('limits').most\n" + soundScript
	cases := map[string]struct {
		files  files
		status int
		want   string
	}{
		"sound":         {files{"a.yaml": withAction + " a.js", "a.js": soundScript}, 0, ""},
		"in a file":     {files{"a.yaml": withAction + " js/a.js", "js/a.js": broken}, 1, "js/a.js:2:11: SyntaxError"},
		"from Windows":  {files{"a.yaml": withAction + " a.js", "a.js": "\uFEFF// one\r\nlet two = );\r\n"}, 1, "a.js:2:11: SyntaxError"},
		"in a block":    {files{"a.yaml": withAction + "\n    code: |\n      // one\n      let two = );\n"}, 1, "a.yaml:9:17: SyntaxError"},
		"on one line":   {files{"a.yaml": withAction + ` {code: "let two = );"}`}, 1, "a.yaml:6:24: SyntaxError"},
		"with escapes":  {files{"a.yaml": withAction + ` {code: "// one\nlet two = );"}`}, 1, "a.yaml:6:13: line 2 of this text: SyntaxError"},
		"in a version":  {files{"a.yaml": withAction + " {file: a.js, versions: {header: X-B, file: b.js}}", "a.js": soundScript, "b.js": broken}, 1, "b.js:2:11: "},
		"no handler":    {files{"a.yaml": withAction + " a.js", "a.js": "function handle() {}"}, 1, "a.js:1:1: the script has no handler"},
		"a secret":      {files{"a.yaml": withAction + " a.js\nsecrets: {k: hunter2}", "a.js": "\nthrow new Error(secrets.get('k'))"}, 1, "threw Error: [secret]"},
		"a marker":      {files{"a.yaml": withAction + " a.js\nsecrets: {k: 'redacted:short:k'}", "a.js": "JSON.parse(secrets.get('k'))\n" + soundScript}, 0, ""},
		"data as JSON":  {files{"a.yaml": withAction + " a.js\nkv: {limits: {file: l.json}}", "a.js": reader, "l.json": `{"most": 1}`}, 0, ""},
		"in a template": {files{"t.yaml": template, "a.js": broken, "a.yaml": acmeFile}, 1, "a.js:2:11: "},
		"own data":      {files{"t.yaml": template, "a.js": reader, "a.yaml": acmeFile + "kv: {limits: '{}'}"}, 0, ""},
		"no data":       {files{"t.yaml": template, "a.js": reader, "a.yaml": acmeFile}, 1, `with the data of tenant "a", the script's top level threw TypeError`},
		"unused":        {files{"a.yaml": shopFile + "actions: {a: a.js}", "a.js": soundScript}, 0, `warning: no rule names the action "a"`},
		"no hook":       {files{"a.yaml": withAction + " a.js", "a.js": "var handler = e => e.hook_point === 3 && e"}, 0, "does not run on responses"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.files)
			if got := invoke(t, c.status, "check", ".").warns(c.want); strings.Count(got.err, "\n") != min(len(c.want), 1) {
				t.Errorf("want one line at most, got:\n%s", got.err)
			}
		})
	}
}

// jobsByOwner stands for sandboxes in which every script passes.
type jobsByOwner map[sandbox.Owner]int

func (j jobsByOwner) Run(job sandbox.Job) sandbox.Outcome { j[job.Owner]++; return sandbox.Outcome{} }
func (jobsByOwner) Dismiss(sandbox.Owner)                 {}

func TestCheckGivesNoSandboxBothATenantsDataAndAnothersCode(t *testing.T) {
	jobs := jobsByOwner{}
	c := &scriptCheck{sandboxes: jobs, verdicts: map[[2]sandbox.Digest]*sandbox.Failure{}}
	for name, code := range map[string]string{"a": "1", "b": "2", "c": "secrets", "d": "secrets"} {
		d := &tenant.Document{Name: name, Actions: map[string]tenant.EdgeAction{"a": {Code: code}}, Secrets: map[string]tenant.Secret{"k": {Value: name}}}
		c.document(nil, d, true)
	}
	if len(jobs) != 3 || jobs[sandbox.Owner{}] != 2 {
		t.Errorf("the jobs by owner are %v", jobs)
	}
}

func TestApplyHoldsBackBadScriptsAndHidesSecrets(t *testing.T) {
	withSandbox(t)
	startFeedReader(t, startControl(t))
	const secrets = " a.js\nsecrets: {pin: hunter2, key: hunter2-hunter2-hunter2}\n"
	inFolder(t, map[string]string{"t/a.yaml": withAction + secrets, "t/a.js": "let = );", "t/b.yaml": "domains: b.localhost\n" + anOrigin})
	invoke(t, 1, "apply", "t").prints("1 created").warns("a.js:1:")
	save(t, "t/a.js", soundScript)
	invoke(t, 0, "apply", "t").prints("1 created, 0 updated, 1 unchanged")

	got := invoke(t, 0, "get", "a").prints("pin: redacted:short:pin", "key: redacted:sha256:", "function handler").out
	save(t, "a.yaml", got)
	invoke(t, 0, "apply", "a.yaml").prints("1 unchanged")
	save(t, "t/a.yaml", withAction+strings.ReplaceAll(secrets, "2", "3"))
	if got += invoke(t, 0, "apply", "--dry-run", "t").prints("+ pin: redacted:short:pin (changed)").out; strings.Contains(got, "hunter") {
		t.Errorf("a secret is shown:\n%s", got)
	}
}
