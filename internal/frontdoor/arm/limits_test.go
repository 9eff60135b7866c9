package arm

import (
	"fmt"
	"strings"
	"testing"
)

// chain declares variables v0 to vN, each made from the one before it, @.
func chain(n int, step string) string {
	variables := `"v0": "0123456789"`
	for i := 1; i <= n; i++ {
		variables += fmt.Sprintf(`, "v%d": "[%s]"`, i, strings.ReplaceAll(step, "@", fmt.Sprintf("variables('v%d')", i-1)))
	}
	return holding(`"variables": {`+variables+`},`, fmt.Sprintf("variables('v%d')", n))
}

func nested(depth int, loop string) string {
	return strings.Repeat(`{"resources": [{"type": "Microsoft.Resources/deployments", "name": "d", `+loop+` "properties": {"template": `, depth) +
		`{"resources": []}` + strings.Repeat("}}]}", depth)
}

func TestLimits(t *testing.T) {
	const large, long = "larger than 16 MiB", "steps to evaluate"
	const recursive = `"functions": [{"namespace": "a", "members": {"f": {"output": {"value": "[a.f()]"}}}}],`
	for _, c := range [][2]string{
		{strings.Repeat(" ", MaxFileSize+1), large},
		{strings.Repeat("[", 1000), "nested more than 200"},
		{holding("", strings.Repeat("not(", 1000)), "nested more than 200"},
		{holding("", "a()"+strings.Repeat(".b", 1000)), "nested more than 200"},
		{holding("", strings.Repeat(" ", maxExpression)), "longer than 128 KiB"},
		{holding(recursive, "a.f()"), "end the recursion"},
		{chain(1100, "@"), "shorten the chain"},
		{chain(300, "createArray(@)"), "nested more than 200"},
		{chain(60, "createArray(@, @)"), large},
		{chain(60, "concat(@, @)"), large},
		{chain(60, "replace(@, '0', @)"), large},
		{holding("", "padLeft('', 9000000000)"), large},
		{holding("", "format('{0,2000000000}', 1)"), large},
		{holding("", "join(range(0, 10000), padLeft('', 100000))"), large},
		{holding("", "reduce(range(0, 99), array(1), lambda('a', 'x', createArray(lambdaVariables('a'), lambdaVariables('a'))))"), large},
		{holding("", "map(range(0, 10000), lambda('x', length(padLeft('', 1000000))))"), long},
		{nested(17, ""), "nested more than 16"},
		{nested(3, `"copy": {"name": "c", "count": 800},`), "more than 20000 resources"},
		{nested(1, `"copy": {"name": "c", "count": 801},`), "from 0 to 800"},
		{`{"variables": {"v": "[padLeft('', 1000000)]"}, "resources": [{"type": "A.B/c", "name": "r", "copy": {"count": 800}, "tags": "[variables('v')]"}]}`, "more than 64 MiB"},
	} {
		wantComplaint(t, input(c[0]), c[1])
	}
}

func TestLargestLoopsAreWithinTheLimits(t *testing.T) {
	result := mustEvaluate(t, input(`{
		"variables": {"copy": [{"name": "sites", "count": 800, "input": {"name": "[concat('s', copyIndex('sites'))]"}}]},
		"resources": [
			{"type": "A.B/c", "name": "[variables('sites')[copyIndex()].name]", "copy": {"count": 800}, "properties": {"n": "[copyIndex()]"}},
			{"type": "A.B/d", "name": "[variables('sites')[copyIndex()].name]", "copy": {"count": "[length(variables('sites'))]"},
			 "properties": "[reference(resourceId('A.B/c', variables('sites')[copyIndex()].name)).n]"}]}`))
	if len(result.Resources) != 1600 || show(result.Resources[1599].Body.Get("properties")) != "799" {
		t.Errorf("got %d resources", len(result.Resources))
	}
}
