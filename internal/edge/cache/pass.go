package cache

import (
	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// relay is the Responder of a response that goes from the origin to one client.
type relay struct {
	message.Responder
	x *Exchange
	// unsafe says that the request may change what is stored.
	unsafe bool
}

func (r *relay) Head(response *message.Response) error {
	if r.unsafe && response.Status < 400 {
		r.x.invalidate(response.Header)
	}
	r.x.stamp(response)
	return r.Responder.Head(response)
}

func (r *relay) Switch(response *message.Response) (message.Tunnel, error) {
	r.x.stamp(response)
	return r.Responder.Switch(response)
}

// pass forwards the request as it is, and stores nothing.
func (x *Exchange) pass() *message.Failure {
	x.leave()
	x.Status.answer, x.Status.stored = 0, false
	x.relay.Responder, x.relay.x, x.Trip.Client = x.client, x, &x.relay
	x.Crumb.Enter(board.Forwarding)
	return x.Origin.Forward(x.Trip)
}

// passOn sends the response of the request's own fetch, which is for nobody else. The
// origin may not have been told of the client's conditions.
func (x *Exchange) passOn(o *outcome) *message.Failure {
	if o.validators != nil && x.ask.NotModified(o.validators) {
		x.header = append(x.header[:0], o.response.Header...)
		x.response = message.Response{Status: 304, Header: x.header, Length: message.UnknownLength}
		x.stamp(&x.response)
		return x.finishEmpty()
	}
	x.relay.Responder, x.relay.x = x.client, x
	return x.lend(&loan{to: &x.relay, whole: true})
}
