//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type protectedOptions struct {
	Protected int `group:"waf" default:"1000" help:"Tenants with managed rules in protected."`
}

const (
	protectedWorkers = 8
	protectedColumn  = "bulkhead"
	// protectedRounds is how often each tenant is visited, so that heaps grow to their steady size.
	protectedRounds = 3
)

// protectedAttacks are each blocked in any query parameter that is not excluded.
var protectedAttacks = []string{"1' or 1=1--", "<script>alert(1)</script>", "1 union select password from users", "<img src=x onerror=alert(1)>", ";cat /etc/passwd"}

// protected measures a node whose tenants all have managed rules, each tuned in its own way.
func (l *lab) protected(ctx context.Context) error {
	if l.Protected < 2 {
		return fmt.Errorf("--protected is %d; it must be 2 or more", l.Protected)
	}
	origin := startGoOrigin(0)
	defer origin.Close()
	results := newTable(comma(l.Protected)+" tenants with managed rules and different exclusions", []string{protectedColumn})
	defer results.print()
	if err := l.firstProtected(ctx, origin.Listener.Addr().String(), results); err != nil {
		return err
	}
	s, err := l.startRun(ctx, "protected", origin.Listener.Addr().String(), "--workers", strconv.Itoa(protectedWorkers))
	if err != nil {
		return err
	}
	defer s.kill()
	return s.blame(l.allProtected(ctx, s, results))
}

func protectedDocument(origin string, i int) string {
	own := strconv.Itoa(i)
	return member(i).at(origin, 1).with("waf", object{"managed": object{
		"paranoia":  1 + i%4/3,
		"overrides": object{"rules": 10000 + i, "do": "log"},
		"exclusions": []object{
			{"field": "query_param", "name": "own" + own},
			{"rules": "sqli", "field": "cookie", "begins_with": "pref" + own},
			{"rules": "xss", "field": "json", "name": "post.body" + own, "when": object{"field": "path", "begins_with": "/editor" + own}},
		},
	}}).String()
}

// firstProtected has one worker, so that the bystander shares it with the compiler.
func (l *lab) firstProtected(ctx context.Context, origin string, results *table) error {
	s, err := l.startRun(ctx, "first", origin, "--workers", "1", "--shard-size", "1")
	if err != nil {
		return err
	}
	defer s.kill()
	bystander := uncertified("bystander")
	if err := s.apply(ctx, protectedDocument(origin, 0), bystander.at(origin, 1).String()); err != nil {
		return s.blame(err)
	}
	conn, err := s.open(ctx, overHTTP, bystander)
	if err != nil {
		return s.blame(err)
	}
	defer conn.Close()
	if err := s.settle(ctx, l.Cap); err != nil {
		return err
	}
	during := func(work func(context.Context) error) (latencies []float64, err error) {
		group, ctx := errgroup.WithContext(ctx)
		working, done := context.WithCancel(ctx)
		group.Go(func() error { defer done(); return work(ctx) })
		group.Go(func() error {
			for rig.Pause(working, time.Millisecond) == nil {
				start := time.Now()
				if err := conn.exchange(ctx, "/", 0, responseSize); err != nil {
					return err
				}
				latencies = append(latencies, time.Since(start).Seconds())
			}
			return nil
		})
		err = group.Wait()
		return latencies, err
	}
	const afterwards = 200 * time.Millisecond // in which the compiler's garbage is collected
	var wait time.Duration
	quiet, err := during(func(ctx context.Context) error { return rig.Pause(ctx, 2*afterwards) })
	if err != nil {
		return s.blame(err)
	}
	compiling, err := during(func(ctx context.Context) error {
		start := time.Now()
		if err := s.fetch(ctx, overHTTP, member(0)); err != nil {
			return err
		}
		wait = time.Since(start)
		return rig.Pause(ctx, afterwards)
	})
	if err != nil {
		return s.blame(err)
	}
	results.record(row{title: "A worker's first request with managed rules"}, protectedColumn, duration(wait.Seconds()))
	results.record(row{title: "A bystander on that worker, before: median, worst"}, protectedColumn, spread(quiet))
	results.record(row{"The same, while it compiles", "not stalled"}, protectedColumn, spread(compiling))
	return s.blame(s.untroubled(ctx))
}

func (l *lab) allProtected(ctx context.Context, s *server, results *table) error {
	documents := make([]string, l.Protected)
	for i := range documents {
		documents[i] = protectedDocument(s.Origin, i)
	}
	start := time.Now()
	if err := s.apply(ctx, documents...); err != nil {
		return err
	}
	results.record(row{title: "`apply` of them all"}, protectedColumn, duration(time.Since(start).Seconds()))
	err := inParallel(ctx, protectedRounds*l.Protected, protectedWorkers, func(n int) error {
		i, attack := n%l.Protected, url.QueryEscape(protectedAttacks[(n+n/l.Protected)%len(protectedAttacks)])
		for path, blocked := range map[string]bool{
			"/?q=shoes": false, fmt.Sprintf("/?own%d=%s", i, attack): false, fmt.Sprintf("/?own%d=%s", (i+1)%l.Protected, attack): true,
		} {
			if got, err := s.ask(ctx, member(i).Host, path); err != nil {
				return err
			} else if blocked && got != "(403)" || !blocked && len(got) != responseSize {
				return fmt.Errorf("%s%s got %.20q", member(i).Host, path, got)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Memory is read at once, before any idle process can give some back.
	node, err := s.node(ctx)
	if err != nil {
		return err
	}
	roles := map[int]string{}
	for _, p := range node.Processes {
		roles[p.PID] = p.Role
	}
	byRole, total := map[string]float64{}, 0.0
	for _, pid := range s.tree() {
		size, err := pss(pid)
		if err != nil {
			return err
		}
		byRole[cmp.Or(roles[pid], "taster")] += size
		total += size
	}
	results.record(row{"The whole node's memory (PSS), after clean and hostile requests to each", "400 MiB"}, protectedColumn, mebibytes(total))
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		results.record(row{title: "Of that: " + role}, protectedColumn, mebibytes(byRole[role]))
	}
	if err := everyWorkerServed(roles); err != nil {
		return err
	}
	return s.untroubled(ctx)
}

// everyWorkerServed fails if one has used little CPU, and so may not have compiled the rules.
func everyWorkerServed(roles map[int]string) error {
	var used []time.Duration
	for pid, role := range roles {
		if role == "worker" {
			cpu, err := cpuTime([]int{pid})
			if err != nil {
				return err
			}
			used = append(used, cpu)
		}
	}
	if len(used) != protectedWorkers || 3*slices.Min(used) < slices.Max(used) {
		return fmt.Errorf("the workers' CPU times are %v, so some may have served nothing; raise --protected", used)
	}
	return nil
}

// untroubled fails if the guard has held anything against a tenant.
func (s *server) untroubled(ctx context.Context) error {
	status, err := call[wire.Status](ctx, s, "GET", "/v1/status", nil)
	if err == nil && len(status.Incidents) > 0 {
		err = fmt.Errorf("there was an incident: %+v", status.Incidents[0])
	}
	return err
}
