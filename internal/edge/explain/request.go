package explain

import (
	"cmp"
	"crypto/tls"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The client, unless the request names another.
const (
	usualClient = "192.0.2.1"
	clientPort  = 49152
)

// request is one as a protocol would hand it to the pipeline.
type request struct {
	message.Request
	peer message.Peer
}

func (r *request) url() string {
	scheme := "http://"
	if r.peer.TLS != 0 {
		scheme = "https://"
	}
	return scheme + string(r.Host) + string(r.Target)
}

// compose makes the request for a canonical host. With no scheme in its URL, it is plain
// only where the domain has no certificate, or the port is 80 or httpPort.
func compose(asked wire.ExplainRequest, host string, uncertified bool, httpPort uint16) (*request, error) {
	scheme, authority, target := asked.Split()
	name, port := message.CutPort([]byte(authority))
	if utf8.RuneCount(name) != len(name) { // a client sends the ASCII form
		authority = host + authority[len(name):]
	}
	r := &request{Request: message.Request{Method: []byte(strings.ToUpper(cmp.Or(asked.Method, "GET"))), Host: []byte(authority)}}
	if r.Target = []byte(strings.ReplaceAll(target, " ", "%20")); asked.Body != "" {
		r.Method, r.Body = []byte(strings.ToUpper(cmp.Or(asked.Method, "POST"))), &body{[]byte(asked.Body)}
		r.Length, r.SaysLength = int64(len(asked.Body)), true
	}
	if !httpguts.ValidHeaderFieldName(string(r.Method)) {
		return nil, wire.Unexplainable("%s is not a method; write one such as POST", tenant.Quote(asked.Method))
	}
	if failure := message.CheckTarget(r.Method, r.Target); failure != nil {
		return nil, wire.Unexplainable("the edge refuses this request with %d before it looks for a tenant: %s", failure.Cause.Status(), failure.Hint)
	}
	if scheme != "" && scheme != "http" && scheme != "https" {
		return nil, wire.Unexplainable("the URL has the scheme %s; use http or https", tenant.Quote(scheme))
	}
	plain := uncertified || string(port) == "80" || string(port) == strconv.Itoa(int(httpPort))
	if err := r.connect(asked, scheme == "https" || scheme == "" && !plain); err != nil {
		return nil, err
	}
	return r, r.addHeaders(asked.Headers)
}

func (r *request) connect(asked wire.ExplainRequest, secure bool) error {
	address, err := netip.ParseAddr(cmp.Or(asked.ClientIP, usualClient))
	if err != nil {
		return wire.Unexplainable("%s is not an IP address; write one such as 203.0.113.7", tenant.Quote(asked.ClientIP))
	}
	r.peer.Addr = netip.AddrPortFrom(address.Unmap().WithZone(""), clientPort)
	var known bool
	r.Version, known = map[string]message.Version{
		"": message.HTTP11, "1.0": message.HTTP10, "1.1": message.HTTP11, "2": message.HTTP2, "2.0": message.HTTP2,
	}[asked.HTTPVersion]
	if !known {
		return wire.Unexplainable("%s is not an HTTP version; use 1.0, 1.1 or 2", tenant.Quote(asked.HTTPVersion))
	}
	version, known := map[string]uint16{"": tls.VersionTLS13, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}[asked.TLSVersion]
	if !known {
		return wire.Unexplainable("%s is not a TLS version that the edge speaks; use 1.2 or 1.3", tenant.Quote(asked.TLSVersion))
	}
	if r.peer.HTTP2 = r.Version == message.HTTP2; secure {
		r.peer.TLS = version
	}
	return nil
}

// addHeaders never quotes a value, which may be a token.
func (r *request) addHeaders(lines []string) error {
	size := 0
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if value = strings.Trim(value, " \t"); !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return wire.Unexplainable(`header %d cannot be sent; write it as "Name: value", on one line`, i+1)
		}
		if size += len(line); size > message.MaxHead || i >= message.MaxFields {
			return wire.Unexplainable("the edge takes up to %d headers and 64 KiB of them; send fewer", message.MaxFields)
		}
		r.Header = append(r.Header, message.NewField([]byte(name), []byte(value)))
	}
	if r.Body != nil && r.Header.Get(message.ContentType) == nil {
		r.Header = append(r.Header, message.NewField([]byte("Content-Type"), []byte("application/x-www-form-urlencoded")))
	}
	r.Upgrade = r.Header.Get(message.Upgrade)
	r.Header = r.Header.EndToEnd()
	return nil
}

// body has all arrived.
type body struct{ unread []byte }

func (b *body) Whole() (whole []byte, ok bool) {
	whole, b.unread = b.unread, nil
	return whole, true
}

func (b *body) Next(bool) ([]byte, error) {
	if piece, _ := b.Whole(); piece != nil {
		return piece, nil
	}
	return nil, io.EOF
}

func (*body) Trailer() message.Header { return nil }
func (*body) Interrupt()              {}
