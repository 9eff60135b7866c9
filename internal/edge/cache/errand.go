package cache

import (
	"bytes"
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/purge"
)

// errand is what a fetch is for. It has nothing of its request's that could change.
type errand struct {
	store  *Store
	policy *Policy
	origin Origin
	topic  topic
	// key is the response's, and first says that it is its URL's own.
	key, scope []byte
	first      bool
	mark       purge.Mark
	// asked is the request's header, and ask what that says.
	asked      message.Header
	ask        spec.Ask
	authorized bool
	// verbatim keeps the request's conditions and range. Otherwise a range is widened to sent.
	verbatim bool
	sent     *spec.Range
	// seen was under key. old is that, if the request could use it, and oldItem its item,
	// if the origin is to validate it.
	seen, old *entry
	oldItem   *depot.Item
	// part, unless nil, is the response of which a part is wanted, and partOf its length.
	part   *entry
	partOf int64
	// headTopic is the topic of part.
	headTopic topic
}

// maxHints bounds the interim responses that wait for a client.
const maxHints = 4

func (x *Exchange) newFetch(t topic) *fetch {
	f := &fetch{
		errand: errand{
			store: x.Store, policy: x.Policy, origin: x.Origin, topic: t, key: bytes.Clone(x.key), scope: bytes.Clone(x.scope),
			first: bytes.Equal(x.key, x.url), mark: x.mark, authorized: x.authorized, seen: x.seen, old: x.entry,
			asked: cloneHeader(x.Trip.Request.Header),
		},
		answered: make(chan struct{}), interim: make(chan *message.Response, maxHints),
		loans: make(chan *loan), left: make(chan struct{}), done: make(chan struct{}),
	}
	if e := x.entry; e != nil && (e.ETag != nil || e.LastModified != nil) {
		if _, whole := x.item.Length(); whole {
			f.oldItem = x.item
		}
	}
	if size := x.Store.chunk; x.ask.Ranged && x.ask.Range.Suffix {
		f.sent = &spec.Range{Span: spec.Span{End: size}, Suffix: true} // which holds the last chunk
	} else if x.ask.Ranged {
		first := x.ask.Range.First / size * size
		f.sent = &spec.Range{Span: spec.Span{First: first, End: first + size}}
	}
	request := &x.Trip.Request
	f.trip.Request = message.Request{
		Method: getMethod, Target: bytes.Clone(request.Target), Host: bytes.Clone(request.Host),
		Version: request.Version, AcceptsTrailers: request.AcceptsTrailers,
	}
	f.trip.Client, f.trip.Secure, f.trip.KeepHost, f.trip.Account = f, x.Trip.Secure, x.Trip.KeepHost, x.Trip.Account
	f.trip.Pinned = x.Trip.Pinned
	f.ctx, f.stop = context.WithCancel(context.Background())
	return f
}

// newPartFetch returns a fetch of a span of a stored response, or with nil of all of it.
func (x *Exchange) newPartFetch(t topic, e *entry, length int64, span *spec.Span) *fetch {
	f := x.newFetch(t)
	f.part, f.partOf, f.headTopic, f.old, f.oldItem, f.sent = e, length, x.topicOf(x.key), nil, nil, nil
	if span != nil {
		f.sent = &spec.Range{Span: *span}
	}
	return f
}

func cloneHeader(header message.Header) message.Header {
	size := 0
	for _, field := range header {
		size += len(field.Name) + len(field.Value)
	}
	clone, text := slices.Clone(header), make([]byte, 0, size)
	keep := func(part []byte) []byte {
		text = append(text, part...)
		return slices.Clip(text[len(text)-len(part):])
	}
	for i := range clone {
		clone[i].Name, clone[i].Value = keep(clone[i].Name), keep(clone[i].Value)
	}
	return clone
}

var (
	getMethod  = []byte("GET")
	capability = message.Field{Name: []byte("Surrogate-Capability"), Value: []byte(spec.Device + `="Surrogate/1.0"`)}
)

// header returns what the origin gets.
func (f *fetch) header() message.Header {
	header := append(append(make(message.Header, 0, len(f.asked)+4), f.asked...), capability)
	if f.verbatim {
		f.sent = nil
		return header
	}
	header = slices.DeleteFunc(header, spec.Narrows)
	add := func(name string, value []byte) {
		if value != nil {
			header = append(header, message.Field{Name: []byte(name), Value: value})
		}
	}
	if f.oldItem != nil {
		add("If-None-Match", f.old.ETag)
		add("If-Modified-Since", f.old.LastModified)
	}
	if f.sent != nil {
		add("Range", f.sent.Append(nil))
	}
	return header
}
