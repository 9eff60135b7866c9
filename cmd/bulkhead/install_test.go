package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const module = "github.com/bulkhead/bulkhead"

func printed(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaints
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, text, &complaints)
	}
	return string(text)
}

// `go install` builds from the zip that Go makes of a commit, which lacks what git ignores,
// links and nested modules, and may not have some names. Compiling that takes minutes, so
// this checks that it has every file that the checkout's build reads.
func TestTheModuleAsGoInstallFetchesItIsWhole(t *testing.T) {
	t.Parallel()
	git, scratch := testkit.Program(t, "git"), t.TempDir()
	repository, config := filepath.Join(scratch, "repository"), filepath.Join(scratch, "config")
	testkit.Check(t, os.WriteFile(config, []byte("[user]\nname = test\nemail = test@example.com\n"+
		"[core]\ncompression = 0\n[url \"file://"+repository+"\"]\ninsteadOf = https://"+module+"\n"), 0o600))
	private := []string{
		"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + module, "GOMODCACHE=" + filepath.Join(scratch, "modules"), "GOFLAGS=-modcacherw",
	}
	printed(t, scratch, private, git, "init", "--quiet", "--bare", repository)
	for _, command := range []string{"add --all", "commit --quiet --message=all", "tag v1.0.0"} {
		printed(t, "../..", private, append([]string{git, "--git-dir", repository, "--work-tree", "."}, strings.Fields(command)...)...)
	}
	var fetched struct{ Dir string }
	goCommand := filepath.Join(strings.TrimSpace(printed(t, ".", nil, "go", "env", "GOROOT")), "bin", "go")
	testkit.Check(t, json.Unmarshal([]byte(printed(t, scratch, append(private, "GOTOOLCHAIN=local"), goCommand, "mod", "download", "-json", module+"@v1.0.0")), &fetched))

	if directives := printed(t, fetched.Dir, nil, "go", "mod", "edit", "-json"); strings.Contains(directives, `"Replace": [`) || strings.Contains(directives, `"Exclude": [`) {
		t.Error("go install refuses a module with a replace or an exclude")
	}
	files := func(dir string) string {
		return printed(t, dir, nil, "go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}} {{.GoFiles}} {{.EmbedFiles}}{{end}}", "./cmd/bulkhead")
	}
	installed := files(fetched.Dir)
	for line := range strings.Lines(files("../..")) {
		if !strings.Contains(installed, line) {
			t.Errorf("the module lacks something of %s", line)
		}
	}
}
