package arm

import (
	"iter"
	"os"
	"strings"
	"testing"
)

const sections = `
	"parameters": {
		"obj": {"type": "object", "defaultValue": {"a": {"b": [1, 2]}}},
		"host": {"type": "string", "defaultValue": null}, "flag": {"type": "bool"}, "settings": {"type": "object"},
		"key": {"type": "secureString", "defaultValue": "hunter2"},
		"keys": {"type": "secureObject", "defaultValue": {"hunter2": ["hunter2"]}}},
	"variables": {
		"loop": "[variables('back')]", "back": "[variables('loop')]", "escaped": ["[[a]", "[[a] b", "[a] b"],
		"copy": [{"name": "squares", "count": 3, "input": "[mul(copyIndex('squares', 1), copyIndex('squares', 1))]"}]},
	"functions": [{"namespace": "my", "members": {"twice": {"parameters": [{"name": "text", "type": "string"}],
		"output": {"type": "string", "value": "[concat(parameters('text'), parameters('text'))]"}}}}],
	`

func expressions(t testing.TB) iter.Seq2[string, string] {
	data, err := os.ReadFile("testdata/expressions.txt")
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(string(data)) {
			expression, want, ok := strings.Cut(line, " => ")
			if ok && !yield(expression, strings.TrimSpace(want)) {
				return
			}
		}
	}
}

func valueOf(t *testing.T, expression string, set ...string) *Value {
	t.Helper()
	return mustEvaluate(t, input(holding(sections, expression), set...)).Resources[0].Body.Get("properties")
}

func TestExpressions(t *testing.T) {
	for expression, want := range expressions(t) {
		v := valueOf(t, expression)
		fault, fails := strings.CutPrefix(want, "! ")
		if got := show(v); fails && (v.Err() == nil || !strings.Contains(got, fault)) || !fails && got != want {
			t.Errorf("%s\ngot  %s\nwant %s", expression, got, want)
		}
	}
}

func TestSettingWhatAValueNeedsSettlesIt(t *testing.T) {
	for expression := range expressions(t) {
		var set []string
		for _, name := range valueOf(t, expression).Needs() {
			set = append(set, strings.ToUpper(name)+"="+map[bool]string{true: "true", false: "2030-01-31"}[name == "flag"])
		}
		if v := valueOf(t, expression, set...); len(set) > 0 && (len(v.Needs()) > 0 || v.Err() != nil) {
			t.Errorf("%s with %v: %s", expression, set, show(v))
		}
	}
}

func TestPlaceholderOutlastsTheSettlingOfItsResourcesName(t *testing.T) {
	const expression = `reference(resourceId('Microsoft.Web/sites', concat('app', uniqueString(resourceGroup().id)))).defaultHostName`
	for _, set := range [][]string{
		{"sites.defaultHostName=a.test"},
		{"sites.defaultHostName=a.test", "uniqueString=xyz"},
		{"appxyz.defaultHostName=a.test", "uniqueString=xyz"},
		{"appbmg7c6xu4tw46.defaultHostName=a.test", "resourceGroup.name=my-rg", "subscription.subscriptionId=00000000-0000-0000-0000-000000000000"},
	} {
		if got := show(valueOf(t, expression, set...)); got != `"a.test"` {
			t.Errorf("%v: got %s", set, got)
		}
	}
}

func TestAParameterMayShareItsNameWithAnUnknownObject(t *testing.T) {
	template := holding(`"parameters": {"environment": {"type": "string"}},`, "concat(parameters('environment'), '.', environment().suffixes.storage)")
	if got := outline(mustEvaluate(t, input(template, "environment=prod", "environment.suffixes.storage=test"))); got != `A.B/c/r "prod.test"` {
		t.Errorf("got %s", got)
	}
}

func TestABlockedCallNeedsOnlyWhatBlocksIt(t *testing.T) {
	v := valueOf(t, "union(parameters('settings').ids, createArray(resourceId('A.B/c', 'x')))")
	if got := strings.Join(v.Needs(), " "); got != "settings.ids" {
		t.Errorf("needs %s", got)
	}
}

// Every function is tried with every kind of argument, secrets among them.
func TestNoArgumentsCrashAFunctionOrRevealASecret(t *testing.T) {
	args := []string{"parameters('key')", "parameters('keys')", "parameters('keys').hunter2", "parameters('host')",
		"-1", "null()", "lambda('x', lambdaVariables('x'))"}
	lists := []string{""}
	for _, a := range args {
		lists = append(lists, a)
		for _, b := range args {
			lists = append(lists, a+","+b, a+","+b+",1", a+","+b+","+a)
		}
	}
	for name := range library() {
		calls := `"[` + name + "(" + strings.Join(lists, `)]", "[`+name+"(") + `)]"`
		result := mustEvaluate(t, input(`{`+sections+`"resources": [{"type": "A.B/c", "name": "r", "properties": [`+calls+`]}]}`))
		for i, v := range result.Resources[0].Body.Get("properties").Items() {
			if (v.Kind() == Failed || !v.Secret()) && strings.Contains(strings.ToLower(show(v)), "hunter") {
				t.Errorf("%s(%s) reveals %s", name, lists[i], show(v))
			}
		}
		for _, p := range result.Placeholders {
			if strings.Contains(p.Name+p.About, "hunter") {
				t.Errorf("%s reveals %v", name, p)
			}
		}
	}
}

func FuzzExpression(f *testing.F) {
	for expression := range expressions(f) {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		result, err := Evaluate(input(holding(sections, expression)))
		if err != nil {
			return
		}
		if v := result.Resources[0].Body.Get("properties"); v.Kind() == Unknown && len(v.Needs()) == 0 || v.Kind() == Failed && v.Err().Pos.Line == 0 {
			t.Errorf("%s says neither what it needs nor where it fails", show(v))
		}
	})
}
