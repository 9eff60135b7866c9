package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newAuthority() *Authority { return must(Load(must(Generate(time.Now())))) }

func parse(pair tenant.KeyPair) tls.Certificate {
	return must(tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key)))
}

func verify(a *Authority, leaf *x509.Certificate, host string) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.Root())
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: time.Now().Add(-time.Minute)})
	return err
}

func TestLeavesVerify(t *testing.T) {
	a := newAuthority()
	long := strings.Repeat("a", 63) + ".shop.test"
	for host, visited := range map[string]string{
		"localhost": "localhost", "shop.localhost": "shop.localhost", "*.shop.test": "eu.shop.test", long: long,
	} {
		leaf := parse(must(a.Issue(host, time.Now()))).Leaf
		if err := verify(a, leaf, visited); err != nil {
			t.Errorf("%s: %v", host, err)
		}
		if life := leaf.NotAfter.Sub(leaf.NotBefore); life > 397*day || life <= RenewAfter {
			t.Errorf("%s is valid for %v", host, life)
		}
	}
}

func TestRootVouchesForNoRealSite(t *testing.T) {
	a := newAuthority()
	for _, host := range []string{"example.com", "latest", "test.example.com", "notlocalhost"} {
		if _, err := a.Issue(host, time.Now()); err == nil {
			t.Errorf("signed %s", host)
		}
	}
	for host, template := range map[string]*x509.Certificate{
		"example.com": {DNSNames: []string{"example.com"}},
		"192.0.2.1":   {IPAddresses: []net.IP{net.ParseIP("192.0.2.1")}},
	} {
		template.NotAfter = time.Now().Add(day)
		err := verify(a, parse(must(sign(template, a.root, a.key))).Leaf, host)
		if invalid, _ := errors.AsType[x509.CertificateInvalidError](err); invalid.Reason != x509.CANotAuthorizedForThisName {
			t.Errorf("%s: got %v, want a breach of the name constraints", host, err)
		}
	}
}

func TestCurlAcceptsALeaf(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip("curl is not installed")
	}
	a := newAuthority()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{parse(must(a.Issue("*.shop.test", time.Now())))}}
	server.StartTLS()
	defer server.Close()
	root := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(root, a.Root(), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("curl", "-sS", "--noproxy", "*", "--cacert", root,
		"--connect-to", "::"+server.Listener.Addr().String(), "https://eu.shop.test/").CombinedOutput()
	if string(out) != "hello" {
		t.Fatalf("curl: %s (%v)", out, err)
	}
}
