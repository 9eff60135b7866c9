package wire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RootFile is the file in control's data folder that holds the root of the
// certificate on its admin address.
const RootFile = "control-ca.pem"

// Trust says which certificates an https address may show: those under the roots
// in file or, with no file, under the system's and the RootFile in data, if there is
// one. The roots are read for each connection, so the client is usable even after
// an error. Call it before the client's first use.
func (c *Client) Trust(file, data string) error {
	if !slices.ContainsFunc(c.servers.list, func(s *server) bool { return strings.HasPrefix(s.base, "https:") }) {
		return nil
	}
	transport := c.http.Transport.(*http.Transport)
	transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		config, err := trusting(file, data)
		if err != nil {
			return nil, err
		}
		return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}).DialContext(ctx, network, address)
	}
	var err error
	transport.TLSClientConfig, err = trusting(file, data) // for connections through a proxy
	return err
}

func trusting(file, data string) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if file == "" {
		text, err := os.ReadFile(filepath.Join(data, RootFile))
		if err != nil {
			return new(tls.Config), nil
		}
		if system, err := x509.SystemCertPool(); err == nil {
			roots = system
		}
		roots.AppendCertsFromPEM(text)
		return &tls.Config{RootCAs: roots}, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read --ca (%w); give it a copy of %s from control's data folder", err, RootFile)
	}
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate; give --ca a copy of %s from control's data folder", file, RootFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// FeedURL returns the URL at which a node is to reach control. The feed carries
// private keys, so only a loopback address may be plain HTTP; any other that has no
// scheme is taken as https.
func FeedURL(address string) (string, error) {
	base, err := baseURL(address)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(base)
	if err != nil || u.Scheme == "https" || strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback() {
		return base, err
	}
	u.Scheme = "https"
	if strings.Contains(address, "://") {
		return "", fmt.Errorf("the feed carries private keys, so it needs TLS, and plain HTTP is for loopback only; use %s, and give --ca a copy of %s from control's data folder", u, RootFile)
	}
	return u.String(), nil
}
