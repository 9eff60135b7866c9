//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/control/console"
	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type consoleOptions struct {
	Loads int `group:"console" default:"15" help:"Loads of each page after its first."`
}

const (
	pageTarget = "200 ms"
	// A request goes to the next of the crowd's sample every backgroundEvery.
	backgroundEvery = 5 * time.Millisecond
	// subjectVersions fills a page of history.
	subjectVersions = 30

	firstColumn, laterColumn, browserColumn = "First response", "Later: median, worst", "Chromium's load event: median, worst"
)

// consoleRun times the console of a crowd.
type consoleRun struct {
	*lab
	c *crowd
	// subject is the tenant whose pages are shown, and rollout its latest.
	subject           tenant
	rollout, incident string
	results           *table
}

// consolePage is an address, and what the page must say.
type consolePage struct{ title, path, says string }

func (l *lab) console(ctx context.Context) error {
	if l.Loads < 1 {
		return errors.New("--loads must be above zero")
	}
	c, err := l.crowdOf(ctx, l.Tenants)
	if err != nil {
		return err
	}
	r := &consoleRun{lab: l, c: c, subject: member(c.size / 2)}
	r.results = newTable("The console, with "+comma(c.size)+" tenants", []string{firstColumn, laterColumn, browserColumn})
	defer r.results.print()
	if err := errors.Join(r.furnish(ctx), c.rest(ctx, l.Cap)); err != nil {
		return c.blame(err)
	}
	if err := r.strike(ctx); err != nil {
		return c.blame(err)
	}
	visiting, stop := context.WithCancel(ctx)
	var visitors errgroup.Group
	visitors.Go(func() error { return r.visit(visiting) })
	err = r.measure(ctx)
	stop()
	return c.blame(errors.Join(err, visitors.Wait()))
}

// furnish gives the pages something to show: a history, and an action that logs.
func (r *consoleRun) furnish(ctx context.Context) error {
	var change wire.Change
	for edition := range subjectVersions {
		document := r.subject.at(r.c.Origin, edition).
			with("actions", object{"note": object{"code": `function handler(e) { console.log("saw", e.request.uri); return e }`}}).
			with("rule_sets", object{"site": []object{{"then": []object{{"action": "note"}}}}}).
			with("routes", []object{responding(editionPath, editionText(edition)), {"paths": "/*", "rule_sets": "site"}})
		var err error
		if change, err = call[wire.Change](ctx, r.c.server, "PUT", "/v1/tenants/"+r.subject.Name, document); err != nil {
			return err
		}
		if err := r.c.awaitLive(ctx, r.Cap, []string{change.Rollout}); err != nil {
			return err
		}
	}
	r.rollout = change.Rollout
	return nil
}

// strike kills a worker, for an incident whose page has to sort every tenant by its shard.
func (r *consoleRun) strike(ctx context.Context) error {
	all, err := r.c.awaitWhole(ctx, r.Cap)
	if err != nil {
		return err
	}
	worker := all[slices.IndexFunc(all, func(p wire.Process) bool { return p.Role == "worker" })]
	if err := syscall.Kill(worker.PID, syscall.SIGKILL); err != nil {
		return err
	}
	return r.c.await(ctx, r.Cap, func(ctx context.Context) error {
		found, err := call[wire.IncidentPage](ctx, r.c.server, "GET", "/v1/incidents", nil)
		at := slices.IndexFunc(found.Items, func(i wire.Incident) bool { return i.Kind == wire.Killed })
		if at < 0 {
			return errors.Join(err, errors.New("the worker's end has opened no incident"))
		}
		r.incident = found.Items[at].ID
		_, err = r.c.whole(ctx)
		return err
	})
}

// visit sends requests until ctx ends, a quarter of them to the subject.
func (r *consoleRun) visit(ctx context.Context) error {
	sample := r.c.sample()
	for i := 0; rig.Pause(ctx, backgroundEvery) == nil; i++ {
		t := sample[(i-i/4)%len(sample)]
		if i%4 == 0 {
			t = r.subject
		}
		if err := r.c.fetch(ctx, overHTTP, t); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// pages returns every page that the console routes, and those whose query gives them more to do.
func (r *consoleRun) pages() (pages []consolePage) {
	places := strings.NewReplacer(
		"{$}", "", "tenants/{name}", "tenants/"+r.subject.Name, "templates/{name}", "templates/"+crowdTemplate,
		"incidents/{id}", "incidents/"+r.incident, "rollouts/{id}", "rollouts/"+r.rollout, "{version}", "1")
	for _, route := range slices.Sorted(slices.Values(console.New(nil, nil).Routes())) {
		if pattern, ok := strings.CutPrefix(route, "GET "); ok && !strings.Contains(pattern, "/assets/") && pattern != "/console/{$}" {
			pages = append(pages, consolePage{title: "`" + strings.TrimSuffix(pattern, "{$}") + "`", path: places.Replace(pattern)})
		}
	}
	last := member(r.c.size - 1)
	return append(pages,
		consolePage{"The fleet, with a tenant chosen", "/?tenant=" + r.subject.Name, r.subject.Name},
		consolePage{"An incident, with one tenant checked", "/console/incidents/" + r.incident + "?tenant=" + last.Name, "Not affected"},
		consolePage{"Posture, of one tenant", "/console/posture?tenant=" + last.Name, last.Name},
		consolePage{"Search: a prefix of every name", searchFor("M0"), member(0).Name},
		consolePage{"Search: a pasted URL", searchFor("https://" + last.Host + "/cart"), ">" + last.Name + "<"},
		consolePage{"Search: a rare substring", searchFor(r.rare()), ""},
		consolePage{"Search: no match", searchFor(nowhere), ""},
	)
}

const nowhere = "nowhere"

// rare is a text from the middle of the last tenant's domain.
func (r *consoleRun) rare() string { return member(r.c.size - 1).Name[2:] + ".ben" }

func searchFor(text string) string { return "/console/tenants?q=" + url.QueryEscape(text) }

func (r *consoleRun) measure(ctx context.Context) error {
	// Nodes report their traffic every few seconds.
	if err := rig.Pause(ctx, r.Steady); err != nil {
		return err
	}
	visitor, err := r.signIn(ctx)
	if err != nil {
		return err
	}
	var pages []consolePage
	for _, p := range r.pages() {
		err := r.timed(row{p.title, pageTarget}, func() error {
			_, err := visitor.load(ctx, p.path, nil, p.says)
			return err
		})
		if errors.Is(err, errStream) {
			continue
		} else if err != nil {
			return err
		}
		pages = append(pages, p)
	}
	err = errors.Join(
		r.timed(row{"The editor's review of a change", pageTarget}, func() error { return visitor.review(ctx, r.subject, r.c.Origin) }),
		r.timed(row{title: "Search: a rare substring, through all its pages"}, func() error { return visitor.exhaust(ctx, r.rare(), member(r.c.size-1).Name) }),
		r.timed(row{title: "Search: no match, through all its pages"}, func() error { return visitor.exhaust(ctx, nowhere, "Nothing matches") }),
	)
	if err != nil {
		return err
	}
	start := time.Now()
	if _, err := visitor.load(ctx, "/console/posture?all", nil, ""); err != nil {
		return err
	}
	r.results.record(row{title: "Posture, when asked to read every tenant"}, firstColumn, duration(time.Since(start).Seconds()))
	return r.browse(ctx, pages)
}

func (r *consoleRun) timed(at row, do func() error) error {
	times := make([]float64, 1+r.Loads)
	for i := range times {
		start := time.Now()
		if err := do(); err != nil {
			return fmt.Errorf("%s: %w", at.title, err)
		}
		times[i] = time.Since(start).Seconds()
	}
	r.results.set(at, firstColumn, duration(times[0]))
	r.results.record(at, laterColumn, spread(times[1:]))
	return nil
}
