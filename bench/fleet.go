//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// slowRepeats is the most that an event which takes seconds is repeated.
const slowRepeats = 3

func (l *lab) random() *rand.Rand { return rand.New(rand.NewPCG(l.Seed, 0)) }

// newRole returns a server that will run one of Bulkhead's commands.
func (l *lab) newRole(name, origin, command string, flags ...string) (*server, error) {
	s, err := l.newServer(name, origin)
	if err != nil {
		return nil, err
	}
	s.argv = []string{s.binary, command, "--data", s.path("data"), "--admin", s.Admin}
	if command != "control" {
		s.argv = append(s.argv, "--http", s.HTTP, "--https", s.HTTPS)
	}
	if command != "node" {
		s.argv = append(s.argv, "--bake", l.Bake.String())
	}
	s.argv = append(s.argv, flags...)
	return s, nil
}

// boot starts a server, and waits until it is ready. It leaves the command line in
// the server's folder, for --keep.
func (l *lab) boot(ctx context.Context, s *server) error {
	line := fmt.Sprintf("BULKHEAD_TOKEN=%s %s\n", s.token, strings.Join(s.argv, " "))
	if err := os.WriteFile(s.path("command"), []byte(line), 0o600); err != nil {
		return err
	}
	if err := s.start(); err != nil {
		return err
	}
	return s.blame(s.await(ctx, l.Cap, func(ctx context.Context) error {
		_, err := s.callAdmin(ctx, "GET", "/readyz", nil)
		return err
	}))
}

// startRun starts `run` with no tenants.
func (l *lab) startRun(ctx context.Context, name, origin string, flags ...string) (*server, error) {
	s, err := l.newRole(name, origin, "run", flags...)
	if err == nil {
		err = l.boot(ctx, s)
	}
	if err == nil {
		_, err = s.awaitWhole(ctx, l.Cap)
	}
	return s, err
}

// newNode returns a node of control's fleet, not yet started.
func (l *lab) newNode(control *server, stage int, flags ...string) (*server, error) {
	name := "stage" + strconv.Itoa(stage)
	flags = append([]string{"--control", control.Admin, "--name", name, "--stage", strconv.Itoa(stage)}, flags...)
	node, err := l.newRole(name, control.Origin, "node", flags...)
	if err == nil {
		node.token = control.token
	}
	return node, err
}

// join starts a node in each of some stages, and waits until they hold every tenant.
func (l *lab) join(ctx context.Context, control *server, stages []int, flags ...string) ([]*server, error) {
	nodes := make([]*server, len(stages))
	for i, stage := range stages {
		var err error
		if nodes[i], err = l.newNode(control, stage, flags...); err != nil {
			return nil, err
		}
		if err := l.boot(ctx, nodes[i]); err != nil {
			return nil, err
		}
	}
	for _, node := range nodes {
		err := node.await(ctx, bulkLimit, func(ctx context.Context) error { return control.caughtUp(ctx, node) })
		if err != nil {
			return nil, node.blame(err)
		}
	}
	return nodes, nil
}

// caughtUp fails unless control has a node as live, and at the head of its log.
func (s *server) caughtUp(ctx context.Context, node *server) error {
	nodes, err := call[wire.NodeList](ctx, s, "GET", "/v1/nodes", nil)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes.Items, func(n wire.NodeStatus) bool { return n.Name == node.name && n.State == "live" && n.Behind == 0 }) {
		return fmt.Errorf("%s has not caught up: %+v", node.name, nodes.Items)
	}
	return nil
}

// landed fails while a change is rolling out.
func (s *server) landed(ctx context.Context) error {
	status, err := call[wire.Status](ctx, s, "GET", "/v1/status", nil)
	if err == nil && status.Rolling > 0 {
		err = fmt.Errorf("%d changes are still rolling out: %+v", status.Rolling, status.Rollouts)
	}
	return err
}
