package origin

import (
	"os"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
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
