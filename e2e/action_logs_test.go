package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const talkativeTenant = `
name: shop
domains: shop.test
routes: {respond: {body: ok}, rule_sets: site}
rule_sets: {site: {then: {action: talk}}}
secrets: {key: hunter2-hunter2}
actions:
  talk:
    timeout: 200ms
    code: |
      function handler(event) {
        console.log("saw", event.request.uri, secrets.get("key"));
        if (event.request.uri == "/bad") throw new Error("no\x1b[2J " + secrets.get("key"));
        return event;
      }
`

func TestATenantReadsItsActionsLogFromEveryNode(t *testing.T) {
	t.Parallel()
	small := []string{"--workers", "1", "--shard-size", "1"}
	e := startEdge(t, "", append(small, "--bake", "0s")...)
	far := (&fleet{edge: e, Controls: []*edge{e}}).addNode("far", 0, small...)
	e.apply(talkativeTenant)
	operator := accessHolder{e, operatorToken}
	owner := operator.create("--tenant", "shop")
	operator.create("--tenant", "blog").want(1, "alone", "action", "logs", "shop")

	followed, follower := new(output), exec.CommandContext(t.Context(), binary, "action", "logs", "shop", "--follow")
	follower.Env = append(os.Environ(), "BULKHEAD_TOKEN="+owner.token, "BULKHEAD_ADMIN="+e.Admin)
	follower.Stdout, follower.Stderr = followed, followed
	testkit.Check(t, follower.Start())
	// On a busy machine a run may fail for want of a sandbox, so each look asks again.
	shows := func(node *edge, path, text string) {
		t.Helper()
		testkit.Eventually(t, "the follower shows "+text, func() bool {
			checkSame(t, "the status", node.get("http://shop.test"+path).StatusCode, 200)
			return strings.Contains(followed.String(), text)
		})
	}
	shows(e, "/near", "saw /near [secret]")
	shows(far, "/bad", `failed (threw) at line 3: Error: no\x1b[2J [secret]`)
	failure := strings.Fields(owner.want(0, "far  talk  request", "action", "logs", "shop", "--errors"))
	owner.want(0, `"request_id": "`+failure[5], "action", "logs", "shop", "--request", failure[5], "--json")
	far.comesToPrint(`tenant=shop action=talk version=default hook=request cause=threw line=3 error="Error: no\x1b[2J [secret]" request_id=`)

	agent := far.processes("agent")[0]
	testkit.Check(t, syscall.Kill(agent.PID, syscall.SIGKILL))
	shows(far, "/later", "saw /later")

	operator.want(0, "", "delete", "shop")
	if follower.Wait() == nil {
		t.Error("the follower of a deleted tenant ends well")
	}
	e.apply(talkativeTenant)
	owner.want(0, "no such lines", "action", "logs", "shop")
	if all := followed.String() + far.Output.String(); strings.Contains(all, "hunter2") || strings.Contains(far.Output.String(), "saw /") {
		t.Errorf("a secret is shown, or the node's log has a console line:\n%s", all)
	}
}
