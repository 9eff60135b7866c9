package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// sighting is what a witness saw of one request.
type sighting struct {
	Origin, Host, Target, Peer string
	Header                     http.Header
	BodyBytes                  int64
	ServerName, ClientName     string
}

// witness is an origin that answers each request with a sighting. The query may
// set the answer's status and Cache-Control, as status and cache.
type witness struct {
	URL string
	// Requests leaves out Probes.
	Requests, Probes, Connections atomic.Int64
	// Sick fails probes, and ProbeDelay slows them.
	Sick       atomic.Bool
	ProbeDelay atomic.Int64
	// Rude reads requests, and hangs up.
	Rude atomic.Bool

	name   string
	server *httptest.Server
}

func newWitness(t *testing.T, name string) *witness { return newWitnessOn(t, name, "127.0.0.1:0", nil) }

func newWitnessOn(t *testing.T, name, address string, config *tls.Config) *witness {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		testkit.Lacks(t, err.Error())
	}
	w := &witness{name: name}
	w.server = &httptest.Server{Listener: listener, TLS: config, Config: &http.Server{
		Handler: w, ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				w.Connections.Add(1)
			}
		},
	}}
	if config != nil {
		w.server.StartTLS()
	} else {
		w.server.Start()
	}
	t.Cleanup(w.server.Close)
	w.URL = w.server.URL
	return w
}

func (w *witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Bulkhead-Probe") != "" {
		sick := w.Sick.Load()
		time.Sleep(time.Duration(w.ProbeDelay.Load()))
		if w.Probes.Add(1); sick || r.Method != http.MethodHead || r.RequestURI != "/up" {
			out.WriteHeader(http.StatusNoContent)
		}
		return
	}
	w.Requests.Add(1)
	seen := sighting{Origin: w.name, Host: r.Host, Target: r.RequestURI, Peer: r.RemoteAddr, Header: r.Header}
	if seen.BodyBytes, _ = io.Copy(io.Discard, r.Body); w.Rude.Load() {
		panic(http.ErrAbortHandler)
	}
	if r.TLS != nil {
		if seen.ServerName = r.TLS.ServerName; len(r.TLS.PeerCertificates) > 0 {
			seen.ClientName = r.TLS.PeerCertificates[0].Subject.CommonName
		}
	}
	out.Header().Set("X-Request-Id", "the-origin's-own")
	out.Header().Set("Cache-Control", r.URL.Query().Get("cache"))
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		out.WriteHeader(status)
	}
	_ = json.NewEncoder(out).Encode(seen)
}

// awaitProbes waits for count more probes, and so serves as a clock too.
func (w *witness) awaitProbes(t *testing.T, count int64) {
	t.Helper()
	want := w.Probes.Load() + count
	testkit.Eventually(t, w.name+" is probed", func() bool { return w.Probes.Load() >= want })
}

// sighted decodes a witness's answer.
func sighted(t *testing.T, r reply) (seen sighting) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Text), &seen); err != nil {
		t.Fatalf("no origin answered: %s, %s", r.Status, r.Text)
	}
	return seen
}

// sight sends a GET with these header lines, and returns what a witness saw of it.
func (c *rawConn) sight(host, target string, lines ...string) sighting {
	c.t.Helper()
	for _, line := range lines {
		host += "\r\n" + line
	}
	return sighted(c.t, c.ask(host, target))
}

// tally counts the origins that answer a run of requests.
func (c *rawConn) tally(host string, requests int) string {
	c.t.Helper()
	counts := map[string]int{}
	for range requests {
		counts[c.sight(host, "/").Origin]++
	}
	return fmt.Sprint(counts)
}

// refusingOrigin returns the URL of a port that is held, but not listened on.
func refusingOrigin(t *testing.T) string {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	testkit.Check(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(fd)
	testkit.Check(t, err)
	return fmt.Sprint("http://127.0.0.1:", bound.(*unix.SockaddrInet4).Port)
}

// groupTenant is a tenant at NAME.test with one origin group, whose fields are given as a format.
func groupTenant(name, fields string, args ...any) string {
	return fmt.Sprintf("---\n{name: %[1]s, domains: %[1]s.test, origin_groups: {web: {%s}}}\n", name, fmt.Sprintf(fields, args...))
}

// checkEdgeError holds a reply to a status and a cause, and to naming no origin.
func checkEdgeError(t *testing.T, r reply, status int, cause string) {
	t.Helper()
	got := r.Header.Get("Proxy-Status")
	if r.StatusCode != status || !strings.HasPrefix(got, "bulkhead; error="+cause) || strings.Contains(got+r.Text, "127.0.0.") {
		t.Errorf("got %s (%s) %q, want %d (%s)", r.Status, got, r.Text, status, cause)
	}
}

func checkSame[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
