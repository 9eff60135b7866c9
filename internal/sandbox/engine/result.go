package engine

import (
	"math"
	"strconv"

	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// What an encoded event takes beyond its texts, at most: in all, and for each text.
const eventOverhead, textOverhead = 32, 3

// reader takes an event out of what a handler returned, or halts. It holds the event to
// its types and the protocol's limits; what the values may be is for the caller to judge.
// Any step may run a getter or a proxy.
type reader struct {
	*Engine
	room int
}

func (e *Engine) readEvent(returned value, given *sandbox.Event) *sandbox.Event {
	if !isObject(returned) {
		fail(sandbox.BadResult, "the handler returned %s: end it with `return event`", e.kindOf(returned))
	}
	r, n := reader{e, sandbox.MaxEvent - eventOverhead}, &e.names
	request, response := r.field(returned, n.request), r.field(returned, n.response)
	if !isObject(request) || !isObject(response) {
		fail(sandbox.BadResult, "the handler returned %s that lacks the event's request or response: change the event, and end with `return event`", e.kindOf(returned))
	}
	event := &sandbox.Event{
		Hook:            given.Hook,
		Method:          r.text(r.field(request, n.method), "request.method"),
		URI:             r.text(r.field(request, n.uri), "request.uri"),
		Headers:         r.headers(r.field(request, n.headers), "request.headers"),
		Status:          r.whole(r.field(response, n.status), "response.response_code", 0),
		ResponseHeaders: r.headers(r.field(response, n.headers), "response.headers"),
		Cookies:         r.cookies(r.field(response, n.cookies)),
		Origin:          r.originID(r.field(returned, n.origin)),
	}
	if query := r.field(request, n.query); !isNothing(query) {
		event.Query = r.text(query, "request.query_string")
	}
	event.Body, event.HasBody = r.body(r.field(response, n.body))
	return event
}

func (r *reader) field(object value, name atom) value { return r.must(r.get(object, name)) }

func (r *reader) refuse(v value, path, wanted string) {
	fail(sandbox.BadResult, "event.%s is %s: it must be %s", path, r.kindOf(v), wanted)
}

func (r *reader) charge(size int) {
	if r.room -= size + textOverhead; r.room < 0 {
		fail(sandbox.BadResult, "the event is larger than %d KiB", sandbox.MaxEvent>>10)
	}
}

// primitive returns the text of a value that is no object and no symbol.
func (r *reader) primitive(v value) string {
	text, _ := r.textOf(v)
	return text
}

func (r *reader) text(v value, path string) string {
	if !isString(v) {
		r.refuse(v, path, "a string")
	}
	text := r.primitive(v)
	r.charge(len(text))
	return text
}

func (r *reader) whole(v value, path string, absent int) int {
	if isNothing(v) {
		return absent
	}
	if !isNumber(v) {
		r.refuse(v, path, "a number")
	}
	n := numberOf(v)
	if n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		fail(sandbox.BadResult, "event.%s is %s: it must be a small whole number", path, r.primitive(v))
	}
	return int(n)
}

func (r *reader) originID(origin value) int {
	if isNothing(origin) {
		return sandbox.NoOrigin
	}
	if !isObject(origin) {
		r.refuse(origin, "origin", "an object with the id of an entry of origin_data")
	}
	return r.whole(r.field(origin, r.names.id), "origin.id", sandbox.NoOrigin)
}

func (r *reader) body(v value) (body string, given bool) {
	if data, ok := r.bytesOf(v); ok {
		body, given = string(data[:min(len(data), sandbox.MaxBody+1)]), true
	} else if isString(v) {
		body = r.primitive(v)
	} else if !isNothing(v) {
		r.refuse(v, "response.body", "a string or a Uint8Array")
	}
	if len(body) > sandbox.MaxBody {
		fail(sandbox.BadResult, "event.response.body is larger than %d KiB", sandbox.MaxBody>>10)
	}
	r.charge(len(body))
	return body, given || body != ""
}

func (r *reader) cookies(list value) (cookies []string) {
	const path = "response.set_cookie_headers"
	if isNothing(list) {
		return nil
	}
	if !r.isArray(list) {
		r.refuse(list, path, "an array of strings")
	}
	for i := range r.length(list, path) {
		if item := r.item(list, i); !isNothing(item) {
			cookies = append(cookies, r.text(item, path+"["+strconv.Itoa(i)+"]"))
		}
	}
	return cookies
}

func (r *reader) length(list value, path string) int {
	r.checkTime()
	length := r.field(list, r.names.length)
	if !isNumber(length) || !(numberOf(length) <= sandbox.MaxFields) {
		tooMany(path)
	}
	return int(max(numberOf(length), 0))
}

func (r *reader) item(list value, index int) value {
	return r.must(qjs.XJS_GetPropertyUint32(r.tls, r.context, list, uint32(index)))
}

func tooMany(path string) {
	fail(sandbox.BadResult, "event.%s has more than %d entries", path, sandbox.MaxFields)
}

func (r *reader) headers(object value, path string) []sandbox.Pair {
	if isNothing(object) {
		return nil
	}
	if class := r.classOf(object); class != qjs.EJS_CLASS_OBJECT && class != qjs.EJS_CLASS_PROXY {
		r.refuse(object, path, "a plain object of names and values")
	}
	if qjs.XJS_GetOwnPropertyNames(r.tls, r.context, r.out, r.out+8, object, qjs.MJS_GPN_STRING_MASK|qjs.MJS_GPN_ENUM_ONLY) < 0 {
		r.threw(r.exception())
	}
	keys := array[qjs.TJSPropertyEnum](*pointee[uintptr](r.out), int(*pointee[uint32](r.out + 8)))
	if len(keys) == 0 {
		return nil
	}
	pairs := make([]sandbox.Pair, 0, min(len(keys), sandbox.MaxFields))
	for _, key := range keys {
		name, _ := r.textOf(qjs.XJS_AtomToString(r.tls, r.context, key.Fatom))
		if v := r.field(object, key.Fatom); !isObject(v) || !r.isArray(v) {
			pairs = r.appendHeader(pairs, name, v, path)
		} else {
			for i := range r.length(v, path) {
				pairs = r.appendHeader(pairs, name, r.item(v, i), path)
			}
		}
	}
	return pairs
}

func (r *reader) appendHeader(pairs []sandbox.Pair, name string, v value, path string) []sandbox.Pair {
	switch {
	case isNothing(v):
		return pairs
	case isObject(v) || v.Ftag == qjs.EJS_TAG_SYMBOL:
		r.refuse(v, path+"["+strconv.Quote(sandbox.Cut(name, 100))+"]", "a string, or an array of strings")
	case len(pairs) == sandbox.MaxFields:
		tooMany(path)
	}
	text := r.primitive(v)
	r.charge(len(name) + textOverhead + len(text))
	return append(pairs, sandbox.Pair{Name: name, Value: text})
}
