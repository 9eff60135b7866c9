package link

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
)

const (
	// A caller has greetWithin, and maxGreeting bytes, for its handshake and its hello.
	greetWithin = 3 * time.Second
	maxGreeting = 32 << 10
	// maxCallers bounds the callers that have not yet said hello.
	maxCallers = 256
	// unfamiliarPerTick bounds the handshakes with addresses at which no peer has been met.
	unfamiliarPerTick = 16
)

// keepAlive notices within half a minute a machine that has vanished.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

// door bounds what callers can cost before they have proved who they are.
type door struct {
	mu sync.Mutex
	// callers are oldest first.
	callers    []*caller
	unfamiliar int
}

// caller is a connection that can be read only so far until it is admitted.
type caller struct {
	net.Conn
	from      netip.Addr
	allowance int
	admitted  bool
}

func (c *caller) Read(p []byte) (int, error) {
	if c.admitted {
		return c.Conn.Read(p)
	}
	if c.allowance == 0 {
		return 0, errProtocol
	}
	n, err := c.Conn.Read(p[:min(len(p), c.allowance)])
	c.allowance -= n
	return n, err
}

// enter reports whether a caller may go on. Room is made at the cost of the oldest
// caller from the address that has most, so those who sit idle lock nobody out.
func (d *door) enter(c *caller, familiar bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !familiar {
		if d.unfamiliar == unfamiliarPerTick {
			return false
		}
		d.unfamiliar++
	}
	if len(d.callers) == maxCallers {
		counts, most := map[netip.Addr]int{}, 0
		for _, other := range d.callers {
			counts[other.from]++
			most = max(most, counts[other.from])
		}
		i := slices.IndexFunc(d.callers, func(other *caller) bool { return counts[other.from] == most })
		_ = d.callers[i].Close()
		d.callers = slices.Delete(d.callers, i, i+1)
	}
	d.callers = append(d.callers, c)
	return true
}

func (d *door) leave(c *caller) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.callers = slices.DeleteFunc(d.callers, func(other *caller) bool { return other == c })
}

func (d *door) refill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unfamiliar = 0
}

func remoteAddr(conn net.Conn) netip.Addr {
	return conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
}

// accept answers callers until the listener is closed.
func (l *link) accept(listener net.Listener) {
	config := l.identity.config(l.verifyMember)
	for conn := range node.Callers(listener) {
		c := &caller{Conn: conn, from: remoteAddr(conn), allowance: maxGreeting}
		if !l.door.enter(c, l.hasMetAt(c.from)) {
			_ = conn.Close()
			continue
		}
		_ = conn.(*net.TCPConn).SetKeepAliveConfig(keepAlive) // a failure shows at the first read
		go l.answer(c, &line{Conn: tls.Server(c, config)})
	}
}

// answer serves one caller. Refusals are not logged, since anyone can cause them.
func (l *link) answer(c *caller, ln *line) {
	defer ln.cut()
	_ = ln.SetDeadline(time.Now().Add(greetWithin))
	p, port := l.greet(ln)
	if l.door.leave(c); p == nil {
		return
	}
	c.admitted = true
	contact := l.contactWith(p)
	defer context.AfterFunc(contact, ln.cut)()
	for {
		_ = ln.SetDeadline(time.Now().Add(2 * laneIdleFor))
		k, payload, err := ln.receive(maxOfferSize)
		if err == nil && k == frameWatch {
			l.calledFrom(p, netip.AddrPortFrom(c.from, port))
			l.tell(ln)
			return
		}
		if err == nil && k == frameLoans {
			l.lend(p, ln)
			return
		}
		if err != nil || k != frameOffer || !l.consider(contact, ln, payload) {
			return
		}
	}
}

// greet returns the peer that calls and the port that it listens on, or nil.
func (l *link) greet(ln *line) (*peer, uint16) {
	var h hello
	k, payload, err := ln.receive(maxHelloSize)
	if err != nil || k != frameHello || json.Unmarshal(payload, &h) != nil || h.Site != l.Info.LayerGroup() || h.To != l.Name {
		return nil, 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.peers[h.From]; p != nil && p.key == keyOf(ln.ConnectionState()) {
		return p, h.Port
	}
	return nil, 0
}

// dial returns a line to a peer, on which hello has been said.
func (l *link) dial(ctx context.Context, p *peer, address string) (*line, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{KeepAliveConfig: keepAlive}, Config: l.identity.config(pinned(p.key))}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	ln := &line{Conn: conn.(*tls.Conn)}
	greeting, _ := json.Marshal(hello{Site: l.Info.LayerGroup(), From: l.Name, To: p.name, Port: l.port}) // it always encodes
	if err := ln.send(frameHello, greeting); err != nil {
		ln.cut()
		return nil, err
	}
	return ln, nil
}
