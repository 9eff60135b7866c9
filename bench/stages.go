//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

func (l *lab) stages(ctx context.Context) (err error) {
	stores, urls := []string{"SQLite"}, []string{""}
	if l.Database != "" {
		address, drop, failure := makeSchema(ctx, l.Database)
		if failure != nil {
			return fmt.Errorf("--database: %w", failure)
		}
		defer func() { err = errors.Join(err, killDescendants(), drop()) }()
		stores, urls = append(stores, "PostgreSQL"), append(urls, address)
	}
	results := newTable(fmt.Sprintf("A change through 3 stages, with two bakes of %v", l.Bake), stores)
	defer results.print()
	for i, store := range stores {
		times, err := l.throughStages(ctx, urls[i])
		if err = errors.Join(err, killDescendants()); err != nil {
			return fmt.Errorf("%s: %w", store, err)
		}
		results.record(row{"`apply` returns, over the bake times: median, worst", "1 s"}, store, spread(times))
	}
	return nil
}

// throughStages returns the seconds that each change took, less its bakes.
func (l *lab) throughStages(ctx context.Context, database string) ([]float64, error) {
	origin := startGoOrigin(0)
	defer origin.Close()
	control, err := l.newRole("control", origin.Listener.Addr().String(), "control")
	if err != nil {
		return nil, err
	}
	control.env = []string{"BULKHEAD_DATABASE=" + database}
	if err := l.boot(ctx, control); err != nil {
		return nil, err
	}
	nodes, err := l.join(ctx, control, []int{0, 1, 2})
	if err != nil {
		return nil, err
	}
	t := uncertified("staged")
	if err := control.applyEdition(ctx, 1, t); err != nil {
		return nil, control.blame(err)
	}
	times := make([]float64, l.Repeats)
	for i := range times {
		edition, start := i+2, time.Now()
		_, err := untilServed(ctx, func(ctx context.Context) error {
			err := control.applyEdition(ctx, edition, t)
			times[i] = (time.Since(start) - 2*l.Bake).Seconds()
			for _, node := range nodes {
				err = errors.Join(err, node.serves(ctx, edition, t))
			}
			return err
		}, func(ctx context.Context) error {
			return inParallel(ctx, len(nodes), len(nodes), func(stage int) error {
				err := nodes[stage].awaitEdition(ctx, l.Cap+2*l.Bake, edition, t)
				if took := time.Since(start); err == nil && took < time.Duration(stage)*l.Bake {
					err = fmt.Errorf("stage %d served the change after %v, before the earlier stages had baked", stage, took)
				}
				return err
			})
		})
		if err != nil {
			return nil, control.blame(err)
		}
	}
	return times, nil
}

// makeSchema returns the URL of a new, empty schema in a database.
func makeSchema(ctx context.Context, database string) (address string, drop func() error, err error) {
	parsed, err := url.Parse(database)
	if err != nil {
		return "", nil, errors.New("it is not a URL; write postgres://USER@HOST/DATABASE")
	}
	execute := func(ctx context.Context, statement string) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		conn, err := pgx.Connect(ctx, database)
		if err != nil {
			return err
		}
		_, err = conn.Exec(ctx, statement)
		return errors.Join(err, conn.Close(ctx))
	}
	schema, query := "bench_"+strings.ToLower(rand.Text()), parsed.Query()
	query.Set("search_path", schema)
	parsed.RawQuery = query.Encode()
	drop = func() error { return execute(context.WithoutCancel(ctx), "DROP SCHEMA "+schema+" CASCADE") }
	return parsed.String(), drop, execute(ctx, "CREATE SCHEMA "+schema)
}
