//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

func (l *lab) poison(ctx context.Context) error {
	origin := startGoOrigin(0)
	defer origin.Close()
	tenants, err := l.ca.tenants(ctx, "load", loadedTenants)
	if err != nil {
		return err
	}
	s, err := l.startRun(ctx, "poison", origin.Listener.Addr().String(), "--allow-faults")
	if err != nil {
		return err
	}
	if err := s.applyEdition(ctx, 1, tenants...); err != nil {
		return s.blame(err)
	}
	faults := []string{"crash_on_load", "crash_on_release", "hang_on_load"}
	results := newTable("A poisoned change, under load", faults)
	defer results.print()
	edition, earlierRestarts := 1, 0
	for _, fault := range faults {
		times := make([]float64, l.Repeats)
		seen, err := s.underLoad(ctx, tenants, func() (err error) {
			for i := 0; i < len(times) && err == nil; i++ {
				edition++
				times[i], err = s.refuses(ctx, tenants[0].at(s.Origin, edition).with("fault", fault))
				err = errors.Join(err, s.serves(ctx, 1, tenants[0]), rig.Pause(ctx, margin/4))
			}
			return err
		})
		if err != nil {
			return s.blame(fmt.Errorf("%s: %w", fault, err))
		}
		restarts, err := s.workerRestarts(ctx)
		if err != nil {
			return s.blame(err)
		}
		results.record(row{"`apply` returns its refusal: median, worst", "1 s; a hang 3 s"}, fault, spread(times))
		results.record(row{"Worker restarts", "0"}, fault, comma(restarts-earlierRestarts))
		seen.record(results, fault, tenants[0], "0")
		earlierRestarts = restarts
	}
	return nil
}

// refuses returns the seconds that `apply` takes to say that the taster stopped a change.
func (s *server) refuses(ctx context.Context, document object) (float64, error) {
	start := time.Now()
	err := s.apply(ctx, document.String())
	took := time.Since(start)
	if err == nil {
		return 0, errors.New("the poisoned change went live")
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 || !strings.Contains(err.Error(), "taster") {
		return 0, fmt.Errorf("it was not the taster that stopped the change: %w", err)
	}
	return took.Seconds(), nil
}
