package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func (f *fleet) launchConnector(token, origin string, flags ...string) *edge {
	cmd := exec.Command(binary, append([]string{"connect", "--control", f.Admin, "--origin", origin}, flags...)...)
	cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+token)
	connector := &edge{t: f.t}
	connector.spawn(cmd)
	return connector
}

func (e *edge) endsRefused(words string) {
	e.t.Helper()
	same(e.t, "the connector's status", e.finish(), 1)
	holds(e.t, e.Output.String(), words)
}

// The cases share one fleet, and so come one after another.
func TestConnectorFollowsItsFleet(t *testing.T) {
	t.Parallel()
	f, data := startFleet(t, ""), t.TempDir()
	held, release := make(chan struct{}), make(chan struct{})
	saying := func(text string) string {
		return startCleartext(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/held" {
				close(held)
				<-release
			}
			_, _ = io.WriteString(w, text)
		}).URL
	}
	printed, _ := f.cli("token", "create", "office", "--tenant", "shop", "--tunnel", "office")
	token := strings.TrimSpace(printed)

	// The token is made before its tenant, and the connector starts before any node.
	first := f.launchConnector(token, saying("first"), "--tenant", "shop")
	first.comesToPrint("the fleet has no node")
	node := f.addNode("a", 0, "--workers", "1", "--shard-size", "1")
	first.comesToPrint("msg=connected node=a")
	f.apply(groupTenant("shop", `origins: "tunnel://office"`))
	node.says("shop.test", "first")

	origin := saying("second")
	f.launchConnector("bh_MISTYPED", origin).endsRefused("wrong, expired or revoked")
	f.launchConnector(f.newToken(`{"tenant": "shop"}`), origin).endsRefused("opens no tunnel")
	f.launchConnector(f.newToken(`{"name": "foreign", "tenant": "blog", "tunnel": "office"}`), origin, "--tenant", "shop").endsRefused(`of tenant "blog"`)

	answer := make(chan string)
	go func() { answer <- node.get("http://shop.test/held").Text }()
	testkit.Receive(t, "the request reaches the origin", held)
	second := f.launchConnector(token, origin, "--data", data)
	second.comesToPrint("msg=connected")
	signalProcess(t, first.Cmd.Process.Pid, syscall.SIGTERM)
	node.comesToSay("shop.test", "second")
	close(release)
	same(t, "the answer across SIGTERM", testkit.Receive(t, "the answer", answer), "first")
	same(t, "the status after SIGTERM", first.finish(), 0)
	omits(t, first.Output.String(), "cut off")

	// The node and the connector start from their disks.
	f.killGroup()
	node.killGroup()
	second.killGroup()
	second = f.launchConnector(token, origin, "--data", data)
	node.start()
	node.comesToSay("shop.test", "second")

	f.start()
	f.orders(0, "", "delete", "shop", "--yes")
	second.comesToPrint("has been deleted")
	f.orders(0, "", "rollback", "shop")
	node.comesToSay("shop.test", "second")

	// With its last token gone, the node has no hub to refuse the connector.
	f.orders(0, "revoked", "token", "revoke", "foreign")
	f.orders(0, "revoked", "token", "revoke", "office")
	second.endsRefused("revoked")
	for _, e := range []*edge{f.edge, node, first, second} {
		omits(t, e.Output.String(), token)
	}
}
