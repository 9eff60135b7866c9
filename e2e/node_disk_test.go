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
