package rig

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Load is running clients. Requests fall due at a fixed rate, whatever became of
// earlier ones, and each that falls due before Stop gives one sample.
type Load struct {
	Record
	running sync.WaitGroup
	stop    context.CancelFunc
	abandon context.CancelFunc
	// ended is set before stop is called.
	ended time.Time
	// fresh holds, by session, when each request of a Fresh client that is under way began.
	fresh sync.Map
}

// StartLoad returns once each client has been served once, which is not recorded.
func StartLoad(ctx context.Context, clients []Client) (*Load, error) {
	sessions := newSessions(clients)
	var warming errgroup.Group
	warming.SetLimit(4)
	for i := range clients {
		s := &sessions[i]
		warming.Go(func() error {
			if sample := s.warm(ctx); sample.Failed() {
				return fmt.Errorf("%s was not served before any fault: %s", sample.Tenant, sample.Failure)
			}
			return nil
		})
	}
	if err := warming.Wait(); err != nil {
		for i := range sessions {
			sessions[i].hangUp()
		}
		return nil, err
	}
	return startSessions(ctx, sessions), nil
}

// StartSurge starts clients all at once, and records their first requests too.
func StartSurge(ctx context.Context, clients []Client) *Load {
	return startSessions(ctx, newSessions(clients))
}

func newSessions(clients []Client) []session {
	sessions := make([]session, len(clients))
	for i := range clients {
		sessions[i].Client = &clients[i]
	}
	return sessions
}

func startSessions(ctx context.Context, sessions []session) *Load {
	l := new(Load)
	ctx, l.abandon = context.WithCancel(ctx)
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = sync.OnceFunc(func() {
		l.ended = time.Now()
		stop()
	})
	began := time.Now()
	for i := range sessions {
		s := &sessions[i]
		l.running.Go(func() { l.drive(ctx, sending, s, began.Add(s.Every*time.Duration(i)/time.Duration(len(sessions)))) })
	}
	return l
}

// warm makes a first request. On a busy machine a tenant's first action may miss its
// deadline, so a 503 is tried again.
func (s *session) warm(ctx context.Context) Sample {
	for began := time.Now(); ; {
		sample := s.ask(ctx, time.Now())
		if sample.Status != http.StatusServiceUnavailable || time.Since(began) > Patience || Pause(ctx, 100*time.Millisecond) != nil {
			return sample
		}
	}
}

func (l *Load) drive(ctx, sending context.Context, s *session, due time.Time) {
	defer s.hangUp()
	for ; Pause(sending, time.Until(due)) == nil || due.Before(l.ended); due = due.Add(s.Every) {
		if !s.Fresh {
			l.add(s.ask(ctx, due))
			continue
		}
		own, at := &session{Client: s.Client}, due
		l.fresh.Store(own, time.Now())
		l.running.Go(func() {
			defer l.fresh.Delete(own)
			l.add(own.ask(ctx, at))
		})
	}
}

// Connecting reports whether a Fresh client still waits, that began between two times.
func (l *Load) Connecting(from, to time.Time) bool {
	for _, began := range l.fresh.Range {
		if at := began.(time.Time); at.After(from) && at.Before(to) {
			return true
		}
	}
	return false
}

// Stop waits for the requests that are already due, and returns all samples. What
// has no answer after RequestTimeout has failed. It may be called again.
func (l *Load) Stop() Samples {
	l.stop()
	defer time.AfterFunc(RequestTimeout, l.abandon).Stop()
	l.running.Wait()
	l.abandon()
	return l.Samples()
}

// Abandon is Stop that does not wait, and leaves out the requests that it cuts short.
func (l *Load) Abandon() Samples {
	samples := l.Samples()
	l.abandon()
	l.Stop()
	return samples
}
