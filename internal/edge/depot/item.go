package depot

import (
	"container/list"
	"context"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// maxVerified is the largest body of which Check reads all.
const maxVerified = 32 << 20

// Item is one version of what is stored under a key. Many goroutines may use it.
type Item struct {
	// Decoded is the user's, for what it makes of Meta. It lasts while the item is in this worker's memory.
	Decoded atomic.Value

	key   string
	meta  []byte
	stamp uint64
	body  *body
	// used says that it has been since it joined its partition's queue.
	used atomic.Bool

	// The depot's lock guards the rest, which is for an item in the memory tier.
	generation uint32
	element    *list.Element
	charged    int64
}

// Meta returns what Begin or Revise was given. It never changes, and must not be written to.
func (it *Item) Meta() []byte { return it.meta }

// Length returns the body's length and whether all of it is stored. While the item
// grows, that is the length given to Begin, which may be -1.
func (it *Item) Length() (n int64, whole bool) {
	b := it.body
	if !b.whole.Load() {
		if _, whole := b.latest(); !whole {
			return b.declared, false
		}
	}
	return b.size, true
}

// Wait returns once the item is whole, or else with an ErrLost or the context's error.
func (it *Item) Wait(ctx context.Context) error {
	for {
		s, whole := it.body.latest()
		if whole || s.lost != nil {
			return s.lost
		}
		if err := it.body.await(ctx, s.size); err != nil {
			return err
		}
	}
}

// Check reports, with an ErrLost, that a Send from offset would fail at once. From the start
// of a body of up to 32 MiB, it finds damage anywhere. It does not wait for a fill.
func (it *Item) Check(offset int64) error { return it.check(offset, maxVerified) }

// Verify returns an ErrLost unless the item is whole, and all of it can be sent. It reads
// the body once, and again only if its file has changed.
func (it *Item) Verify() error {
	if _, whole := it.Length(); !whole {
		return ErrLost
	}
	return it.check(0, it.body.size)
}

// check reads all of a body that is no larger than most.
func (it *Item) check(offset, most int64) error {
	b := it.body
	if b.whole.Load() && b.small {
		return nil
	}
	if c := b.borrowCopy(); c != nil {
		c.release()
		return nil
	}
	s, whole := b.latest()
	if s.lost != nil || s.bytes != nil || offset >= s.size {
		return s.lost
	}
	b.pin()
	defer b.unpin()
	if whole && offset == 0 && s.size <= most {
		if !b.verify() {
			return it.lose()
		}
		return nil
	}
	var into loan
	defer into.end()
	if len(b.read(&into, offset, 1)) == 0 {
		return it.lose()
	}
	return nil
}

// verify reads all of a pinned body, unless its file has not changed since that was last done.
func (b *body) verify() bool {
	b.verifying.Lock()
	defer b.verifying.Unlock()
	var file unix.Stat_t
	found := false
	b.withFile(func(fd int) { found = unix.Fstat(fd, &file) == nil })
	if !found || !b.sound() || b.verified != file.Ctim && !b.scan(b.size, func([]byte, int64) {}) {
		b.change(func() { b.lost = ErrDamaged })
		return false
	}
	b.verified = file.Ctim
	return true
}

// lose drops an item that could not be read, for every worker, and returns why.
func (it *Item) lose() error {
	b, p := it.body, it.body.partition
	var why error
	b.change(func() {
		if b.lost == nil {
			b.lost = ErrDamaged
		}
		why = b.lost
	})
	if b.shared != nil {
		if lease := p.depot.Board.Lease(b.id); !b.whole.Load() && lease.Token() == b.token {
			p.void(b.id, lease)
			b.shared.Move()
		}
		p.disown(b.id, b.serial)
	}
	p.depot.mu.Lock()
	defer p.depot.mu.Unlock()
	if kept := p.items[it.key]; kept != nil && kept.body == b {
		p.drop(kept)
	}
	if f := p.fills[it.key]; f != nil && f.item == it {
		f.withdraw()
	}
	return why
}
