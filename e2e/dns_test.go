package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// nameServer is one `bulkhead dns` for edge.test. Admin is its --health, so scrape works.
type nameServer struct {
	*edge
	Address string
}

var nameServerGreeting = regexp.MustCompile(`metrics are at http://(\S+)\.\n(?s:.*)DNS for edge.test is on (\S+), `)

// launchDNS starts a name server that follows the fleet's controls.
func (f *fleet) launchDNS(data, token string, flags ...string) *nameServer {
	n := &nameServer{edge: &edge{t: f.t, Data: data}}
	cmd := exec.Command(binary, append([]string{
		"dns", "--control", f.admins(), "--domain", "edge.test", "--data", data, "--listen", "127.0.0.1:0", "--health", "127.0.0.1:0",
	}, flags...)...)
	cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+token)
	n.spawn(cmd)
	return n
}

// startDNS is launchDNS, and returns once the server listens.
func (f *fleet) startDNS(data, token string, flags ...string) *nameServer {
	f.t.Helper()
	n := f.launchDNS(data, token, flags...)
	testkit.Eventually(f.t, "the name server listens", func() bool {
		found := nameServerGreeting.FindStringSubmatch(n.Output.String())
		if found != nil {
			n.Admin, n.Address = found[1], found[2]
		}
		return found != nil
	})
	return n
}

// lookUp returns the sorted data of the answers, or else the reply's code.
func (n *nameServer) lookUp(name string, kind uint16) string {
	n.t.Helper()
	reply, _, err := (&dns.Client{Timeout: testkit.Patience}).Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), n.Address)
	if testkit.Check(n.t, err); len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode]
	}
	var found []string
	for _, record := range reply.Answer {
		found = append(found, dns.Field(record, 1))
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func (n *nameServer) comesToAnswer(want string) {
	n.t.Helper()
	testkit.Eventually(n.t, "the answer is "+want, func() bool { return n.lookUp("shop.edge.test", dns.TypeA) == want })
}

func (n *nameServer) refusesToStart(want string) {
	n.t.Helper()
	if status := n.finish(); status != 1 || !strings.Contains(n.Output.String(), want) {
		n.t.Errorf("status %d, want 1 and %q", status, want)
	}
}

func TestDNSOutlivesControlAndTheNodes(t *testing.T) {
	t.Parallel()
	const first, second, both = "127.0.0.2", "127.0.0.3", "127.0.0.2 127.0.0.3"
	f, data := startFleet(t, ""), t.TempDir()
	n := f.startDNS(data, f.newToken(`{"scope": "dns"}`))
	same(t, "with no node", n.lookUp("shop.edge.test", dns.TypeA), "SERVFAIL")
	same(t, "/readyz with no node", n.api(http.MethodGet, "/readyz", "").StatusCode, http.StatusServiceUnavailable)
	twin := f.launchDNS(data, operatorToken)
	for _, address := range []string{first, second} {
		node := f.newNode(address, 0, "--workers", "1", "--public-ip", address)
		node.Flags = append(node.Flags, "--probe", node.HTTP)
		node.launch()
	}
	n.comesToAnswer(both)
	twin.refusesToStart("in use by process")

	if text, status := f.cli("drain", "--yes", first); status != 0 {
		t.Fatal(text)
	}
	same(t, "once drain has returned", n.lookUp("shop.edge.test", dns.TypeA), second)
	f.cli("drain", "--undo", first)
	n.comesToAnswer(both)

	// A control that has lost everything, and that no node has met.
	f.killGroup()
	n.leave()
	rebuilt := startFleet(t, "")
	n = rebuilt.startDNS(data, operatorToken)
	testkit.Eventually(t, "the nodes are kept", func() bool { return n.scrape()["bulkhead_dns_unlisted_nodes"] == 2 })
	testkit.Check(t, syscall.Kill(-f.Nodes[0].Cmd.Process.Pid, syscall.SIGSTOP))
	n.comesToAnswer(second)
	rebuilt.killGroup()
	f.Nodes[0].killGroup()
	f.Nodes[1].killGroup()
	n.comesToAnswer(both)
	n.killGroup()

	n = f.startDNS(data, "")
	// The disk may not have heard that the second fell, and it then counts as healthy until it is probed.
	if got := n.lookUp("shop.edge.test", dns.TypeA); got != both && got != second {
		t.Errorf("the first answer from the disk alone is %q", got)
	}
	same(t, "/readyz", n.api(http.MethodGet, "/readyz", "").StatusCode, http.StatusOK)
	same(t, "the queries counted", n.scrape()["bulkhead_dns_queries_total{rcode=NOERROR}"], 1)
	n.comesToAnswer(both)
	n.leave()

	testkit.Check(t, os.Truncate(filepath.Join(data, "dns", "fleet"), 100))
	n = f.launchDNS(data, "")
	n.refusesToStart("it is damaged")
	n.refusesToStart("there is no token")
}
