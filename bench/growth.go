//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (l *lab) growth(ctx context.Context) error {
	local, err := l.ca.localhost()
	if err != nil {
		return err
	}
	s, err := l.newServer("bulkhead", "", local)
	if err != nil {
		return err
	}
	if s.Origin, err = l.startNginxOrigin(ctx, local, nil); err != nil {
		return err
	}
	s.flags = []string{"--shard-size", "1"}
	if err := s.launch(ctx, l.Cap); err != nil {
		return err
	}
	results := newTable(fmt.Sprintf("One honest tenant at full load, with --shard-size 1, on %d cores that wrk and the origin share", runtime.NumCPU()), []string{s.name})
	defer results.print()
	return s.blame(l.grow(ctx, s, results))
}

func (l *lab) grow(ctx context.Context, s *server, results *table) error {
	_, port, err := net.SplitHostPort(s.HTTPS)
	if err != nil {
		return err
	}
	where := func(ctx context.Context) (wire.Placement, error) {
		return call[wire.Placement](ctx, s, "GET", "/v1/where/"+s.Tenants[0].Host, nil)
	}
	seconds := max(2, int(2*l.Steady/time.Second))
	began, half := time.Now(), time.Duration(seconds)*time.Second/2
	var (
		report, expanded = "", "never"
		used             time.Duration
		cells            int
		quarantined      bool
		group            errgroup.Group
	)
	group.Go(func() (err error) {
		report, err = output(ctx, "wrk", "-t1", "-c", strconv.Itoa(l.Connections), "-d", strconv.Itoa(seconds), "https://"+net.JoinHostPort(s.Tenants[0].Host, port)+"/")
		return err
	})
	group.Go(func() (err error) {
		if err = rig.Pause(ctx, half); err == nil {
			used, err = s.cpuDuring(func() error { return rig.Pause(ctx, half) })
		}
		return err
	})
	group.Go(func() error {
		for time.Since(began) < 2*half {
			place, err := where(ctx)
			if cells == 0 && place.Cells > 0 {
				expanded = duration(time.Since(began).Seconds())
			}
			cells, quarantined = max(cells, place.Cells), quarantined || place.Quarantined
			if err := errors.Join(err, rig.Pause(ctx, 100*time.Millisecond)); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if quarantined {
		return errors.New("the honest tenant was quarantined")
	}
	ended := time.Now()
	requests, refused, broken := countWrk(report)
	results.record(row{title: "Until it has cells"}, s.name, expanded)
	results.record(row{"Its cells, at most", "one for each core"}, s.name, comma(cells))
	results.record(row{"Cores that the edge uses, in the second half", "all that are left"}, s.name, fmt.Sprintf("%.2f", used.Seconds()/half.Seconds()))
	results.record(row{"429, 503 or any other refusal", "0"}, s.name, tally{refused, requests}.String())
	results.record(row{"Broken connections", "0"}, s.name, comma(broken))
	err = s.await(ctx, l.Cap, func(ctx context.Context) error {
		if place, err := where(ctx); err != nil || place.Cells > 0 {
			return errors.Join(errors.New("the tenant still has cells"), err)
		}
		return nil
	})
	if err == nil {
		results.record(row{title: "From the end of the load until it is back on its shard"}, s.name, duration(time.Since(ended).Seconds()))
	}
	return err
}

// countWrk returns wrk's answers, those of them that were errors, and its socket errors.
func countWrk(report string) (requests, refused, broken int) {
	sum := func(pattern string) (total int) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(report, -1) {
			count, _ := strconv.Atoi(match[1]) // the pattern has matched digits
			total += count
		}
		return total
	}
	return sum(`(\d+) requests in `), sum(`Non-2xx or 3xx responses: (\d+)`), sum(`(?:connect|read|write|timeout) (\d+)`)
}
