// Package sandboxtest gives tests a real sandbox without linking the engine into them.
package sandboxtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const program = "github.com/bulkhead/bulkhead/internal/sandbox/sandboxtest/program"

// Program returns the path of a binary that is a sandbox. It lies in Go's build cache,
// where every package's tests share it, and must not be changed or removed.
func Program(t testing.TB) string {
	t.Helper()
	path, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// home is where the test began, since it may leave the module later.
var home, _ = os.Getwd()

var built = sync.OnceValues(func() (string, error) {
	// A binary that has just been linked runs from a temporary folder, and from the cache thereafter.
	path, err := locate()
	if _, missing := os.Stat(path); err == nil && missing != nil {
		return locate()
	}
	return path, err
})

// locate builds the program, and has the go command name it where it would run it.
func locate() (string, error) {
	var complaint strings.Builder
	build := exec.Command("go", "run", "-race=false", "-cover=false", "-exec", "echo", program)
	build.Dir, build.Env, build.Stderr = home, append(os.Environ(), "CGO_ENABLED=0"), &complaint
	out, err := build.Output()
	if err != nil {
		return "", fmt.Errorf("building the sandbox: %w\n%s", err, &complaint)
	}
	return filepath.Clean(strings.TrimSpace(string(out))), nil
}
