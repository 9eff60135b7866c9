package origin

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/h2"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// maxInterim bounds the 1xx responses before a final one.
const maxInterim = 100

// link carries one exchange with an origin, in either protocol.
type link interface {
	WriteHead(*message.Request)
	WriteBody([]byte) error
	Flush() error
	EndBody(trailer message.Header) error
	SetWriteStall(time.Duration)
	ReadWithin(time.Duration)
	ReadResponse(*message.Request) (*message.Response, error)
	Body() message.Body
	Cancel()
	Finish() (reusable bool)
}

// link returns the way to carry one exchange over this connection and no other.
func (c *conn) link() link {
	if c.h2 != nil {
		return c.h2.NewStream(func() *h2.ClientConn { return nil })
	}
	return c.h1
}

// link returns the way to carry one exchange over a connection of the pool's.
func (p *pool) link(c *conn, want need) link {
	if p.network.Stubbed {
		return new(stubLink)
	}
	if c.h2 == nil {
		return c.h1
	}
	return c.h2.NewStream(func() *h2.ClientConn {
		next, _, failure := p.get(time.Now(), need{timeout: want.timeout, http2: true, account: want.account})
		if failure != nil {
			return nil
		}
		if next.h2 == nil {
			p.put(next)
		}
		return next.h2
	})
}

// exchange is one attempt over one link. The request's goroutine reads the
// response; a second one, only where a body must be streamed, sends that.
type exchange struct {
	trip *Trip
	clock
	// uploaded is closed when the second goroutine has ended. It is nil without one.
	uploaded chan struct{}
	// stopUpload makes that goroutine's read from the client fail.
	stopUpload func()
}

func (t *Trip) begin(l link, timeout, idle time.Duration) *exchange {
	t.exchange = exchange{trip: t, clock: clock{link: l, timeout: timeout, idle: idle}}
	return &t.exchange
}

// roundTrip sends the request and returns the final head, passing on interim ones.
func (x *exchange) roundTrip() (*message.Response, *message.Failure) {
	request, client := &x.trip.Request, x.trip.Client
	x.link.WriteHead(request)
	x.longLived = request.Header.IsGRPC()
	x.send()
	client.Watch(&x.clock)
	for interim := 0; interim < maxInterim; interim++ {
		response, err := x.link.ReadResponse(request)
		if err != nil && errors.Is(err, os.ErrDeadlineExceeded) && x.release() {
			// The origin has ignored Expect, and waits for the body as the client waits for it.
			response, err = &message.Response{Status: 100}, nil
		} else if err == nil && response.Status == 100 && !x.release() {
			continue
		}
		if err != nil {
			return nil, x.explain(err, false)
		}
		if request.EdgeID != "" && response.Header.Get(message.EdgeID) != nil {
			response.Header = slices.DeleteFunc(response.Header, func(f message.Field) bool {
				return f.Known == message.EdgeID && bytes.Contains(f.Value, []byte(request.EdgeID))
			})
		}
		if response.Status >= 200 || response.Status == 101 {
			return response, nil
		}
		if err := client.Interim(response); err != nil {
			return nil, &message.Failure{Cause: message.ClientGone, Err: err}
		}
	}
	return nil, message.Refusal(message.BadResponse, "too many interim responses")
}

// send writes the request, or starts to. An origin may answer and close before it
// has read it all, so a failed write is left for the read to report.
func (x *exchange) send() {
	t := x.trip
	if !t.streaming {
		x.enter(awaitingHead)
		x.link.SetWriteStall(x.timeout)
		x.sent = x.link.WriteBody(t.whole) == nil && x.link.EndBody(nil) == nil
		return
	}
	x.held = t.Request.ExpectsContinue
	x.enter(uploading)
	x.link.SetWriteStall(0) // the clock ends an upload that stalls
	x.uploaded, x.stopUpload = make(chan struct{}), t.Request.Body.Interrupt
	go x.upload()
}

func (x *exchange) upload() {
	defer close(x.uploaded)
	t := x.trip
	for {
		piece, err := t.Request.Body.Next(false)
		if errors.Is(err, sock.ErrWouldBlock) {
			if x.link.Flush() != nil {
				return
			}
			x.awaitClient(true)
			piece, err = t.Request.Body.Next(true)
			x.awaitClient(false)
		}
		t.Received += int64(len(piece))
		switch {
		case errors.Is(err, io.EOF):
			x.uploadEnded(x.link.EndBody(t.Request.Body.Trailer()) == nil)
			return
		case err != nil:
			x.fail(uploadFailure(err))
			return
		case t.MaxBody > 0 && t.Received > t.MaxBody:
			x.fail(ErrBodyTooLarge)
			return
		case x.link.WriteBody(piece) != nil:
			return
		}
		x.progress()
	}
}

// ErrBodyTooLarge is the failure of a request whose body is over its route's limit.
var ErrBodyTooLarge = message.Refusal(message.BodyTooLarge, "the body is over the route's max_body")

func uploadFailure(err error) *message.Failure {
	if failure, ok := errors.AsType[*message.Failure](err); ok {
		return failure
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return message.Refusal(message.BadRequest, "the body ended early")
	}
	return &message.Failure{Cause: message.ClientGone, Err: err}
}

// deliver passes the response on. Output is flushed whenever the origin pauses,
// so a small response is one write and a stream is never held back.
func (x *exchange) deliver(response *message.Response) *message.Failure {
	if response.Status == 101 {
		return x.tunnel(response)
	}
	client, body := x.trip.Client, x.link.Body()
	x.answer(message.HasPrefixFold(response.Header.Get(message.ContentType), "text/event-stream"))
	err := client.Head(response)
	for err == nil {
		piece, readErr := body.Next(false)
		if readErr == sock.ErrWouldBlock { //nolint:errorlint // never wrapped
			if err = client.Flush(); err != nil {
				break
			}
			x.progress()
			piece, readErr = body.Next(true)
		}
		switch readErr {
		case nil:
			err = client.Write(piece)
		case io.EOF: //nolint:errorlint // a wrapped EOF is a failure, not the body's end
			if err = client.End(body.Trailer()); err == nil {
				return nil
			}
		default:
			return x.explain(readErr, true)
		}
	}
	return &message.Failure{Cause: message.ClientGone, Err: err}
}

// end stops all that the exchange started, and reports whether its link can be
// used again.
func (x *exchange) end() bool {
	x.trip.Client.Watch(nil)
	sent := x.stop()
	if x.uploaded != nil {
		if !sent {
			x.link.Cancel()
			x.stopUpload()
		}
		<-x.uploaded
	}
	if x.link.Finish() && sent && x.failure == nil && !signsInConnection(x.trip.Request.Header) {
		return true
	}
	x.link.Cancel()
	return false
}

// signsInConnection reports whether a request's credentials may stay with its
// connection, so that whoever used that next would be taken for the same person.
func signsInConnection(header message.Header) bool {
	for credentials := range header.Items(message.Authorization) {
		if message.HasPrefixFold(credentials, "NTLM") || message.HasPrefixFold(credentials, "Nego") || message.HasPrefixFold(credentials, "Kerberos") {
			return true
		}
	}
	return false
}
