package tally

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// entrySize is about what an owner costs with nothing counted.
	entrySize = 256
	// maxSeries bounds an owner's series. A busy tenant's holds some hours.
	maxSeries = 64 << 10
)

// Pile is counts that wait to be passed on, merged by owner. Owners leave in the order in which
// they came, so a busy one takes no more turns than a quiet one. Past half its room it keeps no
// more descriptions of blocks, and when it is full, nothing more. It is safe for concurrent use.
type Pile struct {
	room int
	// Filled has a token after each Add.
	Filled chan struct{}

	mu      sync.Mutex
	entries *simplelru.LRU[Owner, *entry]
	size    int
}

type entry struct {
	wire.TenantTally
	size int
	// compacted is the length of the series when it was last made compact.
	compacted int
}

// NewPile returns one that holds about room bytes.
func NewPile(room int) *Pile {
	p := &Pile{room: room, Filled: make(chan struct{}, 1)}
	p.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ Owner, e *entry) { p.size -= e.size }) // fails only for a size below one
	return p
}

// Add merges a tally into the pile, unless that is full. Its series must be undamaged.
func (p *Pile) Add(t wire.TenantTally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.size >= p.room {
		return
	}
	owner := Owner{t.Tenant, t.Life}
	e, known := p.entries.Peek(owner)
	if !known {
		e = &entry{TenantTally: wire.TenantTally{Tenant: t.Tenant, Life: t.Life}}
		p.entries.Add(owner, e)
	}
	if e.Series = append(e.Series, t.Series...); len(e.Series) > 2*e.compacted+128 {
		e.compact()
	}
	if len(t.Blocks) > 0 && p.size < p.room/2 {
		e.Blocks = Latest(e.Blocks, t.Blocks)
	}
	size := entrySize + cap(e.Series) + sizeOfBlocks(e.Blocks)
	p.size, e.size = p.size+size-e.size, size
	select {
	case p.Filled <- struct{}{}:
	default:
	}
}

// compact merges the steps, and drops the oldest of a series that is too long even so.
func (e *entry) compact() {
	series := Series(e.Series).Compact(Fine)
	if excess := len(series) - maxSeries; excess > 0 {
		var dropped, kept Series
		for step := range series.Steps(Fine) {
			if len(dropped) < excess {
				dropped = dropped.Append(step)
			} else {
				kept = kept.Append(step)
			}
		}
		series = kept
	}
	e.Series, e.compacted = series, len(series)
}

// Len counts the owners.
func (p *Pile) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entries.Len()
}

// Owners lists them.
func (p *Pile) Owners() []Owner {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entries.Keys()
}

// Crowded reports whether the pile is nearly full.
func (p *Pile) Crowded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size > p.room/8*7
}

// Take removes those who have waited longest, until it has about so many bytes.
func (p *Pile) Take(bytes int) (taken []wire.TenantTally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for bytes > 0 && p.entries.Len() > 0 {
		_, e, _ := p.entries.RemoveOldest()
		taken, bytes = append(taken, e.TenantTally), bytes-e.size
	}
	return taken
}

// TakeThese removes some owners out of turn.
func (p *Pile) TakeThese(owners ...Owner) (taken []wire.TenantTally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, owner := range owners {
		if e, known := p.entries.Peek(owner); known {
			taken = append(taken, e.TenantTally)
			p.entries.Remove(owner)
		}
	}
	return taken
}
