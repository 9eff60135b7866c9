package rules

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// stalled is a body that ends with err, or with nil only once it is interrupted.
type stalled struct {
	message.RequestBody
	err         error
	interrupted chan struct{}
}

func (s *stalled) Next(bool) ([]byte, error) {
	if s.err != nil {
		return nil, s.err
	}
	<-s.interrupted
	return nil, net.ErrClosed
}

func (s *stalled) Interrupt() { close(s.interrupted) }

func TestABodyThatDoesNotComeIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		for err, want := range map[error]int{nil: 408, io.ErrUnexpectedEOF: 400, net.ErrClosed: 499, message.ErrExpectation: 417} {
			var p Preview
			if _, failure := p.Read(&message.Request{Body: &stalled{err: err, interrupted: make(chan struct{})}}); failure.Cause.Status() != want {
				t.Errorf("%v: got %v, want %d", err, failure, want)
			}
			p.Release()
		}
		if waited := time.Since(began); waited != BodyTimeout {
			t.Errorf("waited for %v", waited)
		}
	})
}

func TestTheProbePasses(t *testing.T) {
	if err := Probe(); err != nil {
		t.Fatal(err)
	}
}
