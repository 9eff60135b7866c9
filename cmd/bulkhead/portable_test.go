package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }

	checked map[string]*types.Package
}

func (p *listed) Import(path string) (*types.Package, error) {
	return p.checked[cmp.Or(p.ImportMap[path], path)], nil
}

// Compiling the dependencies for another system takes minutes, so this checks types: all
// of the project's code, and the declarations of the rest.
func TestTheCommandTypeChecksOnOtherPlatforms(t *testing.T) {
	for system, processor := range map[string]string{"darwin": "arm64", "windows": "amd64", "linux": "arm64"} {
		t.Run(system, func(t *testing.T) {
			var complaints strings.Builder
			list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", ".")
			list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor), &complaints
			output, err := list.Output()
			if err != nil {
				t.Fatalf("%v: %s", err, &complaints)
			}
			checked := map[string]*types.Package{}
			for packages := json.NewDecoder(bytes.NewReader(output)); packages.More(); {
				p := listed{checked: checked}
				if err := packages.Decode(&p); err != nil {
					t.Fatal(err)
				}
				if checked[p.ImportPath], err = p.check(processor); err != nil {
					t.Fatal(err)
				}
				// It would build with a stand-in, and then refuse to run scripts.
				if slices.ContainsFunc(p.GoFiles, func(name string) bool { return strings.HasSuffix(name, "_other_linux.go") }) {
					t.Errorf("%s has a stand-in among %s", p.ImportPath, p.GoFiles)
				}
			}
		})
	}
}

func (p *listed) check(processor string) (*types.Package, error) {
	if p.ImportPath == "unsafe" {
		return types.Unsafe, nil
	}
	positions, files := token.NewFileSet(), make([]*ast.File, len(p.GoFiles))
	for i, name := range p.GoFiles {
		var err error
		if files[i], err = parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution); err != nil {
			return nil, err
		}
	}
	config := types.Config{Importer: p, IgnoreFuncBodies: !p.Module.Main, Sizes: types.SizesFor("gc", processor)}
	return config.Check(p.ImportPath, positions, files, nil)
}
