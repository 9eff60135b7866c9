//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// idleSettle bounds the wait while connections are held, so that it ends before
// any proxy's idle timeout.
const idleSettle = 10 * time.Second

type memoryCase struct {
	name    string
	row     row
	measure func(context.Context, *server) (string, error)
}

func (l *lab) memoryCases() []memoryCase {
	size := int64(l.Transfer)
	transfer := func(name string, up, down int64) memoryCase {
		title := fmt.Sprintf("Worker RSS before a %s %s, and at its peak", humanize.IBytes(uint64(size)), name)
		return memoryCase{name, row{title, "flat"}, func(ctx context.Context, s *server) (string, error) {
			return transferMemory(ctx, s, "/"+name, up, down)
		}}
	}
	idle := func(p protocol) memoryCase {
		title := fmt.Sprintf("Each of %s idle connections: %s", humanize.Comma(int64(l.Idle)), p.title)
		return memoryCase{p.name, row{title, "20 KiB"}, func(ctx context.Context, s *server) (string, error) {
			return idleMemory(ctx, s, p, l.Idle)
		}}
	}
	return []memoryCase{transfer("upload", size, 0), transfer("download", 0, size), idle(overHTTP), idle(overTLS), idle(overH2)}
}

func (l *lab) memory(ctx context.Context) error {
	if need := uint64(l.Idle) + 1100; need > l.descriptors {
		return fmt.Errorf("a process may open %d files, and this needs %d; raise ulimit -Hn, or lower --idle", l.descriptors, need)
	}
	local, err := l.ca.localhost()
	if err != nil {
		return err
	}
	origin := startGoOrigin(int64(l.Transfer))
	defer origin.Close()

	results := newTable("Memory", l.Proxies)
	defer results.print()
	for _, c := range l.memoryCases() {
		if !l.wants(c.name) {
			continue
		}
		// Each figure gets a new proxy, which has no freed memory to reuse.
		for _, name := range l.Proxies {
			s, err := l.newServer(name, origin.Listener.Addr().String(), local)
			if err != nil {
				return err
			}
			s.MaxBody = l.Transfer
			if err := s.launch(ctx, l.Cap); err != nil {
				return err
			}
			cell, err := c.measure(ctx, s)
			s.kill()
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, s.blame(err))
			}
			results.record(c.row, name, cell)
		}
	}
	return nil
}

// transferMemory reports on the worker that grows most during one request.
func transferMemory(ctx context.Context, s *server, path string, up, down int64) (string, error) {
	conn, err := s.open(ctx, overTLS, s.Tenants[0])
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return s.peakMemory(ctx, func() error { return conn.exchange(ctx, path, up, down) })
}

// peakMemory reports on the worker that grows most during some work.
func (s *server) peakMemory(ctx context.Context, work func() error) (string, error) {
	if err := s.settle(ctx, idleSettle); err != nil {
		return "", err
	}
	roles, err := s.roles(ctx)
	if err != nil {
		return "", err
	}
	workers := slices.DeleteFunc(s.tree(), func(pid int) bool {
		title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // nginx's cache loader ends by itself
		return len(roles) > 0 && roles[pid] != "worker" || bytes.Contains(title, []byte("cache loader"))
	})
	before, peak := map[int]float64{}, map[int]float64{}
	if err := raiseToRSS(before, workers); err != nil {
		return "", err
	}

	done := make(chan error, 1)
	go func() { done <- work() }()
	for running := true; running; {
		select {
		case err = <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
		// Where roles are not told apart, one may be a cell or a taster that ends meanwhile.
		if gone := raiseToRSS(peak, workers); err != nil || gone != nil && len(roles) > 0 {
			return "", cmp.Or(err, gone)
		}
	}
	most := slices.MaxFunc(workers, func(a, b int) int {
		return cmp.Or(cmp.Compare(peak[a]-before[a], peak[b]-before[b]), cmp.Compare(peak[a], peak[b]))
	})
	return mebibytes(before[most]) + ", " + mebibytes(peak[most]), nil
}

func raiseToRSS(highest map[int]float64, pids []int) (failure error) {
	for _, pid := range pids {
		size, err := rss(pid)
		highest[pid], failure = max(highest[pid], size), cmp.Or(failure, err)
	}
	return failure
}

func idleMemory(ctx context.Context, s *server, p protocol, count int) (string, error) {
	if err := s.fetch(ctx, p, s.Tenants[0]); err != nil {
		return "", err
	}
	before, err := s.restingMemory(ctx)
	if err != nil {
		return "", err
	}
	var after footprint
	err = s.holding(ctx, p, slices.Repeat(s.Tenants[:1], count), 8, func() (err error) {
		after, err = s.restingMemory(ctx)
		return err
	})
	return fmt.Sprintf("%.1f KiB", (after.total-before.total)/float64(count)/1024), err
}

// footprint is the PSS of a process tree, in bytes. A peer has no roles.
type footprint struct {
	total  float64
	byRole map[string]float64
}

func (s *server) restingMemory(ctx context.Context) (footprint, error) {
	f := footprint{byRole: map[string]float64{}}
	if err := s.settle(ctx, idleSettle); err != nil {
		return f, err
	}
	roles, err := s.roles(ctx)
	if err != nil {
		return f, err
	}
	for _, pid := range s.tree() {
		size, err := pss(pid)
		if err != nil {
			return f, err
		}
		f.total += size
		if len(roles) > 0 {
			f.byRole[cmp.Or(roles[pid], "other")] += size
		}
	}
	return f, nil
}
