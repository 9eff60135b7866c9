// Package message is what the request pipeline knows of HTTP: requests,
// responses and failures, whichever protocol carried them.
//
// Text is held as slices of the buffer that it was read into. Nothing here may
// be kept once the exchange has ended.
package message

import (
	"net/netip"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// Limits on a message's head, in every protocol.
const (
	MaxHead   = 64 << 10
	MaxTarget = 32 << 10
	MaxFields = 500
)

// Limits on a client's time.
const (
	// HeadTimeout bounds the arrival of a request's head, and a TLS handshake.
	HeadTimeout = 10 * time.Second
	// IdleTimeout bounds the wait for a connection's next request.
	IdleTimeout = 75 * time.Second
	// ClientStall bounds the time for which a client may take none of a response.
	ClientStall = 60 * time.Second
)

// ErrHeadTimeout is the failure of a head that took longer than HeadTimeout.
var ErrHeadTimeout = Refusal(RequestTimeout, "the request head took over 10 s")

// Refusals that every protocol shares.
var (
	ErrTargetTooLong = Refusal(TargetTooLong, "the URL is over 32 KiB")
	ErrExpectation   = Refusal(ExpectationFailed, "100-continue is the only expectation")
)

// Version is an HTTP version.
type Version uint8

// The versions that the edge speaks.
const (
	HTTP10 Version = iota
	HTTP11
	HTTP2
)

// String returns the version's number, as Via writes it.
func (v Version) String() string { return [...]string{"1.0", "1.1", "2.0"}[v] }

// UnknownLength is the length of a body that ends when it ends.
const UnknownLength = -1

// Peer is the client's end of a connection.
type Peer struct {
	// Addr is the socket's address, or the one that the PROXY protocol gave.
	Addr netip.AddrPort
	// TLS is the connection's TLS version, and zero on a plain one.
	TLS uint16
	// HTTP2 says that HTTP/2 was agreed on.
	HTTP2 bool
	// Forwarded says that the connection came by way of another node, and so goes to no third.
	Forwarded bool
	// Validating says that the ClientHello offers only acme-tls/1, as a CA's does.
	Validating bool
	// Vouched says that the worker which relays a request adds to it what it knows of
	// the connection's TLS policy.
	Vouched bool
}

// Request is a request's head and the way to its body. Header holds only
// end-to-end fields: what the others said is in the struct.
type Request struct {
	Method []byte
	// Target is the path and query as they were sent, or "*".
	Target []byte
	// URL is nil unless the request line had a whole one, of which Target and Host are made.
	URL []byte
	// Host is the authority as it was sent.
	Host    []byte
	Version Version
	Header  Header
	// Hop has the other fields, in any order. They last until Header is added to.
	Hop Header

	// Body is nil where there is none.
	Body RequestBody
	// Length is the body's length or UnknownLength. SaysLength tells a declared
	// length of zero from no declaration.
	Length     int64
	SaysLength bool

	// Upgrade names the protocols that the client would switch to.
	Upgrade []byte
	// ExpectsContinue means that the client holds its body until it gets a 100.
	ExpectsContinue bool
	AcceptsTrailers bool
	// EdgeID, if not empty, is sent in X-Edge-Id. It is apart from Header, so rules, keys and logs never see it.
	EdgeID string
}

// Is reports whether the request has this method.
func (r *Request) Is(method string) bool { return string(r.Method) == method }

// Idempotent reports whether sending the request twice is as good as once.
func (r *Request) Idempotent() bool {
	switch string(r.Method) {
	case "GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY":
		return true
	}
	return false
}

// Response is a response's head. Header holds only end-to-end fields.
type Response struct {
	Status int
	// Reason is the status line's text. Empty stands for the usual one.
	Reason []byte
	Header Header
	// Length is the declared length or UnknownLength. The answer to a HEAD, and
	// a 304, may declare one and have no body.
	Length int64
	// Upgrade is the protocol that a 101 switches to.
	Upgrade []byte

	// Stored names the body of a 200 that the cache holds or is storing, for those who
	// keep something made of it. Other bytes never get the same name.
	Stored []byte
	// Supplied may be set by Head, for a Stored body: the Responder has sent it from a
	// copy of its own, and wants only End.
	Supplied bool
}

// Bodiless reports whether a response with this status to this request never has a body.
func Bodiless(request *Request, status int) bool {
	return status < 200 || status == 204 || status == 304 || request.Is("HEAD")
}

// Body is a stream of bytes that lends its own buffer. One goroutine reads it.
type Body interface {
	// Next returns the next piece, which is valid until the next call, or io.EOF.
	// Without wait it returns sock.ErrWouldBlock where it might have to wait.
	Next(wait bool) ([]byte, error)
	// Trailer returns the fields that followed the body, once Next has returned io.EOF.
	Trailer() Header
}

// RequestBody is a client's body.
type RequestBody interface {
	Body
	// Whole consumes and returns the entire body if it has all arrived already.
	// The text lasts as long as the request.
	Whole() ([]byte, bool)
	// Interrupt makes a Next in another goroutine, and every later one, fail.
	Interrupt()
}

// Responder carries the answer to one request: any number of calls to Interim,
// then Head, Write and End. Output may be held back until Flush or End.
type Responder interface {
	Interim(*Response) error
	Head(*Response) error
	Write([]byte) error
	Flush() error
	End(trailer Header) error
	// Abort ends a response that has begun so that the client knows it is incomplete.
	Abort()
	// Watch has w told if the client leaves, until it is replaced or set to nil.
	Watch(w sock.Watcher)
	// Switch sends a 101 and returns the connection. It may be called only for a
	// request with Upgrade set.
	Switch(*Response) (Tunnel, error)
}

// Tunnel is a connection that has left HTTP. It belongs to its exchange.
type Tunnel struct {
	// In yields the peer's bytes, beginning with those already buffered.
	In  Body
	Out sock.Stream
}

// Handler serves requests. It has finished with both arguments when it returns.
type Handler interface {
	Serve(*Request, Responder)
	// Refuse answers a request that could not be read.
	Refuse(*Failure, Responder)
}

// CheckTarget refuses a request target that is too long, or that an origin could
// read as something other than one path and query.
func CheckTarget(method, target []byte) *Failure {
	if len(target) > MaxTarget {
		return ErrTargetTooLong
	}
	if string(method) == "CONNECT" {
		return Refusal(NotImplemented, "this is not a forward proxy")
	}
	if string(target) == "*" && string(method) == "OPTIONS" {
		return nil
	}
	if len(target) == 0 || target[0] != '/' {
		return Refusal(BadRequest, "the path must start with a slash")
	}
	for _, c := range target {
		if c <= ' ' || c == 0x7f || c == '#' {
			return Refusal(BadRequest, "the URL holds a space, a control character or a fragment")
		}
	}
	return nil
}
