package tunnel

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// Open waits for a connector until joinWithin after the hub's start, which is more than
	// lastPause, and until rejoinWithin after one was lost.
	joinWithin   = 2500 * time.Millisecond
	rejoinWithin = 500 * time.Millisecond
	// hedgeAfter is how long a connector has for its verdict before the next is asked too.
	hedgeAfter = 250 * time.Millisecond
	// verdictWithin is more than a connector gives its origin.
	verdictWithin = originWithin + 5*time.Second
	// shunFor is how long a connector goes last, after it was slow or its origin was down.
	shunFor = 3 * time.Second
)

// Open connects to a tunnel's origin through one of its connectors, and tries the others if that fails.
// offerHTTP2 says that the caller would like HTTP/2, as for gRPC.
func (h *Hub) Open(ctx context.Context, name Name, offerHTTP2 bool) (Stream, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o := &opening{hub: h, name: name, wish: speak(offerHTTP2), began: time.Now(), outcomes: make(chan outcome), failure: ErrNoConnector}
	return o.run(ctx)
}

// opening is one call of Open. Nothing reaches an origin before its verdict, so several
// connectors may be asked at once.
type opening struct {
	hub      *Hub
	name     Name
	wish     byte
	began    time.Time
	asked    []*member
	pending  int
	outcomes chan outcome
	failure  error
}

type outcome struct {
	stream Stream
	err    error
}

func (o *opening) run(ctx context.Context) (Stream, error) {
	timer := time.NewTimer(hedgeAfter)
	defer timer.Stop()
	for {
		m, joined, patience, err := o.hub.choose(o.name, o.asked)
		patience = min(patience, joinWithin-time.Since(o.began))
		switch {
		case m != nil:
			o.asked, o.pending, joined = append(o.asked, m), o.pending+1, nil
			go o.ask(ctx, m)
			timer.Reset(hedgeAfter)
		case o.pending > 0:
			timer.Stop()
		case err != nil:
			return nil, err
		case patience <= 0 || errors.Is(o.failure, ErrOriginDown):
			return nil, o.failure
		default:
			timer.Reset(patience)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-joined:
		case <-timer.C:
			if m != nil {
				o.hub.shun(m)
			}
		case got := <-o.outcomes:
			if o.pending--; got.err == nil {
				return got.stream, nil
			} else if errors.Is(got.err, ErrOriginDown) {
				o.failure = got.err
			}
		}
	}
}

// ask has a member connect to its origin. ctx ends when Open has returned.
func (o *opening) ask(ctx context.Context, m *member) {
	var got outcome
	if got.stream, got.err = o.hub.connect(ctx, m, o.wish); got.err == nil || errors.Is(got.err, ErrOriginDown) {
		o.hub.noteOrigin(m, got.err != nil)
	}
	select {
	case o.outcomes <- got:
	case <-ctx.Done():
		if got.err == nil {
			_ = got.stream.Close()
		}
	}
}

// counted is a stream that counts against its member and its tenant until it is closed.
type counted struct {
	*stream
	release func()
}

func (c counted) Close() error {
	defer c.release()
	return c.stream.Close()
}

func (h *Hub) connect(ctx context.Context, m *member, wish byte) (Stream, error) {
	release := sync.OnceFunc(func() { h.release(m) })
	st, err := m.open()
	if err != nil {
		release()
		return nil, err
	}
	opened := counted{st, release}
	ctx, cancel := context.WithTimeout(ctx, verdictWithin)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = st.Close() })
	var verdict byte
	if st.writeByte(wish) == nil {
		verdict, _ = st.readByte()
	}
	if spare() && (verdict == speakHTTP1 || verdict == speakHTTP2) {
		st.http2 = verdict == speakHTTP2
		return opened, nil
	}
	_ = opened.Close()
	if verdict == originDown {
		return nil, ErrOriginDown
	}
	return nil, ErrCutOff
}

// choose takes a stream's place on the best member that has not been asked. Where there is
// none, joined is closed when there may be, which is worth waiting for as long as patience.
func (h *Hub) choose(name Name, asked []*member) (best *member, joined <-chan struct{}, patience time.Duration, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	patience = time.Until(h.started.Add(joinWithin))
	if t := h.tunnels[name]; t != nil {
		best, patience = t.best(asked), max(patience, time.Until(t.lost.Add(rejoinWithin)))
	}
	switch {
	case best == nil && h.dismissed:
		return nil, nil, 0, nil
	case best == nil:
		if h.joined == nil {
			h.joined = make(chan struct{})
		}
		return nil, h.joined, patience, nil
	case best.tenant.streams >= MaxStreamsPerTenant:
		return nil, nil, 0, ErrFull
	}
	best.load++
	best.tenant.streams++
	return best, nil, 0, nil
}

// best prefers members that are not in doubt, and then those with the fewest streams.
func (t *tunnel) best(asked []*member) (best *member) {
	t.turn++
	now, least := time.Now(), 0
	for i := range t.members {
		m := t.members[(t.turn+i)%len(t.members)]
		if m.leaving || slices.Contains(asked, m) {
			continue
		}
		weight := m.load
		if m.quiet() || now.Before(m.shunned) {
			weight += MaxStreamsPerTenant
		}
		if best == nil || weight < least {
			best, least = m, weight
		}
	}
	return best
}

func (h *Hub) release(m *member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m.load--
	m.tenant.streams--
	h.tidyTenant(m.name)
}

func (h *Hub) shun(m *member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m.shunned = time.Now().Add(shunFor)
}

func (h *Hub) noteOrigin(m *member, down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m.down, m.shunned = down, (time.Time{}); down {
		m.shunned = time.Now().Add(shunFor)
	}
}
