package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestACertificateComesBeforeTheTrafficAndADrainOutlastsRestarts(t *testing.T) {
	t.Parallel()
	l, health := newACMELab(t, acmetest.Options{}), ownAddress()
	f := startFleet(t, "", append(l.flags, "--acme-challenges", "dns-01")...)
	node := f.addNode("n", 0, "--workers", "1", "--site", "ams", "--public-ip", "127.0.0.1", "--health", health)
	n := f.startDNS(t.TempDir(), operatorToken, "--ttl", "1s")
	l.DNS.Delegate("edge.test", n.Address)
	l.DNS.Fail("www.shop.example", dns.RcodeNameError)
	testkit.Eventually(t, "control knows the server", func() bool { return f.scrape()["bulkhead_control_dns_servers{state=live}"] == 1 })
	f.apply(saying("shop", "hello", "www.shop.example", `"*.www.shop.example"`))

	var domain wire.Domain
	f.read("/v1/domains/www.shop.example", &domain)
	same(t, "the records", len(domain.Records), 2)
	same(t, "the traffic record", domain.Records[0].String(), "www.shop.example. CNAME shop.edge.test.")
	delegation := domain.Records[1]
	l.DNS.Set(delegation.Name, delegation.Type, delegation.Value+".")
	f.cli("certs", "retry", "www.shop.example", "*.www.shop.example")
	l.awaitIssued(node, "www.shop.example")
	l.awaitIssued(node, "any.www.shop.example")
	testkit.Eventually(t, "the texts are withdrawn", func() bool { return n.lookUp(delegation.Value, dns.TypeTXT) == "NOERROR" })

	readiness := func() int { return rawDial(t, health).ask("balancer", "/readyz").StatusCode }
	if text, status := f.cli("drain", "ams", "--yes"); status != 0 || !strings.Contains(text, "site ams: drained") {
		t.Fatal(text)
	}
	same(t, "/readyz once drain has returned", readiness(), http.StatusServiceUnavailable)
	same(t, "drained nodes", f.scrape()["bulkhead_control_nodes_drained{site=ams}"], 1)

	f.killGroup()
	node.killGroup()
	node.start()
	same(t, "/readyz with control down", readiness(), http.StatusServiceUnavailable)
	l.awaitIssued(node, "www.shop.example")
	f.start()
	if text, status := f.cli("drain", "ams", "--undo"); status != 0 || !strings.Contains(text, "no longer drained") {
		t.Fatal(text)
	}
	testkit.Eventually(t, "the node is ready", func() bool { return readiness() == http.StatusOK })
}
