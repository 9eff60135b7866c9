package backlog

import (
	"slices"
	"time"
)

const (
	// portion is the size past which one turn takes no further line of a lane.
	portion = 32 << 10
	// MaxCount is where counts of lines stop.
	MaxCount = 1_000_000_000
)

// weigher returns a line's size, and how many lines it stands for.
type weigher[L any] func(*L) (size, count int)

// lot is some of a lane. It converts to and from the lanes of package wire.
type lot[L any] struct {
	Lines   []L
	Dropped int
}

// lane is one tenant's lines of one kind, oldest first.
type lane[L any] struct {
	weigh         weigher[L]
	lines         []L
	size, dropped int
	// paid is when the rate will have made up for all that has been spent.
	paid time.Time
}

func (l *lane[L]) spend(size int, limits Limits, now time.Time) bool {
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

func (l *lane[L]) drop(count int) { l.dropped = min(l.dropped+min(max(count, 0), MaxCount), MaxCount) }

func (l *lane[L]) push(line *L) {
	size, _ := l.weigh(line)
	l.lines, l.size = append(l.lines, *line), l.size+size
}

// trim drops the oldest lines until the rest fit in size.
func (l *lane[L]) trim(size int) {
	n := 0
	for ; l.size > size; n++ {
		weight, count := l.weigh(&l.lines[n])
		l.size -= weight
		l.drop(count)
	}
	l.forget(n)
}

func (l *lane[L]) take() lot[L] {
	n, before := 0, l.size
	for ; n < len(l.lines) && before-l.size < portion; n++ {
		weight, _ := l.weigh(&l.lines[n])
		l.size -= weight
	}
	taken := lot[L]{Lines: slices.Clone(l.lines[:n]), Dropped: l.dropped}
	l.dropped = 0
	l.forget(n)
	return taken
}

// forget lets go of the first n lines and, where they were the most, of their room.
func (l *lane[L]) forget(n int) {
	clear(l.lines[:n])
	if l.lines = l.lines[n:]; n > len(l.lines) {
		l.lines = append([]L(nil), l.lines...)
	}
}
