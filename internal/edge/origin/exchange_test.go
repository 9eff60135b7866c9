package origin

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// answeredLink is a link whose origin has answered in full, whatever became of the request.
type answeredLink struct {
	link
	writeErr error
}

func (answeredLink) WriteBody([]byte) error         { return nil }
func (l answeredLink) EndBody(message.Header) error { return l.writeErr }
func (answeredLink) SetWriteStall(time.Duration)    {}
func (answeredLink) ReadWithin(time.Duration)       {}
func (answeredLink) Cancel()                        {}
func (answeredLink) Finish() bool                   { return true }

type unwatchedClient struct{ message.Responder }

func (unwatchedClient) Watch(sock.Watcher) {}

// The next request on it would be read as the rest of this one.
func TestAConnectionWithHalfARequestOnItIsNotReused(t *testing.T) {
	for _, writeErr := range []error{nil, os.ErrDeadlineExceeded} {
		x := (&Trip{Client: unwatchedClient{}}).begin(answeredLink{writeErr: writeErr}, time.Second, 0)
		if x.send(); x.end() != (writeErr == nil) {
			t.Errorf("after the write gave %v, reuse is wrong", writeErr)
		}
	}
}

func TestAClientThatPanicsKeepsNoConnection(t *testing.T) {
	closed := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(closed)
	}))
	defer server.Close()
	defer server.CloseClientConnections()
	at := netip.MustParseAddrPort(server.Listener.Addr().String())
	img, err := image.Open(image.Encode(&fb.TenantT{Name: "a", Groups: []*fb.GroupT{{
		Timeout: int64(testkit.Patience), ConnectTimeout: int64(testkit.Patience),
		Origins: []*fb.OriginT{{Url: server.URL, Host: at.Addr().String(), Port: at.Port(), Weight: 1}},
	}}}))
	testkit.Check(t, err)
	var config fb.Group
	img.Groups(&config, 0)
	group, err := (&Network{Counters: new(board.Counters)}).NewGroup("a", egress.Policy{}, &config)
	testkit.Check(t, err)
	func() {
		defer func() { _ = recover() }()
		request := message.Request{Method: []byte("GET"), Target: []byte("/"), Host: []byte("a.test")}
		t.Errorf("no panic, but %v", group.Forward(&Trip{Client: unwatchedClient{}, Request: request, Start: time.Now()}))
	}()
	select {
	case <-closed:
	case <-time.After(testkit.Patience):
		t.Error("the connection to the origin is still open")
	}
}
