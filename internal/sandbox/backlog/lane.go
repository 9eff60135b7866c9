package backlog

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// portion is the size past which one turn takes no further line of a lane.
	portion = 32 << 10
	// MaxCount is where counts of lines stop.
	MaxCount = 1_000_000_000
)

// lane is one tenant's lines of one kind, oldest first.
type lane struct {
	lines         []wire.LogLine
	size, dropped int
	// paid is when the rate will have made up for all that has been spent.
	paid time.Time
}

func (l *lane) spend(size int, limits Limits, now time.Time) bool {
	lasts := func(size int) time.Duration {
		return time.Duration(size) * time.Second / time.Duration(limits.PerSecond)
	}
	owed := max(l.paid.Sub(now), 0) + lasts(size)
	if owed > lasts(limits.Burst) {
		return false
	}
	l.paid = now.Add(owed)
	return true
}

func (l *lane) drop(count int) { l.dropped = min(l.dropped+min(max(count, 0), MaxCount), MaxCount) }

func (l *lane) push(line wire.LogLine) {
	l.lines, l.size = append(l.lines, line), l.size+Size(line.Text)
}

// trim drops the oldest lines until the rest fit in size.
func (l *lane) trim(size int) {
	n := 0
	for ; l.size > size; n++ {
		l.size -= Size(l.lines[n].Text)
		l.drop(1 + l.lines[n].Repeats)
	}
	l.forget(n)
}

func (l *lane) take() wire.LogLane {
	n, before := 0, l.size
	for ; n < len(l.lines) && before-l.size < portion; n++ {
		l.size -= Size(l.lines[n].Text)
	}
	taken := wire.LogLane{Lines: slices.Clone(l.lines[:n]), Dropped: l.dropped}
	l.dropped = 0
	l.forget(n)
	return taken
}

// forget lets go of the first n lines and, where they were the most, of their room.
func (l *lane) forget(n int) {
	clear(l.lines[:n])
	if l.lines = l.lines[n:]; n > len(l.lines) {
		l.lines = append([]wire.LogLine(nil), l.lines...)
	}
}
