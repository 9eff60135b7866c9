package h2

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// SetStall shortens the time for which a response may make no progress.
func (c *ServerConn) SetStall(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stall = d
}

func TestASilentOriginConnectionTakesNoStreamsUntilItSpeaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		conn, err := NewClientConn(ours, false)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		reserves := func(want bool) {
			t.Helper()
			synctest.Wait()
			if err := conn.Reserve(); (err == nil) != want {
				t.Fatalf("Reserve: %v", err)
			}
		}
		time.Sleep(2 * silentAfter) // unasked, it owes no word
		reserves(true)
		stream := conn.NewStream(nil)
		stream.WriteHead(&message.Request{Method: []byte("GET"), Target: []byte("/"), Host: []byte("a.test")})
		defer stream.Finish()
		time.Sleep(2 * silentAfter)
		reserves(false)
		if err := http2.NewFramer(theirs, nil).WriteSettings(); err != nil {
			t.Fatal(err)
		}
		reserves(true)
	})
}
