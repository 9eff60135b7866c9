package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// fleet is control and its nodes. Each is an edge, which can leave or have its
// group killed, and start again with its addresses and its data. The fleet stands
// for its first control: f.apply, f.cli and f.api go there.
type fleet struct {
	*edge
	// Controls and Nodes are in the order in which they were added.
	Controls, Nodes []*edge
	database        string
}

// startFleet starts control with a short bake, which flags can override. database is
// "" for SQLite, or a URL from testkit.Postgres.
func startFleet(t *testing.T, database string, flags ...string) *fleet {
	t.Helper()
	f := &fleet{database: database}
	f.edge = f.newControl(t, flags...)
	f.start()
	return f
}

func (f *fleet) newControl(t *testing.T, flags ...string) *edge {
	control := newEdge(t, flags...)
	control.command = []string{"control", "--bake", "200ms"}
	control.Env = []string{"BULKHEAD_DATABASE=" + f.database}
	f.Controls = append(f.Controls, control)
	return control
}

// addControl starts one more control on the fleet's PostgreSQL, with the first one's
// flags and key. Nodes that are added later follow it too.
func (f *fleet) addControl() *edge {
	f.t.Helper()
	control := f.newControl(f.t, append([]string{"--key-file", filepath.Join(f.Data, "secret.key")}, f.Flags...)...)
	control.start()
	return control
}

// admins lists the controls' addresses, as --admin and --control take them.
func (f *fleet) admins() string {
	var all []string
	for _, control := range f.Controls {
		all = append(all, "http://"+control.Admin)
	}
	return strings.Join(all, ",")
}

// newNode returns a node with two workers that has not been started. It joins with
// the operator's token. Its Env can override that, and BULKHEAD_CONTROL.
func (f *fleet) newNode(name string, stage int, flags ...string) *edge {
	node := newEdge(f.t, append([]string{"--workers", "2"}, flags...)...)
	node.command, node.control = []string{"node", "--name", name, "--stage", strconv.Itoa(stage)}, f.edge
	node.Env = []string{"BULKHEAD_CONTROL=" + f.admins()}
	f.Nodes = append(f.Nodes, node)
	return node
}

// addNode starts a node, and returns once it is ready and rollouts count on it.
func (f *fleet) addNode(name string, stage int, flags ...string) *edge {
	f.t.Helper()
	node := f.newNode(name, stage, flags...)
	node.start()
	f.awaitNode(name)
	return node
}

// addStages starts one node in each of the first stages, named n0, n1 and so on.
func (f *fleet) addStages(stages int, flags ...string) (nodes []*edge) {
	f.t.Helper()
	for stage := range stages {
		nodes = append(nodes, f.newNode("n"+strconv.Itoa(stage), stage, flags...))
		nodes[stage].launch()
	}
	for stage, node := range nodes {
		node.awaitGreeting()
		f.awaitNode("n" + strconv.Itoa(stage))
	}
	return nodes
}

// awaitNode waits until rollouts count on a node.
func (f *fleet) awaitNode(name string) {
	f.t.Helper()
	f.awaitNodeState(name, "live")
}

func (e *edge) awaitNodeState(name, state string) {
	e.t.Helper()
	testkit.Eventually(e.t, name+" is "+state, func() bool {
		var nodes wire.NodeList
		e.read("/v1/nodes", &nodes)
		return slices.ContainsFunc(nodes.Items, func(n wire.NodeStatus) bool { return n.Name == name && n.State == state })
	})
}

// tenantFile writes tenants to a new file, for a command to read.
func (f *fleet) tenantFile(tenants string) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "tenants.yaml")
	testkit.Check(f.t, os.WriteFile(path, []byte(tenants), 0o600))
	return path
}

// leave sends SIGTERM, and expects every process to end and the status to be 0.
func (e *edge) leave() {
	e.t.Helper()
	signalProcess(e.t, e.Cmd.Process.Pid, syscall.SIGTERM)
	same(e.t, "the status after SIGTERM", e.finish(), 0)
}
