//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// Each slow reader takes slowPiece every slowPause, slowRounds times.
const (
	slowPiece  = 32 << 10
	slowPause  = 250 * time.Millisecond
	slowRounds = 20
)

// large measures the memory with which a cache stores and serves one large object.
func (l *lab) large(ctx context.Context) error {
	origin := startSizedOrigin()
	defer origin.Close()
	title := fmt.Sprintf("Worker RSS before and at its peak, with an object of %s", humanize.IBytes(uint64(l.Transfer)))
	// Varnish would keep the whole object in its memory, which the machine may not have.
	names := []string{"bulkhead", "nginx"}
	results := newTable(title, names)
	defer results.print()
	for _, name := range names {
		s, err := l.startCache(ctx, name, origin.Listener.Addr().String())
		if err != nil {
			return err
		}
		err = l.largeSteps(ctx, s, origin, results)
		if s.kill(); err != nil {
			return s.blame(err)
		}
		for _, dir := range []string{"cache", "data/cache"} {
			if err := os.RemoveAll(s.path(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lab) largeSteps(ctx context.Context, s *server, origin *sizedOrigin, results *table) error {
	size := int64(l.Transfer)
	path := fmt.Sprint("/", size)
	// Both workers of the shard load the tenant first.
	if err := s.holding(ctx, overHTTP, slices.Repeat(s.Tenants, 4), 1, func() error { return nil }); err != nil {
		return err
	}
	download := func() error {
		conn, err := s.dial(ctx, overHTTP, s.Tenants[0])
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.exchange(ctx, path, 0, size)
	}
	for i, step := range []struct {
		title string
		work  func() error
	}{
		{"A miss", download},
		{"A hit", download},
		{comma(l.Readers) + " slow readers", func() error { return s.readSlowly(ctx, path, size, l.Readers) }},
	} {
		// nginx puts no bound on what the kernel queues for each, and so many of them stall.
		if i == 2 && s.name == "nginx" {
			continue
		}
		before := origin.requests.Load()
		cell, err := s.peakMemory(ctx, step.work)
		if err != nil {
			return fmt.Errorf("%s: %w", step.title, err)
		}
		if missed := origin.requests.Load() - before; i > 0 && missed > 0 {
			return fmt.Errorf("%s: the origin had %d requests", step.title, missed)
		}
		results.record(row{step.title, "flat"}, s.name, cell)
	}
	return nil
}

// readSlowly has many clients take the start of an object, a little at a time.
func (s *server) readSlowly(ctx context.Context, path string, size int64, readers int) error {
	bodies := make([]io.Reader, readers)
	for i := range bodies {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.HTTP)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(4 * requestTimeout))
		if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, s.Tenants[0].Host); err != nil {
			return err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would read it all
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK || response.ContentLength != size {
			return fmt.Errorf("got %s with %d bytes, want 200 with %d", response.Status, response.ContentLength, size)
		}
		bodies[i] = response.Body
	}
	for range slowRounds {
		for _, body := range bodies {
			if _, err := io.CopyN(io.Discard, body, min(slowPiece, size/slowRounds)); err != nil {
				return err
			}
		}
		if err := rig.Pause(ctx, slowPause); err != nil {
			return err
		}
	}
	return nil
}
