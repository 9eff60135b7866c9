//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit/crstest"
)

const (
	edgeColumn, servedColumn, calledColumn = "bulkhead", "Coraza behind net/http", "Coraza in process"

	// The reasons for which the edge does not pass a case. Only missed fails the section.
	crsRefused = "Refused before the firewall"
	crsWorded  = "Asks for words of ModSecurity's log; the edge logs the same rules as Coraza"
	crsShared  = "Fails in Coraza too"
	crsMissed  = "Passes in Coraza only"

	crsPatience = 5 * time.Second
)

// crsStage is a stage, and what each server made of it.
type crsStage struct {
	*crstest.Stage
	edge, served crstest.Outcome
	called       crstest.Result
}

// crs puts the Core Rule Set's regression cases through the binary, and through plain Coraza.
func (l *lab) crs(ctx context.Context) error {
	cases, err := crstest.Load(nil)
	if err != nil {
		return err
	}
	stages := make([][]crsStage, len(cases))
	var all []*crsStage
	for i, c := range cases {
		stages[i] = make([]crsStage, len(c.Stages))
		for j := range c.Stages {
			stages[i][j].Stage, all = &c.Stages[j], append(all, &stages[i][j])
		}
	}
	if err := l.askEdge(ctx, cases, all); err != nil {
		return err
	}
	if err := askCoraza(ctx, all); err != nil {
		return err
	}
	return reportCases(cases, stages)
}

func (l *lab) askEdge(ctx context.Context, cases []crstest.Case, stages []*crsStage) error {
	origin := httptest.NewServer(http.HandlerFunc(crstest.Origin))
	defer origin.Close()
	log, settings := filepath.Join(l.dir, "crs-access.log"), filepath.Join(l.dir, "crs-suite.conf")
	s, err := l.startRun(ctx, "crs", origin.Listener.Addr().String(), "--workers", "1", "--shard-size", "1", "--access-log", log)
	if err != nil {
		return err
	}
	defer s.kill()
	// The suite's limits on arguments reach the edge as any rule of the platform would.
	if err := os.WriteFile(settings, []byte(strings.Replace(crstest.Suite, "SecRuleEngine DetectionOnly", "", 1)), 0o600); err != nil {
		return err
	}
	if err := errors.Join(s.command(ctx, "data", "put", "rules", settings), s.apply(ctx, crstest.Tenant(cases, origin.URL))); err != nil {
		return s.blame(err)
	}
	var outcomes []*crstest.Outcome
	for _, stage := range stages {
		if stage.edge, err = crstest.Send(s.HTTP, stage.Stage, crsPatience); err != nil || ctx.Err() != nil {
			return s.blame(errors.Join(err, ctx.Err()))
		}
		outcomes = append(outcomes, &stage.edge)
	}
	if err := s.untroubled(ctx); err != nil { // the verdicts stand or fall by themselves
		progress("%v", err)
	}
	return s.await(ctx, l.Cap, func(context.Context) error {
		if !crstest.CompleteFromLog(log, outcomes) {
			return errors.New("the access log lacks some requests")
		}
		return nil
	})
}

func askCoraza(ctx context.Context, stages []*crsStage) error {
	plain, err := crstest.NewPlain(4, crstest.Suite)
	if err != nil {
		return err
	}
	served := &crstest.Served{Plain: plain}
	server := httptest.NewServer(served)
	defer server.Close()
	for _, s := range stages {
		if s.served, err = crstest.Send(server.Listener.Addr().String(), s.Stage, crsPatience); err == nil {
			served.Complete(&s.served)
			s.called, err = plain.Inspect(&s.Request, crstest.Reflect(&s.Request))
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return nil
}

func (s crsStage) worded() bool { return s.Log.Match != "" || s.Log.NoMatch != "" }

// crsFailures says whether each column fails a stage. In process there is no status to judge.
var crsFailures = map[string]func(crsStage) bool{
	edgeColumn:   func(s crsStage) bool { return !s.edge.Meets(s.Expect) || s.worded() },
	servedColumn: func(s crsStage) bool { return !s.served.Meets(s.Expect) || !s.MetByLog(s.served.Log) },
	calledColumn: func(s crsStage) bool { return !s.MetByRules(s.called.Rules) || !s.MetByLog(s.called.Log()) },
}

// reason is for a stage that the edge fails.
func (s crsStage) reason(corazaPasses bool) string {
	set := func(ids []int) []int { return slices.Compact(slices.Sorted(slices.Values(ids))) }
	switch {
	case !s.edge.Inspected && s.edge.Refusal != "" && s.edge.Status != http.StatusServiceUnavailable:
		return crsRefused
	case !corazaPasses:
		return crsShared
	case s.edge.Meets(s.Expect) && slices.Equal(set(s.edge.Rules), set(s.served.Rules)):
		return crsWorded
	}
	return crsMissed
}

func reportCases(cases []crstest.Case, stages [][]crsStage) error {
	passed, others, ofCoraza := map[string]int{}, map[string][]string{}, map[string]int{}
	for i, c := range cases {
		verdict := map[string]string{}
		for column, fails := range crsFailures {
			if verdict[column] = "fails"; !slices.ContainsFunc(stages[i], fails) {
				verdict[column] = "passes"
				passed[column]++
			}
		}
		at, corazaPasses := slices.IndexFunc(stages[i], crsFailures[edgeColumn]), verdict[servedColumn] == "passes"
		if at < 0 {
			continue
		}
		s := stages[i][at]
		reason, detail := s.reason(corazaPasses), s.edge.Refusal
		if reason == crsWorded {
			detail = fmt.Sprintf("%.60s", s.Log.Match+s.Log.NoMatch)
		} else if reason != crsRefused {
			detail = fmt.Sprintf("expects %v, not %v, and %.40q; the edge logs %v, Coraza %v", s.Log.IDs, s.Log.NoIDs, s.Log.Match, s.edge.Rules, s.served.Rules)
		}
		if corazaPasses {
			ofCoraza[reason]++
		}
		others[reason] = append(others[reason], fmt.Sprintf("| %s | %d | %s (%d) | %s | %s |",
			c.Name, s.edge.Status, verdict[servedColumn], s.served.Status, verdict[calledColumn], strings.NewReplacer("|", `\|`, "\n", " ").Replace(detail)))
	}
	results := newTable("The Core Rule Set's "+comma(len(cases))+" regression cases", []string{edgeColumn, servedColumn, calledColumn})
	for column, count := range passed {
		results.set(row{title: "Passed"}, column, comma(count))
	}
	for _, r := range []row{{title: crsRefused}, {title: crsWorded}, {title: crsShared}, {crsMissed, "0"}} {
		results.set(r, edgeColumn, comma(len(others[r.title])))
		results.set(r, servedColumn, "passes "+comma(ofCoraza[r.title]))
	}
	results.print()
	for _, reason := range slices.Sorted(maps.Keys(others)) {
		fmt.Printf("\n%s\n\n| Case | The edge's status | %s | %s | Detail |\n|---|---|---|---|---|\n%s\n", reason, servedColumn, calledColumn, strings.Join(others[reason], "\n"))
	}
	if missed := len(others[crsMissed]); missed > 0 {
		return fmt.Errorf("the edge fails %d cases that plain Coraza passes", missed)
	}
	return nil
}
