package tunnel

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestBytesAndHalfClosesCrossBothWays(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.connect(echo)
	for _, size := range []int{0, 1, maxPayload, maxPayload + 1, baseWindow + 1, 3 * maxWindow} {
		sent, st := make([]byte, size), n.open()
		_, _ = rand.Read(sent)
		go func() {
			_, _ = st.Write(sent)
			_ = st.CloseWrite()
		}()
		if got, err := io.ReadAll(st); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%d bytes came back as %d, with %v", size, len(got), err)
		}
		_ = st.Close()
	}
	n.awaitIdle()
}

func TestOriginMayReadOnAfterItsEnd(t *testing.T) {
	t.Parallel()
	n, heard := startNode(t), make(chan string, 1)
	n.connect(func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		heard <- string(must(io.ReadAll(conn)))
	})
	st := n.open()
	must(io.ReadAll(st))
	must(io.WriteString(st, "late"))
	if err := errors.Join(st.CloseWrite(), st.Close()); err != nil || <-heard != "late" {
		t.Errorf("the origin did not hear it: %v", err)
	}
}

func TestCutOffAnswerDoesNotLookWhole(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"reset", "connector killed", "hub closed"} {
		n, reset := startNode(t), make(chan struct{})
		d := n.connect(func(conn *net.TCPConn) {
			says("half")(conn)
			<-reset
			_ = conn.SetLinger(0)
		})
		st := n.open()
		must(io.ReadFull(st, make([]byte, 2)))
		switch cause {
		case "connector killed":
			kill(d)
		case "hub closed":
			n.hub.Load().Close()
		}
		close(reset)
		<-st.Context().Done()
		if rest, err := io.ReadAll(st); string(rest) != "lf" || !errors.Is(err, ErrCutOff) {
			t.Errorf("%s: read %q, %v", cause, rest, err)
		}
		if _, err := st.Write([]byte("x")); !errors.Is(err, ErrCutOff) {
			t.Errorf("%s: a write gave %v", cause, err)
		}
	}
}

func TestAbortResetsTheOrigin(t *testing.T) {
	t.Parallel()
	n, ended := startNode(t), make(chan error, 1)
	n.connect(func(conn *net.TCPConn) {
		_, err := io.ReadAll(conn)
		ended <- err
	})
	st := n.open()
	must(io.WriteString(st, "half an upload"))
	_ = st.Close()
	if <-ended == nil {
		t.Error("the upload looked whole")
	}
	n.awaitIdle()
}

func TestStalledReaderStallsNoOther(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.connect(flood)
	stalled, hub := n.open(), n.hub.Load()
	eventually(t, "its window to fill", func() bool { return hub.held.Load() >= baseWindow-1 })
	if held := hub.held.Load(); held > baseWindow {
		t.Errorf("it holds %d bytes", held)
	}
	flowing := n.open()
	must(io.CopyN(io.Discard, flowing, 2*maxWindow))
	must(io.CopyN(io.Discard, stalled, 2*baseWindow))
	_, _ = stalled.Close(), flowing.Close()
	n.awaitIdle()
}

func TestWindowFitsItsReader(t *testing.T) {
	s := &session{sessionOptions: sessionOptions{account: newAccount(&new(Hub).held)}, ctx: t.Context()}
	st := newStream(s, 1)
	pass := func(bytes int) int {
		for range bytes / 1024 {
			must(st.arrive(1024))
			st.consume(1024)
		}
		return st.window
	}
	if got := pass(2 * maxWindow); got != maxWindow {
		t.Errorf("a quick reader's is %d", got)
	}
	s.account.hold(crowdedAt)
	if got := pass(2 * maxWindow); got != baseWindow {
		t.Errorf("in a crowd it is %d", got)
	}
	s.account.hold(-crowdedAt)
	pass(2 * maxWindow)
	must(st.arrive(1))
	st.tick()
	st.tick()
	if got := pass(2 * maxWindow); got != baseWindow {
		t.Errorf("a slow reader's is %d", got)
	}
}

func TestFullAccountCutsOffOnlyStalledStreams(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.connect(func(conn *net.TCPConn) {
		if must(io.ReadAll(conn))[0] == 'f' {
			flood(conn)
		}
		says("fine")(conn)
	})
	n.hub.Load().members()[0].account.hold(maxHeld)
	for _, request := range []string{"flood", "small"} {
		st := n.open()
		must(io.WriteString(st, request))
		_ = st.CloseWrite()
		if request == "flood" {
			<-st.Context().Done()
		}
		if _, err := io.ReadAll(st); (err != nil) != (request == "flood") {
			t.Errorf("%s: %v", request, err)
		}
	}
}

func TestOriginsProtocolIsPassedOn(t *testing.T) {
	t.Parallel()
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	roots, plain := x509.NewCertPool(), listen(t, echo)
	roots.AddCert(secure.Certificate())
	for _, c := range []struct {
		origin     *Origin
		offer, got bool
		err        error
	}{
		{must(ParseOrigin(plain, nil, "")), true, false, nil},
		{must(ParseOrigin("h2c://"+plain, nil, "")), false, true, nil},
		{must(ParseOrigin(secure.URL, roots, "")), true, true, nil},
		{must(ParseOrigin(secure.URL, roots, "example.com")), false, false, nil},
		{must(ParseOrigin(secure.URL, roots, "other.test")), false, false, ErrOriginDown},
	} {
		n, d := startNode(t), NewDialer(DialerOptions{Token: "good", Origin: c.origin})
		d.Follow([]Node{n.listed})
		eventually(t, "the connector", func() bool { return d.Standing().Connected == 1 })
		if st, err := n.hub.Load().Open(t.Context(), office, c.offer); !errors.Is(err, c.err) || err == nil && st.HTTP2() != c.got {
			t.Errorf("%+v: %v", c, err)
		}
		kill(d)
	}
}

func TestParseOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"127.0.0.1:3000": "http://127.0.0.1:3000", "HTTPS://app.test/": "https://app.test:443", "h2c://[::1]": "h2c://[::1]:80",
		"": "not a URL", ":3000": "not a URL", "ftp://a": "scheme", "http://a/b": "only a scheme", "http://u:p@a": "only a scheme", "a:": "port", "a:0": "port", "a:65536": "port",
	} {
		origin, err := ParseOrigin(text, nil, "")
		if err == nil && origin.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %s", text, origin, err, want)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	n := startNode(b)
	n.connect(echo)
	st, message := n.open(), make([]byte, 200)
	for b.Loop() {
		must(st.Write(message))
		must(io.ReadFull(st, message))
	}
}

func BenchmarkDownload(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			n := startNode(b)
			n.connectBy((&link{delay: roundTrip / 2}).to(b, n.listed.Addresses[0]), listen(b, flood))
			st := n.open()
			b.SetBytes(maxWindow)
			for b.Loop() {
				must(io.CopyN(io.Discard, st, maxWindow))
			}
		})
	}
}
