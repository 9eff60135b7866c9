package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

var tlsVersions = []uint16{tls.VersionTLS12, tls.VersionTLS13}

// greeter is a tenant that answers with its name.
func greeter(name, domains string) string {
	return fmt.Sprintf("---\n{name: %s, domains: %s, routes: {respond: {body: %[1]s}}}\n", name, domains)
}

func (c *rawConn) tlsState() tls.ConnectionState { return c.Conn.(*tls.Conn).ConnectionState() }

func TestHandshakes(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	upper := root.Intermediate(t)
	lower := upper.Intermediate(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Check(t, err)
	withRSA, withECDSA, chained := root.IssueFor(t, rsaKey, "dual.example"), root.Issue(t, "dual.example"), lower.Issue(t, "*.chain.example")
	chains := map[string]string{
		"leaf-first": chained.Cert + lower.Cert + upper.Cert,
		"root-first": root.Cert + upper.Cert + lower.Cert + chained.Cert,
		"shuffled":   upper.Cert + chained.Cert + root.Cert + lower.Cert,
	}
	tenants := greeter("a", "[A.Test, münchen.test, plain.example]") + greeter("b", "b.test") +
		greeter("dual", fmt.Sprintf("{host: dual.example, certificates: [{cert: %q}, {cert: %q}]}", withRSA.Cert+withRSA.Key, withECDSA.Cert+withECDSA.Key))
	for name, chain := range chains {
		tenants += greeter(name, fmt.Sprintf("{host: %s.chain.example, cert: %q, key: %q}", name, chain, chained.Key))
	}
	e := startEdge(t, tenants)

	t.Run("versions and protocols", func(t *testing.T) {
		for _, version := range tlsVersions {
			for offer, want := range map[string]string{"": "", "http/1.1": "http/1.1", "http/1.1 h2": "h2"} {
				config := e.tlsConfig("a.test")
				config.MaxVersion, config.NextProtos = version, strings.Fields(offer)
				state := rawDialTLS(t, e.HTTPS, config).tlsState()
				same(t, "version", state.Version, version)
				same(t, "protocol", state.NegotiatedProtocol, want)
			}
		}
	})
	t.Run("refusals", func(t *testing.T) {
		for want, configs := range map[string][]*tls.Config{
			"protocol version not supported": {{ServerName: "a.test", MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}},
			"unrecognized name":              {{ServerName: "nobody.test"}, {ServerName: "plain.example"}},
			"handshake failure":              {{ServerName: "dual.example", MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}}},
		} {
			for _, config := range configs {
				holds(t, fmt.Sprint(tls.Client(dial(t, e.HTTPS), config).Handshake()), "remote error: tls: "+want)
			}
		}
	})
	t.Run("any spelling of a name", func(t *testing.T) {
		for _, names := range [][]string{{"a.test", "A.TEST"}, {"xn--mnchen-3ya.test", "XN--MNCHEN-3YA.test"}} {
			first, second := rawDialTLS(t, e.HTTPS, e.tlsConfig(names[0])), rawDialTLS(t, e.HTTPS, e.tlsConfig(names[1]))
			same(t, "tenant", first.ask(names[1], "/").Text+second.ask(names[0]+".:443", "/").Text, "aa")
			same(t, "one certificate", first.tlsState().PeerCertificates[0].Equal(second.tlsState().PeerCertificates[0]), true)
		}
	})
	t.Run("RSA beside ECDSA", func(t *testing.T) {
		config := e.tlsConfig("dual.example", root)
		same(t, "first choice", rawDialTLS(t, e.HTTPS, config).tlsState().PeerCertificates[0].PublicKeyAlgorithm, x509.ECDSA)
		config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
		same(t, "an old client's", rawDialTLS(t, e.HTTPS, config).tlsState().PeerCertificates[0].PublicKeyAlgorithm, x509.RSA)
	})
	t.Run("a chain is sent in order", func(t *testing.T) {
		for name := range chains {
			sent := rawDialTLS(t, e.HTTPS, e.tlsConfig(name+".chain.example", root)).tlsState().PeerCertificates
			for i, want := range []testkit.Pair{chained, lower.Pair, upper.Pair} {
				same(t, name, sent[i].Subject.CommonName, want.TLS.Leaf.Subject.CommonName)
			}
		}
	})
	t.Run("a host outside the certificate is 421", func(t *testing.T) {
		conn := rawDialTLS(t, e.HTTPS, e.tlsConfig("a.test"))
		same(t, "HTTP/1.1", conn.ask("b.test", "/").StatusCode, http.StatusMisdirectedRequest)
		same(t, "the next request", conn.ask("a.test", "/").Text, "a")
		client := e.client(true)
		client.Transport.(*http.Transport).TLSClientConfig.ServerName = "a.test"
		response, err := client.Get("https://b.test/")
		r := readReply(t, response, err)
		same(t, "HTTP/2", fmt.Sprint(r.ProtoMajor, r.StatusCode), "2 421")
	})
	t.Run("a covered host that nobody has is 404", func(t *testing.T) {
		conn := rawDialTLS(t, e.HTTPS, e.tlsConfig("shuffled.chain.example", root))
		same(t, "status", conn.ask("nobody.chain.example", "/").StatusCode, http.StatusNotFound)
	})
}

func TestAWrongKeyLeavesTheOldCertificate(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	old, renewed := root.Issue(t, "a.example"), root.Issue(t, "a.example")
	tenant := func(cert, key string) string {
		return greeter("a", fmt.Sprintf("{host: a.example, cert: %q, key: %q}", cert, key))
	}
	e := startEdge(t, tenant(old.Cert, old.Key))
	serves := func(pair testkit.Pair) bool {
		conn := rawDialTLS(t, e.HTTPS, e.tlsConfig("a.example", root))
		defer conn.Close()
		return conn.tlsState().PeerCertificates[0].Equal(pair.TLS.Leaf)
	}
	e.write("tenants.yaml", tenant(renewed.Cert, old.Key)+greeter("marker", "marker.test"))
	text, status := e.cli("check", e.Tenants)
	same(t, "check's status", status, 1)
	holds(t, text, "tenants.yaml:2:", "key")
	omits(t, text, strings.Split(old.Key, "\n")[1])
	testkit.Eventually(t, "the file has been read", func() bool { return e.get("http://marker.test/").Text == "marker" })
	same(t, "the old certificate serves", serves(old), true)
	e.write("tenants.yaml", tenant(renewed.Cert, renewed.Key))
	testkit.Eventually(t, "the new certificate serves", func() bool { return serves(renewed) })
}

// firstTicket offers the first session that it was given, whatever the server's name.
type firstTicket struct{ session *tls.ClientSessionState }

func (f *firstTicket) Get(string) (*tls.ClientSessionState, bool) { return f.session, f.session != nil }

func (f *firstTicket) Put(_ string, session *tls.ClientSessionState) {
	if f.session == nil {
		f.session = session
	}
}

func TestResumptionCrossesWorkersButNotTenants(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	pair := root.Issue(t, "*.shared.example")
	tenant := func(name string) string {
		return greeter(name, fmt.Sprintf("{host: %s.shared.example, cert: %q}", name, pair.Cert+pair.Key))
	}
	e := startEdge(t, tenant("x")+tenant("y"), "--workers", "2", "--shard-size", "2")
	tickets := map[uint16]*firstTicket{tls.VersionTLS12: {}, tls.VersionTLS13: {}}
	check := func(what, name string, resumes bool) {
		t.Helper()
		for version, ticket := range tickets {
			config := e.tlsConfig(name+".shared.example", root)
			config.MaxVersion, config.ClientSessionCache = version, ticket
			conn := rawDialTLS(t, e.HTTPS, config)
			same(t, "tenant", conn.ask(config.ServerName, "/").Text, name)
			same(t, tls.VersionName(version)+" resumes "+what, conn.tlsState().DidResume, resumes)
		}
	}
	check("at first", "x", false)
	check("for the same tenant", "x", true)
	check("for another tenant", "y", false)

	// No process that issued a ticket is left.
	for i, worker := range e.processes("worker") {
		testkit.Check(t, syscall.Kill(worker.PID, syscall.SIGKILL))
		testkit.Eventually(t, "the worker is replaced", func() bool {
			now := e.processes("worker")
			return len(now) == 2 && now[i].PID != worker.PID && now[i].State == worker.State
		})
	}
	check("on another worker", "x", true)
}
