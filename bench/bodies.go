//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type bodiesOptions struct {
	Mutations int `group:"waf" default:"40" help:"Changes that bodies tries on the costliest text that it has found."`
}

const (
	usualLimit  = 128 << 10
	bodySenders = 32
)

// inspectors are tenants' managed rules, by their names.
var inspectors = map[string]object{
	"usual":   {},
	"strict":  {"oversize": "block"},
	"harsh":   {"paranoia": 4},
	"largest": {"paranoia": 4, "body_limit": "8MiB"},
}

// floodTargets are those that get the costliest bodies.
var floodTargets = [...]struct {
	title, tenant string
	limit         int
}{{"128 KiB", "harsh", usualLimit}, {"8 MiB", "largest", image.MaxBodyLimit}}

func inspectorDocuments(origin string) (documents []string) {
	for name, managed := range inspectors {
		documents = append(documents, uncertified(name).at(origin, 1).with("waf", object{"managed": managed}).String())
	}
	return documents
}

// post sends a body, and returns the status of the answer.
func (s *server) post(ctx context.Context, to string, body payload) (int, error) {
	conn, err := s.dial(ctx, overHTTP, uncertified(to))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	request, err := http.NewRequestWithContext(ctx, "POST", conn.url, strings.NewReader(body.text))
	if err != nil {
		return 0, err
	}
	if request.Header.Set("Content-Type", body.contentType); body.endless {
		request.Body, request.ContentLength = io.NopCloser(&repeater{text: body.text}), -1
	}
	response, err := conn.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// bodies finds the costliest bodies that it can, and floods a tenant with the worst.
func (l *lab) bodies(ctx context.Context) error {
	origin, err := rig.StartOrigin()
	if err != nil {
		return err
	}
	defer origin.Close()
	s, err := l.startRun(ctx, "costs", origin.Address, "--workers", "1", "--shard-size", "1")
	if err != nil {
		return err
	}
	worst, err := l.bodyCosts(ctx, s)
	if s.kill(); err != nil {
		return s.blame(err)
	}
	return l.bodyFlood(ctx, origin, worst)
}

func (l *lab) bodyCosts(ctx context.Context, s *server) (worst [len(floodTargets)]recipe, err error) {
	if err := s.apply(ctx, inspectorDocuments(s.Origin)...); err != nil {
		return worst, err
	}
	cost := func(to string, body payload) (cpu, took time.Duration, status int, err error) {
		cpu, err = s.cpuDuring(func() (err error) {
			began := time.Now()
			status, err = s.post(ctx, to, body)
			took = time.Since(began)
			return err
		})
		if err == nil && status != http.StatusOK && status != http.StatusForbidden {
			err = fmt.Errorf("a body of %s got status %d", body.contentType, status)
		}
		return cpu, took, status, err
	}
	found, err := l.searchBodies(func(body payload) (time.Duration, error) {
		cpu, _, _, err := cost("harsh", body)
		return cpu, err
	})
	if err != nil {
		return worst, err
	}
	columns := []string{"status", "answered in", "CPU", "the worker's memory: before, peak"}
	results := newTable("One body under the managed rules", columns)
	defer results.print()
	measure := func(title, to string, body payload, want int) (cpu time.Duration) {
		if err != nil {
			return 0
		}
		var took time.Duration
		var status int
		var memory string
		memory, err = s.peakMemory(ctx, func() (err error) { cpu, took, status, err = cost(to, body); return err })
		if err == nil && want != 0 && status != want {
			err = fmt.Errorf("%s: got status %d, want %d", title, status, want)
		}
		for i, cell := range []string{strconv.Itoa(status), duration(took.Seconds()), duration(cpu.Seconds()), memory} {
			results.record(row{title: title}, columns[i], cell)
		}
		return cpu
	}
	for _, orders := range []int{5, 500, 5000} {
		body := orderList(orders)
		measure(fmt.Sprintf("Ordinary JSON, %s bytes", comma(len(body.text))), "usual", body, http.StatusOK)
	}
	measure("Endlessly deep JSON", "usual", payload{"application/json", "[", true}, http.StatusForbidden)
	measure("Endless multipart, `oversize: block`", "strict", payload{partsType, onePart("a", "b"), true}, http.StatusForbidden)
	measure("An endless header of a part", "usual", payload{partsType, "--b\r\nA: b\r\n", true}, http.StatusForbidden)
	measure("1 MiB, `oversize: block`", "strict", orderList(8000), http.StatusForbidden)
	for i, to := range floodTargets {
		var most time.Duration
		for _, r := range found {
			if cpu := measure("Paranoia 4, "+to.title+": "+r.String(), to.tenant, r.fill(to.limit), 0); cpu > most {
				worst[i], most = r, cpu
			}
		}
	}
	if err != nil {
		return worst, err
	}
	return worst, s.unconvicted(ctx)
}

// unconvicted fails if the guard has named a tenant for anything but its load.
func (s *server) unconvicted(ctx context.Context) error {
	status, err := call[wire.Status](ctx, s, "GET", "/v1/status", nil)
	for _, incident := range status.Incidents {
		if incident.Tenant != "" && incident.Kind != wire.HeavyLoad {
			return fmt.Errorf("there was an incident: %+v", incident)
		}
	}
	return err
}

func (l *lab) bodyFlood(ctx context.Context, origin *rig.Origin, worst [len(floodTargets)]recipe) (err error) {
	proxyCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	bystanders, err := l.ca.tenants(ctx, "load", l.Bystanders)
	if err != nil {
		return err
	}
	documents := inspectorDocuments(origin.Address)
	for i, t := range bystanders {
		document := t.at(origin.Address, 1)
		if i%2 == 0 {
			document.with("waf", object{"managed": object{}})
		}
		documents = append(documents, document.String())
	}
	columns := []string{floodTargets[0].title, floodTargets[1].title}
	results := newTable(fmt.Sprintf("%d clients send one tenant the costliest body, on an edge of one core", bodySenders), columns)
	defer results.print()
	for i, to := range floodTargets {
		// The edge keeps the core that this process has when it starts it.
		unpin, err := pinSelf(ctx, proxyCore[len(proxyCore)-1])
		if err != nil {
			return err
		}
		s, err := l.startRun(ctx, to.tenant, origin.Address, "--workers", strconv.Itoa(rig.Workers))
		if err != nil {
			return errors.Join(err, unpin())
		}
		if _, err = pinSelf(ctx, loadCore[len(loadCore)-1]); err == nil {
			err = s.apply(ctx, documents...)
		}
		if err == nil {
			record := func(r row, cell string) { results.record(r, columns[i], cell) }
			record(row{title: "The body"}, worst[i].String())
			err = l.floodWithBodies(ctx, s, to.tenant, worst[i].fill(to.limit), bystanders, record)
		}
		if s.kill(); errors.Join(err, unpin()) != nil {
			return s.blame(cmp.Or(err, errors.New("the cores could not be given back")))
		}
	}
	return nil
}

func (l *lab) floodWithBodies(ctx context.Context, s *server, to string, body payload, bystanders []tenant, record func(row, string)) error {
	shardOf := func(host string) ([]int, error) {
		where, err := call[wire.Placement](ctx, s, "GET", "/v1/where/"+host, nil)
		if err != nil {
			return nil, err
		}
		return where.Layers[0].Workers, nil
	}
	flooded, err := shardOf(uncertified(to).Host)
	mates, guarded := map[string]bool{}, map[string]bool{}
	for i, t := range bystanders {
		shard, failure := shardOf(t.Host)
		name, _, _ := strings.Cut(t.Host, ".")
		mates[name], guarded[name] = slices.ContainsFunc(shard, func(worker int) bool { return slices.Contains(flooded, worker) }), i%2 == 0
		err = cmp.Or(err, failure)
	}
	if err != nil {
		return err
	}
	load, err := rig.StartLoad(ctx, rig.Bystanders([]rig.Edge{s.edge()}, s.roots, hostsOf(bystanders), bystanderRate))
	if err != nil {
		return err
	}
	defer load.Abandon()
	if err := rig.Pause(ctx, 2*onset); err != nil { // in the first half, the workers compile the rules
		return err
	}
	flooding, stop := context.WithCancel(ctx)
	defer stop()
	var senders errgroup.Group
	var judged atomic.Int64
	began := time.Now()
	for range bodySenders {
		senders.Go(func() error {
			for flooding.Err() == nil {
				if status, _ := s.post(flooding, to, body); status == http.StatusOK || status == http.StatusForbidden {
					judged.Add(1)
				} else {
					_ = rig.Pause(flooding, 100*time.Millisecond)
				}
			}
			return nil
		})
	}
	if err := rig.Pause(ctx, onset); err != nil {
		return err
	}
	settled := time.Now()
	used, err := s.cpuDuring(func() error { return rig.Pause(ctx, l.Steady) })
	steady, seen := time.Since(settled), load.Stop()
	if stop(); errors.Join(err, senders.Wait()) != nil {
		return err
	}
	showFailures(seen)
	record(row{"Bystanders' failed requests", "0"}, failedOf(seen.Since(began)))
	for _, group := range []struct {
		title string
		has   map[string]bool
	}{{"All bystanders", nil}, {"Those that share a worker with it", mates}, {"Those with managed rules", guarded}} {
		own := seen.Where(func(s rig.Sample) bool { return group.has == nil || group.has[s.Tenant] })
		record(row{title: group.title + ": p99, quiet"}, percentile(own.Since(began.Add(-onset)).Before(began), 99))
		record(row{title: group.title + ": p99 in the first 3 s"}, percentile(own.Since(began).Before(settled), 99))
		record(row{group.title + ": p99 after 3 s", "2× quiet, or +2 ms"}, percentile(own.Since(settled), 99))
	}
	record(row{title: "Bodies judged"}, comma(int(judged.Load())))
	record(row{"The core in use, steady", "all of it"}, fmt.Sprintf("%.0f%%", 100*used.Seconds()/steady.Seconds()))
	return s.unconvicted(ctx)
}
