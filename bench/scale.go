//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	activeTenants = 1000
	sampleTenants = 100
	// warmingConnections are held open together, so that ingress, which prefers
	// the less loaded worker, gives some to each worker of the shard.
	warmingConnections = 4
)

// scaleRun takes one proxy through the scale section. Its sets of tenants do
// not overlap.
type scaleRun struct {
	*lab
	s                    *server
	results              *table
	active, cold, probes []tenant
}

func (l *lab) scale(ctx context.Context) error {
	progress("making certificates for %d tenants", l.Tenants)
	tenants, err := l.ca.tenants(ctx, "t", l.Tenants)
	if err != nil {
		return err
	}
	origin := startGoOrigin(0)
	defer origin.Close()

	results := newTable(humanize.Comma(int64(l.Tenants))+" tenants, each with a certificate", l.Proxies)
	defer results.print()
	active := min(activeTenants, l.Tenants/4)
	for _, name := range l.Proxies {
		s, err := l.newServer(name, origin.Listener.Addr().String(), tenants...)
		if err != nil {
			return err
		}
		progress("%s: writing its configuration", name)
		if err := s.configure(); err != nil {
			return err
		}
		// Writing back our own files is no part of the proxy's work.
		syscall.Sync()
		if err := s.start(); err != nil {
			return err
		}
		r := scaleRun{l, s, results, tenants[:active], tenants[active : 2*active], tenants[2*active:]}
		// A proxy that ran out of time is still busy with that step, so it does no more.
		if err := r.run(ctx); err != nil && !errors.Is(err, errCapped) {
			return s.blame(err)
		}
		s.kill()
	}
	return nil
}

func (r *scaleRun) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		r.firstStart,
		func(ctx context.Context) error { return r.activeMemory(ctx, "the first start") },
		r.restart,
		func(ctx context.Context) error { return r.activeMemory(ctx, "a restart") },
		r.coldRequests,
		r.addByAPI,
		r.addByCommand,
		r.addByFile,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timed records the median time of do. It stops repeating once the cap is spent.
func (r *scaleRun) timed(ctx context.Context, at row, repeats int, do func(ctx context.Context, i int) error) error {
	var times []float64
	for began := time.Now(); len(times) < repeats && time.Since(began) < r.Cap; {
		limited, cancel := context.WithTimeout(ctx, r.Cap)
		start := time.Now()
		err := do(limited, len(times))
		took := time.Since(start)
		cancel()
		if err != nil && took >= r.Cap {
			r.results.record(at, r.s.name, fmt.Sprintf("over %g s", r.Cap.Seconds()))
			progress("%s: its last error: %v", r.s.name, err)
			return errCapped
		}
		if err != nil {
			return fmt.Errorf("%s: %w", at.title, err)
		}
		times = append(times, took.Seconds())
	}
	r.results.record(at, r.s.name, duration(median(times)))
	return nil
}

func (r *scaleRun) firstResponse(ctx context.Context, t tenant) error {
	return r.s.await(ctx, r.Cap, func(ctx context.Context) error { return r.s.fetch(ctx, overTLS, t) })
}

func (r *scaleRun) firstStart(ctx context.Context) error {
	err := r.timed(ctx, row{"First start, from files", "60 s"}, 1, func(ctx context.Context, _ int) error {
		return r.s.awaitReady(ctx, r.Cap)
	})
	for i := 0; i < sampleTenants && err == nil; i++ {
		err = r.s.fetch(ctx, overTLS, r.s.Tenants[i*len(r.s.Tenants)/sampleTenants])
	}
	return err
}

func (r *scaleRun) restart(ctx context.Context) error {
	return r.timed(ctx, row{"kill -9 of every process, to first response", "500 ms"}, r.Repeats, func(ctx context.Context, i int) error {
		r.s.kill()
		if err := r.s.start(); err != nil {
			return err
		}
		return r.firstResponse(ctx, r.probes[i*len(r.probes)/r.Repeats])
	})
}

// activeMemory leaves every active tenant warm.
func (r *scaleRun) activeMemory(ctx context.Context, after string) error {
	if err := r.s.settle(ctx, r.Cap); err != nil {
		return err
	}
	for _, t := range r.active {
		err := r.s.holding(ctx, overTLS, slices.Repeat([]tenant{t}, warmingConnections), 1, func() error { return nil })
		if err != nil {
			return err
		}
	}
	return r.s.holding(ctx, overTLS, r.active, 8, func() error {
		f, err := r.s.restingMemory(ctx)
		if err != nil {
			return err
		}
		title := fmt.Sprintf("PSS after %s, %s tenants active", after, humanize.Comma(int64(len(r.active))))
		r.results.record(row{title, "300 MiB"}, r.s.name, mebibytes(f.total))
		for _, role := range slices.Sorted(maps.Keys(f.byRole)) {
			r.results.record(row{title: fmt.Sprintf("… %s, after %s", role, after)}, r.s.name, mebibytes(f.byRole[role]))
		}
		return nil
	})
}

// coldRequests asks each cold tenant once only, since its second request could
// meet either a worker that has loaded it or one that has not.
func (r *scaleRun) coldRequests(ctx context.Context) error {
	const cold, warm = 0, 1
	var times [2][]float64
	for i := range r.cold {
		pair := [2]tenant{cold: r.cold[i], warm: r.active[i]}
		for _, kind := range []int{i % 2, 1 - i%2} {
			start := time.Now()
			if err := r.s.fetch(ctx, overTLS, pair[kind]); err != nil {
				return err
			}
			times[kind] = append(times[kind], time.Since(start).Seconds())
		}
	}
	added := func(q float64) string { return duration(quantile(times[cold], q) - quantile(times[warm], q)) }
	r.results.record(row{title: "A warm tenant's request on a new connection, median"}, r.s.name, duration(median(times[warm])))
	r.results.record(row{"Added for a cold tenant, median", "1 ms"}, r.s.name, added(0.5))
	r.results.record(row{title: "Added for a cold tenant, p99"}, r.s.name, added(0.99))
	return nil
}

func (r *scaleRun) addByAPI(ctx context.Context) error {
	return r.addTenants(ctx, row{"Adding one tenant, to first response", "50 ms"}, "api", driverOf(r.s.name).add)
}

func (r *scaleRun) addByCommand(ctx context.Context) error {
	b, ok := driverOf(r.s.name).(bulkhead)
	if !ok {
		return nil
	}
	tenants, err := r.ca.tenants(ctx, "apply", r.Repeats)
	if err != nil {
		return err
	}
	if err := r.s.settle(ctx, r.Cap); err != nil {
		return err
	}
	times := make([]float64, len(tenants))
	for i, t := range tenants {
		times[i], err = untilServed(ctx,
			func(ctx context.Context) error { return r.s.apply(ctx, string(b.document(r.s, t))) },
			func(ctx context.Context) error { return r.firstResponse(ctx, t) })
		if err != nil {
			return err
		}
	}
	r.results.record(row{"The same by `apply`", "50 ms"}, r.s.name, duration(median(times)))
	return nil
}

func (r *scaleRun) addByFile(ctx context.Context) error {
	b, ok := driverOf(r.s.name).(bulkhead)
	if !ok {
		return nil
	}
	return r.addTenants(ctx, row{title: "The same by dropping in a file"}, "file", func(_ context.Context, s *server, t tenant) error {
		return b.writeFile(s, t)
	})
}

func (r *scaleRun) addTenants(ctx context.Context, at row, prefix string, add func(context.Context, *server, tenant) error) error {
	tenants, err := r.ca.tenants(ctx, prefix, r.Repeats)
	if err != nil {
		return err
	}
	// The new certificates lie in a folder that the proxy may be watching.
	if err := r.s.settle(ctx, r.Cap); err != nil {
		return err
	}
	r.s.Tenants = slices.Grow(r.s.Tenants, len(tenants))
	return r.timed(ctx, at, r.Repeats, func(ctx context.Context, i int) error {
		r.s.Tenants = append(r.s.Tenants, tenants[i])
		if err := add(ctx, r.s, tenants[i]); err != nil {
			return err
		}
		return r.firstResponse(ctx, tenants[i])
	})
}
