package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// saying is a tenant at NAME.test, and at any further hosts, that answers with a text.
func saying(name, text string, hosts ...string) string {
	return fmt.Sprintf("---\nname: %s\ndomains: [%s]\nroutes: [{respond: {body: %q}}]\n",
		name, strings.Join(append(hosts, name+".test"), ", "), text)
}

// proxying is a tenant at NAME.test with one origin.
func proxying(name, origin string) string {
	return fmt.Sprintf("---\nname: %s\ndomains: [%[1]s.test]\norigins: [%q]\n", name, origin)
}

// crowdSize makes it all but certain that a crowd has tenants on different workers.
const crowdSize = 16

func crowdName(i int) string { return "t" + strconv.Itoa(i) }

// crowd is tenants that each answer with their name.
func crowd() (tenants string) {
	for i := range crowdSize {
		tenants += saying(crowdName(i), crowdName(i))
	}
	return tenants
}

// stranger returns a tenant of the crowd that shares no worker with a host.
func (e *edge) stranger(host string) string {
	e.t.Helper()
	shard := e.shard(host)
	for i := range crowdSize {
		if !slices.ContainsFunc(e.shard(crowdName(i)+".test"), func(index int) bool { return slices.Contains(shard, index) }) {
			return crowdName(i)
		}
	}
	e.t.Fatalf("every tenant shares a worker with %s", host)
	return ""
}

// answerAt asks for a host's front page on a new plain connection.
func (e *edge) answerAt(host string) reply {
	e.t.Helper()
	conn := rawDial(e.t, e.HTTP)
	defer conn.Close()
	return conn.ask(host, "/")
}

// says requires a host to answer with a text, over HTTP and HTTPS.
func (e *edge) says(host, text string) {
	e.t.Helper()
	for _, scheme := range []string{"http://", "https://"} {
		if r := e.get(scheme + host); r.StatusCode != http.StatusOK || r.Text != text {
			e.t.Fatalf("%s%s: %s %q, want %q", scheme, host, r.Status, r.Text, text)
		}
	}
}

func (e *edge) comesToSay(host, text string) {
	e.t.Helper()
	testkit.Eventually(e.t, host+" says "+text, func() bool { return e.answerAt(host).Text == text })
}

func (e *edge) comesToPrint(text string) {
	e.t.Helper()
	testkit.Eventually(e.t, "the edge prints "+text, func() bool { return strings.Contains(e.Output.String(), text) })
}

// wholeTree waits until every process runs, and returns them but for the cells, which
// come and go with a test's own load.
func (e *edge) wholeTree() (all []wire.Process) {
	e.t.Helper()
	testkit.Eventually(e.t, "every process runs", func() bool {
		all = e.processes("")
		return !slices.ContainsFunc(all, func(p wire.Process) bool { return p.State != "running" || p.PID == 0 })
	})
	return slices.DeleteFunc(all, func(p wire.Process) bool { return p.Role == "cell" })
}

// ingressCount is the number of connections that met an event in ingress.
func (e *edge) ingressCount(event string) int {
	e.t.Helper()
	sample := regexp.MustCompile(`ingress_connections_total\{event="` + event + `"\} (\d+)`)
	found := sample.FindStringSubmatch(e.api(http.MethodGet, "/metrics", "").Text)
	if found == nil {
		e.t.Fatalf("no metric counts %s", event)
	}
	count, _ := strconv.Atoi(found[1])
	return count
}

// killGroup ends every process of the latest launch, with no chance to clean up.
func (e *edge) killGroup() {
	e.t.Helper()
	testkit.Check(e.t, syscall.Kill(-e.Cmd.Process.Pid, syscall.SIGKILL))
	testkit.Receive(e.t, "the end of every process", e.Silent)
}

// finish waits until no process is left, and returns the supervisor's exit status.
func (e *edge) finish() int {
	e.t.Helper()
	testkit.Receive(e.t, "the supervisor's end", e.Exited)
	testkit.Receive(e.t, "the end of every process", e.Silent)
	return e.Cmd.ProcessState.ExitCode()
}

// procStat returns the fields of /proc/PID/stat from the state on, or none.
func procStat(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, fields, _ := strings.Cut(string(text), ") ")
	return strings.Fields(fields)
}

func signalProcess(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if pid <= 0 {
		t.Fatalf("%d is no process", pid)
	}
	testkit.Check(t, syscall.Kill(pid, signal))
}

func killProcess(t *testing.T, pid int) {
	t.Helper()
	signalProcess(t, pid, syscall.SIGKILL)
	testkit.Eventually(t, "the process has ended", func() bool { s := procStat(pid); return len(s) == 0 || s[0] == "Z" })
}

func freezeProcess(t *testing.T, pid int) {
	t.Helper()
	signalProcess(t, pid, syscall.SIGSTOP)
	// Its parent learns of the stop only from the last thread.
	testkit.Eventually(t, "every thread has stopped", func() bool {
		threads, err := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
		return err == nil && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
			id, _ := strconv.Atoi(thread.Name())
			s := procStat(id)
			return len(s) == 0 || s[0] != "T"
		})
	})
}

// traffic asks for one host all the time: over HTTP/1.1, plain and secure, and over
// HTTP/2, on lasting connections and on new ones. Any failure fails the test.
type traffic struct {
	t        *testing.T
	answered [5]atomic.Int64
	// stop ends the traffic, once each client has had further answers.
	stop func()
}

// startTraffic accepts any of texts as the answer.
func (e *edge) startTraffic(host string, texts ...string) *traffic {
	e.t.Helper()
	flow, done := &traffic{t: e.t}, make(chan struct{})
	var clients sync.WaitGroup
	for i, way := range []struct {
		scheme       string
		http2, fresh bool
	}{{"http", false, true}, {"http", false, false}, {"https", false, true}, {"https", false, false}, {"https", true, false}} {
		client := e.client(way.http2)
		clients.Go(func() {
			defer client.CloseIdleConnections()
			for pace := time.Tick(5 * time.Millisecond); ; flow.answered[i].Add(1) {
				select {
				case <-done:
					return
				case <-pace:
				}
				if text, err := fetchText(client, way.scheme+"://"+host); err != nil || !slices.Contains(texts, text) {
					flow.t.Errorf("%s %+v: got %q, %v", host, way, text, err)
					return
				}
				if way.fresh {
					client.CloseIdleConnections()
				}
			}
		})
	}
	halt := sync.OnceFunc(func() { close(done); clients.Wait() })
	e.t.Cleanup(halt)
	flow.stop = func() { flow.flows(); halt() }
	flow.flows()
	return flow
}

func fetchText(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// flows waits until each client has had several more answers.
func (f *traffic) flows() {
	f.t.Helper()
	var goals [len(f.answered)]int64
	for i := range goals {
		goals[i] = f.answered[i].Load() + 5
	}
	for i, goal := range goals {
		testkit.Eventually(f.t, "traffic flows", func() bool { return f.t.Failed() || f.answered[i].Load() >= goal })
	}
	if f.t.Failed() {
		f.t.FailNow()
	}
}

// heldRequest is a request that has reached its origin, and awaits the answer.
type heldRequest struct{ client, origin *rawConn }

func (e *edge) holdRequest(host string, origin *rawOrigin) heldRequest {
	e.t.Helper()
	client := rawDial(e.t, e.HTTP)
	client.send("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n")
	held := heldRequest{client: client, origin: origin.accept(e.t)}
	held.origin.head()
	return held
}

// complete requires the origin's answer to reach the client.
func (h heldRequest) complete() {
	h.client.t.Helper()
	h.origin.send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nlate")
	if r := h.client.reply(); r.Text != "late" {
		h.client.t.Fatalf("the request in flight got %s %q", r.Status, r.Text)
	}
	_ = h.client.Close()
}
