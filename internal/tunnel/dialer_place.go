package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	// The pause between two dials doubles from firstPause to lastPause, and is cut by up to half.
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
	// complainAfter is how long a node may be out of reach before that is logged: a new token
	// takes a moment to get there, and a hub to be replaced.
	complainAfter = time.Second
	// dismissWithin is how long the streams of a node that is no longer listed may go on.
	dismissWithin = 30 * time.Second
)

var (
	errImpostor = errors.New("what answers there does not have the node's key, so it was not sent the token")
	errHubless  = errors.New("it has no hub: it knows no tunnel's token, is of an earlier release, or is no node")
	errSibling  = errors.New("only other nodes answer at its address")
)

// place is some addresses, and the nodes that answer there. One goroutine dials it while any
// of them has no session. Its targets are under the Dialer's lock.
type place struct {
	dialer    *Dialer
	addresses []string
	stop      context.CancelFunc
	// news ends a pause, and starts the pauses afresh.
	news chan struct{}
	// targets is by key.
	targets map[string]*target
}

// target is one node of a place.
type target struct {
	name    string
	dead    bool
	session *session
	// since is when it last got or lost a session.
	since   time.Time
	failure error
	// logged has the states that the log has given since it was last connected, with that one.
	logged []string
}

func newPlace(d *Dialer, addresses []string) *place {
	ctx, stop := context.WithCancel(context.Background())
	p := &place{dialer: d, addresses: addresses, stop: stop, news: make(chan struct{}, 1), targets: map[string]*target{}}
	go p.run(ctx)
	return p
}

func (p *place) wake() {
	select {
	case p.news <- struct{}{}:
	default:
	}
}

// expect replaces the targets. The caller has the lock.
func (p *place) expect(nodes []Node) {
	for key, t := range p.targets {
		if slices.ContainsFunc(nodes, func(n Node) bool { return n.Key == key }) {
			continue
		}
		delete(p.targets, key)
		p.dialer.Logger.Info("the node has left the fleet, or has another address or key", "node", t.name)
		if s := t.session; s != nil {
			go func() {
				ctx, cancel := context.WithTimeout(context.Background(), dismissWithin)
				defer cancel()
				s.depart(ctx)
			}()
		}
	}
	for _, n := range nodes {
		if p.targets[n.Key] == nil {
			p.targets[n.Key] = &target{since: time.Now()}
			p.wake()
		}
		t := p.targets[n.Key]
		if t.dead && !n.Dead {
			p.wake()
		}
		t.name, t.dead = n.Name, n.Dead
	}
}

func (p *place) run(ctx context.Context) {
	for pause, turn := firstPause, 0; ctx.Err() == nil; {
		var again <-chan time.Time
		if tries := p.tries(); tries > 0 {
			if err := p.dial(ctx, p.addresses[turn%len(p.addresses)]); err == nil {
				pause = firstPause
				pace.Sleep(ctx, firstPause) // in case each session ends at once
				continue
			} else if ctx.Err() == nil {
				p.fail(err)
			}
			wait := pause / time.Duration(max(tries, len(p.addresses)))
			again, turn = time.After(wait/2+rand.N(wait/2+1)), turn+1
		}
		select {
		case <-ctx.Done():
		case <-again:
			pause = min(2*pause, lastPause)
		case <-p.news:
			pause = firstPause
			pace.Sleep(ctx, rand.N(firstPause))
		}
	}
}

// tries returns how many dials are to share a pause, or 0 if no target lacks a session. Behind
// a load balancer it takes one for each node to meet a given one, which a dead one is not worth.
func (p *place) tries() (tries int) {
	p.dialer.mu.Lock()
	defer p.dialer.mu.Unlock()
	for _, t := range p.targets {
		switch {
		case t.session != nil:
		case t.dead:
			tries = 1
		default:
			return len(p.targets)
		}
	}
	return tries
}

// dial makes a session with whichever target answers.
func (p *place) dial(ctx context.Context, address string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, helloWithin)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	spare := context.AfterFunc(ctx, func() { _ = socket.Close() })
	secure := tls.Client(socket, connectorTLS())
	if err := secure.HandshakeContext(ctx); err != nil {
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
			return fmt.Errorf("%s refuses the handshake, so %w", address, errHubless)
		}
		return fmt.Errorf("no hub answers at %s: %w", address, err)
	}
	key := keyOf(secure)
	t, err := p.claim(key)
	if err != nil {
		return err
	}
	if err := greet(secure, p.dialer.Token); err != nil {
		return err
	}
	if !spare() {
		return ctx.Err()
	}
	p.begin(key, t, socket, secure)
	return nil
}

func (p *place) claim(key string) (*target, error) {
	p.dialer.mu.Lock()
	defer p.dialer.mu.Unlock()
	switch t := p.targets[key]; {
	case t == nil || key == "":
		return nil, errImpostor
	case t.session != nil:
		return nil, errSibling
	default:
		return t, nil
	}
}

func greet(conn net.Conn, token string) error {
	if _, err := conn.Write(encodeMessage(hello{Version: version, Token: token})); err != nil {
		return err
	}
	var reply answer
	switch err := readMessage(conn, &reply); {
	case err != nil:
		return fmt.Errorf("the node did not answer the hello: %w", err)
	case reply.Refusal != "":
		return reply.Refusal
	case reply.Version != version:
		return refusedVersion
	}
	return nil
}

func (p *place) begin(key string, t *target, socket net.Conn, secure *tls.Conn) {
	d := p.dialer
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopping || p.targets[key] != t {
		_ = socket.Close()
		return
	}
	var s *session
	// A hub that is leaving keeps its session until it ends it, while its successor is dialled.
	lose := func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if t.session == s {
			t.session, t.since = nil, time.Now()
			p.wake()
		}
	}
	s = newSession(sessionOptions{conn: secure, socket: socket, accepts: true, account: d.account, onLeaving: lose, onQuiet: func() {}, onEnd: lose})
	t.session, t.since, t.failure, d.sessions[s] = s, time.Now(), nil, struct{}{}
	if len(t.logged) != 1 || t.logged[0] != "connected" {
		t.logged = []string{"connected"}
		d.Logger.Info("connected", "node", t.name, "address", socket.RemoteAddr())
	}
	go d.serve(s)
}

// fail puts a failed dial down to every target that has no session.
func (p *place) fail(err error) {
	state := "unreachable"
	if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, errImpostor) {
		state = err.Error()
	}
	p.dialer.mu.Lock()
	defer p.dialer.mu.Unlock()
	for _, t := range p.targets {
		if t.session != nil {
			continue
		}
		if t.failure = err; time.Since(t.since) >= complainAfter && !slices.Contains(t.logged, state) {
			t.logged = append(t.logged, state)
			p.dialer.Logger.Warn("not connected, and still trying", "node", t.name, "error", err)
		}
	}
}
