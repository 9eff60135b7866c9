package edge

import (
	"bytes"
	"net/netip"
	"slices"
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
)

// maxHops is how many times a request may have passed a Bulkhead before.
const maxHops = 8

var (
	forwardedForName   = []byte("X-Forwarded-For")
	forwardedProtoName = []byte("X-Forwarded-Proto")
	forwardedHostName  = []byte("X-Forwarded-Host")
	viaName            = []byte("Via")

	viaValues = [...][]byte{
		message.HTTP10: []byte("1.0 bulkhead"),
		message.HTTP11: []byte("1.1 bulkhead"),
		message.HTTP2:  []byte("2.0 bulkhead"),
	}
	httpValue, httpsValue = []byte("http"), []byte("https")

	errLoop = message.Refusal(message.Loop, "the request keeps coming back to the edge")
)

// identify sets the request's identifier and scheme, taking a trusted proxy's word.
func (c *call) identify() {
	if c.secure = c.peer.TLS != 0; c.peer.Vouched && c.relayed() {
		c.takeVoucher()
	}
	if c.trusted {
		for scheme := range c.request.Header.Items(message.XForwardedProto) {
			c.secure = message.EqualFold(scheme, "https")
			break
		}
		if id := c.request.Header.Get(message.XRequestID); plainID(id) {
			c.client.id = id
			return
		}
	}
	c.text = message.AppendRequestID(c.text)
	c.client.id = c.text
}

func plainID(id []byte) bool {
	return len(id) > 0 && len(id) <= 128 && !slices.ContainsFunc(id, func(c byte) bool { return c <= ' ' || c > '~' })
}

// version is the version that the client speaks, even where the request was relayed.
func (c *call) version() message.Version {
	if c.peer.HTTP2 {
		return message.HTTP2
	}
	return c.request.Version
}

// describeClient puts into c.header the fields that the origin is to get: the
// client's own, less any claims that it may not make, and then the edge's.
func (c *call) describeClient() *message.Failure {
	header, hops, mark := c.header, 0, len(c.text)
	host := c.request.Host
	for _, field := range c.request.Header {
		switch field.Known {
		case message.XForwardedFor:
			if c.trusted && len(field.Value) > 0 {
				c.text = append(append(c.text, field.Value...), ", "...)
			}
		case message.XForwardedHost:
			if c.trusted && len(field.Value) > 0 {
				host = field.Value
			}
		case message.XForwardedProto, message.XRequestID, message.EdgeID:
		case message.Forwarding:
			if c.trusted && bytes.IndexByte(field.Name, '_') < 0 {
				header = append(header, field)
			}
		case message.Via:
			hops += bytes.Count(field.Value, []byte(" bulkhead"))
			header = append(header, field)
		default:
			if !message.EqualFold(field.Name, origin.ProbeField) {
				header = append(header, field)
			}
		}
	}
	c.text = c.peer.Addr.Addr().AppendTo(c.text)
	scheme := httpValue
	if c.secure {
		scheme = httpsValue
	}
	header = append(header,
		message.Field{Name: forwardedForName, Value: c.text[mark:], Known: message.XForwardedFor},
		message.Field{Name: forwardedProtoName, Value: scheme, Known: message.XForwardedProto},
		message.Field{Name: forwardedHostName, Value: host, Known: message.XForwardedHost},
		message.Field{Name: viaName, Value: viaValues[c.version()], Known: message.Via},
		message.RequestIDField(c.client.id))
	if c.header = header; c.server.Tracer != nil {
		c.passTrace()
	}
	if hops >= maxHops {
		return errLoop
	}
	return nil
}

// clientAddress is the nearest address on the request's way that is not a trusted proxy's.
func (c *call) clientAddress() netip.Addr {
	address := c.peer.Addr.Addr()
	if !c.trusted {
		return address
	}
	for _, field := range slices.Backward(c.request.Header) {
		for rest := field.Value; field.Known == message.XForwardedFor && len(rest) > 0; {
			comma := bytes.LastIndexByte(rest, ',')
			item := message.TrimSpace(rest[comma+1:])
			if rest = rest[:max(comma, 0)]; len(item) == 0 {
				continue
			}
			earlier := parseAddress(item)
			if !earlier.IsValid() {
				return address
			}
			if address = earlier; !c.server.trusts(address) {
				return address
			}
		}
	}
	return address
}

// parseAddress reads an address, with or without a port. Anything else gives zero.
func parseAddress(item []byte) netip.Addr {
	text := unsafe.String(&item[0], len(item)) // nothing keeps it, and a copy would be on the heap
	if item[0] == '[' || bytes.Count(item, []byte(":")) == 1 {
		withPort, _ := netip.ParseAddrPort(text)
		return withPort.Addr().Unmap().WithZone("")
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap().WithZone("")
}
