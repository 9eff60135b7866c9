package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/match"
)

type subjectScratch struct {
	asked match.Subject
	unsigned
}

// questioning is a call's.
type questioning struct{ described bool }

// subject returns the request as conditions and variables see it. It is built at the
// first call, which must come before any phase changes the request.
func (c *call) subject() *match.Subject {
	s := &c.asked
	if c.described {
		return s
	}
	c.described = true
	s.Reset()
	s.Method, s.Target, s.Authority, s.Host = c.request.Method, c.request.Target, c.request.Host, c.host
	s.Header = appendMatchFields(s.Header, c.request.Header)
	s.Length, s.SaysLength, s.Upgrade = c.request.Length, c.request.SaysLength, c.request.Upgrade
	s.Secure, s.Version, s.TLS = c.secure, c.version().String(), c.peer.TLS
	s.Socket, s.Client = c.peer.Addr, c.clientAddress()
	c.consult(s)
	s.Yield = sock.Yield
	if s.ServerPort = c.server.HTTPPort; c.peer.TLS != 0 {
		s.ServerPort = c.server.HTTPSPort
	}
	return s
}

// subjectWith returns the subject, with header as its response's.
func (c *call) subjectWith(header message.Header) *match.Subject {
	s := c.subject()
	s.Response = appendMatchFields(s.Response[:0], header)
	return s
}

func appendMatchFields(fields []match.Field, header message.Header) []match.Field {
	for i := range header {
		fields = append(fields, match.Field{Name: header[i].Name, Value: header[i].Value})
	}
	return fields
}
