package journal

import (
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// foldFor is the period for which like failures are counted.
	foldFor = 5 * time.Second
	// toldSingly is how many of a period get a line each in the tenant's log.
	toldSingly = 10
	// Once an action fails in maxKinds ways, messages no longer tell further ones apart. At
	// twice as many, only causes do.
	maxKinds = 8
	// maxRuns bounds a worker's. Past it failures are only held to their tenant's rate.
	maxRuns = 2048
)

type actionOf struct {
	sandbox.Owner
	name string
}

// likeness is what failures share that are folded together.
type likeness struct {
	actionOf
	cause, version, hook, text string
	line                       int
}

// run is like failures that have come with no period's pause.
type run struct {
	// singles is how many more the tenant is told of at once in this period, and seen how many came.
	singles, seen int
	// untold and unwarned await the period's end, for the tenant and for the node's log.
	untold, unwarned fold
	timer            *time.Timer
}

// fold is a failure that stands for those after it too. The zero fold is empty.
type fold struct{ line *wire.LogLine }

func (f *fold) add(line wire.LogLine) {
	if f.line != nil {
		f.line.Repeats++
	} else {
		f.line = new(line)
	}
}

func (f *fold) flush(owner sandbox.Owner, to func(sandbox.Owner, wire.LogLine)) {
	if f.line != nil {
		to(owner, *f.line)
		f.line = nil
	}
}

// folder passes a new failure on at once, and sums up its repeats.
type folder struct {
	// tell is for the tenant's log, and warn for the node's. Neither waits.
	tell, warn func(sandbox.Owner, wire.LogLine)

	mu    sync.Mutex
	runs  map[likeness]*run
	kinds map[actionOf]int
}

func (f *folder) add(owner sandbox.Owner, line wire.LogLine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	like := likeness{actionOf{owner, line.Action}, line.Cause, line.Version, line.Hook, line.Text, line.Line}
	if f.runs[like] == nil && f.kinds[like.actionOf] >= maxKinds {
		like.text = ""
	}
	if f.runs[like] == nil && f.kinds[like.actionOf] >= 2*maxKinds {
		like = likeness{actionOf: like.actionOf, cause: like.cause}
	}
	r := f.runs[like]
	if r == nil {
		f.tell(owner, line)
		f.warn(owner, line)
		f.begin(like)
		return
	}
	r.seen++
	r.unwarned.add(line)
	if r.singles > 0 {
		r.singles--
		f.tell(owner, line)
	} else {
		r.untold.add(line)
	}
}

func (f *folder) begin(like likeness) {
	if len(f.runs) < maxRuns {
		f.kinds[like.actionOf]++
		f.runs[like] = &run{singles: toldSingly - 1, seen: 1, timer: time.AfterFunc(foldFor, func() { f.endPeriod(like) })}
	}
}

func (f *folder) endPeriod(like likeness) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.runs[like]
	if r.unwarned.line == nil {
		delete(f.runs, like)
		if f.kinds[like.actionOf]--; f.kinds[like.actionOf] == 0 {
			delete(f.kinds, like.actionOf)
		}
		return
	}
	f.flush(like.Owner, r)
	// A flood goes on as one line a period.
	if r.singles = toldSingly; r.seen > toldSingly {
		r.singles = 0
	}
	r.seen = 0
	r.timer.Reset(foldFor)
}

func (f *folder) flush(owner sandbox.Owner, r *run) {
	r.untold.flush(owner, f.tell)
	r.unwarned.flush(owner, f.warn)
}

// close passes on every count.
func (f *folder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for like, r := range f.runs {
		r.timer.Stop()
		f.flush(like.Owner, r)
	}
}
