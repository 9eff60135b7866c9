package tally

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Owner is one life of a tenant. A tenant that is deleted and created again is another.
type Owner struct {
	Tenant string `json:"tenant"`
	Life   uint64 `json:"life,omitempty"`
}

// Book is a worker's list of the sheets that have counts on them. It holds on to each until it
// is collected, so none is lost with a tenant that has been replaced or evicted.
type Book struct {
	first atomic.Pointer[Sheet]
	// Marked has a token once the list has ceased to be empty.
	Marked chan struct{}
}

// NewBook returns an empty book.
func NewBook() *Book { return &Book{Marked: make(chan struct{}, 1)} }

// Sheet is where one load of a tenant counts its requests, with no lock and no allocation.
// Blocks and origins' failures take a lock that is the sheet's own.
type Sheet struct {
	book  *Book
	owner Owner
	// listed says that the sheet is in the book's list, before next.
	listed atomic.Bool
	next   *Sheet

	counts  [counters]atomic.Uint64
	latency [buckets]atomic.Uint32

	mu      sync.Mutex
	rules   map[string]uint64
	blocks  []wire.BlockedRequest
	origins map[Origin]*OriginNews
}

// Sheet returns a new sheet.
func (b *Book) Sheet(owner Owner) *Sheet { return &Sheet{book: b, owner: owner} }

// Add adds to a counter of the request that End is about to end.
func (s *Sheet) Add(counter Counter, count int64) {
	if count > 0 {
		s.counts[counter].Add(uint64(count))
	}
}

// End counts a request, in one of the first five counters.
func (s *Sheet) End(outcome Counter, latency time.Duration) {
	s.latency[bucketOf(latency)].Add(1)
	s.counts[outcome].Add(1)
	s.list()
}

// list follows each change. Collect clears the flag before it reads, so no change is left behind.
func (s *Sheet) list() {
	if s.listed.Load() || s.listed.Swap(true) {
		return
	}
	for {
		first := s.book.first.Load()
		if s.next = first; !s.book.first.CompareAndSwap(first, s) {
			continue
		}
		if first == nil {
			select {
			case s.book.Marked <- struct{}{}:
			default:
			}
		}
		return
	}
}

// blocksPerSheet is how many blocks are described between two collections.
const blocksPerSheet = 8

// Block counts a rule's part in the request that End is about to end. It calls describe only
// while the sheet has room for another description.
func (s *Sheet) Block(verdict Counter, rule string, describe func() wire.BlockedRequest) {
	s.Add(verdict, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rules == nil {
		s.rules = map[string]uint64{}
	}
	if s.rules[rule]++; len(s.blocks) < blocksPerSheet {
		s.blocks = append(s.blocks, Tame(describe()))
	}
}

// Collect empties the sheets into a pile, as the fine step of a time. It is for one goroutine.
func (b *Book) Collect(at time.Time, into *Pile, origins *OriginLog) {
	var sheets []*Sheet
	for s := b.first.Swap(nil); s != nil; s = s.next {
		sheets = append(sheets, s)
	}
	step := new(Step)
	// The busiest were listed first, so what a full pile drops is the least.
	for _, s := range slices.Backward(sheets) {
		s.next = nil
		s.listed.Store(false)
		*step = Step{At: StepAt(at, Fine)}
		for i := range s.counts {
			if s.counts[i].Load() > 0 {
				step.Counts[i] = s.counts[i].Swap(0)
			}
		}
		for i := range s.latency {
			if s.latency[i].Load() > 0 {
				step.Counts[counters+i] = uint64(s.latency[i].Swap(0))
			}
		}
		s.mu.Lock()
		rules, blocks, news := s.rules, s.blocks, s.origins
		s.rules, s.blocks, s.origins = nil, nil, nil
		s.mu.Unlock()
		for rule, count := range rules {
			step.addRule(rule, count)
		}
		into.Add(wire.TenantTally{Tenant: s.owner.Tenant, Life: s.owner.Life, Series: Series(nil).Append(step), Blocks: blocks})
		for _, each := range news {
			origins.Add(each.worded())
		}
	}
}
