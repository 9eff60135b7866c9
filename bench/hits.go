//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

type cacheOptions struct {
	Readers int `group:"memory" default:"1000" help:"Slow readers in large."`
}

// sizedOrigin answers /N with N bytes that may be cached, and / with responseSize. It
// serves ranges.
type sizedOrigin struct {
	*httptest.Server
	requests atomic.Int64
}

func startSizedOrigin() *sizedOrigin {
	o := new(sizedOrigin)
	o.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		size, err := strconv.ParseInt(r.URL.Path[1:], 10, 64)
		if err != nil {
			size = responseSize
		}
		w.Header().Set("Cache-Control", "max-age=86400")
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(zeros{}, 0, size))
	}))
	return o
}

// ReadAt implements io.ReaderAt.
func (z zeros) ReadAt(p []byte, _ int64) (int, error) { return z.Read(p) }

// hits measures the CPU for a cache hit, by the method of cpu.
func (l *lab) hits(ctx context.Context) error {
	proxyCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	origin := startSizedOrigin()
	defer origin.Close()
	servers := make([]*server, len(cacheNames))
	for i, name := range cacheNames {
		if servers[i], err = l.startCache(ctx, name, origin.Listener.Addr().String(), proxyCore...); err != nil {
			return err
		}
		defer servers[i].kill()
	}

	title := fmt.Sprintf("CPU for a cache hit, and its ratio to the better peer's: medians of %d rounds of %d s", l.Rounds, l.Seconds)
	results := newTable(title, cacheNames)
	defer results.print()
	for _, size := range []int64{1 << 10, 1 << 20} {
		c := cpuCase{name: humanize.IBytes(uint64(size)), protocol: overHTTP}
		for _, s := range servers {
			s.loadPath = strconv.FormatInt(size, 10)
			if err := l.warm(ctx, loadCore, s, c, size); err != nil {
				return s.blame(err)
			}
		}
		before := origin.requests.Load()
		costs, err := l.cpuRounds(ctx, loadCore, servers, c, l.Seconds)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		if missed := origin.requests.Load() - before; missed != 0 {
			return fmt.Errorf("%s: %d requests were misses", c.name, missed)
		}
		better := costs["nginx"]
		if median(costs["varnish"]) < median(better) {
			better = costs["varnish"]
		}
		for name, cost := range costs {
			cell := fmt.Sprintf("%.1f µs", median(cost))
			if name == "bulkhead" {
				cell += fmt.Sprintf(", %.2f×", medianRatio(cost, better))
			}
			results.set(row{c.name, "1.0×"}, name, cell)
		}
	}
	return nil
}

// warm caches all that cpuRounds will ask for, and checks the object's size.
func (l *lab) warm(ctx context.Context, loadCore []string, s *server, c cpuCase, size int64) error {
	conn, err := s.open(ctx, overHTTP, s.Tenants[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	for range 2 {
		if err := conn.exchange(ctx, "/"+s.loadPath, 0, size); err != nil {
			return err
		}
	}
	_, err = l.generate(ctx, loadCore, s, c, 1) // its Host has a port, which may be part of a key
	return err
}
