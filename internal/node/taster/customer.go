package taster

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// customer makes up requests, and judges the answers. Any whole answer will do,
// whatever status the tenant chose for it, but for a server error of the edge's.
type customer struct {
	plain, secure message.Handler
	counters      *board.Counters

	request message.Request
	body    upload
	answer  answer
}

var (
	methodGet, methodPost = []byte("GET"), []byte("POST")
	requestHeader         = message.Header{message.NewField([]byte("User-Agent"), []byte("Bulkhead Taster"))}
	requestBody           = []byte("x")
)

func newCustomer(server *edge.Server, from netip.AddrPort) customer {
	return customer{
		plain:    server.Handler(message.Peer{Addr: from}),
		secure:   server.Handler(message.Peer{Addr: from, TLS: tls.VersionTLS13}),
		counters: &server.Self.Counters,
	}
}

// authority returns a Host that leads to a domain.
func authority(host []byte) []byte {
	switch {
	case host[0] == '*':
		return append([]byte("x"), host[1:]...)
	case bytes.IndexByte(host, ':') >= 0:
		return fmt.Appendf(nil, "[%s]", host)
	}
	return host
}

// visit sends a GET on each protocol of a pattern, and one POST.
func (c *customer) visit(host []byte, pattern *fb.Pattern) (err error) {
	target := []byte((&url.URL{Path: string(pattern.Path())}).EscapedPath())
	if pattern.Wildcard() {
		target = append(target, "taste"...)
	}
	target = append(target, "?q=1"...)
	if pattern.Http() {
		err = c.get(host, target, false)
	}
	if err == nil && pattern.Https() {
		err = c.get(host, target, true)
	}
	if err != nil {
		return err
	}
	c.body = upload{unread: requestBody}
	c.request = message.Request{Method: methodPost, Body: &c.body, Length: int64(len(requestBody)), SaysLength: true}
	return c.send(host, target, pattern.Https())
}

func (c *customer) get(host, target []byte, secure bool) error {
	c.request = message.Request{Method: methodGet}
	return c.send(host, target, secure)
}

func (c *customer) send(host, target []byte, secure bool) error {
	handler := c.plain
	if secure {
		handler = c.secure
	}
	c.request.Host, c.request.Target, c.request.Version, c.request.Header = host, target, message.HTTP11, requestHeader
	c.answer = answer{}
	handler.Serve(&c.request, &c.answer)
	var problem string
	if c.answer.status >= 500 || !c.answer.whole {
		problem = c.edgeFailure()
	}
	if problem == "" && c.answer.whole {
		return nil
	}
	if problem == "" {
		problem = "no whole answer"
	}
	return fmt.Errorf("%s %s%.100s got %s", c.request.Method, host, target, problem)
}

// edgeFailure describes a server error that the pipeline has made since it was last called.
func (c *customer) edgeFailure() (found string) {
	for cause := range message.Causes {
		if c.counters.Failures[cause].Swap(0) > 0 && cause.Status() >= 500 {
			found = fmt.Sprintf("%d (%s)", cause.Status(), cause)
		}
	}
	return found
}

// upload is a request's body that has all arrived.
type upload struct{ unread []byte }

func (u *upload) Whole() (piece []byte, ok bool) {
	piece, u.unread = u.unread, nil
	return piece, true
}

func (u *upload) Next(bool) ([]byte, error) {
	if piece, _ := u.Whole(); piece != nil {
		return piece, nil
	}
	return nil, io.EOF
}

func (*upload) Trailer() message.Header { return nil }
func (*upload) Interrupt()              {}

// answer is a message.Responder that keeps only how the response went.
type answer struct {
	status int
	whole  bool
}

func (a *answer) Head(response *message.Response) error {
	a.status = response.Status
	return nil
}

func (a *answer) End(message.Header) error {
	a.whole = a.status != 0
	return nil
}

func (*answer) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errors.ErrUnsupported
}

func (a *answer) Abort()                        { a.whole = false }
func (*answer) Interim(*message.Response) error { return nil }
func (*answer) Write([]byte) error              { return nil }
func (*answer) Flush() error                    { return nil }
func (*answer) Watch(sock.Watcher)              {}
