package cache

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// A pass is a note that a topic's last response could not be stored, so that its next
// requests go to the origin as they are, and wait for nobody.
type pass struct {
	why   obstacle
	until board.Time
}

type obstacle uint8

const (
	// unshared ends with the first response that can be stored.
	unshared obstacle = 1 << iota
	// badRanges is an origin whose parts of a body cannot be stored.
	badRanges
	// endless is a body of unknown length that outgrew its room.
	endless
)

const (
	// A pass takes passMemory of its map.
	maxPasses, passMemory = 512, 48
	// How long a pass lasts: one that is a guess from another worker's failure, most
	// others, and one that cost much of the share to learn.
	briefPass, usualPass, longPass = 2 * time.Second, 30 * time.Second, 10 * time.Minute
)

func (s *Store) obstacles(t topic) obstacle {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.passes[t]; p.until > board.Now() {
		return p.why
	}
	return 0
}

func (s *Store) notePass(t topic, why obstacle, lasts time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := board.Now()
	p, known := s.passes[t]
	if p.until <= now {
		p.why = 0
	}
	if s.passes == nil {
		s.passes = map[topic]pass{}
	}
	for other := range s.passes { // any one gives way
		if !known && (len(s.passes) >= maxPasses || s.passes[other].until <= now) {
			delete(s.passes, other)
		}
		break
	}
	s.passes[t] = pass{why: p.why | why, until: max(p.until, now+board.Time(lasts))}
}

// endPass notes that a response for the topic could be shared.
func (s *Store) endPass(t topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.passes[t]; p.why&^unshared == 0 {
		delete(s.passes, t)
	} else {
		s.passes[t] = pass{why: p.why &^ unshared, until: p.until}
	}
}
