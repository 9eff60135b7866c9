package rig

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// RequestTimeout is how long a client waits for an answer, unless it has its own Timeout.
const RequestTimeout = 10 * time.Second

// Client is how one client behaves. It never retries.
type Client struct {
	Edge     Edge
	Protocol Protocol
	// Hosts are asked for in turn, on a connection that is made to the first.
	Hosts []string
	// Path is what it asks for. With none, it only connects.
	Path string
	// Paths, if it has any, are asked for in turn instead.
	Paths []string
	// From is its address on loopback, by default 127.0.0.1.
	From string
	// Every is the time from one request to the next.
	Every   time.Duration
	Timeout time.Duration
	// Fresh gives each request a connection of its own.
	Fresh bool
	Roots *x509.CertPool `json:"-"`
	// DNS, in place of Edge, is where a keep-alive client finds its node. Aged is the part of
	// its first answer's TTL that has gone already.
	DNS  *NameServer `json:"-"`
	Aged float64
}

// Sample is what came of one request.
type Sample struct {
	Tenant string
	Edge   Edge `json:"-"`
	Fresh  bool
	// Due is when it was to be sent, and Sent when the client turned to it. Opened is
	// when the client began its connection.
	Due, Sent, Opened, Done time.Time
	// Status is 0 where there was no answer. Failure is empty only for the right answer.
	Status  int
	Failure string
}

// Failed reports whether the client went without the right answer.
func (s Sample) Failed() bool { return s.Failure != "" }

// Latency counts from when the request was due, so a stall shows in all that it held up.
func (s Sample) Latency() time.Duration { return s.Done.Sub(s.Due) }

// session is a client with its connection.
type session struct {
	*Client
	conn  *conn
	turn  int
	lease lease
}

// Once makes one request, on a connection of its own.
func (c *Client) Once(ctx context.Context) Sample {
	s := session{Client: c}
	defer s.hangUp()
	return s.ask(ctx, time.Now())
}

func (s *session) ask(ctx context.Context, due time.Time) Sample {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.Timeout, RequestTimeout))
	defer cancel()
	host, path := s.Hosts[s.turn%len(s.Hosts)], s.Path
	if len(s.Paths) > 0 {
		path = s.Paths[s.turn%len(s.Paths)]
	}
	s.turn++
	sample := Sample{Edge: s.Edge, Fresh: s.Fresh, Due: due, Sent: time.Now()}
	sample.Tenant, _, _ = strings.Cut(host, ".")
	if s.DNS != nil {
		if err := s.steer(ctx, sample.Tenant); err != nil {
			sample.Done, sample.Failure = time.Now(), reason(ctx, err)
			return sample
		}
		sample.Edge = s.lease.edge
	}
	if s.conn != nil && !s.conn.usable() {
		s.hangUp()
	}
	reused := s.conn != nil
	err := s.exchange(ctx, host, path, &sample)
	if reused && errors.Is(err, errUnsent) {
		s.hangUp()
		err = s.exchange(ctx, host, path, &sample)
	}
	if sample.Done = time.Now(); err != nil {
		sample.Failure = reason(ctx, err)
	}
	if err != nil || s.Fresh {
		s.hangUp()
	}
	return sample
}

// exchange returns an error only where the connection has failed.
func (s *session) exchange(ctx context.Context, host, path string, sample *Sample) (err error) {
	if s.conn == nil {
		sample.Opened = time.Now()
		if s.conn, err = s.dial(ctx, sample.Edge); err != nil {
			return err
		}
		s.conn.opened = sample.Opened
	}
	if sample.Opened = s.conn.opened; path == "" {
		return nil
	}
	var body string
	sample.Status, body, err = s.conn.get(ctx, host, path)
	switch want := answerFor(host, s.conn.source()); {
	case err != nil:
	case sample.Status != http.StatusOK:
		sample.Failure = fmt.Sprintf("status %d", sample.Status)
	case body != want:
		sample.Failure = fmt.Sprintf("the origin saw %.80q, not %q", strings.TrimSpace(body), strings.TrimSpace(want))
	}
	return err
}

func (s *session) hangUp() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

// Bystanders returns a keep-alive client for each tenant, which sends rate requests
// a second. The clients take the protocols in turn, and the edges.
func Bystanders(edges []Edge, roots *x509.CertPool, hosts []string, rate int) []Client {
	clients := make([]Client, len(hosts))
	for i, host := range hosts {
		clients[i] = Client{
			Edge: edges[i/3%len(edges)], Protocol: Protocol(i % 3), Hosts: []string{host}, Path: "/",
			Every: time.Second / time.Duration(rate), Roots: roots,
		}
	}
	return clients
}

// newcomersPerSecond is the rate of all Newcomers together.
const newcomersPerSecond = 100

// Newcomers returns a client for each tenant that makes a connection for each request.
func Newcomers(edge Edge, roots *x509.CertPool, hosts []string) []Client {
	clients := Bystanders([]Edge{edge}, roots, hosts, 1)
	for i := range clients {
		clients[i].Fresh, clients[i].From = true, "127.0.0.3"
		clients[i].Every = time.Second * time.Duration(len(hosts)) / newcomersPerSecond
	}
	return clients
}

// Hosts returns each tenant's host.
func Hosts(tenants []string) []string {
	hosts := make([]string, len(tenants))
	for i, tenant := range tenants {
		hosts[i] = Host(tenant)
	}
	return hosts
}
