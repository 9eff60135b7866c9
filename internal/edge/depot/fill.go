package depot

import (
	"bytes"
	"math/rand/v2"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// maxLeases is how many of the board's leases a tenant may hold in one process. Its further
// fills exclude only others in that process.
const maxLeases = 512

// unleased marks the token of a fill that has no lease on the board.
const unleased = 1 << 31

// Fill is the lease on a key. One goroutine at a time uses it.
type Fill struct {
	partition *Partition
	key       string
	place
	// decided is closed once it has begun or ended.
	decided chan struct{}

	// Changes to these need the depot's lock. With no lease on the board, the fill is valid
	// while the key has this generation.
	lease      board.Lease
	generation uint32
	item       *Item

	header header
	// file is nil unless the body is going to the disk.
	file *draft
	// bytes is all of the body if it is going to memory, and its capacity is reserved.
	bytes []byte
	size  int64
	ended bool
}

// Claim takes the node's lease on key, or returns nil if another holds it. The holder must
// end with Commit, Revise or Abort. An item may have come since the caller's last Get, so Get again.
func (p *Partition) Claim(key []byte) *Fill {
	d := p.depot
	d.mu.RLock()
	rival := p.fills[string(key)]
	taken := rival != nil && rival.valid()
	d.mu.RUnlock()
	if taken {
		return nil
	}
	f := &Fill{partition: p, key: string(key), place: p.place(key), decided: make(chan struct{})}
	if f.shared != nil {
		if p.leases.Load() < maxLeases {
			f.lease, taken = p.claim(f.id)
		} else if lease := d.Board.Lease(f.id); lease.Exists() {
			taken = !p.reap(f.id, lease)
		}
		if taken {
			return nil
		}
	}
	f.generation, f.header.token = f.shared.Generation(), rand.Uint32()|unleased
	d.mu.Lock()
	defer d.mu.Unlock()
	if rival = p.fills[f.key]; rival != nil {
		if rival.valid() {
			d.release(f.lease)
			return nil
		}
		rival.withdraw()
	}
	if p.fills == nil {
		p.fills = map[string]*Fill{}
	}
	if p.fills[f.key] = f; f.lease.Exists() {
		p.leases.Add(1)
		f.header.token = f.lease.Token()
	}
	return f
}

// valid reports whether what the fill makes may be kept. It needs the depot's lock.
func (f *Fill) valid() bool {
	if f.partition.fills[f.key] != f {
		return false
	}
	if !f.lease.Exists() {
		return f.generation == f.shared.Generation()
	}
	progress := f.lease.Progress()
	return progress.Held && !progress.Void
}

func (f *Fill) stillValid() bool {
	f.partition.depot.mu.RLock()
	defer f.partition.depot.mu.RUnlock()
	return !f.ended && f.valid()
}

// announce tells other workers that the key's item has changed. It needs the depot's lock.
func (f *Fill) announce() {
	if now := f.shared.Move(); f.lease.Exists() || now == f.generation+1 {
		f.generation = now
	}
}

// withdraw frees the key in this process. It needs the depot's lock.
func (f *Fill) withdraw() {
	p := f.partition
	if p.fills[f.key] != f {
		return
	}
	if delete(p.fills, f.key); len(p.fills) == 0 {
		p.fills = nil
	}
	if f.item == nil {
		close(f.decided)
	}
}

// giveLease gives up the board's lease, if the fill has one. It needs the depot's lock.
func (f *Fill) giveLease() {
	if !f.lease.Exists() {
		return
	}
	f.generation = f.shared.Generation() // first, since a Delete voids and then moves it
	if !f.partition.depot.release(f.lease) {
		f.withdraw()
	}
	f.lease = board.Lease{}
	f.partition.leases.Add(-1)
}

// describe completes the header, and returns it with the key and the meta.
func (f *Fill) describe(meta []byte, serial uint64, length int64) []byte {
	h := &f.header
	h.keySize, h.metaSize, h.textSum = len(f.key), len(meta), checksum(checksum(0, []byte(f.key)), meta)
	h.serial, h.stamp, h.made, h.size = serial, rand.Uint64(), time.Now().Unix(), length
	return append(append(h.append(make([]byte, 0, h.start())), f.key...), meta...)
}

// Begin replaces the key's item with one that grows. It copies meta. A length of -1 is unknown.
// After an error the fill is aborted.
func (f *Fill) Begin(meta []byte, length int64) (*Item, error) {
	p, d := f.partition, f.partition.depot
	if f.item != nil || !f.stillValid() {
		return nil, f.fail(ErrAborted)
	}
	if len(f.key) > MaxKey || len(meta) > MaxMeta || length > p.Limit() {
		return nil, f.fail(ErrNoRoom)
	}
	file, err := p.newDraft(f.id, &f.header, f.describe(meta, rand.Uint64(), length), length)
	it := p.newItem(f.key, f.place, &f.header, bytes.Clone(meta))
	if f.file = file; file != nil {
		it.body.fd, it.body.onDisk = file.fd, true
	}
	it.body.users = 1
	inMemory := f.makeRoom(max(length, 0))
	if file == nil && !inMemory {
		return nil, f.fail(err)
	}
	replaced := file == nil && f.shared != nil && p.remove(f.id)

	d.mu.Lock()
	old, valid := p.items[f.key], f.valid()
	if f.item = it; p.fills[f.key] == f {
		close(f.decided)
	}
	if valid {
		// Where each worker must keep its own copy, a first one leaves the others' alone.
		if p.drop(old); file != nil {
			f.lease.Begin()
			f.announce()
		} else {
			if old != nil || replaced {
				f.announce()
			}
			f.giveLease()
		}
	}
	if d.mu.Unlock(); !valid {
		return nil, f.fail(ErrAborted)
	}
	return it, nil
}

// makeRoom reports whether a body of this size is to be in memory, and gives bytes room for it.
func (f *Fill) makeRoom(size int64) bool {
	p, most := f.partition, int64(smallBody)
	if f.file == nil {
		if most = p.memoryRoom(); f.shared != nil {
			most = min(most, maxHomeless)
		}
	}
	had := int64(cap(f.bytes))
	if f.bytes != nil && size <= had {
		return true
	}
	room := max(size, min(2*had, most))
	if size > most || !p.reserve(room-had) {
		return false
	}
	f.bytes = append(make([]byte, 0, room), f.bytes...)
	return true
}

func (f *Fill) leaveMemory() {
	f.partition.unreserve(int64(cap(f.bytes)))
	f.bytes = nil
}

// leaveDisk goes on in memory with a body that will be of this size, if it can.
func (f *Fill) leaveDisk(size int64) bool {
	p, b, file := f.partition, f.item.body, f.file
	f.file = nil
	defer file.discard()
	had, readBack := f.bytes != nil, func(piece []byte, _ int64) { f.bytes = append(f.bytes, piece...) }
	if !f.makeRoom(max(size, b.declared)) || !had && !b.scan(f.size, readBack) {
		f.leaveMemory()
		return false
	}
	b.change(func() { b.bytes, b.onDisk = f.bytes, false })
	if f.stillValid() {
		p.remove(f.id)
	}
	p.depot.mu.Lock()
	defer p.depot.mu.Unlock()
	f.announce()
	f.giveLease()
	return true
}

// Write adds to the body. It never waits for readers. After an error the fill is aborted,
// and none of data was added: readers get what came before, and then ErrLost.
func (f *Fill) Write(data []byte) error {
	if f.ended || f.item == nil {
		return f.fail(ErrAborted)
	}
	b, grown := f.item.body, extent{size: f.size + int64(len(data))}
	if b.declared >= 0 && grown.size > b.declared {
		return f.fail(ErrAborted)
	}
	if f.file != nil {
		if err := f.file.write(data); err == nil {
			grown = f.file.extent
		} else if !f.leaveDisk(grown.size) {
			return f.fail(err)
		}
	}
	switch {
	case f.bytes == nil:
	case f.makeRoom(grown.size):
		f.bytes = append(f.bytes, data...)
	case f.file == nil:
		return f.fail(ErrNoRoom)
	default:
		f.leaveMemory()
	}
	f.size = grown.size
	b.change(func() { b.extent, b.bytes = grown, f.bytes })
	f.lease.Advance(grown.size, grown.sum)
	return nil
}
