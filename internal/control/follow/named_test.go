package follow

import "testing"

func TestANamedJSONFileIsDataAndNoTenant(t *testing.T) {
	e := newEdge(t)
	holds := func(text string) {
		e.await("the tenant to have "+text, func() bool { return e.live["a"].KV["w"].Value == text && e.troubled == 0 })
	}
	e.write("t/weights.json", "[1]")
	e.start("t")
	e.reports("t/weights.json:")
	e.write("t/a.yaml", site("a", "1")+"kv: {w: {file: weights.json}}\n")
	holds("[1]")
	e.write("t/weights.json", "{}")
	holds("{}")
	if e.problemCount(1); len(e.live) != 1 {
		t.Errorf("the tenants are %v", e.live)
	}
}

func TestAToolsFileIsSkippedUnlessItHoldsATenant(t *testing.T) {
	e := newEdge(t)
	e.write("t/tsconfig.json", `{"compilerOptions": {} /* none */}`)
	e.write("t/js/package.json", `{"name": "scripts", "private": true}`)
	e.write("t/package.json", `{"domains": "package.test", "origins": "http://127.0.0.1:1"}`)
	e.start("t")
	e.await("the tenant", func() bool { return len(e.live["package"].Domains) == 1 && e.troubled == 0 })
	e.write("t/jsconfig.json", `{"domains": "jsconfig.test", "orgins": "http://127.0.0.1:1"}`)
	e.reports("t/jsconfig.json:")
	e.problemCount(1)
}
