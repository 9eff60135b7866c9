package h2_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/h2"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestManyBodiesShareOneConnectionIntact(t *testing.T) {
	conn, fd := testkit.Connection(t)
	socket, err := sock.Adopt(fd)
	testkit.Check(t, err)
	go h2.NewServerConn(sock.NewStream(socket, nil)).Serve(handler(echo))
	transport := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		HTTP2:       &http.HTTP2Config{MaxReceiveBufferPerConnection: 64 << 10, MaxReceiveBufferPerStream: 20_000},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client, err := transport.NewClientConn(t.Context(), "http", "a.test:80")
	testkit.Check(t, err)
	var group sync.WaitGroup
	for i := range 23 {
		group.Go(func() {
			sent := make([]byte, 1<<i-1)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(sent)
			request, _ := http.NewRequest(http.MethodPost, "http://a.test/", bytes.NewReader(sent))
			response, err := client.RoundTrip(request)
			if err != nil {
				t.Error(err)
				return
			}
			if got, err := io.ReadAll(response.Body); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("got %d of %d bytes: %v", len(got), len(sent), err)
			}
		})
	}
	group.Wait()
}

func TestAResponseKeepsToTheWindow(t *testing.T) {
	p := connect(t, func(_ *message.Request, client message.Responder) { answer(client, 200, []byte("0123456789")) },
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: 3})
	p.request(1, true)
	next[*http2.MetaHeadersFrame](p)
	for _, step := range []struct {
		want string
		open func() error
	}{
		{"012", func() error { return p.WriteWindowUpdate(1, 2) }},
		{"34", func() error { return p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 100}) }},
	} {
		if f := next[*http2.DataFrame](p); string(f.Data()) != step.want || f.StreamEnded() {
			t.Fatalf("got %q, want %q and more to come", f.Data(), step.want)
		}
		p.sync()
		testkit.Check(t, step.open())
	}
	if f := next[*http2.DataFrame](p); string(f.Data()) != "56789" {
		t.Errorf("got %q", f.Data())
	}
}

func TestAnUploadPastTheWindowIsReset(t *testing.T) {
	p := connect(t, hold)
	p.request(1, false)
	for range 1<<20/(16<<10) + 1 {
		testkit.Check(t, p.WriteData(1, false, make([]byte, 16<<10)))
	}
	p.expectReset(http2.ErrCodeFlowControl)
}

func TestAnEarlyAnswerEndsTheUploadAndNotTheConnection(t *testing.T) {
	p := connect(t, func(_ *message.Request, client message.Responder) { answer(client, 413, nil) })
	// More in all than the connection's window, which discarded data must give back.
	for id := uint32(1); id < 500; id += 2 {
		p.request(id, false)
		if head := next[*http2.MetaHeadersFrame](p); head.PseudoValue("status") != "413" || !head.StreamEnded() {
			t.Fatalf("got %v", head.Fields)
		}
		p.expectReset(http2.ErrCodeNo)
		testkit.Check(t, p.WriteData(id, false, make([]byte, 16<<10)))
		testkit.Check(t, p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block("x", "y"), EndStream: true, EndHeaders: true}))
	}
	p.sync()
}

func TestMalformedRequestsAreReset(t *testing.T) {
	for name, c := range map[string]struct {
		fields []string
		body   string
	}{
		"a longer body":     {[]string{"content-length", "1"}, "xx"},
		"a shorter body":    {[]string{"content-length", "3"}, "xx"},
		"two lengths":       {[]string{"content-length", "2", "content-length", "2"}, "xx"},
		"a signed length":   {[]string{"content-length", "+2"}, "xx"},
		"a transfer coding": {[]string{"transfer-encoding", "chunked"}, ""},
		"a connection":      {[]string{"connection", "close"}, ""},
		"another host":      {[]string{"host", "b.test"}, ""},
		"a split value":     {[]string{"x", "a\r\nHost: b.test"}, ""},
		"a capital":         {[]string{"X", "a"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, echo)
			p.request(1, false, c.fields...)
			testkit.Check(t, p.WriteData(1, true, []byte(c.body)))
			p.expectReset(http2.ErrCodeProtocol)
			p.request(3, true)
			if head := next[*http2.MetaHeadersFrame](p); head.StreamID != 3 {
				t.Errorf("stream %d was answered", head.StreamID)
			}
		})
	}
}

func TestLargeHeadsPassBothWaysUpToTheLimit(t *testing.T) {
	p := connect(t, func(request *message.Request, client message.Responder) {
		_ = client.Head(&message.Response{Status: 200, Header: request.Header})
		_ = client.End(nil)
	})
	crumb := strings.Repeat("~", 20<<10)
	p.request(1, true, "cookie", crumb, "cookie", "b=2", "cookie", crumb)
	if got := next[*http2.MetaHeadersFrame](p).RegularFields()[0].Value; got != crumb+"; b=2; "+crumb {
		t.Errorf("the cookies came as %d bytes", len(got))
	}
	p.request(3, true, "a", crumb, "b", crumb, "c", crumb, "d", crumb[:8<<10])
	if got := next[*http2.MetaHeadersFrame](p).PseudoValue("status"); got != "431" {
		t.Errorf("got %s", got)
	}
}

func TestStreamsPastTheLimitAreRefused(t *testing.T) {
	p := connect(t, hold)
	for i := range uint32(250) {
		p.request(2*i+1, true)
	}
	p.sync()
	p.request(501, true)
	p.expectReset(http2.ErrCodeRefusedStream)
	testkit.Check(t, p.WriteRSTStream(1, http2.ErrCodeCancel))
	p.request(503, true)
	p.sync()
}

func TestAStormOfResetsEndsTheConnection(t *testing.T) {
	for name, provoke := range map[string]func(p *peer, id uint32) error{
		"the client's": func(p *peer, id uint32) error { return p.WriteRSTStream(id, http2.ErrCodeCancel) },
		"the server's": func(p *peer, id uint32) error { return p.WriteWindowUpdate(id, 1<<31-1) },
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, hold)
			for id := uint32(1); id < 20_000; id += 2 {
				p.request(id, true)
				testkit.Check(t, provoke(p, id))
			}
			for {
				frame, err := p.ReadFrame()
				testkit.Check(t, err)
				if away, ok := frame.(*http2.GoAwayFrame); ok && away.ErrCode == http2.ErrCodeEnhanceYourCalm {
					return
				}
			}
		})
	}
}

func TestAnAbortedResponseIsReset(t *testing.T) {
	p := connect(t, func(_ *message.Request, client message.Responder) {
		_ = client.Head(&message.Response{Status: 200, Length: message.UnknownLength})
		_ = client.Write([]byte("half"))
		client.Abort()
	})
	p.request(1, true)
	next[*http2.MetaHeadersFrame](p)
	if next[*http2.DataFrame](p).StreamEnded() {
		t.Error("the body looks whole")
	}
	p.expectReset(http2.ErrCodeInternal)
}

func TestDrainServesWhatWasAlreadyOnItsWay(t *testing.T) {
	p := connect(t, echo)
	p.sync()
	p.server.Drain()
	if first := next[*http2.GoAwayFrame](p); first.LastStreamID != 1<<31-1 {
		t.Fatalf("the first GOAWAY cuts off at stream %d", first.LastStreamID)
	}
	ping := next[*http2.PingFrame](p).Data
	p.request(1, false)
	testkit.Check(t, p.WritePing(true, ping))
	if last := next[*http2.GoAwayFrame](p); last.LastStreamID != 1 || last.ErrCode != http2.ErrCodeNo {
		t.Fatalf("got %v", last)
	}
	testkit.Check(t, p.WriteData(1, true, nil))
	next[*http2.MetaHeadersFrame](p)
	if _, err := p.ReadFrame(); err != io.EOF { //nolint:errorlint // never wrapped
		t.Errorf("got %v, want the connection's end", err)
	}
}

// Whatever a client sends, the server answers in well-formed frames and lets go.
func FuzzServerConn(f *testing.F) {
	var seed bytes.Buffer
	framer := http2.NewFramer(&seed, nil)
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: requestBlock("content-length", "2"), EndHeaders: true})
	_ = framer.WriteDataPadded(1, false, []byte("hi"), make([]byte, 3))
	f.Add(bytes.Clone(seed.Bytes()))
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block("x", "y"), EndStream: true})
	_ = framer.WriteContinuation(1, true, nil)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingHeaderTableSize})
	_ = framer.WriteWindowUpdate(1, 5)
	_ = framer.WritePing(false, [8]byte{})
	_ = framer.WriteRSTStream(1, http2.ErrCodeCancel)
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, frames []byte) {
		p := connect(t, echo)
		_, _ = p.conn.Write(frames)
		_ = p.conn.CloseWrite()
		for {
			if _, err := p.ReadFrame(); err == io.EOF { //nolint:errorlint // never wrapped
				return
			} else if err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestOnlyAStreamThatItsClientNeglectsIsReset(t *testing.T) {
	const stall, streams = 500 * time.Millisecond, 40
	p := connect(t, func(_ *message.Request, client message.Responder) { answer(client, 200, make([]byte, 1<<20)) },
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
	p.server.SetStall(stall)
	p.request(1, true) // never given a window
	for id := uint32(3); id < 2*streams; id += 2 {
		p.request(id, true)
		testkit.Check(t, p.WriteWindowUpdate(id, 1<<30))
	}
	// The connection's window comes in crumbs, so most streams wait longer than stall for one.
	crumbs := time.NewTicker(stall / 10)
	defer crumbs.Stop()
	for sent, resets := 0, 0; sent < 25; {
		frame, err := p.ReadFrame()
		testkit.Check(t, err)
		switch f := frame.(type) {
		case *http2.RSTStreamFrame:
			if resets++; f.StreamID != 1 {
				t.Fatalf("stream %d was reset", f.StreamID)
			}
		case *http2.DataFrame:
			if f.Length < 16<<10 {
				<-crumbs.C
				testkit.Check(t, p.WriteWindowUpdate(0, 1))
				sent += resets
			}
		}
	}
}
