package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// policyLab is an edge whose tenants all share one wildcard certificate, and an origin
// that answers with the header and trailer that it got.
type policyLab struct {
	*edge
	servers, clients *testkit.Authority
	wildcard         testkit.Pair
	origin           string
}

func newPolicyLab(t *testing.T) *policyLab {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Strict-Transport-Security", "max-age=1")
		_, _ = r.Header.Write(w), r.Trailer.Write(w)
	}))
	t.Cleanup(origin.Close)
	l := &policyLab{servers: testkit.NewAuthority(t), clients: testkit.NewAuthority(t), origin: origin.URL}
	l.wildcard = l.servers.Issue(t, "*.p.example")
	return l
}

// domain is NAME.p.example. In a policy, $CA stands for the clients' CA.
func (l *policyLab) domain(name, policy string) string {
	policy = strings.ReplaceAll(policy, "$CA", fmt.Sprintf("%q", l.clients.Cert))
	return fmt.Sprintf("{host: %s.p.example, cert: %q, tls: %s}", name, l.wildcard.Cert+l.wildcard.Key, policy)
}

func (l *policyLab) tenant(name, policy string, more ...string) string {
	return fmt.Sprintf("---\n{name: %s, domains: [%s], origins: %q, %s}\n", name, l.domain(name, policy), l.origin, strings.Join(more, ", "))
}

// config is for a client that shows its pair, if it has one, whichever CAs the edge names.
func (l *policyLab) config(name string, pairs ...testkit.Pair) *tls.Config {
	config := &tls.Config{ServerName: name + ".p.example", RootCAs: l.servers.Pool()}
	for _, pair := range pairs {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair.TLS, nil }
	}
	return config
}

func (l *policyLab) dial(t *testing.T, name string, pairs ...testkit.Pair) *rawConn {
	t.Helper()
	return rawDialTLS(t, l.HTTPS, l.config(name, pairs...))
}

const forgedIdentity = "\r\nClient-Cert: forged\r\nclient_cert: forged\r\nCLIENT-CERT-CHAIN: forged\r\n" +
	"X-Forwarded-Client-Cert-Verified: forged\r\nX_Forwarded_Client_Cert_Subject: forged\r\nX-Forwarded-Tls-Standing: 0forged"

func TestTLSPolicy(t *testing.T) {
	t.Parallel()
	l := newPolicyLab(t)
	issuer := l.clients.Intermediate(t)
	alice, bob := l.clients.Issue(t, "alice"), issuer.Issue(t, "bob").With(issuer)
	revoked, stranger := l.clients.Issue(t, "alice"), testkit.NewAuthority(t).Issue(t, "alice")
	expired := l.clients.Sign(t, &x509.Certificate{NotAfter: time.Now().Add(-time.Minute)})
	required := fmt.Sprintf("{client_certificates: {ca: $CA, crl: %q}}", l.clients.Revoke(t, revoked))
	tenants := l.tenant("open", "null") +
		l.tenant("modern", "{min_version: 1.3}") +
		l.tenant("picky", "{cipher_suites: ECDHE-ECDSA-CHACHA20-POLY1305}") +
		l.tenant("strict", "{hsts: {max_age: 600, include_subdomains: true}}", "limits: {requests_per_second: 2}") +
		l.tenant("optional", "{client_certificates: {ca: $CA, mode: optional}}") +
		l.tenant("any", "{client_certificates: {mode: required_unverified}}") +
		l.tenant("through", "{client_certificates: {mode: passthrough}}") +
		l.tenant("named", "{client_certificates: {ca: $CA, names: bob}}") +
		l.tenant("guarded", required, "routes: [{paths: /*}, {paths: /go, https_redirect: true}]") +
		fmt.Sprintf("---\n{name: mixed, domains: [%s, %s, %s], origins: %q, tls: {client_certificates: %q}}\n",
			l.domain("inner", "null"), l.domain("twin", "null"), l.domain("outer", "{}"), l.origin, l.clients.Cert)
	// With shards of one, some of these are on another worker than "guarded".
	const allies = 8
	for i := range allies {
		tenants += l.tenant(fmt.Sprint("ally", i), required) + l.tenant(fmt.Sprint("public", i), "null")
	}
	l.edge = startEdge(t, tenants, "--shard-size", "1")

	t.Run("versions and suites", func(t *testing.T) {
		for name, want := range map[string]string{"modern": "protocol version not supported", "picky": "handshake failure", "open": "<nil>"} {
			config := l.config(name)
			config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
			holds(t, fmt.Sprint(tls.Client(dial(t, l.HTTPS), config).Handshake()), want)
			same(t, name+" on 1.3", l.dial(t, name).ask(config.ServerName, "/").StatusCode, 200)
		}
	})
	t.Run("HSTS", func(t *testing.T) {
		for conn, status := l.dial(t, "strict"), 200; status != http.StatusTooManyRequests; {
			r := conn.ask("strict.p.example", "/")
			same(t, r.Status, fmt.Sprint(r.Header.Values("Strict-Transport-Security")), "[max-age=600; includeSubDomains]")
			status = r.StatusCode
		}
		omits(t, l.get("http://strict.p.example/").Header.Get("Strict-Transport-Security"), "600")
	})
	t.Run("modes", func(t *testing.T) {
		clients := [][]testkit.Pair{nil, {alice}, {bob}, {stranger}, {expired}, {revoked}}
		for name, want := range map[string]string{
			"open":     "none none none none none none",
			"guarded":  "403 true true 403 403 403",
			"named":    "403 403 true 403 403 403",
			"optional": "none true true 403 403 true",
			"any":      "403 false false false false false",
			"through":  "none false false false false false",
		} {
			for _, version := range tlsVersions {
				var got []string
				for _, pairs := range clients {
					config := l.config(name, pairs...)
					config.MaxVersion = version
					r := rawDialTLS(t, l.HTTPS, config).ask(config.ServerName+forgedIdentity, "/")
					omits(t, r.Text, "forged")
					if _, verified, found := strings.Cut(r.Text, "Cert-Verified: "); found {
						got = append(got, strings.Fields(verified)[0])
					} else {
						got = append(got, strings.Replace(fmt.Sprint(r.StatusCode), "200", "none", 1))
					}
				}
				same(t, name, strings.Join(got, " "), want)
			}
		}
		holds(t, l.dial(t, "guarded", revoked).ask("guarded.p.example", "/").Header.Get("Proxy-Status"), "revoked")
	})
	t.Run("identity", func(t *testing.T) {
		odd := l.clients.Sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: "é\r\nX-Evil: 1"}, DNSNames: []string{"a.example"}, EmailAddresses: []string{"a@example.com"}})
		conn := l.dial(t, "guarded", odd)
		conn.send("POST / HTTP/1.1\r\nHost: guarded.p.example\r\nTrailer: X-Kept\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nX-Kept: 1" + forgedIdentity + "\r\n\r\n")
		text := conn.reply().Text
		holds(t, text, "Client-Cert: :"+base64.StdEncoding.EncodeToString(odd.TLS.Leaf.Raw)+":\r\n", "Subject: CN=%C3%A9%0D%0AX-Evil: 1\r\n",
			"San: DNS:a.example, email:a@example.com\r\n", fmt.Sprintf("Fingerprint: %x\r\n", sha256.Sum256(odd.TLS.Leaf.Raw)), "X-Kept: 1")
		omits(t, text, "forged", "\nX-Evil")
	})
	t.Run("plain HTTP", func(t *testing.T) {
		same(t, "required", l.get("http://guarded.p.example/").StatusCode, 403)
		same(t, "with a redirect", l.get("http://guarded.p.example/go").StatusCode, 307)
		same(t, "optional", l.get("http://optional.p.example/").StatusCode, 200)
	})
	t.Run("a Host that is not the SNI", func(t *testing.T) {
		for _, c := range []struct {
			sni, host string
			want      int
		}{{"outer", "inner", 421}, {"inner", "outer", 421}, {"inner", "twin", 200}, {"open", "modern", 421}, {"through", "guarded", 421}, {"guarded", "named", 421}} {
			same(t, c.sni+" for "+c.host, l.dial(t, c.sni, alice).ask(c.host+".p.example", "/").StatusCode, c.want)
		}
		known, anonymous, open := l.dial(t, "guarded", bob), l.dial(t, "guarded"), l.dial(t, "open")
		multiplexed := l.client(true)
		multiplexed.Transport.(*http.Transport).TLSClientConfig = l.config("guarded", bob)
		for i := range allies {
			ally, public := fmt.Sprintf("ally%d.p.example", i), fmt.Sprintf("public%d.p.example", i)
			r := known.ask(ally+forgedIdentity, "/")
			holds(t, r.Text, "Subject: CN=bob\r\n", "Verified: true")
			omits(t, r.Text, "forged", "standing")
			same(t, "from a guarded connection", known.ask(public, "/").StatusCode, 421)
			same(t, "from an open connection", open.ask(ally+forgedIdentity, "/").StatusCode, 421)
			same(t, "with no certificate", anonymous.ask(ally, "/").StatusCode, 403)
			anonymous = l.dial(t, "guarded")
			response, err := multiplexed.Get("https://" + ally + "/")
			holds(t, readReply(t, response, err).Text, "Subject: CN=bob\r\n", "2.0 bulkhead")
		}
	})
	t.Run("resumption", func(t *testing.T) {
		for _, version := range tlsVersions {
			ticket := new(firstTicket)
			visit := func(name string, pairs ...testkit.Pair) string {
				config := l.config(name, pairs...)
				config.MaxVersion, config.ClientSessionCache = version, ticket
				conn := rawDialTLS(t, l.HTTPS, config)
				r := conn.ask(config.ServerName, "/")
				return fmt.Sprint(conn.tlsState().DidResume, r.StatusCode, strings.Contains(r.Text, "CN=alice"))
			}
			same(t, "at first", visit("inner", alice), "false 200 true")
			same(t, "again", visit("inner"), "true 200 true")
			same(t, "on another domain", visit("twin"), "false 403 false")
		}
	})
	t.Run("connections from before a change", func(t *testing.T) {
		const host = "changing.p.example"
		l.apply(l.tenant("changing", "null"))
		old := l.config("changing")
		old.MaxVersion = tls.VersionTLS12
		outdated, unasked := rawDialTLS(t, l.HTTPS, old), l.dial(t, "changing", alice)
		l.apply(l.tenant("changing", "{min_version: 1.3}"))
		same(t, "on 1.2", outdated.ask(host, "/").StatusCode, 421)
		same(t, "which closes", outdated.rest(), "")
		same(t, "on 1.3", unasked.ask(host, "/").StatusCode, 200)

		l.apply(l.tenant("changing", "{client_certificates: $CA}"))
		same(t, "never asked", unasked.ask(host, "/").StatusCode, 421)
		resuming := l.config("changing", alice)
		resuming.ClientSessionCache = new(firstTicket)
		kept, lost := rawDialTLS(t, l.HTTPS, resuming), l.dial(t, "changing", revoked)
		same(t, "before the CRL", kept.ask(host, "/").StatusCode+lost.ask(host, "/").StatusCode, 400)

		l.apply(l.tenant("changing", required))
		holds(t, kept.ask(host, "/").Text, "CN=alice")
		same(t, "revoked", lost.ask(host, "/").StatusCode, 403)
		same(t, "resumed", rawDialTLS(t, l.HTTPS, resuming).tlsState().DidResume, false)
	})
}
