package cache

import (
	"errors"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// filling is a fetch's way of putting a body into the depot, chunk by chunk. It holds the
// lease on the next chunk before it finishes one, so that readers who catch up wait for it.
type filling struct {
	// entry is nil where nothing is stored.
	entry *entry
	body  atomic.Pointer[body]
	// at is the offset of the next byte, and end that at which the response is to end.
	at  atomic.Int64
	end int64
	// from is the first chunk that is wanted.
	from int64
	// fill is nil while a chunk is passed over.
	fill     *depot.Fill
	reserved map[int64]*depot.Fill
	// latest is the last chunk that was begun. If it is given up, only this still leads to it.
	latest atomic.Pointer[chunk]
	// spare counts the chunks in a row that were begun for nobody.
	spare int
	// filled says that all went well.
	filled bool
}

type chunk struct {
	index int64
	item  *depot.Item
}

func (f *fetch) expect(e *entry, span spec.Span) {
	f.entry, f.end = e, span.End
	f.at.Store(span.First)
	f.body.Store(f.store.useBody(e.body))
}

// reserve takes the lease on a chunk, unless that is not wanted or another has seen to it.
func (f *fetch) reserve(index int64) {
	key := chunkKey(f.entry.body, index)
	if index < f.from || f.reserved[index] != nil || f.store.partition.Get(key) != nil {
		return
	}
	if f.reserved == nil {
		f.reserved = map[int64]*depot.Fill{}
	}
	if lease := f.store.partition.Claim(key); lease != nil {
		f.reserved[index] = lease
	}
}

// open begins the chunk that starts at the next byte, if one does and it is reserved.
func (f *fetch) open() error {
	size, at := f.store.chunk, f.at.Load()
	if f.fill != nil || at%size != 0 {
		return nil
	}
	index, length := at/size, int64(message.UnknownLength)
	if f.entry.length >= 0 {
		length = min(size, f.entry.length-at)
	}
	f.fill = f.reserved[index]
	delete(f.reserved, index)
	switch {
	case f.fill == nil && f.part != nil && index > f.from:
		return f.enough()
	case f.fill == nil && f.entry.joinable():
		return nil
	case f.fill == nil:
		return f.giveUp(depot.ErrLost)
	}
	item, err := f.fill.Begin(nil, length)
	if err != nil {
		return f.giveUp(err)
	}
	f.latest.Store(&chunk{index, item})
	return nil
}

// enough ends a fetch that has stored all that is worth storing.
func (f *fetch) enough() error {
	f.filled = f.entry.joinable()
	return errEnough
}

// giveUp stores no more. The rest of the body goes to the request that began the fetch,
// once that has had what was stored.
func (f *fetch) giveUp(why error) error {
	f.abortFills()
	if errors.Is(why, depot.ErrNoRoom) && f.entry.length == message.UnknownLength {
		f.store.notePass(f.topic, endless, longPass)
	}
	return f.borrow()
}

func (f *fetch) abortFills() {
	if f.fill != nil {
		f.fill.Abort()
	}
	for _, lease := range f.reserved {
		lease.Abort()
	}
	f.fill, f.reserved = nil, nil
}

// Write implements message.Responder.
func (f *fetch) Write(piece []byte) error {
	if f.end > 0 && f.at.Load()+int64(len(piece)) > f.end {
		return errMismatch
	}
	for len(piece) > 0 && f.loan == nil && f.entry != nil {
		taken, err := f.keep(piece)
		if err != nil {
			return err
		}
		piece = piece[taken:]
	}
	if f.loan == nil {
		return nil
	}
	return f.loan.write(piece, f.at.Add(int64(len(piece)))-int64(len(piece)))
}

// keep takes as much of a piece as belongs in the current chunk.
func (f *fetch) keep(piece []byte) (taken int64, err error) {
	size, at := f.store.chunk, f.at.Load()
	taken = min(int64(len(piece)), size-at%size)
	next := at + taken
	// Half of the share is the most that finding out a body's length may cost.
	if f.end == spec.Open && next > f.store.partition.Limit()/2 {
		return 0, f.giveUp(depot.ErrNoRoom)
	}
	turning := next%size == 0 && next < f.end
	if turning {
		f.reserve(next / size)
	}
	if f.fill != nil {
		if err := f.fill.Write(piece[:taken]); err != nil {
			return 0, f.giveUp(err)
		}
	}
	if f.at.Store(next); !turning {
		return taken, nil
	}
	if err := f.commit(); err != nil {
		return taken, f.giveUp(err)
	}
	if f.spare++; !closed(f.left) || f.wanted() {
		f.spare = 0
	} else if f.spare > orphanChunks {
		return taken, f.enough()
	}
	return taken, f.open()
}

func (f *fetch) commit() error {
	fill := f.fill
	if f.fill = nil; fill == nil {
		return nil
	}
	return fill.Commit()
}

// Flush implements message.Responder.
func (f *fetch) Flush() error {
	if f.loan == nil {
		return nil
	}
	return f.loan.flush()
}

// End implements message.Responder.
func (f *fetch) End(trailer message.Header) error {
	at := f.at.Load()
	if f.end != spec.Open && at < f.end {
		return errMismatch
	}
	if f.loan == nil && f.entry != nil {
		if err := f.commit(); err == nil {
			f.filled = true
			f.seal(at)
		} else if f.giveUp(err) != nil {
			return nil // the connection is still good
		}
	}
	if f.loan == nil {
		return nil
	}
	return f.loan.end(at, trailer)
}

// Abort implements message.Responder. A trip reports its failure instead.
func (*fetch) Abort() {}

// seal records the length of a body in several chunks that could not be fetched apart, and
// that they were all stored.
func (f *fetch) seal(length int64) {
	e := f.entry
	if e.joinable() || length < f.store.chunk || !e.split && e.length >= 0 {
		return
	}
	lease := f.store.partition.Claim(f.key)
	if lease == nil {
		return
	}
	defer lease.Abort()
	if item, current := f.store.get(f.key); current != nil && current.body == e.body {
		r := current.record
		r.length, r.sealed = length, true
		_, _ = lease.Revise(item, r.encode()) // it serves without
	}
}

// endFilling drops what is of no use without the rest. cut says that the origin broke off.
func (f *fetch) endFilling(cut bool) {
	e := f.entry
	if e == nil {
		return
	}
	cut = cut && f.part == nil && !f.filled
	if cut {
		f.body.Load().cut.Store(f.failure)
	}
	if f.abortFills(); cut || !f.filled && !e.joinable() {
		f.store.drop(f.key, e)
		for index := int64(0); index*f.store.chunk < f.at.Load() && (e.split || f.at.Load() >= f.store.chunk); index++ {
			f.store.partition.Delete(chunkKey(e.body, index))
		}
	}
	event := board.CacheFailedFills
	if f.filled {
		event = board.CacheFills
	}
	f.store.counters.Events[event].Add(1)
	f.store.releaseBody(e.body, f.body.Swap(nil))
	f.entry, f.end = nil, 0
	f.at.Store(0)
}
