package rig

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// fakeEdge gives the right answer after before, which gets the request's number.
func fakeEdge(t *testing.T, protocol Protocol, before func(int64, http.ResponseWriter)) (*httptest.Server, Client, *atomic.Int64) {
	received := new(atomic.Int64)
	edge := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(received.Add(1), w)
		_, _ = io.WriteString(w, answerFor(r.Host, "127.0.0.1"))
	}))
	t.Cleanup(edge.Close)
	if edge.EnableHTTP2 = protocol == HTTP2; protocol == HTTP1 {
		edge.Start()
	} else {
		edge.StartTLS()
	}
	address := edge.Listener.Addr().String()
	return edge, Client{Edge: Edge{address, address}, Protocol: protocol, Hosts: []string{Host("a")}, Path: "/", Every: 5 * time.Millisecond}, received
}

func TestAClientSendsNothingTwiceAndLeavesWhenAsked(t *testing.T) {
	t.Parallel()
	for _, protocol := range []Protocol{HTTP1, HTTP1TLS, HTTP2} {
		edge, client, received := fakeEdge(t, protocol, func(n int64, w http.ResponseWriter) {
			switch n {
			case 2:
				w.Header().Set("Connection", "close")
			case 4:
				panic(http.ErrAbortHandler)
			case 5:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 6:
				_, _ = io.WriteString(w, "another's answer")
			}
		})
		s := session{Client: &client}
		defer s.hangUp()
		for i, want := range []struct{ served, reused bool }{
			{true, false}, {true, true}, {true, false}, {false, true}, {false, false}, {false, true}, {true, true}, {true, false},
		} {
			if i == 7 {
				edge.CloseClientConnections()
				testkit.Eventually(t, "the client sees the close", func() bool { return !s.conn.usable() })
			}
			got := s.ask(t.Context(), time.Now())
			if got.Failed() == want.served || got.Opened.Before(got.Sent) != want.reused || received.Load() != int64(i+1) {
				t.Fatalf("protocol %d, request %d: %+v, with %d received", protocol, i+1, got, received.Load())
			}
		}
	}
}

func TestAStallShowsInEveryRequestThatItHeldUp(t *testing.T) {
	t.Parallel()
	const stall = 100 * time.Millisecond
	_, client, received := fakeEdge(t, HTTP1, func(n int64, _ http.ResponseWriter) {
		if n == 2 {
			time.Sleep(stall)
		}
	})
	load, err := StartLoad(t.Context(), []Client{client})
	testkit.Check(t, err)
	testkit.Eventually(t, "the stall is over", func() bool { return received.Load() > 2 })
	seen := load.Stop()
	late := seen.Where(func(s Sample) bool { return s.Latency() >= stall/2 })
	if len(seen.Failures()) > 0 || len(seen) < int(stall/client.Every) || len(late) < int(stall/client.Every/2) {
		t.Errorf("%d samples, %d of them late and %d failed", len(seen), len(late), len(seen.Failures()))
	}
}

func TestTheCostlyKeyHas4096Bits(t *testing.T) {
	t.Parallel()
	pair, err := CostlyPair("a.test")
	testkit.Check(t, err)
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	testkit.Check(t, err)
	testkit.Check(t, parsed.Leaf.CheckSignature(x509.SHA256WithRSA, parsed.Leaf.RawTBSCertificate, parsed.Leaf.Signature))
	if bits := parsed.PrivateKey.(*rsa.PrivateKey).N.BitLen(); bits != 4096 {
		t.Errorf("it has %d", bits)
	}
}
