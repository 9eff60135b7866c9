package origin

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Choice is an origin that a trip can be pinned to.
type Choice struct {
	// Index is its place in its group. URL is not to be changed.
	Index            int
	URL              []byte
	Weight, Priority int
}

// Healthy calls offer, which must not use the group, for each origin that is healthy.
func (g *Group) Healthy(at time.Time, offer func(Choice)) {
	now := board.At(at)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.renewProbes(now)
	for i, m := range g.members {
		if now >= m.ejectedUntil && g.probe.healthy(m.probe.Health(now)) {
			offer(Choice{i, m.url, m.weight, m.priority})
		}
	}
}

// Pin has the trip try the origin at an index first, while that is healthy.
func (g *Group) Pin(t *Trip, index int) {
	t.Pinned = Pin{g.members[index]}
}

// Pin is the origin that was chosen for a trip. The zero Pin is none.
type Pin struct{ member *member }

// Set reports whether there is one.
func (p Pin) Set() bool { return p.member != nil }

// Identity returns what tells the origin from the others of its group, in any version.
func (p Pin) Identity() (url, host []byte) { return p.member.url, p.member.hostHeader }

// Strayed reports whether the trip is pinned, and its last attempt was at another origin.
func (t *Trip) Strayed() bool { return t.Pinned.Set() && t.tried != t.Pinned.member }
