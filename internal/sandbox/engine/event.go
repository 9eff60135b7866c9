package engine

import "github.com/bulkhead/bulkhead/internal/sandbox"

// names are the atoms that every run needs.
type names struct {
	handler, length, stack                                    atom
	request, response, origin, originData, hookPoint, context atom
	method, uri, query, headers, body, status, cookies        atom
	id, name, weight, priority, healthy                       atom
}

func newNames(m *machine) names {
	a := m.newAtom
	return names{
		handler: a("handler"), length: a("length"), stack: a("stack"),
		request: a("request"), response: a("response"), origin: a("origin"), originData: a("origin_data"),
		hookPoint: a("hook_point"), context: a("context"),
		method: a("method"), uri: a("uri"), query: a("query_string"), headers: a("headers"), body: a("body"),
		status: a("response_code"), cookies: a("set_cookie_headers"),
		id: a("id"), name: a("name"), weight: a("weight"), priority: a("priority"), healthy: a("is_healthy"),
	}
}

// blankEvent is the objects of an event. They are in every snapshot, so a run only fills them in.
type blankEvent struct {
	event, request, response, origin                    value
	headers, responseHeaders, cookies, origins, context value
}

func (e *Engine) newBlankEvent() blankEvent {
	n := &e.names
	add := func(object value, name atom, v value) value {
		e.define(object, name, v)
		return e.hold(v)
	}
	b := blankEvent{event: e.newObject()}
	b.request = add(b.event, n.request, e.newObject())
	for _, name := range []atom{n.method, n.uri, n.query} {
		add(b.request, name, undefined())
	}
	b.headers = add(b.request, n.headers, e.newObject())
	add(b.request, n.body, e.newString(""))

	b.response = add(b.event, n.response, e.newObject())
	add(b.response, n.status, undefined())
	b.responseHeaders = add(b.response, n.headers, e.newObject())
	b.cookies = add(b.response, n.cookies, e.newArray())
	add(b.response, n.body, e.newString(""))

	b.origins = add(b.event, n.originData, e.newArray())
	b.origin = add(b.event, n.origin, e.newObject())
	add(b.origin, n.id, undefined())
	add(b.event, n.hookPoint, undefined())
	b.context = add(b.event, n.context, e.newObject())
	return b
}

// newEvent returns the handler's argument.
func (e *Engine) newEvent(given *sandbox.Event) value {
	b, n := &e.blank, &e.names
	e.define(b.event, n.hookPoint, integer(int(given.Hook)))
	e.define(b.request, n.method, e.newString(given.Method))
	e.define(b.request, n.uri, e.newString(given.URI))
	e.define(b.request, n.query, e.newString(given.Query))
	e.define(b.response, n.status, integer(given.Status))
	e.define(b.origin, n.id, integer(given.Origin))
	e.definePairs(b.headers, given.Headers)
	e.definePairs(b.responseHeaders, given.ResponseHeaders)
	e.definePairs(b.context, given.Context)
	for i, cookie := range given.Cookies {
		e.defineItem(b.cookies, i, e.newString(cookie))
	}
	for i, origin := range given.Origins {
		object := e.newObject()
		e.define(object, n.id, integer(origin.ID))
		e.define(object, n.name, e.newString(origin.Name))
		e.define(object, n.weight, integer(origin.Weight))
		e.define(object, n.priority, integer(origin.Priority))
		e.define(object, n.healthy, boolean(true))
		e.defineItem(b.origins, i, object)
	}
	return b.event
}

func (e *Engine) definePairs(object value, pairs []sandbox.Pair) {
	for _, pair := range pairs {
		e.define(object, e.newAtom(pair.Name), e.newString(pair.Value))
	}
}
