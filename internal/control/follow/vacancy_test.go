package follow

import (
	"fmt"
	"os"
	"testing"
)

func (e *edge) counts(want int) {
	e.t.Helper()
	e.await(fmt.Sprint(want, " files with problems"), func() bool { return e.troubled == want })
}

func TestEmptyPathDeletesNothing(t *testing.T) {
	cases := map[string]func(e *edge){
		"at the start": func(e *edge) { e.stop(); e.remove("v1/sub"); e.start("t", "other") },
		"relinked":     func(e *edge) { e.link("t", "empty") },
		"renamed":      func(e *edge) { e.rename("v1", "old"); e.rename("empty", "v1") },
		"made anew":    func(e *edge) { e.remove("v1"); e.must(os.Mkdir(e.path("v1"), 0o755)) },
	}
	for name, vacate := range cases {
		t.Run(name, func(t *testing.T) {
			e := newEdge(t)
			e.write("v1/sub/a.yaml", site("a", "1"))
			e.write("empty/README", "")
			e.write("other/b.yaml", site("b", "1"))
			e.link("t", "v1")
			e.start("t", "other")
			vacate(e)
			e.reports("t: the folder has no tenant file")
			e.counts(1)
			e.deletedOnly("other")
			e.write("t/c.yaml", site("c", "1"))
			e.loses("a")
			e.counts(0)
		})
	}
}

func TestRemovingTheLastFileDeletes(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", site("a", "1"))
	e.start("t")
	e.remove("t/a.yaml")
	e.loses("a")
	e.problemCount(0)
}

func TestProblemsAreCounted(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", "name: [\n")
	e.write("t/b.yaml", "nmae: b\nroutse: []\n")
	e.start("t", "late")
	e.counts(3)
	e.write("t/a.yaml", site("a", "1"))
	e.counts(2)
	e.remove("t/b.yaml")
	e.counts(1)
	e.write("late/c.yaml", site("c", "1"))
	e.counts(0)
}

func TestDataFolderIsSkipped(t *testing.T) {
	e := newEdge(t)
	for _, name := range []string{"lock", "control.db", "node/images/b.json"} {
		e.write("t/data/"+name, "\x01")
	}
	e.start("t")
	e.problemCount(0)
}
