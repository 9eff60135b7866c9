package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestNodeRestartsFromItsDisk(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	e.apply(saying("b", "b"))
	for _, lost := range []string{"staging", "images", "hosts", "cursor", "."} {
		e.killGroup()
		testkit.Check(t, os.RemoveAll(filepath.Join(e.Data, "node", lost)))
		e.start()
		e.says("a.test", "a")
		e.says("b.test", "b")
	}

	e.killGroup()
	database := filepath.Join(e.Data, "control.db")
	testkit.Check(t, os.WriteFile(database, bytes.Repeat([]byte("damage"), 4096), 0o600))
	testkit.Check(t, os.RemoveAll(database+"-wal"))
	e.launch()
	e.comesToPrint(database + " is damaged")
	e.says("a.test", "a")
	e.says("b.test", "b")
}

func TestNodeMendsADamagedImage(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("flipped", "flipped")+saying("lost", "lost")+saying("sound", "sound"))
	images, agent := filepath.Join(e.Data, "node", "images"), e.processes("agent")[0]
	freezeProcess(t, agent.PID)
	image, err := os.ReadFile(filepath.Join(images, "flipped"))
	testkit.Check(t, err)
	image[len(image)/2] ^= 1
	testkit.Check(t, os.WriteFile(filepath.Join(images, "flipped"), image, 0o600))
	testkit.Check(t, os.Remove(filepath.Join(images, "lost")))

	for _, host := range []string{"flipped.test", "lost.test"} {
		if r := e.answerAt(host); r.StatusCode != http.StatusServiceUnavailable || r.Header.Get("Proxy-Status") == "" {
			t.Errorf("%s: %s %v", host, r.Status, r.Header)
		}
	}
	e.says("sound.test", "sound")
	if text, _ := e.cli("status", "flipped"); !strings.Contains(text, "checksum") {
		t.Errorf("status does not name the cause:\n%s", text)
	}

	signalProcess(t, agent.PID, syscall.SIGCONT)
	e.comesToSay("flipped.test", "flipped")
	e.comesToSay("lost.test", "lost")
}

// onSmallDisk gives the edge a data folder of its own size, in a mount namespace.
func (e *edge) onSmallDisk(size, taken int) {
	e.t.Helper()
	script := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && head -c %d /dev/zero >"$0/filler" && exec "$@"`, size, taken)
	e.Wrapper = []string{testkit.Program(e.t, "unshare"), "--user", "--map-root-user", "--mount", "sh", "-c", script, e.Data}
	if text, err := exec.Command(e.Wrapper[0], append(e.Wrapper[1:], "true")...).CombinedOutput(); err != nil {
		e.t.Skipf("the kernel refuses a mount namespace: %s", text)
	}
}

func TestNodeRefusesToStartOnAFullDisk(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	for _, free := range []int{0, 4 << 10, 16 << 10, 64 << 10} {
		t.Run(fmt.Sprint(free, " bytes free"), func(t *testing.T) {
			e := newEdge(t)
			e.write("a.yaml", saying("a", "a"))
			e.onSmallDisk(size, size-free)
			e.failsToStart(e.Data, "is full", "free some space")
		})
	}
}

func TestNodeServesOnWhileItsDiskIsFull(t *testing.T) {
	t.Parallel()
	const size = 4 << 20
	e := newEdge(t)
	e.write("a.yaml", saying("a", "one")+saying("cold", "cold"))
	e.onSmallDisk(size, 0)
	e.start()
	filler := fmt.Sprintf("/proc/%d/root%s/filler", e.Cmd.Process.Pid, e.Data)
	if err := os.WriteFile(filler, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}

	e.write("a.yaml", saying("a", "two")+saying("cold", "cold"))
	e.comesToPrint("the disk is full")
	const tenant = `{"domains": "b.test", "routes": [{"respond": {"body": "b"}}]}`
	if r := e.api(http.MethodPut, "/v1/tenants/b", tenant); r.StatusCode != http.StatusInsufficientStorage {
		t.Errorf("a change got %s %s", r.Status, r.Text)
	}
	for _, worker := range e.processes("worker") {
		killProcess(t, worker.PID)
		e.successor(worker)
	}
	for host, text := range map[string]string{"a.test": "one", "cold.test": "cold"} {
		if r := e.answerAt(host); r.Text != text {
			t.Errorf("%s: %s %q", host, r.Status, r.Text)
		}
	}

	testkit.Check(t, os.Remove(filler))
	e.comesToSay("a.test", "two")
	e.api(http.MethodPut, "/v1/tenants/b", tenant)
	e.comesToSay("b.test", "b")
}

func TestNodeFollowsARestoredStoreAndKeepsWhatItLacks(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "")
	e.apply(saying("one", "v1"))
	e.killGroup()
	copied := t.TempDir()
	copyStore := func(to, from string) {
		for _, name := range []string{"control.db", "control.db-wal"} {
			data, err := os.ReadFile(filepath.Join(from, name))
			testkit.Check(t, err)
			testkit.Check(t, os.WriteFile(filepath.Join(to, name), data, 0o600))
		}
	}
	copyStore(copied, e.Data)
	e.start()
	e.apply(saying("one", "v2") + saying("stray", "stray"))
	e.killGroup()
	copyStore(e.Data, copied)
	e.write("new.yaml", saying("n1", "n1")+saying("n2", "n2")+saying("n3", "n3"))
	e.start()

	e.comesToPrint("tenants that control does not know")
	for host, text := range map[string]string{"one.test": "v1", "n1.test": "n1", "n3.test": "n3", "stray.test": "stray"} {
		e.says(host, text)
	}
	if text, status := e.cli("delete", "stray"); status != 0 || e.answerAt("stray.test").StatusCode != http.StatusNotFound {
		t.Errorf("delete left the stray: status %d, %s", status, text)
	}
	for _, name := range []string{"stray", "never", "..%2Fseed"} {
		if r := e.api(http.MethodDelete, "/v1/tenants/"+name, ""); r.StatusCode != http.StatusNotFound {
			t.Errorf("deleting %s: %s", name, r.Status)
		}
	}
}

func TestNodeSaysThatControlIsDown(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	key := filepath.Join(e.Data, "secret.key")
	testkit.Check(t, os.Rename(key, key+".away"))
	killProcess(t, e.processes("control")[0].PID)
	if text, status := e.cli("status"); status != 1 || !strings.Contains(text, "control is down") {
		t.Errorf("status %d, %s", status, text)
	}
	if r := e.api(http.MethodGet, "/healthz", ""); r.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("/healthz is %s", r.Status)
	}
	e.says("a.test", "a")

	testkit.Check(t, os.Rename(key+".away", key))
	testkit.Eventually(t, "control is back", func() bool { return e.api(http.MethodGet, "/healthz", "").StatusCode == http.StatusOK })
	e.apply(saying("b", "b"))
	e.says("b.test", "b")
}
