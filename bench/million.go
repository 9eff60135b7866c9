//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// ratioColumn divides the larger crowd's figure by the smaller's.
const ratioColumn = "ratio"

// millionRun measures one crowd at each of two sizes.
type millionRun struct {
	*lab
	c       *crowd
	random  *rand.Rand
	results *table
	// smaller has the figures of the first size.
	smaller map[row]float64
	edition int
}

func (l *lab) million(ctx context.Context) error {
	c, err := l.crowdOf(ctx, l.Tenants)
	if err != nil {
		return err
	}
	larger := 10 * l.Tenants
	results := newTable("Ten times the tenants, of one template and with no certificates", []string{comma(c.size), comma(larger), ratioColumn})
	defer results.print()
	r := millionRun{lab: l, c: c, random: l.random(), results: results, smaller: map[row]float64{}, edition: 1}
	if err := r.measure(ctx); err != nil {
		return c.blame(err)
	}
	if err := c.grow(ctx, l.Cap, larger); err != nil {
		return c.blame(err)
	}
	return c.blame(r.measure(ctx))
}

func (r *millionRun) record(at row, value float64, format func(float64) string) {
	r.results.record(at, comma(r.c.size), format(value))
	if base, ok := r.smaller[at]; ok {
		r.results.set(at, ratioColumn, fmt.Sprintf("%.2f×", value/base))
	} else {
		r.smaller[at] = value
	}
}

func (r *millionRun) measure(ctx context.Context) error {
	r.record(row{title: "Importing them all"}, r.c.imported.Seconds(), duration)
	for _, step := range []struct {
		row
		time func(context.Context, tenant) (float64, error)
	}{
		{row{"kill -9 of every process, to first response", "500 ms; 2×"}, r.restart},
		{row{"One change, from PUT to served", "50 ms; 2×"}, r.changing(func(ctx context.Context, t tenant, document string) error {
			return r.c.put(ctx, t.Name, document)
		})},
		{row{"One change, from `apply` to served", "50 ms; 2×"}, r.changing(func(ctx context.Context, _ tenant, document string) error {
			return r.c.apply(ctx, document)
		})},
	} {
		if err := r.c.rest(ctx, r.Cap); err != nil {
			return err
		}
		times := make([]float64, r.Repeats)
		for i := range times {
			var err error
			if times[i], err = step.time(ctx, member(r.random.IntN(r.c.size))); err != nil {
				return fmt.Errorf("%s: %w", step.title, err)
			}
		}
		r.record(step.row, median(times), duration)
	}
	for _, t := range r.c.sample() {
		if err := r.c.fetch(ctx, overHTTP, t); err != nil {
			return err
		}
	}
	return r.disk()
}

func (r *millionRun) restart(ctx context.Context, t tenant) (float64, error) {
	start := time.Now()
	r.c.kill()
	if err := r.c.start(); err != nil {
		return 0, err
	}
	err := r.c.await(ctx, r.Cap, func(ctx context.Context) error { return r.c.fetch(ctx, overHTTP, t) })
	return time.Since(start).Seconds(), err
}

// changing times a change that gives a tenant, which is in use, routes of its own.
func (r *millionRun) changing(send func(ctx context.Context, t tenant, document string) error) func(context.Context, tenant) (float64, error) {
	return func(ctx context.Context, t tenant) (float64, error) {
		if err := errors.Join(r.c.fetch(ctx, overHTTP, t), rig.Pause(ctx, margin/4)); err != nil {
			return 0, err
		}
		r.edition++
		document := t.at(r.c.Origin, r.edition).with("from", crowdTemplate).String()
		return untilServed(ctx,
			func(ctx context.Context) error { return send(ctx, t, document) },
			func(ctx context.Context) error { return r.c.awaitEdition(ctx, r.Cap, r.edition, t) })
	}
}

func (r *millionRun) disk() error {
	control, node, err := diskUsage(r.c.path("data"))
	if err != nil {
		return err
	}
	if control.bytes == 0 || node.inodes == 0 {
		return errors.New("the data folder has no database, or no node store")
	}
	count := func(n float64) string { return comma(int(n)) }
	r.record(row{title: "Control's disk"}, control.bytes, mebibytes)
	r.record(row{title: "Control's inodes"}, control.inodes, count)
	r.record(row{title: "The node's disk"}, node.bytes, mebibytes)
	r.record(row{title: "The node's inodes"}, node.inodes, count)
	return nil
}

// usage is the blocks and inodes that some files take.
type usage struct{ bytes, inodes float64 }

// diskUsage splits a data folder into control's database, and all else. A file with
// several names counts once.
func diskUsage(data string) (control, node usage, err error) {
	linked := map[uint64]bool{}
	err = filepath.WalkDir(data, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) || linked[stat.Ino]:
			return nil
		case err != nil:
			return err
		case stat.Nlink > 1:
			linked[stat.Ino] = true
		}
		owner := &node
		if strings.HasPrefix(path, filepath.Join(data, "control.db")) {
			owner = &control
		}
		owner.bytes += float64(stat.Blocks * 512)
		owner.inodes++
		return nil
	})
	return control, node, err
}
