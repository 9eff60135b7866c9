//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Each stage has guardedTenants, and each of them a request every guardedPace.
const (
	guardedTenants = 10
	guardedPace    = 100 * time.Millisecond
)

type dataOptions struct {
	Listed int `group:"data" default:"1000000" help:"Addresses in the reputation list of data. Its GeoIP database has a tenth as many networks."`
}

// dataFleet is three stages whose tenants use every kind of platform data.
type dataFleet struct {
	*lab
	control *server
	nodes   []*server
	tenants []tenant
	client  *http.Client
}

func (l *lab) data(ctx context.Context) (err error) {
	origin := startGoOrigin(0)
	defer origin.Close()
	f := &dataFleet{lab: l, client: &http.Client{Timeout: requestTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: guardedTenants}}}
	defer f.client.CloseIdleConnections()
	if f.control, err = l.newRole("control", origin.Listener.Addr().String(), "control"); err != nil {
		return err
	}
	if err := l.boot(ctx, f.control); err != nil {
		return err
	}
	if f.nodes, err = l.join(ctx, f.control, []int{0, 1, 2}, "--trusted-proxies", "127.0.0.1/32"); err != nil {
		return err
	}
	policy := object{"managed": "owasp", "bots": true, "reputation": "log", "rules": []object{
		{"when": []object{{"field": "country", "equals": "AQ"}}, "do": "block"},
	}}
	var documents []string
	for i := range guardedTenants {
		f.tenants = append(f.tenants, uncertified("guarded"+strconv.Itoa(i)))
		documents = append(documents, f.tenants[i].at(f.control.Origin, 1).with("waf", policy).String())
	}
	if err := f.control.apply(ctx, documents...); err != nil {
		return f.control.blame(err)
	}
	for _, measure := range []func(context.Context) error{f.badRules, f.goodUpdates, f.sharedList} {
		if err := measure(ctx); err != nil {
			return f.control.blame(err)
		}
	}
	return nil
}

// badRules puts rules that block every request of the load.
func (f *dataFleet) badRules(ctx context.Context) error {
	cases := []string{"Blocks every request", "Blocks the tenants' hosts alone"}
	tests := []string{`REQUEST_URI "@unconditionalMatch"`, `REQUEST_HEADERS:Host "@endsWith .bench.example"`}
	results := newTable("A rule update that blocks everything, in 3 stages under load", cases)
	defer results.print()
	for i, name := range cases {
		u, err := f.update(ctx, wire.Rules, []byte("SecRule "+tests[i]+` "id:10001,phase:1,deny"`))
		if err != nil {
			return err
		}
		results.record(row{"Outcome", "rejected or rolled back"}, name, string(u.version.State))
		results.record(row{"`data put` returns", ""}, name, duration(u.took.Seconds()))
		for stage, seen := range u.stages {
			target := "0"
			if stage == 0 {
				target = ""
			}
			if stage == 0 && seen.failed > 0 {
				results.record(row{"From the first blocked request to the last", ""}, name, duration(seen.last.Sub(seen.first).Seconds()))
			}
			results.record(row{fmt.Sprintf("Requests blocked in stage %d", stage), target}, name, seen.String())
		}
		progress("%s: %s", name, u.version.Reason)
		if state := u.version.State; state != wire.Rejected && state != wire.RolledBack || u.stages[1].failed+u.stages[2].failed > 0 {
			return fmt.Errorf("%s: the update was not stopped at the first stage", name)
		}
	}
	return nil
}

func (f *dataFleet) goodUpdates(ctx context.Context) error {
	results := newTable(fmt.Sprintf("A sound update, in 3 stages with bakes of %v, under load", f.Bake), []string{"geoip", "reputation", "bots", "rules"})
	defer results.print()
	for _, kind := range wire.DataKinds {
		content, err := f.soundFile(kind)
		if err != nil {
			return err
		}
		u, err := f.update(ctx, kind, content)
		if err != nil {
			return err
		}
		if u.version.State != wire.Live {
			return fmt.Errorf("%s is %s: %s", kind, u.version.State, u.version.Reason)
		}
		var all tally
		for _, seen := range u.stages {
			all.failed, all.all = all.failed+seen.failed, all.all+seen.all
		}
		results.record(row{"Entries, size", ""}, string(kind), comma(u.version.Entries)+", "+mebibytes(float64(len(content))))
		results.record(row{"`data put` returns, bakes included", ""}, string(kind), duration(u.took.Seconds()))
		results.record(row{"Requests blocked", "0"}, string(kind), all.String())
	}
	return nil
}

// blockings is what one stage's clients saw. Its failed requests are those that were blocked.
type blockings struct {
	tally
	first, last time.Time
}

// update is what came of one `data put`.
type update struct {
	version wire.DataVersion
	took    time.Duration
	stages  []blockings
}

// update runs `data put` under load. Any answer but 200 or 403 is an error.
func (f *dataFleet) update(ctx context.Context, kind wire.DataKind, content []byte) (u update, err error) {
	file := f.control.path(string(kind) + ".data")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return u, err
	}
	u.stages = make([]blockings, len(f.nodes))
	sending, stop := context.WithCancel(ctx)
	defer stop()
	load := make(chan error, 1)
	go func() { load <- f.load(ctx, sending, u.stages) }()
	_ = rig.Pause(ctx, 2*margin) // the load reports an interruption
	start := time.Now()
	refusal := f.control.command(ctx, "data", "put", string(kind), file)
	u.took = time.Since(start)
	_ = rig.Pause(ctx, 2*margin)
	stop()
	if err := <-load; err != nil {
		return u, err
	}
	history, err := call[wire.DataHistory](ctx, f.control, "GET", "/v1/data/"+string(kind)+"/history", nil)
	if err != nil || len(history.Items) == 0 || history.Items[0].Created.Before(start.Truncate(time.Millisecond)) {
		return u, errors.Join(errors.New("control has no new version"), refusal, err)
	}
	if u.version = history.Items[0]; (refusal == nil) != (u.version.State == wire.Live) {
		return u, errors.Join(fmt.Errorf("the version is %s, and `data put` said otherwise", u.version.State), refusal)
	}
	return u, nil
}

// load sends each tenant requests in each stage, until sending ends.
func (f *dataFleet) load(ctx, sending context.Context, stages []blockings) error {
	var mu sync.Mutex
	clients := len(f.nodes) * len(f.tenants)
	return inParallel(ctx, clients, clients, func(i int) error {
		stage, t := i%len(f.nodes), f.tenants[i/len(f.nodes)]
		for n, due := i, time.Now().Add(guardedPace*time.Duration(i)/time.Duration(clients)); rig.Pause(sending, time.Until(due)) == nil; n += clients {
			blocked, err := f.visit(ctx, f.nodes[stage], t, n)
			if due = due.Add(guardedPace); err != nil {
				return err
			}
			mu.Lock()
			seen := &stages[stage]
			if seen.all++; blocked {
				if seen.failed, seen.last = seen.failed+1, time.Now(); seen.failed == 1 {
					seen.first = seen.last
				}
			}
			mu.Unlock()
		}
		return nil
	})
}

// visit makes a browser's request as the nth of many clients, and reports whether it was blocked.
func (f *dataFleet) visit(ctx context.Context, node *server, t tenant, n int) (blocked bool, err error) {
	request, err := http.NewRequestWithContext(ctx, "GET", "http://"+node.HTTP+"/products?page=2", nil)
	if err != nil {
		return false, err
	}
	request.Host, request.Header = t.Host, http.Header{
		"User-Agent": {"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"},
		"Accept":     {"text/html"}, "X-Forwarded-For": {scattered(n, 1).String()},
	}
	response, err := f.client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK && response.StatusCode != http.StatusForbidden {
		err = fmt.Errorf("%s answered %s for %s", node.name, response.Status, t.Host)
	}
	return response.StatusCode == http.StatusForbidden, err
}
