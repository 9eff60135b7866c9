package message

import (
	"bytes"
	"iter"
	"slices"
)

// Name identifies a header field that the edge itself acts on.
type Name uint8

// The fields that the edge knows. Every other is Other.
const (
	Other Name = iota
	Authorization
	CacheControl
	Connection
	ContentLength
	ContentType
	Cookie
	Date
	Expect
	Expires
	Host
	KeepAlive
	TE
	TransferEncoding
	Upgrade
	Via
	XForwardedFor
	XForwardedHost
	XForwardedProto
	XRequestID
	// Forwarding is any other field by which a proxy describes its client.
	Forwarding
	// HopByHop is any other field that ends at this hop.
	HopByHop
	// EdgeID is any spelling that an origin could take for X-Edge-Id.
	EdgeID
)

// Field is one header line. Its text belongs to whoever parsed it.
type Field struct {
	Name, Value []byte
	Known       Name
}

// Header is a message's fields, in order and as they were spelt.
type Header []Field

// NewField returns a field with Known worked out from its name.
func NewField(name, value []byte) Field {
	return Field{Name: name, Value: value, Known: identify(name)}
}

func identify(name []byte) Name {
	var lower [len("proxy-authorization")]byte
	underscore := false
	for i, c := range name[:min(len(name), len(lower))] {
		if lower[i] = c | 0x20; c == '_' {
			lower[i], underscore = '-', true
		}
	}
	// Some servers read any punctuation as a hyphen.
	if len(name) == len("x-edge-id") && lower[0] == 'x' && string(lower[2:6]) == "edge" && string(lower[7:9]) == "id" {
		return EdgeID
	}
	const family = "x-forwarded-"
	known := Other
	if len(name) <= len(lower) {
		known = identifyLower(lower[:len(name)])
	}
	if known == Other && string(lower[:len(family)]) == family {
		known = Forwarding
	}
	if !underscore {
		return known
	}
	// CGI and its heirs read an underscore as a hyphen, so such a spelling could
	// pass for a field that the edge vouches for.
	switch known {
	case XForwardedFor, XForwardedHost, XForwardedProto, XRequestID, Forwarding:
		return Forwarding
	case ContentLength, TransferEncoding:
		return HopByHop
	default:
		return Other
	}
}

func identifyLower(name []byte) Name {
	switch string(name) {
	case "authorization":
		return Authorization
	case "cache-control":
		return CacheControl
	case "connection":
		return Connection
	case "content-length":
		return ContentLength
	case "content-type":
		return ContentType
	case "cookie":
		return Cookie
	case "date":
		return Date
	case "expect":
		return Expect
	case "expires":
		return Expires
	case "host":
		return Host
	case "keep-alive":
		return KeepAlive
	case "te":
		return TE
	case "transfer-encoding":
		return TransferEncoding
	case "upgrade":
		return Upgrade
	case "via":
		return Via
	case "x-forwarded-for":
		return XForwardedFor
	case "x-forwarded-host":
		return XForwardedHost
	case "x-forwarded-proto":
		return XForwardedProto
	case "x-request-id":
		return XRequestID
	case "forwarded", "x-real-ip", "client-cert", "client-cert-chain":
		return Forwarding
	case "proxy-connection", "proxy-authorization", "proxy-authenticate", "http2-settings":
		return HopByHop
	}
	return Other
}

// Get returns the first value of a known field, or nil.
func (h Header) Get(name Name) []byte {
	for i := range h {
		if h[i].Known == name {
			return h[i].Value
		}
	}
	return nil
}

// Find returns the first value of the field with this name, or nil.
func (h Header) Find(name string) []byte {
	for i := range h {
		if EqualFold(h[i].Name, name) {
			return h[i].Value
		}
	}
	return nil
}

// Items yields the non-empty items of a comma-separated field, over all its lines.
func (h Header) Items(name Name) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range h {
			if h[i].Known == name && !yieldItems(h[i].Value, yield) {
				return
			}
		}
	}
}

// FindItems is Items for the field with this name.
func (h Header) FindItems(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range h {
			if EqualFold(h[i].Name, name) && !yieldItems(h[i].Value, yield) {
				return
			}
		}
	}
}

func yieldItems(list []byte, yield func([]byte) bool) bool {
	for len(list) > 0 {
		var item []byte
		item, list, _ = bytes.Cut(list, []byte(","))
		if item = TrimSpace(item); len(item) > 0 && !yield(item) {
			return false
		}
	}
	return true
}

// Has reports whether a comma-separated field lists token, in any letter case.
func (h Header) Has(name Name, token string) bool {
	for item := range h.Items(name) {
		if EqualFold(item, token) {
			return true
		}
	}
	return false
}

// TrimSpace removes the spaces and tabs around a value.
func TrimSpace(value []byte) []byte {
	for len(value) > 0 && (value[0] == ' ' || value[0] == '\t') {
		value = value[1:]
	}
	for len(value) > 0 && (value[len(value)-1] == ' ' || value[len(value)-1] == '\t') {
		value = value[:len(value)-1]
	}
	return value
}

// EqualFold compares text in any letter case. Equal lengths keep Unicode's
// foldings, such as the Kelvin sign for k, from matching an ASCII token.
func EqualFold(text []byte, token string) bool {
	return len(text) == len(token) && bytes.EqualFold(text, []byte(token))
}

// HasPrefixFold reports whether text starts with prefix, in any letter case.
func HasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && EqualFold(text[:len(prefix)], prefix)
}

// EndToEnd removes, in place, the fields that frame a message or end at this hop.
func (h Header) EndToEnd() Header {
	kept, _ := h.Split()
	return kept
}

// Split is EndToEnd, and also returns what that removes, which lies in the room after kept.
func (h Header) Split() (kept, hop Header) {
	n := 0
	for i := range h {
		switch h[i].Known {
		case Connection, ContentLength, Expect, Host, KeepAlive, TE, TransferEncoding, Upgrade, HopByHop:
		default:
			h[n], h[i] = h[i], h[n]
			n++
		}
	}
	return h[:n], h[n:]
}

// Trailers removes, in place, the fields that may not follow a body: all that
// the edge acts on, since it has acted by then.
func (h Header) Trailers() Header {
	return slices.DeleteFunc(h, func(f Field) bool { return f.Known != Other })
}

// IsGRPC reports whether the message is part of a gRPC call. gRPC-Web is not:
// it is made to cross HTTP/1.1.
func (h Header) IsGRPC() bool {
	const media = "application/grpc"
	value := h.Get(ContentType)
	return HasPrefixFold(value, media) && (len(value) == len(media) || value[len(media)] != '-')
}
