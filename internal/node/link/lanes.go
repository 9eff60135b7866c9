package link

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"
)

// A peer has at most maxIdleLanes that wait for the next connection, each for laneIdleFor.
const (
	maxIdleLanes = 32
	laneIdleFor  = 30 * time.Second
)

type idleLane struct {
	*line
	since time.Time
}

// dropLanes cuts the oldest idle lanes.
func (p *peer) dropLanes(count int) {
	for _, lane := range p.lanes[:count] {
		lane.cut()
	}
	p.lanes = slices.Delete(p.lanes, 0, count)
}

func (p *peer) expireLanes() {
	for len(p.lanes) > 0 && time.Since(p.lanes[0].since) > laneIdleFor {
		p.dropLanes(1)
	}
}

// takeLane returns an idle lane, or else the address to dial, or with neither, nothing.
func (l *link) takeLane(p *peer) (ln *line, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(p.lanes) - 1; last >= 0 {
		ln = p.lanes[last].line
		p.lanes = slices.Delete(p.lanes, last, last+1)
	} else if p.watching != nil {
		address = p.watching.RemoteAddr().String()
	}
	return ln, address
}

func (l *link) keepLane(p *peer, ln *line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.watching == nil || len(p.lanes) == maxIdleLanes {
		ln.cut()
		return
	}
	p.lanes = append(p.lanes, idleLane{ln, time.Now()})
}

// propose makes an offer to a peer, and returns the lane on which it has accepted, or
// nil. Nothing has come of the offer yet.
func (l *link) propose(p *peer, offer []byte, deadline time.Time) *line {
	for {
		ln, address := l.takeLane(p)
		if address != "" {
			ctx, cancel := context.WithDeadline(p.member, deadline)
			ln, _ = l.dial(ctx, p, address) // the watch tells of a peer that is out of reach
			cancel()
		}
		if ln == nil {
			return nil
		}
		_ = ln.SetDeadline(deadline)
		var answer kind
		err := ln.send(frameOffer, offer)
		if err == nil {
			answer, _, err = ln.receive(0)
		}
		switch answer {
		case frameAccept:
			_ = ln.SetDeadline(time.Time{})
			return ln
		case frameDecline:
			l.keepLane(p, ln)
			return nil
		}
		// A lane that was idle may have been closed meanwhile, which says nothing of the next.
		if ln.cut(); address != "" || errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
	}
}
