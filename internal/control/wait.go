package control

import (
	"context"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// signal wakes everyone who waits on it. The zero value is ready to use.
type signal struct {
	mutex   sync.Mutex
	channel chan struct{}
}

// next returns a channel that the next fire closes.
func (s *signal) next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) fire() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}

// await calls look now and after each firing of event, until it reports true,
// wait has passed or control closes. None of the three is an error.
func (s *Service) await(ctx context.Context, event *signal, wait time.Duration, look func() (bool, error)) error {
	timer := time.NewTimer(min(wait, wire.MaxWait))
	defer timer.Stop()
	for {
		// Taken before looking, so that a write in between is not missed.
		fired := event.next()
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-fired:
		case <-timer.C:
			return nil
		case <-s.closing:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
