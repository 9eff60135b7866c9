package e2e

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	importPrefix = "github.com/bulkhead/bulkhead/"
	controlTree  = "internal/control"
	nodeTree     = "internal/node"
)

// importOrder lists the trees of packages. Outside its tests, a package may
// import from its own tree and from those below. That keeps internal/testkit,
// which may use the whole product, out of it.
var importOrder = []string{
	"e2e",
	"bench",
	"internal/testkit",
	"examples",
	"cmd/bulkhead",
	"internal/cli",
	"internal/drill",
	"internal/frontdoor",
	controlTree,
	"internal/steer",
	nodeTree,
	"internal/translate",
	"internal/edge",
	"internal/sandbox",
	"internal/tunnel",
	"internal/match",
	"internal/tally",
	"internal/board",
	"internal/wire",
	"internal/image",
	"internal/tenant",
	"internal/plan",
	"internal/durable",
	"internal/pace",
	"internal/version",
	"internal/lazy",
	"internal/proc",
	"shard",
}

func inTree(pkg, tree string) bool { return strings.HasPrefix(pkg+"/", tree+"/") }

func importRank(pkg string) int {
	return slices.IndexFunc(importOrder, func(tree string) bool { return inTree(pkg, tree) })
}

// importGraph maps each package to the packages of this module that it imports.
type importGraph map[string][]string

// readImports parses the sources itself, so that files for every platform count.
func readImports(t *testing.T, module fs.FS) importGraph {
	t.Helper()
	graph := importGraph{}
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		ignored := entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")
		if ignored && entry.IsDir() {
			return fs.SkipDir
		}
		if ignored || entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		return graph.addFile(module, name)
	})
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func (g importGraph) addFile(module fs.FS, name string) error {
	source, err := fs.ReadFile(module, name)
	if err != nil {
		return err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return err
	}
	imports := g[path.Dir(name)]
	for _, spec := range file.Imports {
		imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), importPrefix)
		if ours && !slices.Contains(imports, imported) {
			imports = append(imports, imported)
		}
	}
	g[path.Dir(name)] = imports
	return nil
}

func (g importGraph) reaches(pkg, tree string, seen map[string]bool) bool {
	if seen[pkg] {
		return false
	}
	seen[pkg] = true
	return inTree(pkg, tree) || slices.ContainsFunc(g[pkg], func(next string) bool { return g.reaches(next, tree, seen) })
}

func (g importGraph) violations() []string {
	var found []string
	for _, pkg := range slices.Sorted(maps.Keys(g)) {
		if importRank(pkg) < 0 {
			found = append(found, pkg+" has no place; add it to importOrder")
		}
		for _, imported := range g[pkg] {
			if rank := importRank(imported); rank >= 0 && rank < importRank(pkg) {
				found = append(found, fmt.Sprintf("%s imports %s, which is above it", pkg, imported))
			}
		}
		if inTree(pkg, controlTree) && g.reaches(pkg, nodeTree, map[string]bool{}) {
			found = append(found, pkg+" depends on internal/node; they meet only in internal/wire")
		}
	}
	return found
}

func TestImportsPointDown(t *testing.T) {
	graph := readImports(t, os.DirFS(".."))
	if !slices.Contains(graph["internal/wire"], "internal/tenant") {
		t.Fatalf("the module's imports were not found: %v", graph)
	}
	for _, violation := range graph.violations() {
		t.Error(violation)
	}
}

func TestImportCheckFindsViolations(t *testing.T) {
	for _, c := range []struct {
		imports map[string]string // by file
		want    string
	}{
		{map[string]string{"internal/node/agent/a.go": "internal/wire", "bench/a.go": "internal/testkit"}, ""},
		{map[string]string{"internal/tenant/a_test.go": "internal/testkit"}, ""},
		{map[string]string{"internal/tenant/a_windows.go": "internal/wire"}, "above it"},
		{map[string]string{"cmd/bulkhead/a.go": "internal/testkit"}, "above it"},
		{map[string]string{"internal/node/a.go": "internal/control/api"}, "above it"},
		{map[string]string{"internal/control/api/a.go": "internal/node/store"}, "meet only"},
		{map[string]string{"internal/control/a.go": "internal/steer", "internal/steer/a.go": "internal/node"}, "meet only"},
		{map[string]string{"internal/nodes/a.go": "shard"}, "no place"},
	} {
		module := fstest.MapFS{}
		for name, imported := range c.imports {
			module[name] = &fstest.MapFile{Data: fmt.Appendf(nil, "package p\nimport %q\n", importPrefix+imported)}
		}
		got := strings.Join(readImports(t, module).violations(), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%v: got %q, want %q", c.imports, got, c.want)
		}
	}
}
