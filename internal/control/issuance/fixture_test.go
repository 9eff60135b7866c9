package issuance

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mholt/acmez/v3"
	rfc "github.com/mholt/acmez/v3/acme"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is a store, a name server, an edge that answers challenges, and the CAs that are added to it.
type world struct {
	*testing.T
	db                *store.Store
	dns               *acmetest.DNS
	options           acme.Options
	httpPort, tlsPort int

	mutex      sync.Mutex
	challenges []*wire.Challenge
	events     []wire.Event
	// answering, if set, is asked before the edge answers by HTTP.
	answering func(*http.Request) bool
	// publishing, if set, is called before a challenge is published.
	publishing func(ctx context.Context, host string)
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	dir := t.TempDir()
	w := &world{T: t, dns: must(acmetest.StartDNS()), db: must(store.Open(t.Context(), filepath.Join(dir, "db"), filepath.Join(dir, "key")))}
	plain, secure := httptest.NewServer(w), httptest.NewUnstartedServer(w)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{NextProtos: []string{acmez.ACMETLS1Protocol}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		answer := w.answer(hello.ServerName, acme.TLSALPN01, "")
		return acmez.TLSALPN01ChallengeCert(rfc.Challenge{KeyAuthorization: answer, Identifier: rfc.Identifier{Type: "dns", Value: hello.ServerName}})
	}}
	secure.StartTLS()
	w.httpPort, w.tlsPort = plain.Listener.Addr().(*net.TCPAddr).Port, secure.Listener.Addr().(*net.TCPAddr).Port
	w.options = acme.Options{HTTPPorts: []uint16{uint16(w.httpPort)}, TLSPorts: []uint16{uint16(w.tlsPort)}}
	t.Cleanup(func() {
		plain.Close()
		secure.Close()
		w.dns.Close()
		_ = w.db.Close()
	})
	return w
}

func (w *world) answer(host, kind, token string) string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, c := range slices.Backward(w.challenges) {
		if c.Host == host && c.Type == kind && (token == "" || c.Token == token) {
			return c.Answer
		}
	}
	return ""
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if host, _, _ := strings.Cut(r.Host, ":"); w.answering == nil || w.answering(r) {
		_, _ = io.WriteString(out, w.answer(host, acme.HTTP01, strings.TrimPrefix(r.URL.Path, "/.well-known/acme-challenge/")))
	}
}

func (w *world) publish(ctx context.Context, challenges ...wire.Challenge) (func(), error) {
	if w.publishing != nil {
		w.publishing(ctx, challenges[0].Host)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.challenges = append(w.challenges, &challenges[0])
	return func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.challenges = slices.DeleteFunc(w.challenges, func(c *wire.Challenge) bool { return c == &challenges[0] })
	}, nil
}

// addCA starts a CA, and makes it the next issuer.
func (w *world) addCA(options acmetest.Options) *acmetest.CA {
	options.DNS, options.HTTPPort, options.TLSPort = w.dns, w.httpPort, w.tlsPort
	ca := must(acmetest.Start(options))
	w.Cleanup(ca.Close)
	issuer := acme.Issuer{Directory: ca.Directory, Email: "ops@example.com", Roots: x509.NewCertPool()}
	issuer.Roots.AppendCertsFromPEM([]byte(ca.DirectoryPEM))
	if options.EAB {
		issuer.KeyID, issuer.MACKey = ca.EABKeyID, must(base64.RawURLEncoding.DecodeString(ca.EABKey))
	}
	w.options.Issuers = append(w.options.Issuers, issuer)
	return ca
}

// start runs an engine. kill makes it record nothing more, and wait returns once it has ended.
func (w *world) start() (kill, wait func()) { return w.startOn(w.db) }

func (w *world) startOn(db *store.Store) (kill, wait func()) {
	ctx, kill := context.WithCancel(context.Background())
	var running sync.WaitGroup
	options := w.options
	options.Issuers = slices.Clone(options.Issuers)
	running.Go(func() {
		Run(ctx, Options{
			ACME: options, Resolver: acme.Resolver(netip.MustParseAddrPort(w.dns.Addr)), Store: db, Logger: slog.New(slog.DiscardHandler),
			Publish: w.publish, PublishText: w.publishText, Changed: func(*store.Tx, ...string) error { return nil },
			Tell: func(_ *store.Tx, _ string, event wire.Event) error {
				w.mutex.Lock()
				defer w.mutex.Unlock()
				w.events = append(w.events, event)
				return nil
			},
		})
	})
	w.Cleanup(func() { kill(); running.Wait() })
	return kill, running.Wait
}

func (w *world) write(work func(*store.Tx) error) {
	w.Helper()
	if err := w.db.Write(w.Context(), func(tx *store.Tx) error { tx.Stir(); return work(tx) }); err != nil {
		w.Fatal(err)
	}
}

func (w *world) want(name string, hosts ...string) {
	w.write(func(tx *store.Tx) (err error) {
		for n := 0; n < len(hosts) && err == nil; n++ {
			err = tx.WantCertificates(name, time.Now(), store.Want{Host: hosts[n]})
		}
		return err
	})
}

func (w *world) unwant(name string, hosts ...string) {
	w.write(func(tx *store.Tx) error { return tx.UnwantCertificates(name, time.Now(), hosts...) })
}

func (w *world) retry(hosts ...string) {
	w.write(func(tx *store.Tx) error { _, err := Retry(tx, w.options, hosts...); return err })
}

func (w *world) row(host string) (i store.Issuance) {
	_ = w.db.Read(w.Context(), func(tx *store.Tx) error { i = must(tx.Issuance(host)); return nil })
	return i
}

func (w *world) await(host string, holds func(store.Issuance) bool) store.Issuance {
	w.Helper()
	deadline, tick := time.After(time.Minute), time.Tick(10*time.Millisecond)
	for {
		if i := w.row(host); holds(i) {
			return i
		}
		select {
		case <-tick:
		case <-deadline:
			w.Fatalf("%s stays at %+v", host, w.row(host))
		}
	}
}

// reaches waits for a host to rest in a state, with an error that holds some text.
func (w *world) reaches(host string, state store.IssuanceState, text string) store.Issuance {
	w.Helper()
	return w.await(host, func(i store.Issuance) bool {
		return i.State == state && i.Holder == "" && strings.Contains(i.LastError, text)
	})
}

// issued waits for a host's certificate, which must be from ca and have its key.
func (w *world) issued(host string, ca *acmetest.CA) *x509.Certificate {
	w.Helper()
	w.reaches(host, store.IssuanceIssued, "")
	var pair tls.Certificate
	_ = w.db.Read(w.Context(), func(tx *store.Tx) error {
		stored, _, _ := tx.Certificate(host)
		pair = must(tls.X509KeyPair([]byte(stored.Cert), []byte(stored.Key)))
		return nil
	})
	options := x509.VerifyOptions{DNSName: strings.Replace(host, "*", "any", 1), Roots: ca.Roots, Intermediates: x509.NewCertPool(), CurrentTime: pair.Leaf.NotBefore}
	options.Intermediates.AddCert(must(x509.ParseCertificate(pair.Certificate[1])))
	if _, err := pair.Leaf.Verify(options); err != nil {
		w.Fatalf("%s: %v", host, err)
	}
	return pair.Leaf
}

// ordered checks the number of orders that a CA has taken for each of some hosts.
func (w *world) ordered(ca *acmetest.CA, count int, hosts ...string) {
	w.Helper()
	orders := ca.Orders()
	for _, host := range hosts {
		if orders[host] != count {
			w.Errorf("%s has had %d orders, not %d", host, orders[host], count)
		}
	}
}

func (w *world) told(kind string) (events []wire.Event) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(w.events), func(event wire.Event) bool { return event.Type != kind })
}

// onOrder is a hook that answers the orders of some hosts, or of all.
func onOrder(answer http.Handler, hosts ...string) acmetest.Hook {
	return func(r acmetest.Request) http.Handler {
		if r.Step == acmetest.NewOrder && (hosts == nil || slices.Contains(hosts, r.Hosts[0])) {
			return answer
		}
		return nil
	}
}
