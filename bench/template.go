//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// template has a crowd of its own: the earlier images that it leaves would count in million's disk.
func (l *lab) template(ctx context.Context) error {
	c, err := l.crowdOf(ctx, l.Tenants/2)
	if err != nil {
		return err
	}
	layouts := []string{"a lone node", "3 stages"}
	results := newTable(fmt.Sprintf("A template of %s tenants changed, with bakes of %v", comma(c.size), l.Bake), layouts)
	defer results.print()
	r := templateRun{lab: l, c: c, nodes: []*server{c.server}, results: results, other: uncertified("other"), edition: 1, otherEdition: 1}
	if err := c.applyEdition(ctx, r.otherEdition, r.other); err != nil {
		return c.blame(err)
	}
	if err := r.change(ctx, layouts[0]); err != nil {
		return c.blame(err)
	}
	progress("filling two more nodes")
	later, err := l.join(ctx, c.server, []int{1, 2})
	if err != nil {
		return err
	}
	r.nodes = append(r.nodes, later...)
	return c.blame(r.change(ctx, layouts[1]))
}

// templateRun changes a crowd's template, and meanwhile another tenant.
type templateRun struct {
	*lab
	c                     *crowd
	nodes                 []*server // one in each stage
	results               *table
	other                 tenant
	edition, otherEdition int
}

func (r *templateRun) change(ctx context.Context, layout string) error {
	if err := errors.Join(r.allServe(ctx, r.edition, r.c.sample()...), r.c.rest(ctx, r.Cap)); err != nil {
		return err
	}
	r.edition++
	// The template's first few tenants bake once before the rest set out.
	otherBakes := time.Duration(len(r.nodes)-1) * r.Bake
	bakes := otherBakes + r.Bake

	var took time.Duration
	var others []float64
	group, ctx := errgroup.WithContext(ctx)
	rolling, returned := context.WithCancel(ctx)
	defer returned()
	group.Go(func() error {
		start := time.Now()
		err := r.c.applyTemplate(ctx, r.edition)
		took = time.Since(start)
		if returned(); err != nil {
			return err
		}
		return r.allServe(ctx, r.edition, r.c.sample()...)
	})
	group.Go(func() error {
		for rig.Pause(rolling, margin/4) == nil {
			r.otherEdition++
			start := time.Now()
			if err := r.c.applyEdition(ctx, r.otherEdition, r.other); err != nil {
				return err
			}
			others = append(others, (time.Since(start) - otherBakes).Seconds())
			if err := r.allServe(ctx, r.otherEdition, r.other); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%s: %w", layout, err)
	}
	if others == nil {
		return fmt.Errorf("the change took only %v, so no other was made meanwhile; raise --tenants or --bake", took)
	}
	r.results.record(row{title: "Bake times"}, layout, duration(bakes.Seconds()))
	r.results.record(row{"`apply` returns, over the bake times", "30 s"}, layout, duration((took - bakes).Seconds()))
	r.results.record(row{title: "Changes to another tenant meanwhile"}, layout, comma(len(others)))
	r.results.record(row{"Each, over its own bake times: median, worst", "not held up"}, layout, spread(others))
	return nil
}

func (r *templateRun) allServe(ctx context.Context, edition int, tenants ...tenant) error {
	return inParallel(ctx, len(r.nodes), len(r.nodes), func(i int) error { return r.nodes[i].serves(ctx, edition, tenants...) })
}
