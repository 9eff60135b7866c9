//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

const (
	// loadedTenants is a tenant under test, and enough bystanders that some share its workers.
	loadedTenants = 13
	// margin is how long the load runs before an event, and after it.
	margin = time.Second
	// failuresShown is how many of a load's failures are printed.
	failuresShown = 5
)

// habit is how one client behaves. Each has one request in flight at most.
type habit struct {
	title     string
	protocol  protocol
	upload    int64
	reconnect bool
	rest      time.Duration
}

var habits = []habit{
	{title: "Keep-alive GET", protocol: overHTTP},
	{title: "Keep-alive POST", protocol: overHTTP, upload: responseSize},
	{title: "Keep-alive POST over TLS", protocol: overTLS, upload: responseSize},
	{title: "HTTP/2 POST", protocol: overH2, upload: responseSize},
	{title: "A new connection each time", protocol: overHTTP, reconnect: true},
	{title: "A new TLS connection each time", protocol: overTLS, reconnect: true, rest: 100 * time.Millisecond},
}

// tally counts requests.
type tally struct{ failed, all int }

func (t tally) String() string { return comma(t.failed) + " of " + comma(t.all) }

// client sends one tenant requests, and never sends one twice.
type client struct {
	habit
	tally
	tenant tenant
	conn   *connection
}

func (c *client) request(ctx context.Context, s *server) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reused := c.conn != nil
	if !reused {
		if c.conn, err = s.dial(ctx, c.protocol, c.tenant); err != nil {
			return err
		}
	}
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	if err = c.conn.exchange(traced, "/slow", c.upload, responseSize); err != nil || c.reconnect || c.conn.closing {
		c.hangUp()
	}
	if err != nil && reused && !sent.Load() && c.leftByChoice(err) {
		return c.request(ctx, s)
	}
	return err
}

// leftByChoice reports whether it was net/http that gave up a connection. It does so
// after a GOAWAY, and in HTTP/1 when its own writer has been kept waiting for 50 ms.
// An HTTP/1 connection that the server closes unannounced gives another error.
func (c *client) leftByChoice(err error) bool {
	return c.protocol == overH2 || strings.Contains(err.Error(), "readLoop exiting")
}

func (c *client) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// traffic is what the clients of a finished load saw.
type traffic []*client

func (t traffic) count(wanted func(*client) bool) (sum tally) {
	for _, c := range t {
		if wanted(c) {
			sum.failed, sum.all = sum.failed+c.failed, sum.all+c.all
		}
	}
	return sum
}

// record sets the rows of failed requests, for the tenant under test and the others.
func (t traffic) record(results *table, column string, subject tenant, target string) {
	own := t.count(func(c *client) bool { return c.tenant == subject })
	others := t.count(func(c *client) bool { return c.tenant != subject })
	results.record(row{"The tenant's failed requests", target}, column, own.String())
	results.record(row{"Bystanders' failed requests", target}, column, others.String())
}

// underLoad calls event while each tenant has a client of each habit. The event
// begins once every client has been served.
func (s *server) underLoad(ctx context.Context, tenants []tenant, event func() error) (traffic, error) {
	var all traffic
	defer func() {
		for _, c := range all {
			c.hangUp()
		}
	}()
	for _, t := range tenants {
		for _, h := range habits {
			all = append(all, &client{habit: h, tenant: t})
		}
	}
	if err := inParallel(ctx, len(all), len(all), func(i int) error { return all[i].request(ctx, s) }); err != nil {
		return nil, fmt.Errorf("before the event: %w", err)
	}
	var (
		running  sync.WaitGroup
		failures atomic.Int64
	)
	sending, stop := context.WithCancel(ctx)
	for _, c := range all {
		running.Go(func() {
			for rest := c.rest; rig.Pause(sending, rest) == nil; c.all++ {
				rest = c.rest
				if err := c.request(ctx, s); err != nil {
					c.failed, rest = c.failed+1, max(rest, slowAnswer)
					if failures.Add(1) <= failuresShown {
						progress("%s: %s: %v", time.Now().Format("15:04:05.000"), c.title, err)
					}
				}
			}
		})
	}
	err := rig.Pause(ctx, margin)
	if err == nil {
		err = event()
	}
	if err == nil {
		err = rig.Pause(ctx, margin)
	}
	stop()
	running.Wait()
	return all, err
}
