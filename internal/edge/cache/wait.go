package cache

import (
	"context"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// A client that has closed its sending side waits for a head for halfClosedWait.
const halfClosedWait = 2 * time.Second

var errLeft = message.Refusal(message.ClientGone, "the client left")

func clientGone(err error) *message.Failure {
	return &message.Failure{Cause: message.ClientGone, Err: err}
}

// vigil is a sock.Watcher for a request that waits.
type vigil struct {
	// present ends when the client has left, and patient also when it most likely has.
	present, patient context.Context
	left, tired      context.CancelFunc

	mu    sync.Mutex
	timer *time.Timer
}

// Gone implements sock.Watcher.
func (v *vigil) Gone(certain bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if certain {
		v.left()
	} else if v.timer == nil {
		v.timer = time.AfterFunc(halfClosedWait, v.tired)
	}
}

func (v *vigil) end() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.left(); v.timer != nil {
		v.timer.Stop()
	}
}

// watch is for a request that is about to wait.
func (x *Exchange) watch() *vigil {
	if x.vigil == nil {
		x.vigil = new(vigil)
		x.vigil.present, x.vigil.left = context.WithCancel(context.Background())
		x.vigil.patient, x.vigil.tired = context.WithCancel(x.vigil.present)
	}
	x.Crumb.Enter(board.Forwarding)
	x.client.Watch(x.vigil)
	return x.vigil
}

// await returns the outcome of the fetch for a topic. If there is none, or the request goes
// alone, it begins one, which becomes x.fetch. It fails only if the client leaves.
func (x *Exchange) await(t topic, alone bool, create func() *fetch) (*outcome, *message.Failure) {
	x.leave()
	var f *fetch
	if alone {
		f = create()
	} else {
		f, alone = x.Store.join(t, create)
	}
	var interim chan *message.Response
	if alone {
		x.fetch, interim = f, f.interim
		f.start(x.Owner)
	} else {
		f.waiters.Add(1)
		defer f.waiters.Add(-1)
	}
	over := x.watch().patient.Done()
	if x.response.Status != 0 { // in the middle of a body
		over, interim = x.vigil.present.Done(), nil
	}
	for {
		select {
		case response := <-interim:
			if err := x.client.Interim(response); err != nil {
				return nil, clientGone(err)
			}
		case <-f.answered:
			if len(interim) > 0 {
				continue
			}
			if alone {
				x.describe(&f.outcome)
			}
			return &f.outcome, nil
		case <-over:
			if alone {
				x.Trip.Attempts++
			}
			return nil, errLeft
		}
	}
}

// describe adds a fetch's way to the origin to the request's own trip.
func (x *Exchange) describe(o *outcome) {
	t := x.Trip
	if o.attempts > 0 {
		if t.Began.IsZero() {
			t.Began = o.began
		}
		t.Origin, t.Attempts, t.Connecting = o.origin, t.Attempts+o.attempts, t.Connecting+o.connecting
	}
	if t.Waiting == 0 {
		t.Waiting = o.waited
	}
}

// leave lets the request's own fetch go on without it, or end.
func (x *Exchange) leave() {
	if x.fetch != nil {
		x.fetch.leave()
		x.fetch = nil
	}
}

// lend lets the request's own fetch write to the client, if it has no better use for what
// it gets, and returns once it has ended.
func (x *Exchange) lend(l *loan) *message.Failure {
	f := x.fetch
	defer x.leave()
	select {
	case f.loans <- l:
	case <-f.done:
		return f.failure
	case <-x.watch().present.Done():
		return errLeft
	}
	x.client.Watch(f)
	<-f.done
	if x.client.Watch(x.vigil); l.err != nil {
		return clientGone(l.err)
	}
	return f.failure
}
