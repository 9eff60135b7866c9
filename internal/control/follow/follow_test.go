package follow

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (e *edge) putThroughAPI(name string) {
	response, err := e.Apply(e.t.Context(), wire.ApplyRequest{Put: []wire.Put{{Document: tenant.Document{
		Name: name, Domains: []tenant.Domain{{Host: name + ".example.com"}}, Origins: []tenant.Origin{{URL: "http://127.0.0.1:9000"}},
	}}}})
	if err != nil || response.Results[0].Outcome != wire.Created {
		e.t.Fatal(response, err)
	}
}

func TestUnsoundFileDeletesNothing(t *testing.T) {
	cases := map[string]func(e *edge){
		"syntax":       func(e *edge) { e.write("t/a.yaml", "name: [\n") },
		"one document": func(e *edge) { e.write("t/a.yaml", site("a", "1")+"---\nnmae: b\n") },
		"empty":        func(e *edge) { e.write("t/a.yaml", "") },
		"broken link":  func(e *edge) { e.link("t/a.yaml", "nowhere") },
		"link loop":    func(e *edge) { e.link("t/a.yaml", "a.yaml") },
		"recreated":    func(e *edge) { e.remove("t/a.yaml"); e.write("t/a.yaml", "name: [\n") },
	}
	for name, spoil := range cases {
		t.Run(name, func(t *testing.T) {
			e := newEdge(t)
			e.write("t/a.yaml", site("a", "1")+site("b", "1"))
			e.start("t")
			spoil(e)
			e.reports("t/a.yaml:")
			e.deletedOnly("t")
			e.stop()
			e.start("t")
			e.deletedOnly("t")
			e.remove("t/a.yaml")
			e.deletedOnly("t", "a", "b")
		})
	}
}

func TestRemovalWhileStopped(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", site("a", "1")+site("dropped", "1")+site("moved", "1"))
	e.write("t/sub/removed.yaml", site("removed", "1"))
	e.write("t2/elsewhere.yaml", site("elsewhere", "1"))
	e.write("mount/unmounted.yaml", site("unmounted", "1"))
	e.start("t", "t2", "mount")
	e.stop()
	e.putThroughAPI("api")
	e.write("t/a.yaml", site("a", "1"))
	e.write("t/b.yaml", site("moved", "2"))
	for _, name := range []string{"t/sub", "t2", "mount"} {
		e.remove(name)
	}
	e.start("t", "mount")
	e.serves("moved", "2")
	e.reports("mount: ")
	e.deletedOnly("t", "dropped", "removed")
	e.write("mount/back.yaml", site("back", "1"))
	e.has("back")
	e.loses("unmounted")
}

func TestMissingPathDeletesNothing(t *testing.T) {
	e := newEdge(t)
	e.write("t/sub/a.yaml", site("a", "1"))
	e.write("single.yaml", site("single", "1"))
	e.write("other/b.yaml", site("b", "1"))
	e.start("t", "single.yaml", "other")
	e.remove("t")
	e.remove("single.yaml")
	e.reports("t: ")
	e.reports("single.yaml: ")
	e.deletedOnly("other")
}

func TestRefusedFileDoesNotOwnAnAPITenant(t *testing.T) {
	e := newEdge(t)
	e.putThroughAPI("api")
	e.write("t/api.yaml", "domains: [api.example.com]\norigins: [ftp://nowhere]\n")
	e.start("t")
	e.reports("t/api.yaml:2:")
	e.remove("t/api.yaml")
	e.deletedOnly("t")
}

func TestOneNameInTwoFiles(t *testing.T) {
	e := newEdge(t)
	e.write("t/m.yaml", site("a", "m")+site("keep", "1"))
	e.write("t/z.yaml", site("a", "z"))
	e.start("t")
	e.reports("t/z.yaml:2:")
	e.remove("t/z.yaml")
	e.stop()
	e.write("t/b.yaml", site("a", "b"))
	e.start("t")
	e.reports("t/b.yaml:2:")
	e.serves("a", "m")
	e.write("t/m.yaml", site("keep", "1"))
	e.serves("a", "b")
	e.deletedOnly("t")
	e.problemCount(2)
}

func TestRenamedTenantKeepsItsHost(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", siteAt("old", "shop.example.com", "1"))
	together := false
	e.before = func(r wire.ApplyRequest) error {
		together = together || len(r.Put) == 1 && len(r.Delete) == 1
		return nil
	}
	e.start("t")
	e.write("t/a.yaml", siteAt("new", "shop.example.com", "1"))
	e.has("new")
	if e.stop(); !together {
		t.Error("the host was without a tenant between two changes")
	}
}

const appTemplate = "---\ntemplate: app\norigins: [http://127.0.0.1:9000]\n"

func TestRefusedDocumentsAreTriedAgain(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", siteAt("a", "shop.example.com", "1"))
	e.write("t/b.yaml", siteAt("b", "shop.example.com", "1"))
	e.write("t/c.yaml", "from: app\ndomains: c.example.com\n")
	e.start("t")
	e.reports("t/b.yaml:3:")
	e.reports("t/c.yaml:1:")
	e.write("t/z.yaml", appTemplate)
	e.has("c")
	e.write("t/a.yaml", site("a", "2"))
	e.has("b")
	e.remove("t/z.yaml")
	e.remove("t/c.yaml")
	e.loses("c")
}

func TestHostFreedThroughTheAPI(t *testing.T) {
	e := newEdge(t)
	e.tuning.retry = 10 * time.Millisecond
	e.putThroughAPI("api")
	e.write("t/a.yaml", siteAt("a", "api.example.com", "1"))
	e.start("t")
	_, err := e.Service.Apply(t.Context(), wire.ApplyRequest{Delete: []wire.Ref{{Kind: wire.KindTenant, Name: "api"}}})
	e.must(err)
	e.has("a")
	e.problemCount(1)
}

func TestFirstImportOrder(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", "from: app\ndomains: shop.example.com\n")
	e.write("t/b.yaml", siteAt("b", "shop.example.com", "1"))
	for i := range batchSize {
		e.write(fmt.Sprintf("t/m%d.yaml", i), "from: app\ndomains: "+fmt.Sprintf("m%d.example.com\n", i))
	}
	e.write("t/z.yaml", appTemplate)
	e.start("t")
	e.reports("t/b.yaml:3:")
	e.problemCount(1)
	if len(e.live) != batchSize+2 {
		t.Errorf("%d documents are live, want %d", len(e.live), batchSize+2)
	}
}

func TestFailedApplyIsRetried(t *testing.T) {
	e := newEdge(t)
	failures := 3
	e.before = func(wire.ApplyRequest) error {
		if failures--; failures >= 0 {
			return syscall.ENOSPC
		}
		return nil
	}
	e.write("t/a.yaml", site("a", "1"))
	e.start("t")
	e.serves("a", "1")
}

func TestNewFileOvertakesALongPass(t *testing.T) {
	e := newEdge(t)
	var text strings.Builder
	for i := range 20 * batchSize {
		fmt.Fprintf(&text, "---\n{name: m%d, from: app, domains: m%[1]d.example.com}\n", i)
	}
	e.write("t/many.yaml", text.String()+appTemplate)
	var (
		once  sync.Once
		sizes []int
	)
	e.before = func(r wire.ApplyRequest) error {
		once.Do(func() { e.write("t/new.yaml", site("new", "1")) })
		sizes = append(sizes, len(r.Put))
		return nil
	}
	e.start("t")
	e.has("new")
	e.problemCount(0)
	if at := slices.Index(sizes[:len(sizes)-2], 1); at < 0 {
		t.Errorf("the new file waited for the whole pass: batches of %v", sizes)
	}
}

func TestPathListKeepsItsPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.StringOf(rapid.RuneFrom([]rune("a/é\x00")))
		first, paths := path.Draw(t, "first"), rapid.SliceOf(path).Draw(t, "paths")
		if got := slices.Collect(packPaths(first, paths).all(first)); !slices.Equal(got, paths) {
			t.Fatalf("got %q, want %q", got, paths)
		}
	})
}

// BenchmarkImport imports b.N files that each name a certificate and a key, and
// reports the memory that the follower then keeps. Run it with -benchtime 100000x.
func BenchmarkImport(b *testing.B) {
	e := newEdge(b)
	e.must(os.Mkdir(e.path("t"), 0o755))
	for i := range b.N {
		name := fmt.Sprintf("customer-%06d", i)
		e.keyPair("t/"+name, name+".example.com")
		e.write("t/"+name+".yaml", secured(name, name))
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	e.patience = time.Hour
	b.ResetTimer()
	e.start("t")
	b.StopTimer()
	start := time.Now()
	e.write("t/new.yaml", site("new", "1"))
	e.has("new")
	b.ReportMetric(time.Since(start).Seconds()*1000, "ms/new-file")
	e.update(func() { e.live = map[string]tenant.Document{} })
	following := heap()
	e.problemCount(0)
	b.ReportMetric((following-heap())/float64(b.N), "B/file")
}
