//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	responseSize   = 1024
	requestTimeout = 30 * time.Second
)

// protocol is a way to reach a proxy. Its name is the value for --cases.
type protocol struct {
	name, title, scheme string
	major               int
}

var (
	overHTTP = protocol{"http", "HTTP/1.1", "http", 1}
	overTLS  = protocol{"tls", "HTTP/1.1 over TLS", "https", 1}
	overH2   = protocol{"h2", "HTTP/2 over TLS", "https", 2}
)

func (s *server) address(p protocol) string {
	if p.scheme == "https" {
		return s.HTTPS
	}
	return s.HTTP
}

// connection is one connection to one tenant. It never redials or retries.
type connection struct {
	*http.ClientConn
	protocol protocol
	url      string
	// closing says that the last response ended the connection.
	closing bool
}

// dial makes a full handshake, and verifies the tenant's certificate.
func (s *server) dial(ctx context.Context, p protocol, t tenant) (*connection, error) {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, s.address(p))
		},
		// X25519 is the key exchange that all four proxies have.
		TLSClientConfig:    &tls.Config{RootCAs: s.roots, MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}},
		Protocols:          new(http.Protocols),
		DisableCompression: true,
	}
	transport.Protocols.SetHTTP1(p.major == 1)
	transport.Protocols.SetHTTP2(p.major == 2)
	conn, err := transport.NewClientConn(ctx, p.scheme, net.JoinHostPort(t.Host, "0"))
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", t.Host, err)
	}
	return &connection{ClientConn: conn, protocol: p, url: p.scheme + "://" + t.Host}, nil
}

// exchange uploads up bytes, and fails unless the answer is 200 with down bytes.
func (c *connection) exchange(ctx context.Context, path string, up, down int64) error {
	request, err := http.NewRequestWithContext(ctx, "GET", c.url+path, nil)
	if err != nil {
		return err
	}
	if up > 0 {
		request.Method, request.ContentLength, request.Body = "POST", up, io.NopCloser(io.LimitReader(zeros{}, up))
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL, err)
	}
	defer response.Body.Close()
	c.closing = response.Close
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL, err)
	}
	if response.StatusCode != http.StatusOK || size != down || response.ProtoMajor != c.protocol.major {
		return fmt.Errorf("%s: got %s %s with %d bytes, want HTTP/%d 200 with %d",
			request.URL, response.Proto, response.Status, size, c.protocol.major, down)
	}
	return nil
}

// read returns the body of a 200, or else the status in brackets.
func (c *connection) read(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, "GET", c.url+path, nil)
	if err != nil {
		return "", err
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("%s: %w", request.URL, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Sprintf("(%d)", response.StatusCode), err
	}
	return string(body), err
}

// ask reads a path in plain HTTP, on a connection of its own.
func (s *server) ask(ctx context.Context, host, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := s.dial(ctx, overHTTP, tenant{Host: host})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return conn.read(ctx, path)
}

// open returns a new connection that has served one request.
func (s *server) open(ctx context.Context, p protocol, t tenant) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := s.dial(ctx, p, t)
	if err != nil {
		return nil, err
	}
	if err := conn.exchange(ctx, "/", 0, responseSize); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// fetch makes one request on a connection of its own.
func (s *server) fetch(ctx context.Context, p protocol, t tenant) error {
	conn, err := s.open(ctx, p, t)
	if err == nil {
		conn.Close()
	}
	return err
}

// holding opens a connection for each entry of tenants, and calls measure while
// they are idle. It fails if the proxy has closed one by the end.
func (s *server) holding(ctx context.Context, p protocol, tenants []tenant, width int, measure func() error) error {
	conns := make([]*connection, len(tenants))
	defer func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	}()
	err := inParallel(ctx, len(conns), width, func(i int) (err error) {
		conns[i], err = s.open(ctx, p, tenants[i])
		return err
	})
	if err != nil {
		return err
	}
	if err := measure(); err != nil {
		return err
	}
	for _, conn := range conns {
		if err := conn.Err(); err != nil {
			return fmt.Errorf("an idle connection was closed: %w", err)
		}
	}
	return nil
}

// callAdmin returns the body of a 2xx answer from the admin address.
func (s *server) callAdmin(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.Admin+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true // the next call may meet a new process
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
