package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func backupTenant(name, text string) string {
	return fmt.Sprintf("---\n{name: %s, domains: [%[1]s.test], routes: [{paths: [/*], respond: {status: 200, body: %s}}]}\n", name, text)
}

// backupExpect runs a command against e, or with no control if e is nil.
func backupExpect(t *testing.T, e *edge, status int, want string, args ...string) {
	t.Helper()
	cmd := exec.Command(binary, args...)
	if e != nil {
		cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+operatorToken, "BULKHEAD_ADMIN="+e.Admin)
	}
	text, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(string(text), want) {
		t.Fatalf("%v: status %d, want %d and %q\n%s", args, got, status, want, text)
	}
}

func backupServes(t *testing.T, node *edge, name, want string) {
	t.Helper()
	if r := node.get("https://" + name + ".test/"); r.Text != want {
		t.Fatalf("%s answers %s %q, want %q", name, r.Status, r.Text, want)
	}
}

func TestRestoreIntoARunningControl(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		f, folder := startFleet(t, url), t.TempDir()
		node, file := f.addNode("n0", 0), filepath.Join(folder, "backup")
		f.apply(backupTenant("shop", "before"))
		backupExpect(t, f.edge, 0, "Wrote", "backup", file)
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("the backup is %v (%v)", info, err)
		}
		f.apply(backupTenant("shop", "after") + backupTenant("later", "later"))

		whole, err := os.ReadFile(file)
		testkit.Check(t, err)
		flipped, other := bytes.Clone(whole), filepath.Join(folder, "other")
		flipped[len(whole)/2] ^= 1
		for want, spoilt := range map[string][]byte{"damaged": flipped, "truncated": whole[:len(whole)-1], "not a Bulkhead backup": []byte("name: shop")} {
			testkit.Check(t, os.WriteFile(other, spoilt, 0o600))
			backupExpect(t, f.edge, 1, want, "restore", other, "--yes")
			if r := f.api(http.MethodPost, "/v1/restore?confirm=yes", string(spoilt)); r.StatusCode != 422 || !strings.Contains(r.Text, want) {
				t.Errorf("%s: %s %s", want, r.Status, r.Text)
			}
		}
		testkit.Check(t, os.WriteFile(other, bytes.Repeat([]byte("0"), 64), 0o600))
		backupExpect(t, f.edge, 1, "not the key", "restore", file, "--yes", "--key-file", other)
		backupExpect(t, f.edge, 1, "tenant later\nbulkhead: nothing was changed", "restore", file)
		backupServes(t, node, "shop", "after")

		backupExpect(t, f.edge, 0, "0 created, 1 updated, 1 deleted", "restore", file, "--yes")
		backupServes(t, node, "shop", "before")
		if r := node.get("http://later.test/"); r.StatusCode != http.StatusNotFound {
			t.Errorf("the deleted tenant answers %s", r.Status)
		}
		backupExpect(t, f.edge, 0, "applied the backup of", "audit")
	})
}

// The store moves from SQLite to PostgreSQL through a new control, and back with none.
func TestALostStoreComesBackInTheOtherDatabase(t *testing.T) {
	t.Parallel()
	url, folder := testkit.Postgres(t), t.TempDir()
	f, file := startFleet(t, ""), filepath.Join(folder, "backup")
	node := f.addNode("n0", 0)
	f.apply(backupTenant("shop", "one") + backupTenant("stray", "early"))
	backupExpect(t, f.edge, 0, "deleted", "delete", "stray", "--yes")
	f.apply(backupTenant("shop", "two"))
	backupExpect(t, f.edge, 0, "Wrote", "backup", file)
	f.apply(backupTenant("shop", "three") + backupTenant("stray", "stray"))

	testkit.Check(t, os.Remove(filepath.Join(f.Data, "control.db")))
	backupExpect(t, f.edge, 1, "has been removed", "apply", f.tenantFile(backupTenant("shop", "four")))
	recovered := func(next string) {
		t.Helper()
		testkit.Eventually(t, "the node names its stray", func() bool {
			var status wire.Status
			f.read("/v1/status", &status)
			return status.Rolling == 0 && len(status.Nodes) == 1 && status.Nodes[0].Strays == 1
		})
		backupServes(t, node, "shop", "two")
		backupServes(t, node, "stray", "stray")
		// Its certificate must come from the same CA as the stray's.
		f.apply(backupTenant(next, next))
		backupServes(t, node, next, next)
		if etag := f.api(http.MethodGet, "/v1/tenants/shop", "").Header.Get("ETag"); etag != `"2"` {
			t.Errorf("shop is at version %s", etag)
		}
	}

	f.leave()
	firstKey := filepath.Join(f.Data, "secret.key")
	f.Data, f.Env = t.TempDir(), []string{"BULKHEAD_DATABASE=" + url}
	f.start()
	backupExpect(t, f.edge, 1, "not the key", "restore", file)
	backupExpect(t, f.edge, 0, "took all of the backup", "restore", file, "--key-file", firstKey)
	recovered("first")

	f.leave()
	secondKey := filepath.Join(f.Data, "secret.key")
	backupExpect(t, nil, 0, "read directly", "backup", file, "--database", url, "--key-file", secondKey)
	f.Data, f.Env, f.Flags = filepath.Join(folder, "data"), nil, []string{"--key-file", secondKey}
	backupExpect(t, nil, 1, "not the key", "restore", file, "--data", f.Data, "--key-file", firstKey)
	if _, err := os.Stat(f.Data); err == nil {
		t.Error("a refused restore made the data folder")
	}
	backupExpect(t, f.edge, 0, "not through a control", "restore", file, "--data", f.Data, "--key-file", secondKey)
	f.start()
	recovered("second")
}

func TestAFleetsStraysCanBeDeleted(t *testing.T) {
	t.Parallel()
	f, file := startFleet(t, ""), filepath.Join(t.TempDir(), "backup")
	node := f.addNode("n0", wire.MaxStage)
	f.apply(backupTenant("shop", "one") + backupTenant("again", "one"))
	backupExpect(t, f.edge, 0, "deleted", "delete", "again")
	backupExpect(t, f.edge, 0, "Wrote", "backup", file)
	// A report names ten strays, and so not the last of these.
	strays := backupTenant("again", "two")
	for i := range 10 {
		strays += backupTenant(fmt.Sprint("late", i), "two")
	}
	f.apply(strays)

	f.leave()
	testkit.Check(t, os.Remove(filepath.Join(f.Data, "control.db")))
	backupExpect(t, nil, 0, "took all of the backup", "restore", file, "--data", f.Data)
	f.start()
	testkit.Eventually(t, "the node names its strays", func() bool {
		var status wire.Status
		f.read("/v1/status", &status)
		return status.Rolling == 0 && status.Nodes[0].Strays == 11
	})
	backupExpect(t, f.edge, 1, "there is no tenant", "delete", "absent")
	for _, name := range []string{"late9", "again", "late0"} {
		backupServes(t, node, name, "two")
		backupExpect(t, f.edge, 0, "deleted", "delete", name)
		node.comesToForget(name + ".test")
	}
	backupExpect(t, f.edge, 0, "1 tenant, 0 templates, 1 domain", "status")
	backupServes(t, node, "late1", "two")
}

func TestRestoreNamesWhatFailsItsStages(t *testing.T) {
	t.Parallel()
	f, file := startFleet(t, ""), filepath.Join(t.TempDir(), "backup")
	// With no node, nothing has yet refused the fault.
	same(t, "the change", f.api(http.MethodPut, "/v1/tenants/shop", `{"domains": "shop.test", "fault": "crash_on_load", "routes": {"respond": {"body": "x"}}}`).StatusCode, http.StatusAccepted)
	restore := func(status int, want string) {
		t.Helper()
		backupExpect(t, f.edge, status, want, "restore", file)
		backupExpect(t, f.edge, 0, "Wrote", "backup", file)
	}
	lose := func() {
		f.leave()
		testkit.Check(t, os.Remove(filepath.Join(f.Data, "control.db")))
		f.start()
	}
	backupExpect(t, f.edge, 0, "Wrote", "backup", file)
	lose()
	f.addNode("n0", 0, "--allow-faults")
	restore(1, "tenant shop: version 1 was rejected: the taster")
	// A failure that is in the backup is not the restore's.
	lose()
	restore(0, "Every tenant")
}

func TestRunIsReadyWithADamagedDatabase(t *testing.T) {
	t.Parallel()
	e := startEdge(t, backupTenant("shop", "one"))
	e.leave()
	testkit.Check(t, os.WriteFile(filepath.Join(e.Data, "control.db"), []byte(strings.Repeat("damage", 1000)), 0o600))
	e.launch()
	e.comesToPrint("control.db is damaged")
	testkit.Eventually(t, "it is ready", func() bool { return e.api(http.MethodGet, "/readyz", "").StatusCode == http.StatusOK })
	backupServes(t, e, "shop", "one")
	backupExpect(t, e, 1, "control is down", "status")
}

func TestOfflineRestoreIntoAStoreInUseIsStaged(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		f, file := startFleet(t, url), filepath.Join(t.TempDir(), "backup")
		nodes := f.addStages(2)
		f.apply(backupTenant("shop", "before"))
		backupExpect(t, f.edge, 0, "Wrote", "backup", file)
		f.apply(backupTenant("shop", "after"))
		nodes[0].leave()
		f.leave()
		backupExpect(t, nil, 0, "1 updated", "restore", file, "--data", f.Data, "--database", url)
		f.start()
		backupExpect(t, f.edge, 0, "shop", "status")
		backupServes(t, nodes[1], "shop", "after")
		nodes[0].start()
		testkit.Eventually(t, "the last stage has the backup's version", func() bool { return nodes[1].get("http://shop.test/").Text == "before" })
	})
}

func TestScheduledBackups(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "backups")
	e := startEdge(t, backupTenant("shop", "one"), "--backup-dir", folder, "--backup-every", "200ms", "--backup-keep", "2")
	seen, files := map[string]bool{}, []string(nil)
	testkit.Eventually(t, "backups have been pushed out", func() bool {
		files, _ = filepath.Glob(filepath.Join(folder, "bulkhead-*"))
		for _, file := range files {
			seen[file] = true
		}
		return len(seen) > 3 && len(files) == 2
	})
	e.leave()
	files, _ = filepath.Glob(filepath.Join(folder, "bulkhead-*"))
	backupExpect(t, nil, 0, `"mode": "applied"`, "restore", files[len(files)-1], "--data", e.Data, "--json", "--yes")
}
