package cache

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

var contentRangeName = []byte("Content-Range")

// reply answers with a stored response. If its body is lost, it drops it, sends nothing,
// and returns false.
func (x *Exchange) reply(item *depot.Item, e *entry) (done bool, failure *message.Failure) {
	size, whole := item.Length()
	// single says that the item holds all of the body.
	length, single := e.length, whole && !e.split && (size < x.Store.chunk || size == e.length)
	if single {
		length = size
	}
	status, span := x.choose(e, length)
	if span.Length() == 0 || x.Trip.Request.Is("HEAD") {
		x.compose(e, status, span, length)
		return true, x.finishEmpty()
	}
	if !single {
		return x.replyInParts(item, e, status, span, length)
	}
	checked := span.First
	if !e.joinable() {
		checked = 0 // which checks it all, as damage could not be made good half way
	}
	if item.Check(checked) != nil {
		x.Store.drop(x.key, e)
		return false, nil
	}
	x.compose(e, status, span, length)
	if err := x.sendHead(); err != nil || x.response.Supplied {
		return true, x.end(err)
	}
	sent, err := item.Send(context.Background(), x.client, span.First, span.Length())
	if err != nil && errors.Is(err, depot.ErrLost) {
		r := reading{x: x, item: item, entry: e, length: length, span: span, at: span.First + sent}
		return true, r.run()
	}
	return true, x.end(err)
}

// choose returns the status to send, and the part of the body that goes with it.
func (x *Exchange) choose(e *entry, length int64) (int, spec.Span) {
	switch {
	case e.status < 300 && x.ask.NotModified(&e.Validators):
		return 304, spec.Span{}
	case length == message.UnknownLength:
		return e.status, spec.Span{End: spec.Open}
	case e.status != 200 || length == 0 || !x.ask.RangeApplies(&e.Validators) || x.Trip.Request.Is("HEAD"):
		return e.status, spec.Span{End: length}
	}
	if span, ok := x.ask.Range.Within(length); ok {
		return 206, span
	}
	return 416, spec.Span{}
}

// compose sets x.response. Its header is the Exchange's own, and may be edited.
func (x *Exchange) compose(e *entry, status int, span spec.Span, length int64) {
	x.response = message.Response{Status: status, Length: span.Length()}
	x.header, x.text = append(append(x.header[:0], e.served...), x.session...), x.text[:0]
	switch status {
	case 206, 416:
		x.header = slices.DeleteFunc(x.header, func(field message.Field) bool { return misleads(field, status) })
		x.addField(contentRangeName, spec.AppendContentRange(x.text, span, length))
	case 304, 204:
		x.response.Length = message.UnknownLength
	default:
		if x.response.Reason, x.response.Length = e.reason, length; status == 200 {
			x.response.Stored = e.body[:]
		}
	}
	age := e.Age(x.now)
	if age > 0 || x.Status.Result != Miss {
		x.addField(ageName, strconv.AppendInt(x.text, int64(min(age, spec.Forever)), 10))
	}
	text := append(x.Status.append(append(x.text, e.upstream...), status), "; ttl="...)
	x.addField(statusName, strconv.AppendInt(text, int64(e.Lifetime(&x.Policy.Overrides)-age), 10))
	x.response.Header = x.header
}

// addField takes x.text with the field's value appended.
func (x *Exchange) addField(name, text []byte) {
	x.header = append(x.header, message.Field{Name: name, Value: slices.Clip(text[len(x.text):])})
	x.text = text
}

// misleads reports whether a stored field would be untrue of a 206 or a 416.
func misleads(field message.Field, status int) bool {
	if message.EqualFold(field.Name, "Content-Range") || message.EqualFold(field.Name, "Content-MD5") || message.EqualFold(field.Name, "Content-Digest") {
		return true
	}
	return status == 416 && (field.Known == message.CacheControl || field.Known == message.Expires || message.HasPrefixFold(field.Name, "Content-"))
}

func (x *Exchange) sendHead() error {
	err := x.client.Head(&x.response)
	x.header = x.response.Header
	return err
}

func (x *Exchange) finishEmpty() *message.Failure { return x.end(x.sendHead()) }

// end ends the response, unless err says that the client takes no more.
func (x *Exchange) end(err error) *message.Failure {
	if err == nil {
		err = x.client.End(nil)
	}
	if err != nil {
		return clientGone(err)
	}
	return nil
}
