package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Each scope may have maxStreams open, so that none shuts another out. A tenant, or a token
	// that is no tenant's, may have maxStreamsEach: but only fewStreams of the scope's last half.
	maxStreams, maxStreamsEach, fewStreams = 512, 32, 4
	// pulseEvery is how often a stream's session is checked, and the browser told that it holds.
	pulseEvery  = time.Second
	sendTimeout = 10 * time.Second
)

// streamCount counts open streams.
type streamCount struct {
	mu      sync.Mutex
	byParty map[string]int
	byScope map[wire.Scope]int
}

// add changes who's count, unless that would take it past a limit.
func (s *streamCount) add(who wire.Token, n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byParty == nil {
		s.byParty, s.byScope = map[string]int{}, map[wire.Scope]int{}
	}
	party := cmp.Or(turns.Party(who), "operator/"+who.Name)
	own, all := s.byParty[party]+n, s.byScope[who.Scope]+n
	if n > 0 && (own > maxStreamsEach || all > maxStreams || own > fewStreams && all > maxStreams/2) {
		return false
	}
	if s.byParty[party], s.byScope[who.Scope] = own, all; own == 0 {
		delete(s.byParty, party)
	}
	return true
}

func (v *visit) wantsEvents() bool {
	return v.r.Method == http.MethodGet && v.r.Header.Get("Accept") == wire.EventStreamType
}

// sender sends one server-sent event. It is safe for concurrent use.
type sender func(event, data string) error

// events answers with the server-sent events that produce sends. v.ctx ends when the
// browser leaves or the session ends. The stream's own events are "pulse", each
// second, "signed-out", and "problem", which has the text of produce's error.
func (v *visit) events(produce func(send sender) error) error {
	if !v.console.streams.add(v.who, 1) {
		return refusal(http.StatusTooManyRequests, "too many live pages are open; close some")
	}
	defer v.console.streams.add(v.who, -1)
	v.w.Header().Set("Content-Type", wire.EventStreamType)
	v.w.Header().Set("X-Accel-Buffering", "no")

	var (
		stop    context.CancelFunc
		writing sync.Mutex
		watch   sync.WaitGroup
	)
	v.ctx, stop = context.WithCancel(v.ctx)
	reply, lines := http.NewResponseController(v.w), strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")
	send := func(event, data string) error {
		writing.Lock()
		defer writing.Unlock()
		_ = reply.SetWriteDeadline(time.Now().Add(sendTimeout)) // A server's connections all take one.
		_, err := fmt.Fprintf(v.w, "event: %s\ndata: %s\n\n", event, lines.Replace(data))
		return errors.Join(err, reply.Flush())
	}
	check := *v
	watch.Go(func() {
		defer stop()
		check.keepPulse(send)
	})
	if err := produce(send); wire.IsStatus(err, http.StatusUnauthorized) {
		_ = send("signed-out", "")
	} else if err != nil && v.ctx.Err() == nil {
		_ = send("problem", sentence(problemOf(err).Detail))
	}
	stop()
	watch.Wait()
	_ = reply.SetWriteDeadline(time.Time{})
	return nil
}

// keepPulse returns once the session cannot be vouched for, or the browser has gone.
func (v *visit) keepPulse(send sender) {
	for send("pulse", "") == nil && pace.Sleep(v.ctx, pulseEvery) {
		if err := v.identify(); err != nil {
			if errors.Is(err, errNotSignedIn) {
				_ = send("signed-out", "")
			}
			return
		}
	}
}

// follow sends a page's body whenever it changes, and "same" whenever it has not.
func (v *visit) follow(p page) error {
	v.live = true
	return v.events(func(send sender) error {
		for last := ""; ; {
			began := time.Now()
			data, err := v.load(p)
			if err != nil {
				return err
			}
			body, err := v.render(p.view, data)
			if err != nil {
				return err
			}
			if body == last {
				err = send("same", "")
			} else {
				err = send("page", body)
			}
			// A page that is slow to make is made less often.
			if last = body; err != nil || !pace.Sleep(v.ctx, max(p.every, min(4*time.Since(began), 2*p.every))) {
				return err
			}
		}
	})
}
