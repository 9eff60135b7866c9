package link

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/link/site"
)

const (
	// dialWithin bounds one try at one address.
	dialWithin = 2 * time.Second
	// The pause between tries doubles from firstRedial to lastRedial. A call from the
	// peer, or a new address, cuts it short.
	firstRedial = 25 * time.Millisecond
	lastRedial  = 2 * time.Second
	// complainAfter is how long a peer must be out of reach for the log to say so.
	complainAfter = 3 * time.Second
)

var errNoAddress = errors.New("it has no address")

// watch follows a peer for as long as it is a member.
func (l *link) watch(p *peer) {
	lost, complained := time.Now(), false
	for pause := firstRedial; p.member.Err() == nil; pause = min(2*pause, lastRedial) {
		err := errNoAddress
		for _, address := range l.addressesOf(p) {
			heard := false
			err = l.follow(p, address, func() {
				if heard = true; complained {
					l.Logger.Info("a node of the site answers again", "node", p.name)
				}
			})
			if heard {
				lost, complained, pause = time.Now(), false, firstRedial
				break
			}
		}
		if !complained && time.Since(lost) > complainAfter && p.member.Err() == nil && l.draining.Err() == nil {
			complained = true
			l.Logger.Warn("a node of the site does not answer; check that it runs, and that its --peer can be reached from here",
				"node", p.name, "addresses", l.addressesOf(p), "error", err)
		}
		select {
		case <-p.member.Done():
		case <-p.redial:
		case <-time.After(pause):
		}
	}
}

// addressesOf lists where a peer may be: where control says, where it last called
// from, and at its public address. Its key shows which is right.
func (l *link) addressesOf(p *peer) (addresses []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	add := func(address string) {
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	host, port, err := net.SplitHostPort(p.listed.Peer)
	if err == nil && host != "" {
		add(p.listed.Peer)
	}
	if p.calledFrom.IsValid() {
		add(p.calledFrom.String())
	}
	if err == nil && p.listed.PublicIP != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		add(net.JoinHostPort(p.listed.PublicIP, port))
	}
	return addresses
}

// follow takes what a peer tells on one line, and calls answered at its first health.
func (l *link) follow(p *peer, address string, answered func()) error {
	ctx, cancel := context.WithTimeout(p.member, dialWithin)
	ln, err := l.dial(ctx, p, address)
	if cancel(); err != nil {
		return err
	}
	defer ln.cut()
	defer context.AfterFunc(p.member, ln.cut)()
	defer l.loseTouch(p)
	_ = ln.SetDeadline(time.Now().Add(greetWithin))
	if err := ln.send(frameWatch, nil); err != nil {
		return err
	}
	var delay backlog
	for first := true; ; first = false {
		k, payload, err := ln.receive(board.MaxBulletinSize)
		if err != nil {
			return err
		}
		if first && k != frameHealth || !l.hear(p, ln, k, payload) {
			return errProtocol
		}
		if now := board.Now(); !delay.holdsUp(now) && k == frameCounts {
			l.hearCounts(payload, now)
		}
		if first {
			_ = ln.SetDeadline(time.Time{}) // agePeers cuts a line that falls silent
			answered()
		}
	}
}

// hear takes one frame of a peer's, and reports whether it is sound.
func (l *link) hear(p *peer, ln *line, k kind, payload []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch k {
	case frameHealth:
		h, ok := parseHealth(payload)
		if !ok {
			return false
		}
		if !bytes.Equal(h.Seed, p.layer.Seed) || len(h.Workers) != p.layer.Workers || h.ShardSize != p.layer.ShardSize {
			p.layer = site.Layer{Key: p.key, Seed: h.Seed, Workers: len(h.Workers), ShardSize: h.ShardSize}
			l.learnt.raise()
		}
		p.health, p.watching, p.metAt = h, ln, remoteAddr(ln)
		l.changed()
	case frameTestimony:
		if len(payload) > 0 && !json.Valid(payload) {
			return false
		}
		p.testimony = payload
		l.changed()
	}
	if woke := p.rest.end(); woke || p.silent > quietTicks {
		l.changed()
	}
	p.silent = 0
	return true
}

// loseTouch notes the end of a watch. The peer's link may be gone, and its lanes with it.
func (l *link) loseTouch(p *peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.watching != nil {
		p.watching = nil
		p.dropLanes(len(p.lanes))
		p.borrower.HangUp()
		l.changed()
	}
}
