package depot

import (
	"bytes"
	"time"
)

// Commit makes the item whole and ends the lease. A body that is not of the declared length
// is aborted. After any other error, readers still get all of it, but it is not kept.
func (f *Fill) Commit() (err error) {
	if f.ended || f.item == nil || f.item.body.declared >= 0 && f.item.body.declared != f.size {
		return f.fail(ErrAborted)
	}
	p, b, file := f.partition, f.item.body, f.file
	if file != nil {
		if err = file.seal(&f.header); err == nil && f.stillValid() {
			p.remove(f.id) // a rename over a file would make ext4 write this one out at once
			err = file.rename(p.path(f.id))
		}
		if err != nil && f.leaveDisk(f.size) {
			file, err = nil, nil
		}
	}
	kept := f.bytes
	if len(kept) < cap(kept)*3/4 {
		kept = bytes.Clone(kept)
	}
	b.change(func() {
		b.bytes, b.small = kept, kept != nil && len(kept) <= smallBody
		b.whole.Store(true)
	})
	if err == nil && !f.publish(f.item, file != nil && file.renamed) {
		if err = ErrAborted; file != nil && file.renamed {
			p.disown(f.id, b.serial)
		}
	}
	f.end()
	return err
}

// publish makes a whole item the key's, unless the fill is no longer valid. changed says
// that the disk has.
func (f *Fill) publish(it *Item, changed bool) bool {
	p, d := f.partition, f.partition.depot
	d.mu.Lock()
	defer d.mu.Unlock()
	if changed {
		f.announce()
		now := time.Now().UnixMilli()
		d.Board.Clock.Store(now)
		f.shared.Use(f.id, now)
	}
	if f.giveLease(); !f.valid() {
		return false
	}
	p.keep(it, f.generation)
	f.withdraw()
	return true
}

// Abort ends the lease, and drops an item that was begun. It does nothing to a fill that has ended.
func (f *Fill) Abort() { _ = f.fail(ErrAborted) }

func (f *Fill) fail(why error) error {
	if f.ended {
		return why
	}
	if f.item != nil {
		b := f.item.body
		b.change(func() { b.lost = ErrAborted })
	}
	f.end()
	return why
}

// end gives back all that the fill holds.
func (f *Fill) end() {
	d := f.partition.depot
	f.ended = true
	d.mu.Lock()
	if f.lease.Progress().Begun {
		f.announce()
	}
	f.giveLease()
	f.withdraw()
	d.mu.Unlock()
	if f.leaveMemory(); f.file != nil {
		f.file.discard()
		f.partition.tend()
	}
	if f.item != nil {
		f.item.body.unpin()
	}
}

// Revise stores new meta on the body of old, and ends the lease. It fails unless that body
// is whole, and still the key's.
func (f *Fill) Revise(old *Item, meta []byte) (*Item, error) {
	p := f.partition
	if f.item != nil || !f.stillValid() || len(meta) > MaxMeta {
		return nil, f.fail(ErrAborted)
	}
	present := p.Get([]byte(f.key))
	if present == nil || present.body.serial != old.body.serial || !present.body.whole.Load() {
		return nil, f.fail(ErrAborted)
	}
	b := present.body
	if b.size <= smallBody {
		return f.rewrite(present, meta)
	}
	defer f.end()
	text := f.describe(meta, b.serial, 0)
	changed := false
	// If the disk will not take the meta, it is this worker's alone.
	if s, _ := b.view(); s.onDisk {
		if f.file, _ = p.newDraft(f.id, &f.header, text, 0); f.file != nil {
			defer p.giveDescriptor(f.file.fd)
			if path := p.path(f.id) + metaSuffix; f.stillValid() {
				_, _ = p.unlink(path) // there may be none
				changed = f.file.rename(path) == nil
			}
		}
	}
	it := &Item{key: f.key, meta: bytes.Clone(meta), stamp: f.header.stamp, body: b}
	if !f.publish(it, changed) {
		return nil, ErrAborted
	}
	return it, nil
}

// rewrite stores a small body again.
func (f *Fill) rewrite(old *Item, meta []byte) (*Item, error) {
	var data []byte
	old.body.pin()
	ok := old.body.scan(old.body.size, func(piece []byte, _ int64) { data = append(data, piece...) })
	if old.body.unpin(); !ok {
		return nil, f.fail(old.lose())
	}
	it, err := f.Begin(meta, int64(len(data)))
	if err == nil {
		err = f.Write(data)
	}
	if err == nil {
		err = f.Commit()
	}
	if err != nil {
		return nil, err
	}
	return it, nil
}
