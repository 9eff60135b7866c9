//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/testkit/crstest"
)

type wafOptions struct {
	Sample int `group:"waf" default:"1" help:"In waf, compare verdicts on one regression case in this many."`
}

type wafCase struct {
	title, target string
	paranoia      int
	generate      func(*rand.Rand) crstest.Request
	// count is how many requests plain Coraza gets in a round. Bulkhead gets wafFactor times as many.
	count int
}

var wafCases = []wafCase{
	{"A browser's GET", "a fifth", 1, crstest.Ordinary, 300},
	{"One with no query or cookies", "a fifth", 1, crstest.Bare, 300},
	{"The first at paranoia level 2", "", 2, crstest.Ordinary, 200},
	{"A form of five fields", "", 1, crstest.Form, 200},
	{"JSON of 1 KiB", "", 1, func(random *rand.Rand) crstest.Request { return crstest.JSON(random, 15) }, 50},
}

const (
	wafFactor = 10
	// wafScripted requests are sent in turn through the binary: many times what a worker remembers.
	wafScripted = 20_000

	plainColumn, filteredColumn = "plain Coraza", "with SecRxPreFilter"
	engineColumn, addedColumn   = "bulkhead, in process", "added, through the binary"
	wholeColumn                 = "the whole request"
)

// waf measures the managed rules beside plain Coraza, and compares their verdicts.
func (l *lab) waf(ctx context.Context) error {
	if l.Sample < 1 {
		return fmt.Errorf("--sample is %d; it must be 1 or more", l.Sample)
	}
	title := fmt.Sprintf("CPU for managed rules, and its share of plain Coraza's: medians of %d rounds", l.Rounds)
	results := newTable(title, []string{plainColumn, filteredColumn, engineColumn, addedColumn, wholeColumn})
	defer results.print()
	origin := startGoOrigin(0)
	defer origin.Close()
	s, err := l.startRun(ctx, "waf", origin.Listener.Addr().String(), "--workers", "1", "--shard-size", "1")
	if err != nil {
		return err
	}
	defer s.kill()
	for i, c := range wafCases {
		inspectors, err := compileInspectors(c.paranoia, results, i == 0)
		if err != nil {
			return err
		}
		costs, err := l.wafRounds(ctx, s, c, inspectors)
		if err != nil {
			return s.blame(fmt.Errorf("%s: %w", c.title, err))
		}
		for column, cost := range costs {
			cell := fmt.Sprintf("%.0f µs", median(cost))
			if column != plainColumn {
				cell += fmt.Sprintf(", %.3f×", medianRatio(cost, costs[plainColumn]))
			}
			results.set(row{c.title, c.target}, column, cell)
		}
	}
	return l.compareVerdicts(ctx, results)
}

func managedInspector(paranoia int) (crstest.Inspector, error) {
	set, err := managed.Compile(nil)
	tunings := map[bool]*managed.Tuning{}
	for _, responses := range []bool{false, true} {
		tunings[responses] = &managed.Tuning{Paranoia: paranoia, Responses: responses, BodyLimit: 128 << 10}
	}
	return func(r *crstest.Request, response *crstest.Response) (crstest.Result, error) {
		var i managed.Inspection
		defer i.Reset()
		err := i.Request(set, tunings[response != nil], &managed.Request{Subject: r.Subject(), Body: r.Body})
		result := crstest.Result{Score: i.Score}
		if err == nil && response != nil {
			err = i.Response(response.Status, crstest.Fields(response.Header), response.Body)
		}
		result.Blocked, result.Rules = i.Blocked, i.Rules
		return result, err
	}, err
}

func compileInspectors(paranoia int, results *table, record bool) (map[string]crstest.Inspector, error) {
	inspectors := map[string]crstest.Inspector{}
	for _, column := range []string{engineColumn, plainColumn, filteredColumn} {
		before := liveHeap()
		used, err := ownCPUDuring(func() (err error) {
			if column == engineColumn {
				inspectors[column], err = managedInspector(paranoia)
				return err
			}
			plain, err := crstest.NewPlain(paranoia, map[string]string{filteredColumn: "SecRxPreFilter On"}[column])
			inspectors[column] = plain.Inspect
			return err
		})
		if err != nil {
			return nil, err
		}
		if record {
			results.record(row{title: "Compiling: CPU, and the memory kept"}, column, duration(used.Seconds())+", "+mebibytes(liveHeap()-before))
		}
	}
	return inspectors, nil
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools are emptied by the second
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// ownCPUDuring includes the garbage collector's. There is one thread, as in a worker.
func ownCPUDuring(work func() error) (time.Duration, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	before, err := cpuTime([]int{os.Getpid()})
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := cpuTime([]int{os.Getpid()})
	return after - before, err
}

// wafRounds returns each column's microseconds for a request, round by round.
func (l *lab) wafRounds(ctx context.Context, s *server, c wafCase, inspectors map[string]crstest.Inspector) (map[string][]float64, error) {
	random, costs := rand.New(rand.NewPCG(l.Seed, 0)), map[string][]float64{}
	script, err := writeWAFScript(s.Dir, c, random)
	if err != nil {
		return nil, err
	}
	for round := range l.Rounds + 1 { // the first warms up
		cost := map[string]float64{}
		for column, inspect := range inspectors {
			if cost[column], err = timeInspector(inspect, c, column == engineColumn, random); err != nil {
				return nil, err
			}
		}
		off, err := l.timeEdge(ctx, s, script, 0)
		if err != nil {
			return nil, err
		}
		if cost[wholeColumn], err = l.timeEdge(ctx, s, script, c.paranoia); err != nil {
			return nil, err
		}
		cost[addedColumn] = cost[wholeColumn] - off
		for column := range cost {
			if round > 0 {
				costs[column] = append(costs[column], cost[column])
			}
		}
		progress("%s, round %d: %.0f µs plain, %.0f in process, %.0f added", c.title, round, cost[plainColumn], cost[engineColumn], cost[addedColumn])
	}
	return costs, nil
}

func timeInspector(inspect crstest.Inspector, c wafCase, quick bool, random *rand.Rand) (microseconds float64, _ error) {
	if quick {
		c.count *= wafFactor
	}
	requests := make([]crstest.Request, c.count)
	for i := range requests {
		requests[i] = c.generate(random)
	}
	runtime.GC()
	used, err := ownCPUDuring(func() error {
		for i := range requests {
			if result, err := inspect(&requests[i], nil); err != nil {
				return err
			} else if result.Blocked {
				return fmt.Errorf("rules %v block %q", result.Rules, requests[i].Bytes())
			}
		}
		return nil
	})
	return used.Seconds() * 1e6 / float64(c.count), err
}

func writeWAFScript(dir string, c wafCase, random *rand.Rand) (path string, _ error) {
	var requests bytes.Buffer
	for range wafScripted {
		r := c.generate(random)
		requests.Write(append(r.Bytes(), '\v'))
	}
	path = filepath.Join(dir, "requests.lua")
	if err := os.WriteFile(path+".txt", requests.Bytes(), 0o600); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, fmt.Appendf(nil, `
local all, at = {}, 0
function init() for one in io.open(%q):read("*a"):gmatch("[^\v]+") do all[#all + 1] = one end end
function request() at = at %% #all + 1; return all[at] end
`, path+".txt"), 0o600)
}

// timeEdge returns the node's microseconds for a request that it answers itself. Paranoia zero is no firewall.
func (l *lab) timeEdge(ctx context.Context, s *server, script string, paranoia int) (microseconds float64, _ error) {
	document, want := object{"name": "shop", "domains": []string{crstest.Host}, "routes": []object{{"respond": object{"body": "ok"}}}}, "ok"
	if paranoia > 0 {
		document, want = document.with("waf", object{"managed": object{"paranoia": paranoia}}), "(403)"
	}
	if err := s.apply(ctx, document.String()); err != nil {
		return 0, err
	}
	if got, err := s.ask(ctx, crstest.Host, "/?q=%3Cscript%3E"); err != nil {
		return 0, err
	} else if got != want {
		return 0, fmt.Errorf("an attack got %.20q, want %q", got, want)
	}
	var requests int
	load := func() error {
		report, err := output(ctx, "wrk", "-t1", "-c", strconv.Itoa(l.Connections), "-d", strconv.Itoa(l.Seconds), "-s", script, "http://"+s.HTTP+"/")
		if err == nil {
			requests, err = parseWrk(report)
		}
		return err
	}
	// A tenant that fills its worker is given a cell, which then compiles the rules. That is not a request's cost.
	if err := load(); err != nil {
		return 0, err
	}
	used, err := s.cpuDuring(load)
	return used.Seconds() * 1e6 / float64(requests), err
}

// compareVerdicts fails unless each regression case, and a disguised copy of it, gets plain Coraza's verdict at every level.
func (l *lab) compareVerdicts(ctx context.Context, results *table) error {
	cases, err := crstest.Load(nil)
	if err != nil {
		return err
	}
	random, compared, differing := rand.New(rand.NewPCG(l.Seed, 1)), 0, 0
	for paranoia := 1; paranoia <= image.MaxParanoia; paranoia++ {
		plain, err := crstest.NewPlain(paranoia, "")
		if err != nil {
			return err
		}
		product, err := managedInspector(paranoia)
		if err != nil {
			return err
		}
		for at := paranoia % l.Sample; at < len(cases) && ctx.Err() == nil; at += l.Sample {
			for _, stage := range cases[at].Stages {
				for _, r := range []crstest.Request{stage.Request, crstest.Mutate(&stage.Request, random)} {
					compared++
					if err := crstest.Differ(r, plain.Inspect, product); err != nil {
						differing++
						progress("%s at level %d: %v", cases[at].Name, paranoia, err)
					}
				}
			}
		}
		progress("level %d: %d of %d requests differ so far", paranoia, differing, compared)
	}
	results.record(row{"Requests whose rules, score or verdict differ from plain Coraza's", "0"}, engineColumn, comma(differing)+" of "+comma(compared))
	if differing > 0 {
		return fmt.Errorf("%d verdicts differ from plain Coraza's", differing)
	}
	return ctx.Err()
}
