package tunnel

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

// Node is a hub that a Dialer is to reach.
type Node struct {
	Name string
	// Addresses are host:port, and any will do. Nodes behind one load balancer have the same.
	Addresses []string
	// Key is the KeyText of the node's.
	Key string
	// Dead is control's view. Such a node is still dialled, but not sought among others.
	Dead bool
}

// DialerOptions are a Dialer's settings.
type DialerOptions struct {
	Token  string
	Origin *Origin
	Logger *slog.Logger
}

// Dialer is a connector's end of a tunnel: it keeps a session with each node, and joins
// their streams to its origin. It is safe for concurrent use.
type Dialer struct {
	DialerOptions
	account    *account
	originDown atomic.Bool

	mu sync.Mutex
	// places is by the addresses.
	places   map[string]*place
	sessions map[*session]struct{}
	stopping bool
}

// NewDialer returns one that has no nodes.
func NewDialer(options DialerOptions) *Dialer {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Dialer{DialerOptions: options, account: newAccount(new(atomic.Int64)), places: map[string]*place{}, sessions: map[*session]struct{}{}}
}

// Follow replaces the nodes. One that is no longer among them, or not at the same addresses
// with the same key, gets no new streams, and keeps those that it has for dismissWithin.
func (d *Dialer) Follow(nodes []Node) {
	wanted := map[string][]Node{}
	for _, n := range nodes {
		if at := strings.Join(n.Addresses, " "); at != "" {
			wanted[at] = append(wanted[at], n)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopping {
		return
	}
	for at, p := range d.places {
		if wanted[at] == nil {
			p.expect(nil)
			p.stop()
			delete(d.places, at)
		}
	}
	for at, nodes := range wanted {
		if d.places[at] == nil {
			d.places[at] = newPlace(d, nodes[0].Addresses)
		}
		d.places[at].expect(nodes)
	}
}

// Standing is how a Dialer fares.
type Standing struct {
	// Of its Nodes, some are Connected, some Refuse its token, and some say that they are Hubless.
	Nodes, Connected, Refuse, Hubless int
	Streams                           int
	// OriginDown says that its latest connection to the origin failed.
	OriginDown, Stopping bool
}

// Standing returns the present one.
func (d *Dialer) Standing() Standing {
	d.mu.Lock()
	defer d.mu.Unlock()
	standing := Standing{OriginDown: d.originDown.Load(), Stopping: d.stopping}
	for s := range d.sessions {
		standing.Streams += s.countStreams()
	}
	for _, p := range d.places {
		for _, t := range p.targets {
			if standing.Nodes++; t.session != nil {
				standing.Connected++
			} else if errors.Is(t.failure, refusedToken) {
				standing.Refuse++
			} else if errors.Is(t.failure, errHubless) {
				standing.Hubless++
			}
		}
	}
	return standing
}

// Stop dials no more, has the hubs send new streams elsewhere, and returns when the open
// ones have ended. When ctx ends first, it cuts them off, and returns their number.
func (d *Dialer) Stop(ctx context.Context) (cutOff int) {
	d.mu.Lock()
	d.stopping = true
	for _, p := range d.places {
		p.stop()
	}
	sessions := slices.Collect(maps.Keys(d.sessions))
	d.mu.Unlock()
	var leaving sync.WaitGroup
	var cut atomic.Int64
	for _, s := range sessions {
		leaving.Go(func() { cut.Add(int64(s.depart(ctx))) })
	}
	leaving.Wait()
	return int(cut.Load())
}

// depart ends a session once its streams have ended, or ctx has. It returns how many had not.
func (s *session) depart(ctx context.Context) (cutOff int) {
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	s.leave()
	for s.ctx.Err() == nil && s.countStreams() > 0 {
		cutOff = s.countStreams()
		if pace.Sleep(s.ctx, 20*time.Millisecond) {
			cutOff = 0
		}
	}
	// Closing with something unread would be a reset, which loses what is still on its way.
	if half, ok := s.conn.(interface{ CloseWrite() error }); ok {
		s.out.mu.Lock() // for good, so that no beat fails
		_ = half.CloseWrite()
		defer s.out.mu.Unlock()
	}
	<-s.ctx.Done()
	return cutOff
}

// serve takes a session's streams until it ends.
func (d *Dialer) serve(s *session) {
	for !s.mux.IsClosed() {
		if st, err := s.accept(); err == nil {
			go d.join(st)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.sessions, s)
}

// join connects a stream to the origin.
func (d *Dialer) join(st *stream) {
	defer st.Close()
	wish, err := st.readByte()
	if err != nil {
		return
	}
	conn, http2, err := d.Origin.dial(st.ctx, wish == speakHTTP2)
	switch down := err != nil; {
	case down && st.ctx.Err() != nil:
		return
	case d.originDown.Swap(down) == down:
	case down:
		d.Logger.Error("cannot reach the origin, so its requests fail or go to other connectors", "origin", d.Origin, "error", err)
	default:
		d.Logger.Info("the origin answers again", "origin", d.Origin)
	}
	if err != nil {
		_ = st.writeByte(originDown)
		return
	}
	_ = st.writeByte(speak(http2)) // Splice meets the same failure
	Splice(st, conn)
}
