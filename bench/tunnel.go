//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type tunnelOptions struct {
	TunnelRequests int      `group:"tunnel" default:"20000" help:"Requests, one at a time, for each latency of tunnel."`
	TunnelTransfer byteSize `group:"tunnel" default:"1GiB" help:"The size of its uploads and downloads."`
}

// tunnelRig is one node with two tenants of one origin: direct dials it, and private has a tunnel to it.
type tunnelRig struct {
	*lab
	node            *server
	direct, private tenant
	token           string
}

const directly, tunnelled = "Direct", "Tunnel"

func (l *lab) tunnel(ctx context.Context) error {
	origin := startGoOrigin(int64(l.TunnelTransfer))
	defer origin.Close()
	s, err := l.startRun(ctx, "tunnel", origin.Listener.Addr().String())
	if err != nil {
		return err
	}
	r := &tunnelRig{lab: l, node: s, direct: uncertified("direct"), private: uncertified("private")}
	const document = "{name: %s, domains: %s, origins: %q}"
	err = s.apply(ctx, fmt.Sprintf(document, r.direct.Name, r.direct.Host, origin.URL), fmt.Sprintf(document, r.private.Name, r.private.Host, "tunnel://office"))
	if err != nil {
		return s.blame(err)
	}
	token, err := call[wire.NewToken](ctx, s, http.MethodPost, "/v1/tokens", wire.TokenRequest{Tenant: r.private.Name, Tunnel: "office"})
	if err != nil {
		return s.blame(err)
	}
	r.token = token.Secret
	connector, err := r.connect(ctx, 1)
	if err != nil {
		return s.blame(err)
	}
	results := newTable("One origin through one node: dialled, and behind a tunnel", []string{directly, tunnelled})
	defer results.print()
	return s.blame(errors.Join(r.latency(ctx, results), r.throughput(ctx, results), r.losses(ctx, results, connector)))
}

// connect starts a connector, and waits until the node has so many.
func (r *tunnelRig) connect(ctx context.Context, total int) (*process, error) {
	s := r.node
	argv := []string{s.binary, "connect", "--control", "http://" + s.Admin, "--origin", "http://" + s.Origin}
	p, err := startProcess(argv, []string{"BULKHEAD_TOKEN=" + r.token}, s.path("connectors.log"))
	if err != nil {
		return nil, err
	}
	return p, s.await(ctx, r.Cap, func(ctx context.Context) error {
		n, err := call[wire.Node](ctx, s, http.MethodGet, "/v1/node", nil)
		if err == nil && (n.Tunnels == nil || n.Tunnels.Connectors != total) {
			err = p.explain(fmt.Errorf("the node does not have %d connectors", total))
		}
		return err
	})
}

// inTurn times so many exchanges on one connection to each tenant, alternately, so that both meet the same noise.
func (r *tunnelRig) inTurn(ctx context.Context, count int, path string, up, down int64) (direct, private []float64, err error) {
	var conns [2]*connection
	for i, t := range []tenant{r.direct, r.private} {
		if conns[i], err = r.node.open(ctx, overHTTP, t); err != nil {
			return nil, nil, err
		}
		defer conns[i].Close()
	}
	var seconds [2][]float64
	for i := range 2 * count {
		began := time.Now()
		if err := conns[i%2].exchange(ctx, path, up, down); err != nil {
			return nil, nil, err
		}
		seconds[i%2] = append(seconds[i%2], time.Since(began).Seconds())
	}
	return seconds[0], seconds[1], nil
}

func (r *tunnelRig) latency(ctx context.Context, results *table) error {
	direct, private, err := r.inTurn(ctx, r.TunnelRequests, "/", 0, responseSize)
	if err != nil {
		return err
	}
	micro := func(seconds float64) string { return fmt.Sprintf("%.0f µs", seconds*1e6) }
	for _, q := range []struct {
		title string
		at    float64
	}{{"Median latency", 0.5}, {"99th percentile", 0.99}} {
		base, through := quantile(direct, q.at), quantile(private, q.at)
		results.record(row{title: q.title}, directly, micro(base))
		results.record(row{title: q.title}, tunnelled, micro(through))
		results.record(row{q.title + ", added", "under 1 ms"}, tunnelled, micro(through-base))
	}
	return nil
}

func (r *tunnelRig) throughput(ctx context.Context, results *table) error {
	size := int64(r.TunnelTransfer)
	for _, way := range []struct {
		title, path string
		up, down    int64
	}{{"One download", "/download", 0, size}, {"One upload", "/upload", size, 0}} {
		direct, private, err := r.inTurn(ctx, min(r.Repeats, slowRepeats), way.path, way.up, way.down)
		if err != nil {
			return err
		}
		results.record(row{title: way.title}, directly, mebibytes(float64(size)/median(direct))+"/s")
		results.record(row{title: way.title}, tunnelled, mebibytes(float64(size)/median(private))+"/s")
	}
	for column, t := range map[string]tenant{directly: r.direct, tunnelled: r.private} {
		var served atomic.Int64
		until := time.Now().Add(time.Duration(r.Seconds) * time.Second)
		err := inParallel(ctx, r.Connections, r.Connections, func(int) error {
			conn, err := r.node.open(ctx, overHTTP, t)
			if err != nil {
				return err
			}
			for ; err == nil && time.Now().Before(until); served.Add(1) {
				err = conn.exchange(ctx, "/", 0, responseSize)
			}
			return errors.Join(err, conn.Close())
		})
		if err != nil {
			return err
		}
		results.record(row{title: fmt.Sprintf("Requests a second, %d at once", r.Connections)}, column, comma(int(served.Load())/r.Seconds))
	}
	return nil
}

// posting is one request of a load.
type posting struct {
	began, ended time.Time
	failed       bool
}

// losses kills the older of two connectors, again and again, under POSTs that nobody may repeat.
func (r *tunnelRig) losses(ctx context.Context, results *table, older *process) error {
	var inFlight, others tally
	for range r.Repeats {
		younger, err := r.connect(ctx, 2)
		if err != nil {
			return err
		}
		var signalled, dead time.Time
		postings := r.postDuring(ctx, func() {
			signalled = time.Now()
			older.kill()
			dead = time.Now()
		})
		for _, p := range postings {
			count := &others
			if p.began.Before(dead) && p.ended.After(signalled) {
				count = &inFlight
			}
			if count.all++; p.failed {
				count.failed++
			}
		}
		older = younger
	}
	title := fmt.Sprintf("One of two connectors killed, %d times: failed POSTs", r.Repeats)
	results.record(row{title: title + " of those in flight"}, tunnelled, inFlight.String())
	results.record(row{"… and of all others", "0"}, tunnelled, others.String())
	return ctx.Err()
}

// postDuring has clients rest between their requests, so that the event meets idle connections too.
func (r *tunnelRig) postDuring(ctx context.Context, event func()) (all []posting) {
	var (
		mu      sync.Mutex
		running sync.WaitGroup
	)
	sending, stop := context.WithCancel(ctx)
	for i := range r.Connections {
		running.Go(func() {
			c := &client{habit: habit{protocol: overHTTP, upload: responseSize}, tenant: r.private}
			defer c.hangUp()
			for rig.Pause(sending, 2*slowAnswer*time.Duration(i)/time.Duration(r.Connections)) == nil {
				p := posting{began: time.Now()}
				p.failed = c.request(ctx, r.node) != nil
				p.ended = time.Now()
				mu.Lock()
				all = append(all, p)
				mu.Unlock()
			}
		})
	}
	_ = rig.Pause(ctx, margin) // the caller looks at ctx
	event()
	_ = rig.Pause(ctx, margin)
	stop()
	running.Wait()
	return all
}
