package depot

import (
	"container/heap"
	"maps"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

const (
	// smallBody is the largest that is read into memory with its item.
	smallBody = 64 << 10
	// maxHomeless is the largest that is kept in memory when the disk will not take it.
	maxHomeless = 2 << 20
	// itemMemory is an item's own state, and metaFactor allows for what is decoded from its meta.
	itemMemory, metaFactor = 768, 3
	// partitionMemory is the state of a partition that has items in memory.
	partitionMemory = 1 << 10
)

// tier is a process's items in memory. When it is full, the tenant that holds most gives
// way, so none is pushed below an equal part. Its methods need the depot's lock.
type tier struct {
	held    int64
	holders holders
}

// holders is a heap, with the partition that holds most on top.
type holders []*Partition

func (h holders) Len() int           { return len(h) }
func (h holders) Less(i, j int) bool { return h[i].held > h[j].held }

func (h holders) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].rank, h[j].rank = i, j
}

func (h *holders) Push(x any) {
	p, _ := x.(*Partition)
	p.rank, *h = len(*h), append(*h, p)
}

func (h *holders) Pop() any {
	last := len(*h) - 1
	p := (*h)[last]
	p.rank, (*h)[last], *h = -1, nil, (*h)[:last]
	return p
}

// memoryRoom is the most that the tenant may hold in this process.
func (p *Partition) memoryRoom() int64 {
	room := min(p.depot.Memory, p.Limit())
	if limit := p.memoryLimit.Load(); limit > 0 {
		return min(room, limit/8)
	}
	return room
}

// keep makes it the key's item in memory, as of a generation, and charges for what it now holds.
func (p *Partition) keep(it *Item, generation uint32) {
	if old := p.items[it.key]; old != it {
		if old != nil && old.body == it.body {
			p.unlist(old)
		} else {
			p.drop(old)
		}
		if p.items == nil {
			p.items = map[string]*Item{}
			heap.Push(&p.depot.holders, p)
			p.hold(partitionMemory)
		}
		p.items[it.key], it.element = it, p.queue.PushBack(it)
		p.most = max(p.most, len(p.items))
	}
	charge := it.body.footprint() + int64(itemMemory+len(it.key)+metaFactor*len(it.meta))
	p.hold(charge - it.charged)
	it.generation, it.charged = generation, charge

	for p.held > p.memoryRoom() {
		p.evict()
	}
	for d := p.depot; d.held > d.Memory; {
		d.holders[0].evict()
	}
}

func (p *Partition) hold(bytes int64) {
	meter.Hold(int(bytes))
	p.held += bytes
	p.depot.held += bytes
	heap.Fix(&p.depot.holders, p.rank)
}

// evict drops the first item in the queue that has not been used since it joined.
func (p *Partition) evict() {
	const maxSpared = 1024
	for spared := 0; ; spared++ {
		it, _ := p.queue.Front().Value.(*Item)
		if !it.used.Swap(false) || spared == maxSpared {
			p.drop(it)
			return
		}
		p.queue.MoveToBack(it.element)
	}
}

// drop takes it, which may be nil, out of memory.
func (p *Partition) drop(it *Item) {
	if it != nil {
		p.unlist(it)
		it.body.shed()
	}
}

func (p *Partition) unlist(it *Item) {
	delete(p.items, it.key)
	p.queue.Remove(it.element)
	p.hold(-it.charged)
	it.element, it.charged = nil, 0
	switch left := len(p.items); {
	case left == 0:
		p.hold(-partitionMemory)
		heap.Remove(&p.depot.holders, p.rank)
		p.items, p.most = nil, 0
	case left < p.most/4: // a map never shrinks by itself
		p.items, p.most = maps.Collect(maps.All(p.items)), left
	}
}

// reserve reports whether the tenant may have memory for a body outside the tier: one that
// is being filled, or has been evicted and is still being sent. It needs no lock.
func (p *Partition) reserve(size int64) bool {
	ok := p.filling.Load()+size <= p.memoryRoom() && p.depot.filling.take(&p.filling, size)
	if ok {
		meter.Hold(int(size))
	}
	return ok
}

func (p *Partition) unreserve(size int64) {
	p.depot.filling.give(&p.filling, size)
	meter.Free(int(size))
}
