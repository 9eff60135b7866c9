// Package match is the language of conditions and variables.
//
// A Program tests a Subject, and a Text is filled in from one. Both are made once and
// shared by any number of requests. Neither allocates for an ordinary request, and each
// value is extracted and transformed once, however many conditions look at it.
//
// The work that one request can cause is bounded: see Subject.Err. What a client sends
// can never change the structure of the header or URL that a Text writes it into.
package match

import (
	"errors"
	"net/netip"
)

// MaxBody is how much of a request's body conditions see.
const MaxBody = 64 << 10

// Field is one header line.
type Field struct{ Name, Value []byte }

// Geography says where addresses are.
type Geography interface {
	// Country returns an ISO 3166 code in upper case, and whether it knows one.
	Country(netip.Addr) ([2]byte, bool)
}

// Request is a request as the client sent it.
type Request struct {
	Method []byte
	// Target is the path and query.
	Target []byte
	// Authority is the Host as it was sent. Host is in lower case, with no port.
	Authority, Host []byte
	Header          []Field
	Secure          bool
	// Version is 1.0, 1.1 or 2.0, and TLS is the version's number, or zero on a plain connection.
	Version string
	TLS     uint16
	// Socket is the peer, and Client the address that trusted proxies say is behind it.
	Socket     netip.AddrPort
	Client     netip.Addr
	ServerPort uint16
	// Geography may be nil.
	Geography Geography
}

// Subject is a request, and what has been worked out about it. One goroutine at a time
// uses it. The zero value is ready, and Reset makes it so again.
type Subject struct {
	// Request does not change once a Program or a Text has seen it.
	Request
	// Response holds the response's header, once there is one. It may change at any time.
	Response []Field

	body []byte
	err  error
}

// Reset forgets the request, and keeps the memory, that of Header and Response included.
func (s *Subject) Reset() { *s = Subject{} }

// SetBody supplies the body, of which the first MaxBody bytes count. It is not copied.
// Until then the request has none.
func (s *Subject) SetBody(body []byte) { s.body = body[:min(len(body), MaxBody)] }

// ErrTooCostly is the error of a request that would take too much work to test.
var ErrTooCostly = errors.New("testing the request takes too much work")

// Err returns ErrTooCostly once the request has used up its work. From then on no test
// holds, so whoever uses tests to guard something must refuse the request.
func (s *Subject) Err() error { return s.err }
