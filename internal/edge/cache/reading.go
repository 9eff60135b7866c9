package cache

import (
	"cmp"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// maxChunkTries is how often in a row a reading fetches a chunk for the depot.
const maxChunkTries = 2

// reading sends a body that is growing, in chunks, or found to be damaged. What the depot
// lacks comes from the origin: from the request's own fetch if that is still running, else
// as a chunk that is stored again, or else as the rest of the body, for this client alone.
type reading struct {
	x     *Exchange
	item  *depot.Item
	entry *entry
	// length may be unknown, and span then ends at spec.Open until the body has.
	length int64
	span   spec.Span
	// at is the offset of the next byte to send.
	at int64

	body *body
	// digest, unless nil, has had all that was sent.
	digest *digester
	tries  int
	// garbled says that the origin has answered a range wrongly.
	garbled bool
}

// digester is the client of a body with no strong validator. Another response can finish
// such a body only if it has begun with the same bytes.
type digester struct {
	message.Responder
	sum *xxhash.Digest
}

func (d *digester) Write(piece []byte) error {
	_, _ = d.sum.Write(piece)
	return d.Responder.Write(piece)
}

func (x *Exchange) replyInParts(item *depot.Item, e *entry, status int, span spec.Span, length int64) (done bool, failure *message.Failure) {
	r := reading{x: x, item: item, entry: e, length: length, span: span, at: span.First}
	defer r.use()()
	if x.fetch == nil || x.Status.Result != Miss { // else its own fetch brings the body
		switch ready, failure := r.prepare(); {
		case failure != nil:
			return true, failure
		case ready:
		case e.joinable() && e.split || status == 206 && !e.sealed:
			x.Status = Status{Result: Miss, forwarded: "partial"}
			return true, x.pass()
		default:
			x.Store.drop(x.key, e)
			return false, nil
		}
	}
	x.compose(e, status, span, length)
	if err := x.sendHead(); err != nil || x.response.Supplied {
		return true, x.end(err)
	}
	return true, r.run()
}

// use counts the reading among those who want the body, and returns what ends that.
func (r *reading) use() func() {
	b := r.x.Store.useBody(r.entry.body)
	b.readers.Add(1)
	r.body = b
	return func() {
		b.readers.Add(-1)
		r.x.Store.releaseBody(r.entry.body, b)
	}
}

// prepare reports whether the body can begin. A head is sent only then.
func (r *reading) prepare() (ready bool, failure *message.Failure) {
	x, size := r.x, r.x.Store.chunk
	if r.entry.sealed && !r.entry.joinable() {
		for index := r.at / size; index*size < r.span.End; index++ {
			if r.chunk(index) == nil {
				return false, nil
			}
		}
	}
	item, err := r.awaitChunk()
	if err != nil {
		return false, clientGone(err)
	}
	if item != nil && item.Check(r.at%size) == nil {
		return true, nil
	}
	if !r.mayStore() {
		return false, nil
	}
	if x.Status.Result == Hit {
		x.Status = Status{Result: Miss, forwarded: "partial"}
	}
	o, failure := r.fetchChunk()
	if failure != nil {
		return false, failure
	}
	if x.Status.stored = x.Status.Result == Miss && o.kind == stored; o.kind == failed {
		return false, o.failure
	}
	return o.kind == stored || o.kind == moved || o.kind == passing && x.fetch != nil, nil
}

func (r *reading) inItem(index int64) bool { return index == 0 && !r.entry.split }

func (r *reading) chunk(index int64) *depot.Item {
	if r.inItem(index) {
		return r.item
	}
	return r.x.Store.partition.Get(chunkKey(r.entry.body, index))
}

// ownChunk returns a chunk if it is the last that the request's own fetch has begun.
func (r *reading) ownChunk(index int64) *depot.Item {
	if f := r.x.fetch; f != nil && f.outcome.kind == stored {
		if latest := f.latest.Load(); latest != nil && latest.index == index {
			return latest.item
		}
	}
	return nil
}

// awaitChunk returns the chunk that holds the next byte, or nil if nobody is fetching it.
func (r *reading) awaitChunk() (*depot.Item, error) {
	x, index := r.x, r.at/r.x.Store.chunk
	if item := cmp.Or(r.chunk(index), r.ownChunk(index)); item != nil {
		return item, nil
	}
	if x.response.Status != 0 {
		if err := x.client.Flush(); err != nil {
			return nil, err
		}
	}
	item, err := x.Store.partition.Await(x.watch().present, chunkKey(r.entry.body, index))
	if err != nil {
		return nil, err
	}
	return cmp.Or(item, r.ownChunk(index)), nil
}

// mayStore reports whether the chunk that holds the next byte can be fetched for the depot.
func (r *reading) mayStore() bool {
	size := r.x.Store.chunk
	chunks := min((r.span.End+size-1)/size*size, r.length) - r.span.First/size*size
	return r.entry.joinable() && !r.inItem(r.at/size) && !r.garbled && r.tries < maxChunkTries && r.x.Store.fits(chunks)
}

func (r *reading) client() message.Responder {
	if r.digest != nil {
		return r.digest
	}
	return r.x.client
}

// run sends the body from r.at, and ends the response.
func (r *reading) run() *message.Failure {
	if r.body == nil {
		defer r.use()()
	}
	if !r.entry.joinable() && r.at == r.span.First {
		r.digest = &digester{Responder: r.x.client, sum: xxhash.New()}
	}
	for r.at < r.span.End {
		if err := r.sendChunk(); err == nil {
			r.tries = 0
		} else if !errors.Is(err, depot.ErrLost) {
			return clientGone(err)
		} else if failure := r.recover(); failure != nil {
			return failure
		}
	}
	return r.x.end(nil)
}

// sendChunk sends what is wanted of the chunk that holds the next byte.
func (r *reading) sendChunk() error {
	item, err := r.awaitChunk()
	if item == nil {
		if err == nil {
			err = depot.ErrLost
		}
		return err
	}
	size := r.x.Store.chunk
	end := (r.at/size + 1) * size
	n := min(end, r.span.End) - r.at
	if r.span.End == spec.Open {
		n = -1
	}
	sent, err := item.Send(r.x.watch().present, r.client(), r.at%size, n)
	if r.at += sent; err == nil && n < 0 && r.at < end {
		r.span.End = r.at
	}
	return err
}
