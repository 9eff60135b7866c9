package e2e

import (
	"bufio"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// failsToStart requires exit status 1, and one line that holds these words.
func (e *edge) failsToStart(words ...string) {
	e.t.Helper()
	e.launch()
	status, text := e.finish(), e.Output.String()
	if status != 1 || strings.Count(text, "\n") != 1 {
		e.t.Errorf("want status 1 and one line, got status %d", status)
	}
	for _, word := range words {
		if !strings.Contains(text, word) {
			e.t.Errorf("the message lacks %q", word)
		}
	}
}

func TestNodeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	running := startEdge(t, saying("a", "a"))
	missing := filepath.Join(t.TempDir(), "missing")
	for name, c := range map[string]struct{ flags, words []string }{
		"HTTP port":   {[]string{"--http", running.HTTP}, []string{running.HTTP, "in use", "--http"}},
		"HTTPS port":  {[]string{"--https", running.HTTPS}, []string{running.HTTPS, "in use", "--https"}},
		"admin port":  {[]string{"--admin", running.Admin}, []string{running.Admin, "in use", "--admin"}},
		"health port": {[]string{"--health", running.HTTP}, []string{running.HTTP, "in use", "--health"}},
		"data folder": {[]string{"--data", running.Data}, []string{running.Data, "in use by process " + strconv.Itoa(running.Cmd.Process.Pid), "--data"}},
		"data file":   {[]string{"--data", filepath.Join(running.Data, "ca.pem")}, []string{"not a directory", "--data"}},
		"access log":  {[]string{"--access-log", missing + "/log"}, []string{missing, "--access-log"}},
		"key file":    {[]string{"--key-file", missing + "/key"}, []string{missing}},
	} {
		t.Run(name, func(t *testing.T) { newEdge(t, c.flags...).failsToStart(c.words...) })
	}
	mistyped := newEdge(t)
	mistyped.Tenants = missing
	mistyped.failsToStart(missing, "bulkhead init")
	running.says("a.test", "a")
	for _, p := range running.wholeTree() {
		if p.Restarts != 0 {
			t.Errorf("a failed start disturbed %+v", p)
		}
	}
}

func TestNodeRefusesWrongFlags(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"--wrokers 4", "--workers 0", "--workers many", "--shard-size 5", "--http 8080", "--https 127.0.0.1:99999",
		"--trusted-proxies 10.0.0.0/33", "--drain-delay 5", "--resolver dns.test",
	} {
		e := newEdge(t, strings.Fields(flags)...)
		e.launch()
		if status, text := e.finish(), e.Output.String(); status != 2 || strings.Count(text, "\n") != 1 || !strings.Contains(text, e.Flags[0]) {
			t.Errorf("%s: status %d, %q", flags, status, text)
		}
	}
}

// startExampleOrigin runs examples/origin, and returns its URL.
func startExampleOrigin(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "origin")
	if text, err := exec.Command("go", "build", "-o", program, "../examples/origin").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	cmd := exec.CommandContext(t.Context(), program, "-port", "0")
	log, err := cmd.StderrPipe()
	testkit.Check(t, err)
	testkit.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(log).ReadString('\n')
	testkit.Check(t, err)
	_, url, _ := strings.Cut(strings.TrimSpace(line), "listening on ")
	return url
}

func TestNodeFirstStartWithTheExamples(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "curl")
	e := newEdge(t)
	testkit.Check(t, os.CopyFS(e.Tenants, os.DirFS("../examples/tenants")))
	shop, err := os.ReadFile(filepath.Join(e.Tenants, "shop.yaml"))
	testkit.Check(t, err)
	e.write("shop.yaml", strings.ReplaceAll(string(shop), "http://127.0.0.1:9000", startExampleOrigin(t)))

	// Every setting is a variable here, and the data folder is the default one.
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir = e.Data
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "BULKHEAD_HTTP=" + e.HTTP, "BULKHEAD_HTTPS=" + e.HTTPS, "BULKHEAD_ADMIN=" + e.Admin,
			"BULKHEAD_WORKERS=3", "BULKHEAD_SHARD_SIZE=1",
		}
		return cmd
	}
	e.spawn(command(binary, "run", e.Tenants))
	e.awaitGreeting()
	e.comesToPrint("3 workers in shards of 1")
	e.comesToPrint("curl --cacert")
	suggestions := regexp.MustCompile(`(?m)^  (curl .*)$`).FindAllStringSubmatch(e.Output.String(), -1)
	if len(suggestions) < 3 {
		t.Errorf("only %d URLs to try", len(suggestions))
	}
	for _, line := range suggestions {
		if text, err := command("sh", "-c", line[1]+" --fail --silent --show-error").CombinedOutput(); err != nil || len(text) == 0 {
			t.Errorf("%s: %v %s", line[1], err, text)
		}
	}
	for path, fromOrigin := range map[string]bool{"/": false, "/basket": true} {
		text, err := command("curl", "--silent", "--fail", "--header", "Host: shop.localhost", "http://"+e.HTTP+path).Output()
		if err != nil || strings.Contains(string(text), "X-Forwarded-Host: shop.localhost") != fromOrigin {
			t.Errorf("the shop at %s: %v, %q", path, err, text)
		}
	}

	token, err := os.Stat(filepath.Join(e.Data, "bulkhead-data", "token"))
	if testkit.Check(t, err); token.Mode().Perm() != 0o600 {
		t.Errorf("the token's mode is %v", token.Mode())
	}
	if text, err := command(binary, "get").CombinedOutput(); err != nil || !strings.Contains(string(text), "globex") {
		t.Errorf("get, with the token file: %v\n%s", err, text)
	}
	if r := e.api(http.MethodGet, "/v1/tenants", ""); r.StatusCode != http.StatusUnauthorized {
		t.Errorf("another token got %s", r.Status)
	}
}

// notListening reports whether the edge has closed its HTTP listener. It asks the
// kernel's table, since the port may be another program's by then.
func (e *edge) notListening() func() bool {
	_, port, _ := net.SplitHostPort(e.HTTP)
	number, _ := strconv.ParseInt(port, 10, 32)
	row := regexp.MustCompile(`(?i) 0100007F:0*` + strconv.FormatInt(number, 16) + ` 0+:0+ 0A `)
	return func() bool {
		table, err := os.ReadFile("/proc/net/tcp")
		testkit.Check(e.t, err)
		return !row.Match(table)
	}
}

func TestNodeDrainsOnASignal(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(pid int) error{
		"SIGTERM":              func(pid int) error { return syscall.Kill(pid, syscall.SIGTERM) },
		"SIGTERM to the group": func(pid int) error { return syscall.Kill(-pid, syscall.SIGTERM) },
		"SIGINT to the group":  func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			origin := newRawOrigin(t)
			e := startEdge(t, saying("a", "a")+proxying("slow", origin.URL))
			e.wholeTree()
			held, idle := e.holdRequest("slow.test", origin), rawDial(t, e.HTTP)
			idle.ask("a.test", "/")
			for _, worker := range e.processes("worker") {
				freezeProcess(t, worker.PID) // even these drain
			}
			testkit.Check(t, stop(e.Cmd.Process.Pid))
			if text := idle.rest(); text != "" {
				t.Errorf("the idle connection got %q", text)
			}
			_ = idle.Close()
			testkit.Eventually(t, "the listener is closed", e.notListening())
			held.complete()
			if status := e.finish(); status != 0 || strings.Contains(e.Output.String(), "replaced") {
				t.Errorf("the exit status is %d, or a process was replaced", status)
			}
		})
	}
}

func TestNodeGivesUpOnARequestAfterTheDrainTimeout(t *testing.T) {
	t.Parallel()
	origin := newRawOrigin(t)
	e := startEdge(t, proxying("slow", origin.URL), "--drain-timeout", "100ms")
	held := e.holdRequest("slow.test", origin)
	signalProcess(t, e.Cmd.Process.Pid, syscall.SIGTERM)
	if status, text := e.finish(), held.client.rest(); status != 0 || text != "" {
		t.Errorf("the exit status is %d, and the client got %q", status, text)
	}
}

func TestNodeIsUnreadyButServesDuringTheDrainDelay(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"), "--health", "127.0.0.1:0", "--drain-delay", "1h")
	health := regexp.MustCompile(`Health checks are at http://([^/]+)`).FindStringSubmatch(e.Output.String())[1]
	status := func(address, path string) int { return rawDial(t, address).ask("balancer", path).StatusCode }
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/v1/node": 404, "/metrics": 404} {
		if got := status(health, path); got != want {
			t.Errorf("%s: %d, want %d", path, got, want)
		}
	}
	// One process that is asked to stop does so, and is replaced.
	worker := e.processes("worker")[0]
	signalProcess(t, worker.PID, syscall.SIGTERM)
	e.successor(worker)

	// A service manager signals every process at once.
	before, flow := e.wholeTree(), e.startTraffic("a.test", "a")
	testkit.Check(t, syscall.Kill(-e.Cmd.Process.Pid, syscall.SIGTERM))
	testkit.Eventually(t, "the node is unready", func() bool { return status(health, "/readyz") == 503 })
	if alive, ready := status(health, "/healthz"), status(e.Admin, "/readyz"); alive != 200 || ready != 503 {
		t.Errorf("/healthz is %d, and the API's /readyz %d", alive, ready)
	}
	for range 30 {
		flow.flows()
	}
	flow.stop()
	for i, p := range e.processes("")[1:] {
		if p != before[i+1] {
			t.Errorf("%+v has become %+v", before[i+1], p)
		}
	}
	signalProcess(t, e.Cmd.Process.Pid, syscall.SIGTERM) // a second signal ends the wait
	if status := e.finish(); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
}
