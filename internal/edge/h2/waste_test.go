package h2_test

import (
	"testing"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestFloodsOfFramesEndTheConnection(t *testing.T) {
	t.Parallel()
	for name, frame := range map[string]func(p *peer) error{
		"PING":          func(p *peer) error { return p.WritePing(true, [8]byte{}) },
		"PRIORITY":      func(p *peer) error { return p.WritePriority(1, http2.PriorityParam{}) },
		"WINDOW_UPDATE": func(p *peer) error { return p.WriteWindowUpdate(0, 1) },
		"empty DATA":    func(p *peer) error { return p.WriteData(1, false, nil) },
		"unknown":       func(p *peer) error { return p.WriteRawFrame(0xee, 0, 0, nil) },
		"CONTINUATION":  func(p *peer) error { return p.WriteContinuation(3, false, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := connect(t, hold)
			if p.request(1, false); name == "CONTINUATION" {
				testkit.Check(t, p.WriteHeaders(http2.HeadersFrameParam{StreamID: 3, BlockFragment: requestBlock()}))
			}
			var one frameBytes
			testkit.Check(t, frame(&peer{Framer: http2.NewFramer(&one, nil)}))
			for len(one) < 1<<20 {
				one = append(one, one...)
			}
			_, err := p.conn.Write(one)
			testkit.Check(t, err)
			if code := next[*http2.GoAwayFrame](p).ErrCode; code != http2.ErrCodeEnhanceYourCalm {
				t.Errorf("the connection ended with %v", code)
			}
		})
	}
}

func TestAFloodThatIgnoresItsGoAwayIsCutOff(t *testing.T) {
	t.Parallel()
	p := connect(t, hold)
	flood := make([]byte, 1<<20) // DATA frames of no stream
	for range 128 {
		if _, err := p.conn.Write(flood); err != nil {
			return
		}
	}
	t.Error("128 MiB were read after the connection had ended")
}

type frameBytes []byte

func (f *frameBytes) Write(p []byte) (int, error) {
	*f = append(*f, p...)
	return len(p), nil
}

func TestAClientMayCancelAnyNumberOfCallsThatWereAnswered(t *testing.T) {
	t.Parallel()
	p := connect(t, func(request *message.Request, client message.Responder) {
		_ = client.Head(&message.Response{Status: 200, Length: message.UnknownLength})
		_ = client.Flush()
		hold(request, client)
	})
	const batch = 100
	for first := uint32(1); first < 6000; first += 2 * batch {
		for i := range uint32(batch) {
			p.request(first+2*i, true)
		}
		for range batch {
			testkit.Check(t, p.WriteRSTStream(next[*http2.MetaHeadersFrame](p).StreamID, http2.ErrCodeCancel))
		}
	}
	p.sync()
}
