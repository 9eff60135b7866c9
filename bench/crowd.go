//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	crowdTemplate = "app"
	importBatch   = 5000
	// crowdSample is how many of a crowd's tenants are asked, to see what a node serves.
	crowdSample = 1000
)

// crowd is a `run` that holds many tenants of one template, each with one domain
// and no certificate.
type crowd struct {
	*server
	origin *httptest.Server // open until the run ends, since the template names it
	size   int
	// imported is the time that all its tenants took to come in.
	imported time.Duration
}

func member(i int) tenant { return uncertified(fmt.Sprintf("m%07d", i)) }

// crowdOf returns a running crowd at edition 1. It takes the spare one if that fits.
func (l *lab) crowdOf(ctx context.Context, size int) (c *crowd, err error) {
	if c = l.spare; c != nil && c.size == size {
		l.spare = nil
		return c, l.boot(ctx, c.server)
	}
	c = &crowd{origin: startGoOrigin(0)}
	if c.server, err = l.startRun(ctx, "crowd", c.origin.Listener.Addr().String()); err != nil {
		return nil, err
	}
	if err = c.applyTemplate(ctx, 1); err == nil {
		err = c.grow(ctx, l.Cap, size)
	}
	return c, c.blame(err)
}

func (c *crowd) applyTemplate(ctx context.Context, edition int) error {
	return c.apply(ctx, serving(c.Origin, edition).with("template", crowdTemplate).String())
}

// grow adds tenants until there are size, all live. One batch is submitted while
// the last rolls out, and each has limit to do so.
func (c *crowd) grow(ctx context.Context, limit time.Duration, size int) error {
	progress("importing %s tenants", comma(size-c.size))
	start := time.Now()
	for rolling := []string(nil); c.size < size || rolling != nil; {
		submitted, err := c.submit(ctx, min(importBatch, size-c.size))
		if err == nil {
			err = c.awaitLive(ctx, limit, rolling)
		}
		if err != nil {
			return fmt.Errorf("importing, at %d tenants: %w", c.size, err)
		}
		if rolling = submitted; rolling != nil && c.size%(10*importBatch) == 0 {
			progress("%s tenants after %v", comma(c.size), time.Since(start).Round(time.Second))
		}
	}
	c.imported += time.Since(start)
	status, err := call[wire.Status](ctx, c.server, "GET", "/v1/status", nil)
	if err == nil && status.Tenants != size {
		err = fmt.Errorf("control has %d tenants, want %d", status.Tenants, size)
	}
	return err
}

// submit creates the next count tenants, and returns their rollouts.
func (c *crowd) submit(ctx context.Context, count int) (rollouts []string, err error) {
	if count == 0 {
		return nil, nil
	}
	puts := make([]object, count)
	for i := range puts {
		t := member(c.size + i)
		puts[i] = object{"document": object{"name": t.Name, "from": crowdTemplate, "domains": []object{{"host": t.Host}}}}
	}
	response, err := call[wire.ApplyResponse](ctx, c.server, "POST", "/v1/apply", object{"put": puts})
	for _, result := range response.Results {
		if result.Outcome != wire.Created {
			return nil, fmt.Errorf("%s was %s: %v", result.Name, result.Outcome, result.Problems)
		}
		rollouts = append(rollouts, result.Rollout)
	}
	c.size += count
	return slices.Compact(rollouts), err
}

func (c *crowd) awaitLive(ctx context.Context, limit time.Duration, rollouts []string) error {
	if rollouts == nil {
		return nil
	}
	response, err := call[wire.WaitResponse](ctx, c.server, "POST", "/v1/rollouts/wait?wait="+limit.String(), wire.WaitRequest{IDs: rollouts})
	if err == nil && len(response.Rollouts) > 0 {
		err = fmt.Errorf("%d changes are not live, such as %+v", len(response.Rollouts), response.Rollouts[0])
	}
	return err
}

// sample returns tenants from across the range, the first and the last among them.
func (c *crowd) sample() []tenant {
	tenants := make([]tenant, min(crowdSample, c.size))
	for i := range tenants {
		tenants[i] = member(i * (c.size - 1) / (len(tenants) - 1))
	}
	return tenants
}

// rest waits until earlier work is on the disk, and the processes are idle.
func (c *crowd) rest(ctx context.Context, limit time.Duration) error {
	syscall.Sync()
	return c.settle(ctx, limit)
}
