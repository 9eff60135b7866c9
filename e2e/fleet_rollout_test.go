package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// beginSaying submits what saying describes, and returns the rollout's ID.
func (e *edge) beginSaying(name, text string) string {
	e.t.Helper()
	r := e.api(http.MethodPut, "/v1/tenants/"+name, fmt.Sprintf(`{"domains": ["%s.test"], "routes": [{"respond": {"body": %q}}]}`, name, text))
	same(e.t, r.Text, r.StatusCode, http.StatusAccepted)
	var change wire.Change
	testkit.Check(e.t, json.Unmarshal([]byte(r.Text), &change))
	return change.Rollout
}

func (e *edge) awaitFleetRollout(id, what string, condition func(wire.Rollout) bool) {
	e.t.Helper()
	testkit.Eventually(e.t, "the rollout "+what, func() bool {
		var rollout wire.Rollout
		e.read("/v1/rollouts/"+id, &rollout)
		return condition(rollout)
	})
}

func liveInFleet(r wire.Rollout) bool { return r.State == wire.Live }

func TestFleetChangeGoesThroughStagesInOrder(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, database string) {
		f := startFleet(t, database)
		nodes := f.addStages(3)
		f.apply(saying("a", "1"))
		id := f.beginSaying("a", "2")
		testkit.Eventually(t, "every stage serves the change", func() bool {
			// Later stages are asked first, so an answer can only be newer than the one before.
			var seen []string
			for _, node := range slices.Backward(nodes) {
				seen = append(seen, node.answerAt("a.test").Text)
			}
			if !slices.IsSorted(seen) {
				t.Fatalf("from the last stage to the first: %q", seen)
			}
			return seen[0] == "2"
		})
		f.awaitFleetRollout(id, "is live", liveInFleet)

		text, status := f.cli("delete", "a")
		same(t, text, status, 0)
		for _, node := range nodes {
			same(t, "after the deletion", node.answerAt("a.test").StatusCode, http.StatusNotFound)
		}
	})
}

func TestFleetDeadNodeBlocksOnlyAsTheLastOfItsStage(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, database string) {
		f := startFleet(t, database)
		nodes := f.addStages(2)
		canary, last, absent := nodes[0], nodes[1], f.addNode("absent", 1)
		f.apply(saying("a", "1") + saying("b", "b"))
		canary.killGroup()
		absent.killGroup()
		id := f.beginSaying("a", "2")
		f.awaitFleetRollout(id, "says what holds it up", func(r wire.Rollout) bool {
			same(t, "with no live canary", r.State, wire.Rolling)
			return strings.Contains(r.Reason, "no live node")
		})
		f.awaitNodeState("absent", "dead")
		last.says("a.test", "1")

		canary.start()
		f.awaitFleetRollout(id, "is live", liveInFleet)
		last.says("a.test", "2")
		f.apply(saying("c", "c"))
		text, status := f.cli("delete", "b")
		same(t, text, status, 0)

		absent.start()
		absent.comesToSay("a.test", "2")
		absent.comesToSay("c.test", "c")
		absent.comesToForget("b.test")
	})
}

func TestFleetOutlivesOneOfTwoControls(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*edge){
		"killed": (*edge).killGroup,
		"frozen": func(e *edge) { freezeProcess(e.t, e.Cmd.Process.Pid) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, testkit.Postgres(t), "--bake", "500ms")
			second := f.addControl()
			// One root serves for both.
			root := filepath.Join(second.Data, wire.RootFile)
			nodes := f.addStages(3, "--control", "https://"+f.Admin, "--control", "https://"+second.Admin, "--ca", root)
			second.apply(saying("a", "1"))

			id := f.beginSaying("a", "2")
			nodes[0].comesToSay("a.test", "2")
			lose(f.edge)
			second.awaitFleetRollout(id, "is live", liveInFleet)
			for _, node := range nodes {
				node.comesToSay("a.test", "2")
			}
			text, status := f.cli("apply", f.tenantFile(saying("b", "b")), "--admin", f.admins())
			same(t, text, status, 0)
			nodes[2].says("b.test", "b")
		})
	}
}

func TestFleetServesThroughTheLossOfControlAgentAndSupervisor(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	node := f.addNode("a", 0, anyPorts...)
	f.apply(saying("a", "0") + saying("cold", "cold"))
	flow, version := node.startTraffic("a.test", "0", "1", "2", "3"), 0
	takesChanges := func() {
		version++
		f.apply(saying("a", strconv.Itoa(version)))
		node.says("a.test", strconv.Itoa(version))
		flow.flows()
	}

	f.killGroup()
	flow.flows()
	f.start()
	takesChanges()

	killProcess(t, node.processes("agent")[0].PID)
	takesChanges()

	agent := node.processes("agent")[0]
	f.killGroup()
	killProcess(t, node.Cmd.Process.Pid)
	killProcess(t, agent.PID)
	node.says("cold.test", "cold")
	flow.flows()

	// The same flags again: the ports stay only if the listeners themselves are passed on.
	next := f.newNode("a", 0, anyPorts...)
	next.Data = node.Data
	next.start()
	same(t, "the HTTP address", next.HTTP, node.HTTP)
	testkit.Receive(t, "the end of the old processes", node.Silent)
	f.start()
	takesChanges()
	flow.stop()
}
