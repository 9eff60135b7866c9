package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// acmeLab is Pebble, and the two ports at which it looks for the edge. They lead to
// whichever node is reached.
type acmeLab struct {
	*acmetest.CA
	t       *testing.T
	reached atomic.Pointer[[2]string]
	// flags are control's.
	flags []string
}

func newACMELab(t *testing.T, options acmetest.Options) *acmeLab {
	l := &acmeLab{t: t}
	options.HTTPPort, options.TLSPort = l.forward(0), l.forward(1)
	var err error
	l.CA, err = acmetest.Start(options)
	testkit.Check(t, err)
	t.Cleanup(l.Close)
	roots := filepath.Join(t.TempDir(), "directory.pem")
	testkit.Check(t, os.WriteFile(roots, []byte(l.DirectoryPEM), 0o600))
	l.flags = []string{
		"--acme-directory", l.Directory, "--acme-ca", roots, "--resolver", l.DNS.Addr,
		"--acme-http-port", strconv.Itoa(options.HTTPPort), "--acme-tls-port", strconv.Itoa(options.TLSPort),
	}
	return l
}

func (l *acmeLab) reach(e *edge) *edge {
	l.reached.Store(&[2]string{e.HTTP, e.HTTPS})
	return e
}

// forward returns a port that leads to one of the two addresses that are reached.
func (l *acmeLab) forward(which int) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(l.t, err)
	l.t.Cleanup(func() { _ = listener.Close() })
	carry := func(client net.Conn) {
		defer client.Close()
		if addresses := l.reached.Load(); addresses != nil {
			if server, err := net.Dial("tcp", addresses[which]); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				_, _ = io.Copy(client, server)
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go carry(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// acmeLeaf makes a handshake that is verified against roots.
func (e *edge) acmeLeaf(host string, roots *x509.CertPool) (*x509.Certificate, error) {
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: testkit.Patience}, "tcp", e.HTTPS, &tls.Config{ServerName: host, RootCAs: roots})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0], nil
}

// awaitIssued waits until an edge serves a certificate of Pebble's.
func (l *acmeLab) awaitIssued(e *edge, host string) (leaf *x509.Certificate) {
	l.t.Helper()
	testkit.Eventually(l.t, host+" has a certificate from the CA", func() bool {
		leaf, _ = e.acmeLeaf(host, l.Roots)
		return leaf != nil
	})
	return leaf
}

func (e *edge) acmeState(host string) wire.Certificate {
	e.t.Helper()
	var domain wire.Domain
	e.read("/v1/domains/"+host, &domain)
	return domain.Certificate
}

func TestACMEOnOneMachine(t *testing.T) {
	t.Parallel()
	l := newACMELab(t, acmetest.Options{EAB: true, BadNonces: 5})
	e := l.reach(startEdge(t, "", append(l.flags, "--acme-eab-kid", l.EABKeyID, "--acme-eab-key="+l.EABKey, "--acme-challenges", "http-01,dns-01",
		"--acme-dns-server", l.DNS.Addr, "--acme-dns-key", acmetest.KeyName, "--acme-dns-secret="+l.DNS.Secret)...))
	owner := testkit.NewAuthority(t)
	imported := owner.Issue(t, "moved.example.com")
	moved := func(managed bool) string {
		return greeter("moved", fmt.Sprintf("{host: moved.example.com, cert: %q, managed: %t}", imported.Cert+imported.Key, managed))
	}
	e.apply(moved(false) + greeter("wild", `["*.wild.example.com"]`) + fmt.Sprintf(
		"---\n{name: shut, domains: shut.example.com, tls: {client_certificates: %q}, routes: {protocols: https, respond: {body: shut}}}\n", owner.Cert))

	// HTTP-01 for a domain that serves no plain request, and DNS-01.
	first := l.awaitIssued(e, "shut.example.com")
	l.awaitIssued(e, "any.wild.example.com")
	testkit.Eventually(t, "the challenge's record is gone", func() bool { return len(l.DNS.TXT("_acme-challenge.wild.example.com")) == 0 })

	// An imported certificate gives way with no gap.
	either := l.Roots.Clone()
	either.AddCert(owner.TLS.Leaf)
	var watching sync.WaitGroup
	watching.Go(func() {
		for t.Context().Err() == nil {
			leaf, err := e.acmeLeaf("moved.example.com", either)
			if err != nil && t.Context().Err() == nil {
				t.Errorf("during the move: %v", err)
			}
			if err != nil || !leaf.Equal(imported.TLS.Leaf) {
				return
			}
		}
	})
	t.Cleanup(watching.Wait)
	e.apply(moved(true))
	l.awaitIssued(e, "moved.example.com")
	watching.Wait()
	same(t, "orders", fmt.Sprint(l.Orders()), "map[*.wild.example.com:1 moved.example.com:1 shut.example.com:1]")

	// An outage leaves what there is, and is reported.
	l.Intercept(acmetest.Outage)
	e.apply(greeter("late", "late.example.com"))
	same(t, "a renewal is asked for", e.api(http.MethodPost, "/v1/certificates/renew", `{"all": true}`).StatusCode/100, 2)
	testkit.Eventually(t, "the outage is reported", func() bool { return e.acmeState("late.example.com").LastError != "" })
	same(t, "the certificate serves on", l.awaitIssued(e, "shut.example.com").Equal(first), true)
	same(t, "its state", e.acmeState("shut.example.com").State, wire.CertificateValid)
	l.Intercept(nil)
	same(t, "a retry is asked for", e.api(http.MethodPost, "/v1/domains/late.example.com/retry", "").StatusCode/100, 2)
	l.awaitIssued(e, "late.example.com")
	omits(t, e.Output.String(), l.EABKey, l.DNS.Secret)
}

func TestACMEInAFleetOfWhichTheCAReachesOneNode(t *testing.T) {
	t.Parallel()
	for _, challenge := range []string{"http-01", "tls-alpn-01"} {
		t.Run(challenge, func(t *testing.T) {
			t.Parallel()
			l := newACMELab(t, acmetest.Options{})
			f := startFleet(t, "", append(l.flags, "--acme-challenges", challenge)...)
			nodes := f.addStages(2)
			l.reach(nodes[1]) // which hears of the domain last
			f.apply(greeter("shop", "shop.example.com"))
			same(t, "one certificate", l.awaitIssued(nodes[0], "shop.example.com").Equal(l.awaitIssued(nodes[1], "shop.example.com")), true)
			same(t, "orders", fmt.Sprint(l.Orders()), "map[shop.example.com:1]")
		})
	}
}
