// Package e2e tests the real binary, through real processes and sockets.
package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/bulkhead/bulkhead/internal/cli" // so that a change to the product voids cached results
	"github.com/bulkhead/bulkhead/internal/testkit"
)

const operatorToken = "token-for-the-tests-alone"

// binary is the path of the program under test.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "bulkhead-e2e")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(folder, "bulkhead")
	status := 1
	if output, err := exec.Command("go", "build", "-o", binary, "../cmd/bulkhead").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building bulkhead: %v\n%s", err, output)
	} else {
		status = m.Run()
	}
	if consoleBrowser.stop != nil {
		consoleBrowser.stop()
	}
	_ = os.RemoveAll(folder)
	os.Exit(status)
}

// output collects what a process writes.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// edge is one `bulkhead run`, or one control or node of a fleet, on loopback ports of the kernel's choosing.
type edge struct {
	t *testing.T
	// Data is its data folder, and Tenants the folder that it follows.
	Data, Tenants string
	// HTTP, HTTPS and Admin are its addresses. A restart keeps them.
	HTTP, HTTPS, Admin string
	// Flags follow the defaults on the command line, and so override them.
	Flags []string
	// Wrapper is a command that runs the binary, such as prlimit and its flags.
	Wrapper []string
	// Env is added to the environment of each launch, and so can override the token.
	Env []string
	// command replaces `run` and its folder, and control is the edge that has this one's local CA.
	command []string
	control *edge

	// Output is both streams of the latest launch, and Exited closes when its
	// supervisor has ended.
	Output *output
	Exited chan struct{}
	// Silent closes when every process of that launch has ended.
	Silent chan struct{}
	Cmd    *exec.Cmd
}

// newEdge returns an edge that has not been started.
func newEdge(t *testing.T, flags ...string) *edge {
	return &edge{t: t, Data: t.TempDir(), Tenants: t.TempDir(), HTTP: ownAddress(), HTTPS: ownAddress(), Admin: ownAddress(), Flags: flags}
}

// anyPorts are the flags that leave an edge's ports to the kernel.
var anyPorts = []string{"--http", "127.0.0.1:0", "--https", "127.0.0.1:0", "--admin", "127.0.0.1:0"}

var portsGiven atomic.Int64

// ownAddress returns a free port below those that the kernel hands out, so that nothing
// takes it while an edge restarts.
func ownAddress() string {
	const first, count, apart = 10_000, 22_000, 2_000
	for {
		address := fmt.Sprint("127.0.0.1:", first+(int64(os.Getpid())*apart+portsGiven.Add(1))%count)
		// A listener would stay open for a moment in any child that is being started.
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return address
		}
		_ = conn.Close()
	}
}

// startEdge runs an edge with four workers whose one file holds tenants.
func startEdge(t *testing.T, tenants string, flags ...string) *edge {
	t.Helper()
	e := newEdge(t, flags...)
	if tenants != "" {
		e.write("tenants.yaml", tenants)
	}
	e.start()
	return e
}

// write replaces a file in the folder that the edge follows.
func (e *edge) write(name, text string) {
	e.t.Helper()
	staged := filepath.Join(e.Tenants, ".staged")
	testkit.Check(e.t, os.WriteFile(staged, []byte(text), 0o600))
	testkit.Check(e.t, os.Rename(staged, filepath.Join(e.Tenants, name)))
}

// launch starts the supervisor, in a process group that ends with the test.
func (e *edge) launch() {
	e.t.Helper()
	command := e.command
	if command == nil {
		command = []string{"run", e.Tenants}
	}
	args := slices.Concat(e.Wrapper, []string{binary}, command, []string{"--data", e.Data, "--admin", e.Admin})
	if command[0] != "control" {
		args = append(args, "--http", e.HTTP, "--https", e.HTTPS, "--workers", "4")
	}
	cmd := exec.Command(args[0], append(args[1:], e.Flags...)...)
	cmd.Env = slices.Concat(os.Environ(), []string{"BULKHEAD_TOKEN=" + operatorToken}, e.Env)
	e.spawn(cmd)
}

// spawn is launch with a command of the caller's.
func (e *edge) spawn(cmd *exec.Cmd) {
	e.t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// A pipe of our own, so that Wait does not wait for children that outlive the supervisor.
	reader, writer, err := os.Pipe()
	testkit.Check(e.t, err)
	defer writer.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	testkit.Check(e.t, cmd.Start())
	out, exited, silent := new(output), make(chan struct{}), make(chan struct{})
	e.Cmd, e.Output, e.Exited, e.Silent = cmd, out, exited, silent
	go func() {
		_, _ = io.Copy(out, reader)
		_ = reader.Close()
		close(silent)
	}()
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	e.t.Cleanup(func() {
		select {
		case <-silent:
		default:
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-silent
		}
		if regexp.MustCompile(`goroutine \d`).MatchString(out.String()) {
			e.t.Error("a process crashed")
		}
		if e.t.Failed() {
			e.t.Logf("the edge wrote:\n%s", out)
		}
	})
}

var greeting = regexp.MustCompile(`(?:HTTP on (\S+) and HTTPS on (\S+), |Control is running)(?s:.*)API is at http://(\S+)\.\n`)

// start launches the edge, and waits until it is ready.
func (e *edge) start() {
	e.t.Helper()
	e.launch()
	e.awaitGreeting()
}

// awaitGreeting waits until the edge is ready, and learns its addresses.
func (e *edge) awaitGreeting() {
	e.t.Helper()
	testkit.Eventually(e.t, "the edge is ready", func() bool {
		select {
		case <-e.Exited:
			e.t.Fatal("the edge ended")
		default:
		}
		found := greeting.FindStringSubmatch(e.Output.String())
		if found != nil {
			e.HTTP, e.HTTPS, e.Admin = found[1], found[2], found[3]
		}
		return found != nil
	})
}

// cli runs a client command against the edge, and returns both streams and the exit status.
func (e *edge) cli(args ...string) (string, int) {
	e.t.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+operatorToken, "BULKHEAD_ADMIN="+e.Admin)
	text, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		e.t.Fatal(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

// apply submits tenants, and returns once they are live.
func (e *edge) apply(tenants string) {
	e.t.Helper()
	path := filepath.Join(e.t.TempDir(), "applied.yaml")
	testkit.Check(e.t, os.WriteFile(path, []byte(tenants), 0o600))
	if text, status := e.cli("apply", path); status != 0 {
		e.t.Fatalf("apply: status %d\n%s", status, text)
	}
}

// tlsConfig trusts the edge's local CA, and these authorities too.
func (e *edge) tlsConfig(serverName string, others ...*testkit.Authority) *tls.Config {
	e.t.Helper()
	local, err := os.ReadFile(filepath.Join(cmp.Or(e.control, e).Data, "ca.pem"))
	testkit.Check(e.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(local)
	for _, other := range others {
		roots.AddCert(other.TLS.Leaf)
	}
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

// client returns a client that reaches every host at the edge, follows no redirect,
// and speaks HTTP/2 over TLS if http2 is set.
func (e *edge) client(http2 bool, others ...*testkit.Authority) *http.Client {
	transport := &http.Transport{
		TLSClientConfig: e.tlsConfig("", others...), ForceAttemptHTTP2: http2, DisableCompression: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			if strings.HasSuffix(address, ":443") {
				return new(net.Dialer).DialContext(ctx, "tcp", e.HTTPS)
			}
			return new(net.Dialer).DialContext(ctx, "tcp", e.HTTP)
		},
	}
	e.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{
		Transport: transport, Timeout: testkit.Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// reply is a whole response.
type reply struct {
	*http.Response
	Text string
}

// readReply reads and closes a response's body.
func readReply(t *testing.T, response *http.Response, err error) reply {
	t.Helper()
	testkit.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Check(t, err)
	return reply{Response: response, Text: string(text)}
}

// get asks for a URL on a new HTTP/1.1 connection.
func (e *edge) get(url string) reply {
	e.t.Helper()
	client := e.client(false)
	defer client.CloseIdleConnections()
	response, err := client.Get(url)
	return readReply(e.t, response, err)
}

// dial opens a connection that ends with the test, and on which nothing waits for ever.
func dial(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testkit.Check(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return conn.(*net.TCPConn)
}
