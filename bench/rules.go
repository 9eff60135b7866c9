//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	tenantfile "github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// ruleCase is a way for a request to meet the rules. Each has a route, which its path selects.
type ruleCase struct {
	name, title string
	// failAt is the place in each rule of the one condition that fails, or allHold.
	failAt int
	// distinct makes every condition differ from every other, so that no verdict is shared.
	distinct bool
}

var ruleCases = []ruleCase{
	{"lead", "Each rule fails at its first condition", 0, false},
	{"last", "Each fails at its last", conditionsPerRule - 1, false},
	{"full", "All 125 hold, and some recur", allHold, false},
	{"each", "All 125 hold, and no two are the same", allHold, true},
}

const (
	noRules = "none"
	allHold = -1
)

// rules measures the rules engine by itself, and then what it adds to a request's CPU.
func (l *lab) rules(ctx context.Context) error {
	proxyCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	local, err := l.ca.localhost()
	if err != nil {
		return err
	}
	s, err := l.newServer("bulkhead", "", local)
	if err != nil {
		return err
	}
	s.Tenants = nil // its one tenant is written here
	if err := s.configure(proxyCore...); err != nil {
		return err
	}
	s.Tenants = []tenant{local}
	path := filepath.Join(s.Dir, "tenants", local.Name+".yaml")
	if err := os.WriteFile(path, []byte(ruledTenant(local.Host)), 0o600); err != nil {
		return err
	}

	const alone, added = "in process", "added, through the binary"
	results := newTable(fmt.Sprintf("CPU for %d rules of %d conditions: medians and quartiles of %d rounds", ruleCount, conditionsPerRule, l.Rounds), []string{alone, added})
	defer results.print()
	for _, c := range ruleCases {
		costs, err := timeRules(path, local.Host, c, l.Rounds)
		if err != nil {
			return err
		}
		results.record(row{c.title, "3 µs"}, alone, quartiles(costs))
	}

	if err := s.start(); err != nil {
		return err
	}
	ready := func(ctx context.Context) error { _, err := s.callAdmin(ctx, "GET", "/readyz", nil); return err }
	if err := s.await(ctx, l.Cap, ready); err != nil {
		return s.blame(err)
	}
	costs, err := l.ruleRounds(ctx, loadCore, s)
	if err != nil {
		return s.blame(err)
	}
	for _, c := range ruleCases {
		for round, base := range costs[noRules] {
			costs[c.name][round] -= base
		}
		results.set(row{c.title, "3 µs"}, added, quartiles(costs[c.name]))
	}
	results.set(row{"The whole request, with no rules", ""}, added, quartiles(costs[noRules]))
	return nil
}

func quartiles(microseconds []float64) string {
	return fmt.Sprintf("%.2f µs (%.2f to %.2f)", median(microseconds), quantile(microseconds, 0.25), quantile(microseconds, 0.75))
}

// ruleRounds returns each route's microseconds for a request, round by round.
func (l *lab) ruleRounds(ctx context.Context, loadCore []string, s *server) (map[string][]float64, error) {
	_, port, err := net.SplitHostPort(s.HTTP)
	if err != nil {
		return nil, err
	}
	wrk := slices.Concat(loadCore, []string{"wrk", "-t1", "-c", strconv.Itoa(l.Connections), "-d", strconv.Itoa(l.Seconds)})
	for _, line := range browserHeader {
		wrk = append(wrk, "-H", line)
	}
	names, costs := []string{noRules}, map[string][]float64{}
	for _, c := range ruleCases {
		names = append(names, c.name)
	}
	for round := range l.Rounds + 1 { // the first warms up
		for turn := range names {
			name, requests := names[(round+turn)%len(names)], 0
			used, err := s.cpuDuring(func() error {
				report, err := output(ctx, append(wrk, "http://"+net.JoinHostPort(s.Tenants[0].Host, port)+ruledTarget(name))...)
				if err == nil {
					requests, err = parseWrk(report)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
			if cost := used.Seconds() * 1e6 / float64(requests); round > 0 {
				costs[name] = append(costs[name], cost)
				progress("round %d: %s %6.2f µs, %d requests", round, name, cost, requests)
			}
		}
	}
	return costs, nil
}

// timeRules returns the microseconds, round by round, that it takes to describe a request
// anew and run the rules on it, as a worker does.
func timeRules(path, host string, c ruleCase, rounds int) (costs []float64, err error) {
	test, err := ruleTester(path, host, c)
	if err != nil {
		return nil, err
	}
	const requests = 100_000
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for range rounds {
		start := threadTime()
		for range requests {
			test()
		}
		costs = append(costs, (threadTime()-start).Seconds()*1e6/requests)
	}
	return costs, nil
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // the clock always exists
	return time.Duration(now.Nano())
}

// ruleTester returns the work of one request, having checked that each rule has its intended result.
func ruleTester(path, host string, c ruleCase) (func(), error) {
	file := tenantfile.ReadFile(path)
	if len(file.Errors) > 0 {
		return nil, file.Errors[0]
	}
	data, err := translate.Image(&file.Documents[0].Document, translate.Inputs{})
	if err != nil {
		return nil, err
	}
	img, err := image.Open(data)
	if err != nil {
		return nil, err
	}
	book, err := rules.Load(&img.Tenant)
	if err != nil {
		return nil, err
	}
	var route fb.Route
	img.Routes(&route, slices.Index(ruleCases, c))
	request := match.Request{
		Method: []byte("GET"), Target: []byte(ruledTarget(c.name)), Authority: []byte(host), Host: []byte(host), Version: "1.1",
		Socket: netip.MustParseAddrPort("127.0.0.1:50000"), Client: netip.MustParseAddr("127.0.0.1"), ServerPort: 8080,
	}
	for _, line := range browserHeader {
		name, value, _ := strings.Cut(line, ": ")
		request.Header = append(request.Header, match.Field{Name: []byte(name), Value: []byte(value)})
	}
	subject, run := new(match.Subject), new(rules.Run)
	test := func() {
		run.Reset()
		subject.Reset()
		kept := subject.Header
		subject.Request, subject.Header = request, kept
		subject.Header = append(subject.Header, request.Header...)
		run.Test(book, &route, subject, true)
	}
	test()
	for verdict := range run.Verdicts(book, &route, subject) {
		if verdict.Matched != (c.failAt == allHold) || !verdict.Matched && !strings.Contains(verdict.Why, neverSent) {
			err = errors.Join(err, fmt.Errorf("rule %s does not meet the request as it should: %s", verdict.Rule.Name, verdict.Why))
		}
	}
	return test, err
}
