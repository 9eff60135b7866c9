package link

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/placement"
)

const (
	// A peer has acceptWithin to accept a connection, and twice as long in each later round.
	acceptWithin = 250 * time.Millisecond
	// While no worker of this node could take a connection either, rounds go on for
	// forwardWithin, roundPause apart. Once given back, it is never forwarded again.
	forwardWithin = 5 * time.Second
	roundPause    = 50 * time.Millisecond
)

// claim takes what ingress offers, until the channel ends.
func (l *link) claim(channel *sock.Conn) error {
	return handoff.Claim(l.Board, channel, l.showLife, func(note handoff.Note, fd int) {
		note.Host, note.Buffered = bytes.Clone(note.Host), bytes.Clone(note.Buffered)
		l.load.hold(1)
		go func() {
			defer l.load.hold(-1)
			if !l.forward(note, fd) {
				l.giveBack(note, fd)
			}
		}()
	})
}

// forward has a connection served by a peer. Where it reports false, none has been read
// from, and the socket is still the caller's.
func (l *link) forward(note handoff.Note, fd int) bool {
	place, _ := l.places.Try(note.Host)
	if note.Peer.Forwarded || place == nil || !l.load.take(place.Tenant) {
		return false
	}
	defer l.load.release(place.Tenant)
	p, ln := l.findTaker(place, encodeOffer(note))
	if ln == nil {
		return false
	}
	l.count(p, 1)
	defer l.count(p, -1)
	if splice(l.contactWith(p), ln, fd) {
		l.keepLane(p, ln)
	} else {
		ln.cut()
	}
	return true
}

// findTaker returns a peer that has been committed to an offer, and the lane; or nil.
func (l *link) findTaker(place *placement.Place, offer []byte) (*peer, *line) {
	began := time.Now()
	left := func() time.Duration { return forwardWithin - time.Since(began) }
	for patience := acceptWithin; ; patience = min(2*patience, forwardWithin/2) {
		if place = l.places.Review(place); place.Ruling.Confined() {
			return nil, nil
		}
		for _, p := range l.candidates(place.Tenant) {
			if left() <= 0 {
				break
			}
			if ln := l.propose(p, offer, time.Now().Add(min(patience, left()))); ln != nil {
				if ln.send(frameCommit, nil) == nil {
					return p, ln
				}
				ln.cut()
			}
		}
		if l.anyClaims(place.Seats()) || left() < roundPause || l.draining.Err() != nil {
			return nil, nil
		}
		time.Sleep(roundPause)
	}
}

// candidates returns the peers that can serve a tenant, the best first: those that are not
// drained, then by the health of its shard there, then those of this zone, then by how few
// connections each has from here.
func (l *link) candidates(tenant string) []*peer {
	type candidate struct {
		*peer
		grade                   grade
		drained, abroad, chance int
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []candidate
	for _, p := range l.peers {
		if !p.usable() {
			continue
		}
		c := candidate{peer: p, grade: p.health.gradeFor(tenant), abroad: l.abroad(p), chance: rand.Int()}
		if p.health.Drained {
			c.drained = 1
		}
		if c.grade != unfit {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.drained, b.drained), cmp.Compare(b.grade, a.grade), cmp.Compare(a.abroad, b.abroad),
			cmp.Compare(a.carrying, b.carrying), cmp.Compare(a.chance, b.chance))
	})
	peers := make([]*peer, len(all))
	for i := range all {
		peers[i] = all[i].peer
	}
	return peers
}

// abroad is 1 for a peer of another zone, and else 0. The caller holds the lock.
func (l *link) abroad(p *peer) int {
	if p.health.Zone != l.Info.Zone {
		return 1
	}
	return 0
}

func (l *link) count(p *peer, change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.carrying += change
}

// giveBack returns a connection to ingress, to wait for this node's workers.
func (l *link) giveBack(note handoff.Note, fd int) {
	note.Ticket, note.Peer.Forwarded = 0, true
	if handoff.Return(l.returns, &note, fd) != nil {
		_ = unix.Shutdown(fd, unix.SHUT_RDWR)
	}
	_ = unix.Close(fd)
}
