//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// bulkLimit is the longest wait for work that grows with the number of tenants.
const bulkLimit = 15 * time.Minute

// command runs a client command against the server. Its error holds the output.
func (s *server) command(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, bulkLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Env = environment("BULKHEAD_TOKEN="+s.token, "BULKHEAD_ADMIN="+s.Admin, "BULKHEAD_TIMEOUT="+bulkLimit.String())
	cmd.Dir, cmd.WaitDelay = s.Dir, time.Second
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("bulkhead %s: %w\n%s", args[0], err, text)
	}
	return nil
}

// apply writes documents to a file, and runs `apply` on it.
func (s *server) apply(ctx context.Context, documents ...string) error {
	file, err := os.CreateTemp(s.Dir, "change-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(strings.Join(documents, "\n---\n"))
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return s.command(ctx, "apply", file.Name())
}

func (s *server) put(ctx context.Context, name, document string) error {
	_, err := s.callAdmin(ctx, "PUT", "/v1/tenants/"+name, []byte(document))
	return err
}

// call is callAdmin in JSON. A nil request has no body.
func call[T any](ctx context.Context, s *server, method, path string, request any) (reply T, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return reply, err
		}
	}
	if body, err = s.callAdmin(ctx, method, path, body); err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

func (s *server) node(ctx context.Context) (wire.Node, error) {
	return call[wire.Node](ctx, s, "GET", "/v1/node", nil)
}

// whole returns the node's processes, and fails unless all are running. Tasters,
// which come and go, are left out.
func (s *server) whole(ctx context.Context) ([]wire.Process, error) {
	node, err := s.node(ctx)
	all := slices.DeleteFunc(node.Processes, func(p wire.Process) bool { return p.Role == "taster" })
	for _, p := range all {
		if p.State != "running" {
			return nil, fmt.Errorf("%s %d is %s", p.Role, p.Index, p.State)
		}
	}
	return all, err
}

func (s *server) awaitWhole(ctx context.Context, limit time.Duration) (all []wire.Process, err error) {
	err = s.await(ctx, limit, func(ctx context.Context) (err error) {
		all, err = s.whole(ctx)
		return err
	})
	return all, err
}

func (s *server) workerRestarts(ctx context.Context) (restarts int, err error) {
	node, err := s.node(ctx)
	for _, p := range node.Processes {
		if p.Role == "worker" {
			restarts += p.Restarts
		}
	}
	return restarts, err
}

// untilServed makes a change while it waits for the effect, and returns the
// seconds until the effect. Both must succeed.
func untilServed(ctx context.Context, change, await func(context.Context) error) (seconds float64, err error) {
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() error { return change(ctx) })
	group.Go(func() error {
		err := await(ctx)
		seconds = time.Since(start).Seconds()
		return err
	})
	err = group.Wait()
	return seconds, err
}
