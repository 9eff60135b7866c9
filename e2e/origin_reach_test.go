package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestOriginTLS(t *testing.T) {
	t.Parallel()
	ca, other := testkit.NewAuthority(t), testkit.NewAuthority(t)
	origin := newWitnessOn(t, "secure", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "one.internal", "two.internal", "127.0.0.1").TLS},
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: ca.Pool(),
	})
	trust := fmt.Sprintf("ca: %q", ca.Cert)
	showing := func(pair testkit.Pair) string {
		return fmt.Sprintf("%s, client_cert: %q, client_key: %q", trust, pair.Cert, pair.Key)
	}
	served := []struct{ name, fields, serverName, clientName string }{
		{"alice", showing(ca.Issue(t, "alice")), "", "alice"},
		{"bob", showing(ca.Issue(t, "bob")), "", "bob"},
		{"plain", trust, "", ""},
		{"host", trust + `, host_header: "one.internal:8443"`, "one.internal", ""},
		{"sni", trust + ", host_header: one.internal, sni: two.internal", "two.internal", ""},
	}
	refused := map[string]string{
		"system": "sni: one.internal", "wrong-ca": fmt.Sprintf("ca: %q", other.Cert), "wrong-name": trust + ", sni: three.internal",
	}
	const group = "origins: {url: %q, %s}"
	tenants := groupTenant("stranger", group, origin.URL, showing(other.Issue(t, "stranger"))) +
		groupTenant("cleartext", group, strings.Replace(newWitness(t, "plain").URL, "http", "https", 1), trust)
	tenants += groupTenant("probed", group+", "+fastProbe, origin.URL, trust)
	for _, c := range served {
		tenants += groupTenant(c.name, group, origin.URL, c.fields)
	}
	for name, fields := range refused {
		tenants += groupTenant(name, group, origin.URL, fields)
	}
	e := startEdge(t, tenants, "--workers", "1", "--shard-size", "1")

	users := map[string]string{} // by connection
	for range 2 {
		for _, c := range served {
			seen := sighted(t, e.get("http://"+c.name+".test/"))
			checkSame(t, c.name+"'s SNI and certificate", seen.ServerName+"/"+seen.ClientName, c.serverName+"/"+c.clientName)
			if user, used := users[seen.Peer]; used && user != c.name {
				t.Errorf("%s used a connection of %s", c.name, user)
			}
			users[seen.Peer] = c.name
		}
	}
	checkSame(t, "connections", len(users), len(served))
	for name := range refused {
		checkEdgeError(t, e.get("http://"+name+".test/"), 502, "tls_certificate_error")
	}
	checkEdgeError(t, e.get("http://cleartext.test/"), 502, "tls_protocol_error")
	checkEdgeError(t, e.get("http://stranger.test/"), 502, "")
	e.get("http://probed.test/")
	origin.awaitProbes(t, 1)
}

func TestTenantsOfATemplateShareAPool(t *testing.T) {
	t.Parallel()
	origin := newWitness(t, "app")
	tenants := fmt.Sprintf("{template: app, origins: %q}\n", origin.URL)
	const count = 100
	for i := range count {
		tenants += fmt.Sprintf("---\n{name: t%[1]d, from: app, domains: t%[1]d.example}\n", i)
	}
	c := rawDial(t, startEdge(t, tenants, "--workers", "1", "--shard-size", "1").HTTP)
	for i := range count {
		host := fmt.Sprintf("t%d.example", i)
		checkSame(t, "the host", c.sight(host, "/").Host, host)
	}
	checkSame(t, "connections", origin.Connections.Load(), 1)
}

func TestIPv6Origin(t *testing.T) {
	t.Parallel()
	origin := newWitnessOn(t, "six", "[::1]:0", nil)
	e := startEdge(t, groupTenant("six", "origins: %q, "+fastProbe, origin.URL))
	checkSame(t, "the origin", sighted(t, e.get("http://six.test/")).Origin, "six")
	origin.awaitProbes(t, 1)
}

// serveOriginNames runs a DNS server that gives every name 127.0.0.last, except that
// missing.* does not exist and silent.* gets no answer. It returns its address.
func serveOriginNames(t *testing.T, last *atomic.Uint32) string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			switch question := m.Questions[0]; {
			case strings.HasPrefix(question.Name.String(), "silent."):
				continue
			case strings.HasPrefix(question.Name.String(), "missing."):
				m.RCode = dnsmessage.RCodeNameError
			case question.Type == dnsmessage.TypeA:
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 1},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, byte(last.Load())}},
				}}
			}
			if answer, err := m.Pack(); err == nil {
				_, _ = socket.WriteTo(answer, from)
			}
		}
	}()
	return socket.LocalAddr().String()
}

func TestAnOriginsNameMovesUnderTraffic(t *testing.T) {
	t.Parallel()
	old := newWitnessOn(t, "old", "127.0.0.2:0", nil)
	_, port, _ := net.SplitHostPort(old.server.Listener.Addr().String())
	newWitnessOn(t, "new", "127.0.0.3:"+port, nil)
	var last atomic.Uint32
	last.Store(2)
	const group = `origins: "http://%s.origin.test:%s", connect_timeout: %s`
	e := startEdge(t, groupTenant("moving", group, "moving", port, "20s")+groupTenant("missing", group, "missing", port, "20s")+
		groupTenant("silent", group, "silent", port, "50ms"),
		"--resolver", serveOriginNames(t, &last), "--workers", "1", "--shard-size", "1")
	c := rawDial(t, e.HTTP)
	checkEdgeError(t, c.ask("silent.test", "/"), 502, "dns_timeout")
	checkSame(t, "at first", c.sight("moving.test", "/").Origin, "old")
	last.Store(3)
	testkit.Eventually(t, "requests follow the name", func() bool {
		checkEdgeError(t, c.ask("missing.test", "/"), 502, "dns_error")
		return c.sight("moving.test", "/").Origin == "new"
	})
	checkSame(t, "afterwards", c.tally("moving.test", 10), "map[new:10]")
}

func TestTheEdgeIsNotItsOwnOrigin(t *testing.T) {
	t.Parallel()
	var last atomic.Uint32
	last.Store(1)
	e := startEdge(t, "", "--resolver", serveOriginNames(t, &last))
	_, port, _ := net.SplitHostPort(e.Admin)
	own := []string{"http://" + e.HTTP, "https://" + e.HTTPS, "http://" + e.Admin, "http://alias.origin.test:" + port}
	tenants := ""
	for i, url := range own {
		tenants += groupTenant(fmt.Sprint("t", i), "origins: %q", url)
	}
	e.apply(tenants)
	for i := range own {
		checkEdgeError(t, e.get(fmt.Sprintf("http://t%d.test/healthz", i)), 502, "destination_ip_prohibited")
	}
}
