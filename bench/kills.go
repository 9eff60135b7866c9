//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (l *lab) kills(ctx context.Context) error {
	origin := startGoOrigin(0)
	defer origin.Close()
	tenants, err := l.ca.tenants(ctx, "load", loadedTenants)
	if err != nil {
		return err
	}
	s, err := l.startRun(ctx, "kills", origin.Listener.Addr().String())
	if err != nil {
		return err
	}
	edition := 1
	if err := s.applyEdition(ctx, edition, tenants...); err != nil {
		return s.blame(err)
	}
	events, repeats := []string{"control", "agent", "supervisor", "upgrade"}, min(l.Repeats, slowRepeats)
	results := newTable(fmt.Sprintf("Failed requests across kill -9 of a process, and `upgrade`, %d times each", repeats), events)
	defer results.print()
	for _, event := range events {
		seen, err := s.underLoad(ctx, tenants, func() error {
			for range repeats {
				if err := l.disrupt(ctx, s, event); err != nil {
					return err
				}
				// Only a node that has really recovered can take a change.
				edition++
				if err := errors.Join(s.applyEdition(ctx, edition, tenants[0]), s.serves(ctx, edition, tenants[0]), rig.Pause(ctx, margin)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return s.blame(fmt.Errorf("%s: %w", event, err))
		}
		results.record(row{"All requests", "0"}, event, seen.count(func(*client) bool { return true }).String())
		for _, h := range habits {
			results.set(row{title: "… " + h.title}, event, seen.count(func(c *client) bool { return c.habit == h }).String())
		}
	}
	return nil
}

// disrupt returns once the processes that an event replaces have ended, and all run again.
func (l *lab) disrupt(ctx context.Context, s *server, event string) error {
	old, err := s.awaitWhole(ctx, l.Cap)
	if err != nil {
		return err
	}
	switch event {
	case "upgrade":
		old = slices.DeleteFunc(old, func(p wire.Process) bool { return p.Role == "supervisor" })
		err = l.upgrade(ctx, s)
	case "supervisor":
		if err := unix.Kill(s.pid, unix.SIGKILL); err != nil {
			return err
		}
		<-s.exited
		err = errors.Join(rig.Pause(ctx, margin), s.start())
	default:
		old = slices.DeleteFunc(old, func(p wire.Process) bool { return p.Role != event })
		err = killRole(old, event)
	}
	if err != nil {
		return err
	}
	return s.awaitReplaced(ctx, l.Cap, old)
}

func killRole(processes []wire.Process, role string) error {
	for _, p := range processes {
		if p.Role == role && p.PID > 0 {
			return unix.Kill(p.PID, unix.SIGKILL)
		}
	}
	return fmt.Errorf("the node lists no %s", role)
}

// awaitReplaced waits until some processes have ended, and the node is whole without them.
func (s *server) awaitReplaced(ctx context.Context, limit time.Duration, old []wire.Process) error {
	return s.await(ctx, limit, func(ctx context.Context) error {
		now, err := s.whole(ctx)
		for _, p := range old {
			if !hasEnded(p) || slices.ContainsFunc(now, func(n wire.Process) bool { return n.PID == p.PID }) {
				return fmt.Errorf("the old %s %d is still there", p.Role, p.Index)
			}
		}
		return err
	})
}

// hasEnded is true of a zombie too, which has no executable.
func hasEnded(p wire.Process) bool {
	_, err := os.Readlink(executable(p))
	return err != nil
}

func executable(p wire.Process) string { return "/proc/" + strconv.Itoa(p.PID) + "/exe" }

// upgrade moves a node to a new copy of the binary, and checks that every process runs it.
func (l *lab) upgrade(ctx context.Context, s *server) error {
	path := s.path("upgraded")
	if _, err := output(ctx, "cp", "--remove-destination", s.binary, path); err != nil {
		return err
	}
	if err := s.command(ctx, "upgrade", path); err != nil {
		return err
	}
	processes, err := s.awaitWhole(ctx, l.Cap)
	for _, p := range processes {
		want, wantErr := os.Stat(path)
		if got, err := os.Stat(executable(p)); err != nil || wantErr != nil || !os.SameFile(got, want) {
			return errors.Join(err, wantErr, fmt.Errorf("%s %d does not run the new binary", p.Role, p.Index))
		}
	}
	return err
}
