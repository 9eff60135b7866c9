//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	stampede = 1000
	// The slow origin takes slowHead for its head, and slowBody more for the second half of its body.
	slowHead, slowBody = time.Second, time.Second
	slowSize           = 64 << 10
)

// collapse sends many simultaneous requests for one object to each cache, and counts the origin's.
func (l *lab) collapse(ctx context.Context) error {
	var asked atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		answerSlowly(w, r)
	}))
	defer origin.Close()
	report := newTable(fmt.Sprintf("%s simultaneous requests for one object. The origin takes %v for its head, and %v more to finish",
		comma(stampede), slowHead, slowBody), cacheNames)
	defer report.print()
	for _, name := range cacheNames {
		s, err := l.startCache(ctx, name, origin.Listener.Addr().String())
		if err != nil {
			return err
		}
		for _, c := range []struct{ title, path, target string }{
			{"A miss", "/public", "1"}, {"An expired object", "/public", "1"}, {"A private object", "/private", comma(stampede)},
		} {
			if strings.Contains(c.title, "expired") {
				time.Sleep(expiredAfter)
			}
			asked.Store(0)
			first, last, err := rush(ctx, s.HTTP, c.path)
			if err != nil {
				s.kill()
				return s.blame(err)
			}
			report.record(row{c.title + ": origin requests", c.target}, name, comma(int(asked.Load())))
			report.set(row{c.title + ": first byte, median and worst", ""}, name, spread(first))
			report.set(row{c.title + ": last byte, median and worst", ""}, name, spread(last))
		}
		s.kill()
	}
	return nil
}

// expiredAfter outlasts the slow origin's max-age.
const expiredAfter = 5 * time.Second

func answerSlowly(w http.ResponseWriter, r *http.Request) {
	const tag = `"slow"`
	time.Sleep(slowHead)
	w.Header().Set("Cache-Control", r.URL.Path[1:]+", max-age=5, stale-while-revalidate=0")
	if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(slowSize))
	_, _ = io.CopyN(w, zeros{}, slowSize/2)
	_ = http.NewResponseController(w).Flush()
	time.Sleep(slowBody)
	_, _ = io.CopyN(w, zeros{}, slowSize/2)
}

// rush opens its connections, then asks on all at once. It returns the seconds to the first
// and the last byte of each body.
func rush(ctx context.Context, address, path string) (first, last []float64, err error) {
	conns := make([]net.Conn, stampede)
	for i := range conns {
		if conns[i], err = new(net.Dialer).DialContext(ctx, "tcp", address); err != nil {
			return nil, nil, err
		}
		defer conns[i].Close()
	}
	first, last = make([]float64, stampede), make([]float64, stampede)
	errs, start := make([]error, stampede), time.Now()
	var all sync.WaitGroup
	for i, conn := range conns {
		all.Go(func() {
			_ = conn.SetDeadline(start.Add(time.Minute))
			_, _ = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path) // the read reports a failure
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if errs[i] = err; err != nil {
				return
			}
			defer response.Body.Close()
			_, errFirst := io.CopyN(io.Discard, response.Body, 1)
			first[i] = time.Since(start).Seconds()
			_, errRest := io.CopyN(io.Discard, response.Body, slowSize-1)
			if last[i] = time.Since(start).Seconds(); errFirst != nil || errRest != nil {
				errs[i] = fmt.Errorf("status %d: %w", response.StatusCode, errors.Join(errFirst, errRest))
			}
		})
	}
	all.Wait()
	return first, last, cmp.Or(errs...)
}
