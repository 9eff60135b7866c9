package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
)

// domainsCall calls the API, and checks the status and a part of the answer.
func domainsCall(h accessHolder, line, body string, status int, part string) string {
	t := h.edge.t
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, "http://"+h.edge.Admin+path, strings.NewReader(body))
	testkit.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+h.token)
	response, err := http.DefaultClient.Do(request)
	got := readReply(t, response, err)
	if got.StatusCode != status || !strings.Contains(got.Text, part) {
		t.Errorf("%s: got %d, want %d with %q:\n%s", line, got.StatusCode, status, part, got.Text)
	}
	return got.Text
}

func TestDomainsFromProofToRollback(t *testing.T) {
	t.Parallel()
	dns, err := acmetest.StartDNS()
	testkit.Check(t, err)
	t.Cleanup(dns.Close)
	events := new(output)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(events, r.Body) }))
	t.Cleanup(hook.Close)
	heard := func(event string) {
		testkit.Eventually(t, "the webhook hears of "+event, func() bool { return strings.Contains(events.String(), `"event":"`+event+`"`) })
	}
	e := startEdge(t, "", "--resolver", dns.Addr, "--edge-host", "edge.example.net", "--public-ip", "192.0.2.7", "--webhook", hook.URL)
	operator := accessHolder{e, operatorToken}
	owner, rival := operator.create("--tenant", "shop"), operator.create("--tenant", "rival")

	said := owner.want(0, "is pending", "apply", accessFile(t, `
domains: [shop.localhost, www.example.org]
routes: [{respond: {body: shop}}, {domains: www.example.org, paths: /own, respond: {body: own}}]`))
	if mine, pending := e.get("http://shop.localhost/"), e.get("http://www.example.org/"); mine.Text != "shop" || pending.StatusCode != http.StatusNotFound {
		t.Fatalf("got %q and %d", mine.Text, pending.StatusCode)
	}
	heard("domain.pending")
	owner.want(0, "edge.example.net", "certs", "www.example.org")
	operator.want(0, "1 valid, 1 pending", "status")
	domainsCall(rival, "PUT /v1/tenants/rival", `{"domains": "example.org", "routes": {"respond": {}}}`, 202, `"name":"_dnsauth.example.org"`)
	domainsCall(rival, "GET /v1/domains/example.org", "", 200, `"type":"A","name":"example.org","value":"192.0.2.7"`)
	domainsCall(rival, "POST /v1/domains/www.example.org/retry", "", 404, "does not serve")
	domainsCall(rival, "GET /v1/domains?tenant=shop", "", 403, "alone")
	domainsCall(operator, "GET /v1/domains?state=pending&limit=1&after=example.org/rival", "", 200, `[{"host":"www.example.org"`)
	rival.want(1, "operator", "certs", "approve", "example.org")
	if list := rival.want(0, "example.org", "certs"); strings.Contains(list, "shop") {
		t.Errorf("a tenant sees another:\n%s", list)
	}
	operator.want(0, "none", "certs", "approve", "example.org")

	// The message alone says what to do.
	record := regexp.MustCompile(`(\S+) TXT ("\S+")`).FindStringSubmatch(said)
	dns.Set(record[1], "TXT", record[2])
	owner.want(0, `"state": "none"`, "certs", "retry", "www.example.org", "--json")
	testkit.Eventually(t, "the domain serves", func() bool { return e.get("http://www.example.org/own").Text == "own" })
	heard("domain.proved")

	ca := testkit.NewAuthority(t)
	give := func(to time.Duration, more string) {
		pair := ca.Sign(t, &x509.Certificate{DNSNames: []string{"www.example.org"}, NotAfter: time.Now().Add(to)})
		body, _ := json.Marshal(map[string]string{"cert": pair.Cert, "key": pair.Key})
		var change struct{ Rollout string }
		testkit.Check(t, json.Unmarshal([]byte(domainsCall(owner, "PUT /v1/tenants/shop/domains/www.example.org", "{"+more+string(body[1:]), 202, "")), &change))
		domainsCall(owner, "GET /v1/rollouts/"+change.Rollout+"?wait=1m", "", 200, `"live"`)
	}
	give(-time.Minute, `"managed": false, "tls": {"min_version": 1.3}, `)
	heard("certificate.expired")
	operator.want(0, "has expired", "status")
	domainsCall(operator, "GET /metrics", "", 200, `expiry_timestamp_seconds{host="www.example.org",tenant="shop"}`)
	give(24*time.Hour, "")
	domainsCall(owner, "GET /v1/tenants/shop", "", 200, `"managed":false,"tls":{"min_version":"1.3"}`)
	owner.want(0, "back to version 2", "rollback", "shop")
	conn, err := tls.Dial("tcp", e.HTTPS, e.tlsConfig("www.example.org", ca))
	testkit.Check(t, err)
	defer conn.Close()
	domainsCall(operator, "GET /metrics", "", 200, fmt.Sprintf(`soonest_expiry_timestamp_seconds %g`,
		float64(conn.ConnectionState().PeerCertificates[0].NotAfter.Unix())))
	operator.want(1, "ACME is off", "certs", "renew", "--all")
}

func TestDomainsKeepTheirCertificatesWhenTheShieldGoesBackAlone(t *testing.T) {
	t.Parallel()
	f, ca := startFleet(t, ""), testkit.NewAuthority(t)
	node := f.addNode("n0", 0, "--allow-faults")
	version := func(text string, lasting time.Duration) string {
		pair := ca.Sign(t, &x509.Certificate{DNSNames: []string{"shop.test"}, NotAfter: time.Now().Add(lasting)})
		return fmt.Sprintf("name: shop\ndomains: {host: shop.test, cert: %q, key: %q}\nroutes: [{respond: {body: %s}}", pair.Cert, pair.Key, text)
	}
	f.apply(version("first", -time.Minute) + "]\n")
	f.apply(version("second", time.Hour) + ", {paths: /crash, fault: crash, respond: {}}]\n")
	f.killGroup()
	testkit.Eventually(t, "the first version serves with the second's certificate", func() bool {
		client := node.client(false, ca)
		defer client.CloseIdleConnections()
		_, _ = fetchText(client, "http://shop.test/crash")
		text, _ := fetchText(client, "https://shop.test/")
		return strings.Contains(text, "first")
	})
}
