package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	installedBinary = "/usr/local/bin/bulkhead"
	unitUser        = 61000
)

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	dependOnDeploy(t)
	analyze, folder := testkit.Program(t, "systemd-analyze"), t.TempDir()
	testkit.Check(t, os.CopyFS(folder, os.DirFS("../deploy/systemd")))
	units, _ := filepath.Glob(filepath.Join(folder, "*.service"))
	same(t, "the number of units", len(units), 5)
	for _, unit := range units {
		text := deployFile(t, "systemd/"+filepath.Base(unit))
		testkit.Check(t, os.WriteFile(unit, []byte(strings.ReplaceAll(text, installedBinary, binary)), 0o644))
	}
	// It exits with 0 after a setting that it does not know, so it must say nothing of ours.
	text, err := exec.Command(analyze, append([]string{"verify", "--man=no"}, units...)...).CombinedOutput()
	if err != nil || strings.Contains(string(text), "bulkhead") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, text)
	}
}

// unitMachine is a machine with units on it, and a folder that stands for its root.
type unitMachine struct {
	t        *testing.T
	root, ip string
	ports    portMap
}

func newUnitMachine(t *testing.T) *unitMachine {
	return &unitMachine{t: t, root: machineRoot(t), ip: machineIP(), ports: portMap{}}
}

func (m *unitMachine) at(port string) string { return m.ports.at(m.t, m.ip, port) }

var (
	unitAddress = regexp.MustCompile(`[\w.]*:\d+`)
	unitPath    = regexp.MustCompile(`^(\w+=)?(/etc|/var)`)
)

// local moves the paths and addresses of words to this machine.
func (m *unitMachine) local(words []string) (moved []string) {
	for _, word := range words {
		word = strings.ReplaceAll(unitPath.ReplaceAllString(word, "${1}"+m.root+"$2"), "192.0.2.10", m.ip)
		moved = append(moved, unitAddress.ReplaceAllStringFunc(word, func(address string) string {
			return m.at(address[strings.IndexByte(address, ':')+1:])
		}))
	}
	return moved
}

// unitSettings returns the words of each setting of a unit and the shared drop-in.
func unitSettings(t *testing.T, name string) map[string][]string {
	text := deployFile(t, "systemd/"+regexp.MustCompile(`@.*`).ReplaceAllString(name, "@")+".service") + deployFile(t, "systemd/bulkhead-.service.d/common.conf")
	settings := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer("%N", name, "%S", "/var/lib", "%H", "machine").Replace(text)) {
		key, value, _ := strings.Cut(line, "=")
		settings[key] = append(settings[key], strings.Fields(value)...)
	}
	return settings
}

// start runs a unit with its example of an environment file, if it has one, and then env.
func (m *unitMachine) start(name string, env ...string) *edge {
	t, settings := m.t, unitSettings(m.t, name)
	holds(t, deployFile(t, "systemd/sysusers.conf"), "\nu "+settings["User"][0]+" ")
	same(t, "the program", settings["ExecStart"][0], installedBinary)
	ownedFolder(t, filepath.Join(m.root, "var/lib", settings["StateDirectory"][0]), 0o700, unitUser, unitUser)
	args, variables := m.local(settings["ExecStart"][1:]), settings["Environment"]

	example, _ := os.ReadFile("../deploy/systemd/examples/" + filepath.Base(settings["EnvironmentFile"][0]))
	for _, found := range regexp.MustCompile(`(?m)^(#?)((BULKHEAD_\w+)=.*)`).FindAllStringSubmatch(string(example), -1) {
		if checkVariable(t, args[0], found[3]); found[1] == "" {
			variables = append(variables, found[2])
		}
	}
	capabilities := ""
	for _, capability := range settings["AmbientCapabilities"] {
		capabilities += ",+" + strings.ToLower(strings.TrimPrefix(capability, "CAP_"))
	}
	return startUnprivileged(t, m.root, unitUser, capabilities, args, append(m.local(variables), env...))
}

func TestSystemdUnitsMakeAFleet(t *testing.T) {
	t.Parallel()
	m := newUnitMachine(t)
	control := m.start("bulkhead-control")
	control.awaitGreeting()
	data := m.root + "/var/lib/bulkhead-control"
	operator := []string{"BULKHEAD_DATA=" + data, "BULKHEAD_ADMIN=" + control.Admin}
	token := func(flags ...string) string {
		return "BULKHEAD_TOKEN=" + strings.TrimSpace(runWith(t, operator, binary, append([]string{"token", "create"}, flags...)...))
	}
	runWith(t, nil, "install", "-D", "-m", "644", data+"/control-ca.pem", m.root+"/etc/bulkhead/control-ca.pem")

	node := m.start("bulkhead-node", token("--scope", "node"), "BULKHEAD_WORKERS=2", "BULKHEAD_DRAIN_DELAY=0s")
	server := m.start("bulkhead-dns", token("--scope", "dns"))
	node.awaitGreeting()
	node.awaitOK("http://" + m.at("8081") + "/readyz")
	tenants := filepath.Join(t.TempDir(), "tenants.yaml")
	testkit.Check(t, os.WriteFile(tenants, []byte(proxying("shop", "tunnel://office")), 0o600))
	runWith(t, operator, binary, "apply", tenants)
	awaitResolved(t, m.at("53"), "shop.edge.example.com", m.ip)

	connector := m.start("bulkhead-connect@office", token("--tenant", "shop", "--tunnel", "office"), "BULKHEAD_ORIGIN=http://"+privateServer(t))
	node.comesToSay("shop.test", "private")
	for _, e := range []*edge{connector, server, node, control} {
		e.leave()
	}
}

func TestSystemdUnitsOutwaitTheDrain(t *testing.T) {
	for _, name := range []string{"bulkhead-run", "bulkhead-node"} {
		settings := unitSettings(t, name)
		times := map[string]time.Duration{"BULKHEAD_DRAIN_TIMEOUT": 30 * time.Second}
		for _, variable := range settings["Environment"] {
			key, value, _ := strings.Cut(variable, "=")
			times[key], _ = time.ParseDuration(value)
		}
		limit, err := time.ParseDuration(settings["TimeoutStopSec"][0])
		testkit.Check(t, err)
		if longest := times["BULKHEAD_DRAIN_DELAY"] + times["BULKHEAD_DRAIN_TIMEOUT"] + stopMargin; longest > limit {
			t.Errorf("%s may take %v to stop, and is killed after %v", name, longest, limit)
		}
	}
}

func TestSystemdUnitOfRunKeepsItsCapabilityFromSandboxes(t *testing.T) {
	t.Parallel()
	m := newUnitMachine(t)
	testkit.Check(t, os.MkdirAll(m.root+"/etc/bulkhead/tenants", 0o755))
	testkit.Check(t, os.WriteFile(m.root+"/etc/bulkhead/tenants/scripted.yaml", []byte(scriptedTenant("scripted")), 0o644))
	e := m.start("bulkhead-run", "BULKHEAD_ADMIN="+m.at("8070"), "BULKHEAD_WORKERS=2", "BULKHEAD_TOKEN="+operatorToken)
	e.awaitGreeting()
	e.comesToSay("scripted.test", "scripted")
	var node wire.Node
	e.read("/v1/node", &node)
	for _, process := range node.Processes {
		if process.Tenant == "scripted" {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID))
			testkit.Check(t, err)
			holds(t, string(status), "CapEff:\t0000000000000000", "CapAmb:\t0000000000000000", "Seccomp:\t2")
			e.leave()
			return
		}
	}
	t.Error("the tenant has no sandbox")
}
