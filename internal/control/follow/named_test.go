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
