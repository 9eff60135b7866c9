//go:build unix

package tenant

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{
		"t/a.yaml", "t/B.YML", "t/sub/c.json", "t/..2026/d.yaml", "outside/e.yaml", "named.conf",
		"t/a.pem", "t/a.yaml~", "t/.a.yaml.swp", "t/.#a.yaml", "t/#a.yaml#", "t/.git/x.json",
		"t/data/lock", "t/data/control.db", "t/data/node/images/b.json", "t/sub/lock",
		"t/node_modules/x/y.json",
	} {
		write(t, ".", name, "")
	}
	for link, target := range map[string]string{
		"t/..data": "..2026", "t/d.yaml": "..data/d.yaml", "t/more": "../outside",
		"t/again": "sub", "t/sub/up": "..", "t/broken.yaml": "nowhere",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	got, err := Files([]string{"t/", "./t/a.yaml", "missing", "named.conf"})
	want := []string{"named.conf", "t/B.YML", "t/a.yaml", "t/broken.yaml", "t/d.yaml", "t/more/e.yaml", "t/sub/c.json"}
	if !slices.Equal(got, want) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %q, %v; want %q and an error for the missing path", got, err, want)
	}
}

func TestPipesAndDevicesAreRefusedAtOnce(t *testing.T) {
	folder := t.TempDir()
	pipe := filepath.Join(folder, "pipe.yaml")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{pipe, "/dev/zero"} {
		wantError(t, ReadFile(path), "regular file")
		wantError(t, ReadFile(write(t, folder, "a.yaml", "domains: {host: a.test, cert: "+path+"}")), "regular file")
	}
}
