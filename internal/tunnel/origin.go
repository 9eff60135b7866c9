package tunnel

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// originWithin bounds a connector's connecting to its origin, with the handshake.
const originWithin = 5 * time.Second

// Origin is the one place that a connector dials for its hubs.
type Origin struct {
	scheme, address string
	// tls is nil for plain HTTP.
	tls *tls.Config
}

// ParseOrigin reads an http, https or h2c URL. For https, roots and serverName replace the
// system's roots and the URL's host, where they are set.
func ParseOrigin(text string, roots *x509.CertPool, serverName string) (*Origin, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "":
		return nil, errors.New("this is not a URL with a host; write it as http://127.0.0.1:3000")
	case u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "h2c":
		return nil, errors.New("the scheme must be http, https, or h2c for HTTP/2 without TLS")
	case u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("a connector passes requests on as they are; give only a scheme, a host and a port, and rewrite paths in the tenant's file")
	case u.Scheme != "https" && (roots != nil || serverName != ""):
		return nil, errors.New("a CA or a server name is given, but the origin has no TLS; write it as https://" + u.Host)
	}
	o, port := &Origin{scheme: u.Scheme}, "80"
	if u.Scheme == "https" {
		port = "443"
		o.tls = &tls.Config{RootCAs: roots, ServerName: cmp.Or(serverName, u.Hostname()), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	}
	port = cmp.Or(u.Port(), port)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || strings.HasSuffix(u.Host, ":") {
		return nil, errors.New("the port must be from 1 to 65535")
	}
	o.address = net.JoinHostPort(u.Hostname(), port)
	return o, nil
}

func (o *Origin) String() string { return o.scheme + "://" + o.address }

// dial connects, and reports whether the origin expects HTTP/2.
func (o *Origin) dial(ctx context.Context, offerHTTP2 bool) (conn net.Conn, http2 bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, originWithin)
	defer cancel()
	if o.tls == nil {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", o.address)
		return conn, o.scheme == "h2c", err
	}
	config := o.tls.Clone()
	if config.NextProtos = []string{"http/1.1"}; offerHTTP2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	if conn, err = (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", o.address); err != nil {
		return nil, false, err
	}
	return conn, conn.(*tls.Conn).ConnectionState().NegotiatedProtocol == "h2", nil
}
