package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// The supervisor is frozen too, so that nothing is replaced.
func TestTheAdminAddressIsUnreadyWhileEveryWorkerIsFrozen(t *testing.T) {
	t.Parallel()
	e := newEdge(t, "--workers", "1")
	e.write("a.yaml", saying("a", "a"))
	e.start()
	e.wholeTree()
	worker := e.processes("worker")[0].PID
	for _, pid := range []int{e.Cmd.Process.Pid, worker} {
		t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
		freezeProcess(t, pid)
	}
	testkit.Eventually(t, "it is unready", func() bool { return e.api(http.MethodGet, "/readyz", "").StatusCode == http.StatusServiceUnavailable })
	testkit.Check(t, syscall.Kill(worker, syscall.SIGCONT))
	testkit.Eventually(t, "it is ready", func() bool { return e.api(http.MethodGet, "/readyz", "").StatusCode == http.StatusOK })
}

func TestRunIsReadyOnceTenantsThatAreSlowToTasteAreServed(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("x", 300<<10) // an image so large is tasted in the background
	e := startEdge(t, saying("small", "small")+saying("large", body))
	same(t, "the length of the large tenant's answer", len(e.get("http://large.test/").Text), len(body))
}
