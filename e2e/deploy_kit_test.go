package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// stopMargin is what a supervisor may take beyond --drain-delay and --drain-timeout.
const stopMargin = 10 * time.Second

var machinesGiven atomic.Int64

// machineIP returns a loopback address that nothing else listens on, so a port that the
// kernel finds free there stays so.
func machineIP() string {
	return fmt.Sprintf("127.77.%d.%d", os.Getpid()%256, machinesGiven.Add(1)%254+1)
}

func kernelPort(t *testing.T, ip string) string {
	t.Helper()
	listener, err := net.Listen("tcp", ip+":0")
	testkit.Check(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// portMap gives each port that a file in deploy names one of the kernel's choosing.
type portMap map[string]string

func (p portMap) at(t *testing.T, ip, port string) string {
	for p[port] == "" {
		// A listener could stay open in a child that is being started, so it is not on ip.
		if chosen, taken := kernelPort(t, machineIP()), fmt.Sprint(p); !strings.Contains(taken, chosen) {
			p[port] = chosen
		}
	}
	return ip + ":" + p[port]
}

// machineRoot returns a folder that stands for /. Any user can read it.
func machineRoot(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for _, folder := range []string{root, filepath.Dir(root), filepath.Dir(binary)} {
		testkit.Check(t, os.Chmod(folder, 0o755))
	}
	return root
}

// ownedFolder makes a folder. Owners count only where the tests are root.
func ownedFolder(t *testing.T, path string, mode os.FileMode, user, group int) {
	t.Helper()
	testkit.Check(t, os.MkdirAll(path, 0o755))
	setOwner(t, path, mode, user, group)
}

func setOwner(t *testing.T, path string, mode os.FileMode, user, group int) {
	t.Helper()
	if os.Geteuid() == 0 {
		testkit.Check(t, os.Chown(path, user, group))
	}
	testkit.Check(t, os.Chmod(path, mode))
}

// startUnprivileged runs the binary with no variables but env, and nowhere to write but
// the folders that it was given. Where the tests are root, it runs as user, with capabilities.
func startUnprivileged(t *testing.T, root string, user int, capabilities string, args, env []string) *edge {
	t.Helper()
	if user == 0 {
		t.Fatalf("%v would run as root", args)
	}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		checkVariable(t, args[0], name)
	}
	wrapper := []string{"--no-new-privs"}
	if os.Geteuid() == 0 {
		wrapper = append(wrapper, fmt.Sprint("--reuid=", user), fmt.Sprint("--regid=", user), "--clear-groups",
			"--inh-caps=-all"+capabilities, "--ambient-caps=-all"+capabilities, "--bounding-set=-all"+capabilities)
	}
	cmd := exec.Command(testkit.Program(t, "setpriv"), slices.Concat(wrapper, []string{binary}, args)...)
	cmd.Dir, cmd.Env = root, append([]string{"TMPDIR=" + filepath.Join(root, "absent")}, env...)
	e := &edge{t: t}
	e.spawn(cmd)
	return e
}

var commandHelp sync.Map

// checkVariable requires a command to read a variable. It would ignore any other in silence.
func checkVariable(t *testing.T, command, name string) {
	t.Helper()
	help, known := commandHelp.Load(command)
	if !known {
		help = outputOf(t, exec.Command(binary, command, "--help"))
		commandHelp.Store(command, help)
	}
	if strings.HasPrefix(name, "BULKHEAD_") && name != "BULKHEAD_TOKEN" && !strings.Contains(help.(string), "$"+name+")") {
		t.Errorf("bulkhead %s has no flag for %s", command, name)
	}
}

// statusOf returns the status of a GET, or 0.
func statusOf(url string) int {
	client := http.Client{Timeout: testkit.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (e *edge) awaitOK(url string) {
	e.t.Helper()
	testkit.Eventually(e.t, url+" answers 200", func() bool {
		select {
		case <-e.Exited:
			e.t.Fatalf("%v ended", e.Cmd.Args)
		default:
		}
		return statusOf(url) == http.StatusOK
	})
}

// awaitResolved waits until a DNS server gives one address for a name, over UDP and TCP.
func awaitResolved(t *testing.T, server, name, ip string) {
	t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		testkit.Eventually(t, name+" resolves to "+ip+" over "+network, func() bool {
			answer, _, err := (&dns.Client{Net: network}).Exchange(new(dns.Msg).SetQuestion(name+".", dns.TypeA), server)
			return err == nil && len(answer.Answer) == 1 && dns.Field(answer.Answer[0], 1) == ip
		})
	}
}

// outputOf runs a program that must succeed.
func outputOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var problems strings.Builder
	cmd.Stderr = &problems
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, text, &problems)
	}
	return string(text)
}

// runWith is outputOf with no variables but PATH and env.
func runWith(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	return outputOf(t, cmd)
}

// deployFile reads a file below deploy.
func deployFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../deploy", name))
	testkit.Check(t, err)
	return string(text)
}

// dependOnDeploy reads all of deploy, so that a change to it voids a cached result.
func dependOnDeploy(t *testing.T) {
	testkit.Check(t, fs.WalkDir(os.DirFS("../deploy"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			deployFile(t, name)
		}
		return err
	}))
}

// privateServer returns the address of an origin that says "private".
func privateServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "private") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
