//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// visitEvery is the pause between requests to a node that is filling.
const visitEvery = 20 * time.Millisecond

func (l *lab) empty(ctx context.Context) error {
	c, err := l.crowdOf(ctx, l.Tenants)
	if err != nil {
		return err
	}
	node, err := l.newNode(c.server, 1)
	if err = errors.Join(err, c.rest(ctx, l.Cap)); err != nil {
		return err
	}
	if err := l.fill(ctx, c, node); err != nil {
		return node.blame(err)
	}
	// The node must not hold up the changes of a later section.
	node.kill()
	if err := l.boot(ctx, c.server); err != nil {
		return err
	}
	if err := c.await(ctx, l.Cap, func(ctx context.Context) error { return c.command(ctx, "forget", "--yes", node.name) }); err != nil {
		return c.blame(err)
	}
	l.spare = c
	return nil
}

// fill starts a node, and asks it for tenants until it is full. It leaves the crowd dead.
func (l *lab) fill(ctx context.Context, c *crowd, node *server) error {
	order := l.random().Perm(c.size)
	start := time.Now()
	if err := node.start(); err != nil {
		return err
	}
	if err := node.awaitEdition(ctx, l.Cap, 1, member(order[0])); err != nil {
		return err
	}
	first := time.Since(start)

	var (
		times  []float64
		failed int
		filled time.Duration
	)
	filling, full := context.WithCancel(ctx)
	defer full()
	_, err := untilServed(ctx, func(ctx context.Context) error {
		for _, i := range order[1:] {
			asked := time.Now()
			if err := node.serves(ctx, 1, member(i)); err != nil {
				if failed++; failed <= failuresShown {
					progress("%v", err)
				}
			}
			if times = append(times, time.Since(asked).Seconds()); rig.Pause(filling, visitEvery) != nil {
				break
			}
		}
		return nil
	}, func(ctx context.Context) error {
		defer full()
		err := node.await(ctx, bulkLimit, func(ctx context.Context) error { return c.caughtUp(ctx, node) })
		filled = time.Since(start)
		return err
	})
	if err != nil {
		return err
	}
	c.kill()
	if err := node.serves(ctx, 1, c.sample()...); err != nil {
		return fmt.Errorf("the node said that it was full, but with control dead: %w", err)
	}
	const column = "an empty node"
	results := newTable(fmt.Sprintf("An empty node, with %s tenants in control", comma(c.size)), []string{column})
	results.set(row{"From its start to the first response", "1 s"}, column, duration(first.Seconds()))
	results.set(row{"A random tenant's first response while it fills: median, worst", "1 s"}, column, spread(times))
	results.set(row{"Of those, failed", "0"}, column, tally{failed, len(times)}.String())
	results.set(row{title: "From its start until it is full"}, column, duration(filled.Seconds()))
	results.print()
	return nil
}
