package guard

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Pardon takes word that the crashes and hangs since a time were the doing of platform
// data, which has been undone. It lets go of the tenants that were held for them alone.
func (g *Guard) Pardon(now, since board.Time) {
	g.now, g.moved = now, true
	theirs := func(s *sighting) bool { return s.at >= since && (s.Kind == wire.Crash || s.Kind == wire.Hang) }
	for name := range g.Inmates {
		against := slices.DeleteFunc(slices.Clone(g.sightings), func(s *sighting) bool { return !s.fits(name) && s.culprit != name })
		if len(against) > 0 && !slices.ContainsFunc(against, func(s *sighting) bool { return !theirs(s) }) {
			g.release(name, "the crashes were those of platform data, which has been undone")
		}
	}
	g.sightings = slices.DeleteFunc(g.sightings, theirs)
}
