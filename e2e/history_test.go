package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func historyTemplate(text string) string {
	return "---\n{name: heir, from: app, domains: heir.test}\n---\n{template: app, routes: [{paths: /*, respond: {body: " + text + "}}]}\n"
}

func TestRollbackAcrossAFleet(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	nodes := f.addStages(2, "--allow-faults")
	operator := accessHolder{f.edge, operatorToken}
	f.apply(saying("shop", "one") + historyTemplate("one"))
	then := time.Now().Format(time.RFC3339Nano)
	f.apply(saying("shop", "two") + historyTemplate("two") + saying("late", "two"))
	poisoned := saying("shop", "three") + "fault: crash_on_load\n"
	operator.want(1, "tenant shop: version 3 was rejected", "apply", f.tenantFile(poisoned))
	operator.want(0, "taster", "history", "shop")
	operator.want(0, "taster", "status")

	owner := operator.create("--tenant", "shop")
	owner.want(0, "back to version 1", "rollback", "shop")
	nodes[1].says("shop.test", "one")
	owner.want(0, "Version 4 is live", "status", "shop")
	owner.want(0, "two", "get", "shop", "--at", "2")
	owner.want(0, "back to version 2", "rollback", "shop", "--to", "2")
	owner.want(1, "alone", "history", "late")
	owner.want(1, "alone", "rollback", "--all", "--to", then)

	operator.want(0, "2 updated, 1 deleted", "rollback", "--all", "--to", then)
	for _, node := range nodes {
		node.says("shop.test", "one")
		node.says("heir.test", "one")
		same(t, "the status for a deleted tenant", node.get("http://late.test").StatusCode, 404)
	}
	atNode := accessHolder{nodes[0], operatorToken}
	atNode.want(0, "Node n0 is ready", "status")
	atNode.want(0, "0 recent errors", "status", "shop")
}

func TestApplyOutlastsControl(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "", "--bake", "2s")
	nodes := f.addStages(2)
	f.apply(saying("shop", "one"))
	file, ended := f.tenantFile(saying("shop", "two")), make(chan string, 1)
	go func() {
		text, status := f.cli("apply", file, "--timeout", testkit.Patience.String())
		ended <- fmt.Sprint(text, "status ", status)
	}()
	nodes[0].comesToSay("shop.test", "two")
	f.leave()
	f.start()
	text := <-ended
	for _, want := range []string{"stage 1: passed", "version 2 is live", "status 0"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	nodes[1].says("shop.test", "two")
}
