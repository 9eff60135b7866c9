package h2

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// exchange is one stream of a client's, and its message.Responder.
type exchange struct {
	request message.Request
	body    requestBody
	w       http.ResponseWriter
	ctx     context.Context

	bodiless, ended bool

	mu      sync.Mutex
	unwatch func() bool
	watcher sock.Watcher
}

func newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	return &exchange{w: w, ctx: r.Context(), request: message.Request{Header: make(message.Header, 0, len(r.Header))}}
}

// release reports whether the whole response was written.
func (x *exchange) release() bool {
	x.body.release()
	return x.ended
}

func (x *exchange) Interim(response *message.Response) error {
	copyHeader(x.w.Header(), response.Header, "")
	x.w.WriteHeader(response.Status)
	clear(x.w.Header())
	return x.ctx.Err()
}

func (x *exchange) Head(response *message.Response) error {
	header := x.w.Header()
	copyHeader(header, response.Header, "")
	// A nil value keeps net/http from making one up.
	header["Content-Length"] = nil
	if response.Length != message.UnknownLength && response.Status != http.StatusNoContent {
		header["Content-Length"] = []string{strconv.FormatInt(response.Length, 10)}
	}
	if response.Header.Get(message.ContentType) == nil {
		header["Content-Type"] = nil
	}
	x.bodiless = message.Bodiless(&x.request, response.Status)
	x.w.WriteHeader(response.Status)
	return nil
}

func (x *exchange) Write(piece []byte) error {
	if x.bodiless {
		return nil
	}
	x.expectProgress()
	_, err := x.w.Write(piece)
	return err
}

func (x *exchange) Flush() error {
	x.expectProgress()
	controller := http.NewResponseController(x.w)
	return errors.Join(controller.Flush(), controller.SetWriteDeadline(time.Time{}))
}

// expectProgress bounds the wait for a client that opens no window. The bound
// lasts until the next Flush has emptied the stream, or the stream ends.
func (x *exchange) expectProgress() {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(message.ClientStall))
}

func (x *exchange) End(trailer message.Header) error {
	if len(trailer) > 0 {
		copyHeader(x.w.Header(), trailer, http.TrailerPrefix)
	}
	x.ended = true
	return nil
}

func (x *exchange) Abort() { _ = x.Flush() } // serve resets a stream that has not ended

func (x *exchange) Watch(w sock.Watcher) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.unwatch != nil {
		x.unwatch()
	}
	if x.watcher, x.unwatch = w, nil; w != nil {
		x.unwatch = context.AfterFunc(x.ctx, x.gone)
	}
}

func (x *exchange) gone() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.watcher != nil {
		x.watcher.Gone(true)
	}
}

func (*exchange) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errors.New("an HTTP/2 stream cannot switch protocols")
}

// requestBody is a client's body. net/http sends the 100 that a client may be
// waiting for when it is first read.
type requestBody struct{ body }

// Whole reports false: net/http does not tell how much has arrived.
func (*requestBody) Whole() ([]byte, bool) { return nil, false }

func (b *requestBody) Interrupt() { _ = b.source.Close() }
