package cache

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// This file decides what becomes of the head of a fetch.

// Interim implements message.Responder. It waits for no client.
func (f *fetch) Interim(response *message.Response) error {
	select {
	case f.interim <- &message.Response{Status: response.Status, Header: cloneHeader(response.Header), Length: response.Length}:
	default:
	}
	return nil
}

// Switch implements message.Responder. No fetch asks for it.
func (*fetch) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errors.ErrUnsupported
}

// Head implements message.Responder.
func (f *fetch) Head(response *message.Response) error {
	own := len(response.Header) - f.trip.SessionFields
	r := record{
		status: response.Status, reason: response.Reason, header: response.Header[:own],
		requested: f.trip.Start, received: time.Now(), mark: f.mark, length: response.Length,
	}
	o := outcome{status: response.Status, session: slices.Clone(response.Header[own:])}
	switch {
	case f.part != nil:
		return f.takePart(response, &r, o)
	case response.Status == 304 && f.oldItem != nil:
		f.validate(&r, o)
		return nil
	case response.Status == 204:
		r.length = 0
	case response.Status == 206, response.Status == 304 && f.verbatim:
		r.status, r.reason = 200, nil
	}
	terms := spec.Judge(r.status, r.header, r.requested, r.received)
	switch {
	case spec.IsError(r.status) && (!f.shares(&r, &terms) || f.old != nil && f.ask.TakesOnError(&f.old.Terms, &f.policy.Overrides, r.received)):
		o.kind = erred
		return f.passOn(response, o)
	case !f.shares(&r, &terms):
		f.refuse(response.Status)
	case r.status != response.Status && f.sent == nil: // it answers the client's own conditions or range
		f.store.endPass(f.topic)
	default:
		if span, ok := f.measure(response, &r, &terms); ok && f.begin(&r, span, o) {
			return f.open()
		}
	}
	if o.kind = passing; f.sent != nil && (response.Status == 206 || response.Status == 416) && !f.narrow(response, &terms) {
		o.kind = declined
		f.publish(o)
		return errEnough
	}
	if response.Status == 200 && !f.verbatim && f.ask.Conditional() {
		o.validators = new(terms.Validators)
	}
	return f.passOn(response, o)
}

// shares reports whether a response is one to store.
func (f *fetch) shares(r *record, terms *spec.Terms) bool {
	if terms.Forbidden || terms.SetsCookie && !f.policy.stripCookies || !f.policy.admits(terms, f.authorized) || !terms.Useful(&f.policy.Overrides) {
		return false
	}
	_, selectable := spec.ReadVary(r.header)
	// A stand-in's response would be kept as that of the origin which a script has chosen.
	return selectable && !f.trip.Strayed() && spec.Selectable(f.asked, r.header)
}

// refuse notes a response that is not to be shared. It is the end of a stale one, unless it
// may be about this request alone.
func (f *fetch) refuse(status int) {
	if status == 416 {
		return
	}
	f.store.notePass(f.topic, unshared, usualPass)
	gone := status < 400 || status == 404 || status == 410
	if e := f.old; e != nil && gone && !f.authorized && e.Age(time.Now()) >= e.Lifetime(&f.policy.Overrides) {
		f.store.drop(f.key, e)
	}
}

// measure returns the span of the body that a response holds, and sets the length of the
// whole. It reports false if that cannot be stored.
func (f *fetch) measure(response *message.Response, r *record, terms *spec.Terms) (span spec.Span, ok bool) {
	if response.Status != 206 {
		if r.length == message.UnknownLength {
			return spec.Span{End: spec.Open}, f.store.obstacles(f.topic)&endless == 0
		}
		if ok = f.store.fits(r.length); !ok {
			f.store.notePass(f.topic, unshared, usualPass)
		}
		return spec.Span{End: r.length}, ok
	}
	r.header = slices.DeleteFunc(slices.Clone(r.header), func(field message.Field) bool { return misleads(field, 206) })
	span, r.length, ok = f.sent.Answers(response)
	if ok = ok && f.store.fits(span.Length()) && (r.length <= f.store.chunk || terms.Strong() != nil); !ok {
		f.store.notePass(f.topic, badRanges, usualPass)
	}
	return span, ok
}

// passOn gives the response to the request that began the fetch, if that takes it.
func (f *fetch) passOn(response *message.Response, o outcome) error {
	o.response = response
	f.publish(o)
	if err := f.borrow(); err != nil {
		return err
	}
	f.loan.window = f.window
	f.loan.err = f.loan.to.Head(response)
	return f.loan.err
}

// complete gives a record what only the cache knows, and returns its meta.
func (f *fetch) complete(r *record, shared bool) []byte {
	r.header = slices.DeleteFunc(slices.Clone(r.header), func(field message.Field) bool {
		return field.Known == message.XRequestID || shared && spec.IsSetCookie(field) || message.EqualFold(field.Name, "Proxy-Authentication-Info")
	})
	if r.header.Get(message.Date) == nil {
		r.header = append(r.header, message.NewField([]byte("Date"), r.received.UTC().AppendFormat(nil, http.TimeFormat)))
	}
	vary, _ := spec.ReadVary(r.header)
	r.variant = appendVariant(nil, f.scope, vary, f.asked, f.origin.Cookie())
	return r.encode()
}

// takeLease reports whether the fetch has the lease on its key.
func (f *fetch) takeLease() bool {
	if f.lease == nil {
		f.lease = f.store.partition.Claim(f.key)
	}
	return f.lease != nil
}

// validate brings the stored response up to date with a 304.
func (f *fetch) validate(news *record, o outcome) {
	r := f.old.record
	r.header, r.requested, r.received, r.mark = spec.Update(r.header, news.header), news.requested, news.received, news.mark
	terms := spec.Judge(r.status, r.header, r.requested, r.received)
	o.kind, o.item, o.shared = validated, f.oldItem, f.shares(&r, &terms)
	meta := f.complete(&r, o.shared)
	o.entry = decode(meta)
	overrides := &f.policy.Overrides
	switch {
	case !o.shared:
		f.refuse(news.status)
	case !f.old.Reusable(overrides) && !terms.Reusable(overrides) && terms.WhileRevalidate(overrides)+terms.IfError(overrides) == 0:
		// The next request must ask again, whatever is stored.
	case f.takeLease():
		if _, current := f.store.get(f.key); current != nil && current.body == r.body {
			if item, err := f.lease.Revise(f.oldItem, meta); err == nil {
				o.item = item
			}
		}
		f.store.endPass(f.topic)
	}
	f.publish(o)
}

// begin stores a head, and reports whether it could. The body is then to be opened.
func (f *fetch) begin(r *record, span spec.Span, o outcome) bool {
	if !f.takeLease() {
		return false
	}
	r.body, r.family, r.split = newName(), newName(), r.length > f.store.chunk
	if f.first && f.seen != nil {
		if _, current := f.store.get(f.key); current != nil {
			r.family = current.family
		}
	}
	meta, size := f.complete(r, true), r.length
	if r.split {
		size = 0
	}
	e := decode(meta)
	f.expect(e, span)
	// Whoever finds the head must find that the chunks are coming.
	if r.split {
		f.reserve((span.First + f.store.chunk - 1) / f.store.chunk)
		if wanted, ok := f.ask.Range.Within(r.length); ok && f.sent != nil && wanted.First/f.store.chunk*f.store.chunk >= span.First {
			f.reserve(wanted.First / f.store.chunk)
		}
	}
	item, err := f.lease.Begin(meta, size)
	if err == nil && r.split {
		err = f.lease.Commit()
	} else if err == nil {
		f.fill = f.lease
	}
	if f.lease = nil; err != nil {
		f.endFilling(false)
		if f.store.notePass(f.topic, unshared, briefPass); o.status == 206 {
			f.store.notePass(f.topic, badRanges, briefPass)
		}
		return false
	}
	f.store.endPass(f.topic)
	o.kind, o.item, o.entry, o.shared = stored, item, e, true
	f.publish(o)
	return true
}

// takePart takes the head of a response that is to supply part of a stored one.
func (f *fetch) takePart(response *message.Response, r *record, o outcome) error {
	e, span, sound := f.part, spec.Span{End: f.partOf}, true
	if f.partOf == message.UnknownLength {
		span.End = spec.Open
	}
	if response.Status == 206 && f.sent != nil {
		r.status = 200
		span, r.length, sound = f.sent.Answers(response)
	}
	terms := spec.Judge(r.status, r.header, r.requested, r.received)
	same := r.status == e.status && terms.Same(&e.Validators) && bytes.Equal(r.header.Find("Content-Encoding"), e.header.Find("Content-Encoding"))
	switch {
	case r.status != e.status && r.status > 400 && r.status != 404 && r.status != 410 && r.status != 416:
		o.kind = erred
	case !same || sound && r.length != f.partOf && min(r.length, f.partOf) >= 0:
		o.kind = changed
		f.store.drop(f.key, e)
	case !sound:
		o.kind = declined
		f.store.notePass(f.headTopic, badRanges, usualPass)
		f.store.drop(f.key, e)
	case f.lease != nil && !terms.Forbidden && (response.Status == 206 || f.store.fits(f.partOf)):
		f.expect(e, span)
		f.from = f.sent.First / f.store.chunk
		f.reserved, f.lease, o.kind = map[int64]*depot.Fill{f.from: f.lease}, nil, stored
		f.publish(o)
		return f.open()
	default:
		f.at.Store(span.First)
		f.end, o.kind = span.End, passing
		f.publish(o)
		return f.borrow()
	}
	f.publish(o)
	return errEnough
}
