package e2e

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestIngressEvictsOnlyTheFloodersSlowHeads(t *testing.T) {
	t.Parallel()
	const limit = 160
	e := newEdge(t, "--workers", "2", "--proxy-protocol", "--trusted-proxies", "127.0.0.3")
	e.write("a.yaml", saying("a", "a"))
	e.Wrapper = []string{testkit.Program(t, "prlimit"), fmt.Sprintf("--nofile=%d:%[1]d", limit)}
	e.start()
	e.wholeTree()
	begin := func(from, header string) *rawConn {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", e.HTTP)
		testkit.Check(t, err)
		raw := newRawConn(t, conn)
		raw.send(header + "GET / HTTP/1.1\r\n")
		return raw
	}
	slow := []*rawConn{begin("127.0.0.1", ""), begin("127.0.0.3", "PROXY TCP4 192.0.2.1 192.0.2.9 1 2\r\n")}
	for i := range limit {
		begin("127.0.0.2", "")
		begin("127.0.0.3", fmt.Sprintf("PROXY TCP6 2001:db8::%x 2001:db8:1:: 1 2\r\n", i))
	}
	testkit.Eventually(t, "the flood makes way", func() bool { return e.ingressCount("evicted") >= limit })
	for i, conn := range slow {
		if conn.send("Host: a.test\r\n\r\n"); conn.reply().Text != "a" {
			t.Errorf("slow client %d was not served", i)
		}
	}
}

// The supervisor is frozen too, so that nothing is replaced.
func TestIngressServesBesideAFrozenOneAndIsUnreadyWithNoWorker(t *testing.T) {
	t.Parallel()
	e := startEdge(t, crowd(), "--workers", "4", "--shard-size", "1", "--health", "127.0.0.1:0")
	health := regexp.MustCompile(`Health checks are at (http://[^/]+)`).FindStringSubmatch(e.Output.String())[1]
	readyIs := func(status int) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint("/readyz is ", status), func() bool {
			response, err := http.Get(health + "/readyz")
			return readReply(t, response, err).StatusCode == status
		})
	}
	freeze := func(pid int) (thaw func()) {
		thaw = func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
		t.Cleanup(thaw)
		freezeProcess(t, pid)
		return thaw
	}
	e.wholeTree()
	ingresses, workers, other := e.processes("ingress"), e.processes("worker"), e.stranger("t0.test")
	freeze(e.Cmd.Process.Pid)
	for _, ingress := range ingresses {
		thaw := freeze(ingress.PID)
		for range 10 {
			conn := rawDial(t, e.HTTP)
			if first, second := conn.ask("t0.test", "/").Text, conn.ask(other+".test", "/").Text; first != "t0" || second != other {
				t.Fatalf("with ingress %d frozen: %q, then %q", ingress.Index, first, second)
			}
			_ = conn.Close()
		}
		thaw()
	}
	var thaw func()
	for _, worker := range workers {
		thaw = freeze(worker.PID)
	}
	readyIs(http.StatusServiceUnavailable)
	thaw()
	readyIs(http.StatusOK)
}
