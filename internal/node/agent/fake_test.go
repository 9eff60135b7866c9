package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node/taster"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// version is the entry that has a tenant serve a version, at NAME.test and any further hosts.
func version(name string, number uint64, hosts ...string) wire.Entry {
	document := tenant.Document{Name: name, Routes: []tenant.Route{{Respond: &tenant.Respond{}}}}
	for _, host := range append(hosts, name+".test") {
		document.Domains = append(document.Domains, tenant.Domain{Host: host})
	}
	body, _ := json.Marshal(document)
	return wire.Entry{Name: name, Version: number, Release: strconv.FormatUint(number, 10), Tenant: body}
}

func preparing(entry wire.Entry) wire.Entry {
	entry.Prepare = true
	return entry
}

// brief is an entry that the fake control shortens for a node that allows it.
func brief(entry wire.Entry) wire.Entry {
	entry.Brief = true
	return entry
}

func deletion(name string) wire.Entry { return wire.Entry{Name: name} }

// world is all that an agent talks to: control, tasters, shield and orders. Tests
// read and write its fields inside with.
type world struct {
	mu sync.Mutex

	log       string
	seed      []byte
	entries   []wire.Entry
	unsettled bool
	pageSize  int
	// withheld hides the entries after that many from the feed, but not from lookups.
	withheld int
	coming   []string
	recent   []string
	// These are what each call fails with.
	feedErr, lookupErr, reportErr, tasteErr error
	// answering is called between reading a lookup's answer and returning it.
	answering func()

	requests []wire.FeedRequest
	lookups  []wire.Lookup
	reports  []wire.Report

	// verdicts are by NAME/RELEASE, as is the rest. An image with none passes.
	verdicts  map[string]func() taster.Verdict
	tasted    []string
	committed []string
	refuses   map[string]bool
}

func newWorld() *world {
	return &world{log: "first", pageSize: 2, withheld: -1, verdicts: map[string]func() taster.Verdict{}, refuses: map[string]bool{}}
}

func (w *world) with(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) put(entries ...wire.Entry) {
	w.with(func() {
		for _, entry := range entries {
			entry.Seq = uint64(len(w.entries) + 1)
			w.entries = append(w.entries, entry)
		}
	})
}

func (w *world) header() wire.Feed {
	return wire.Feed{Format: wire.FeedFormat, Log: w.log, Seed: w.seed, Head: uint64(len(w.entries)), Settled: !w.unsettled}
}

func (w *world) page(request wire.FeedRequest) *wire.Feed {
	feed := w.header()
	if feed.Replay = request.Log != w.log || request.After > feed.Head; feed.Replay {
		request.After = 0
	}
	end := min(len(w.entries), int(request.After)+w.pageSize)
	if w.withheld >= 0 {
		end = max(min(end, w.withheld), int(request.After))
	}
	feed.Next = uint64(end)
	for _, entry := range w.entries[request.After:end] {
		if entry.Brief = entry.Brief && request.Brief; entry.Brief {
			entry.Tenant = nil
		}
		feed.Entries = append(feed.Entries, entry)
	}
	return &feed
}

func (w *world) Feed(ctx context.Context, request wire.FeedRequest) (feed *wire.Feed, err error) {
	w.with(func() { w.requests = append(w.requests, request) })
	for deadline := time.Now().Add(min(request.Wait, 50*time.Millisecond)); pace.Sleep(ctx, time.Millisecond); {
		w.with(func() { feed, err = w.page(request), w.feedErr })
		if err != nil || feed.Replay || feed.Next != request.After || time.Now().After(deadline) {
			return feed, err
		}
	}
	return nil, ctx.Err()
}

// served returns the entry that each tenant is to serve.
func (w *world) served() map[string]wire.Entry {
	served := map[string]wire.Entry{}
	for _, entry := range w.entries {
		if entry.Brief, entry.Seq = false, 0; entry.Deletes() {
			delete(served, entry.Name)
		} else if !entry.Prepare {
			served[entry.Name] = entry
		}
	}
	return served
}

func (w *world) Lookup(_ context.Context, lookup wire.Lookup) (result *wire.LookupResult, err error) {
	var answering func()
	w.with(func() {
		w.lookups, err, answering = append(w.lookups, lookup), w.lookupErr, w.answering
		result = &wire.LookupResult{Feed: w.header(), Coming: w.coming}
		for name, entry := range w.served() {
			has := func(host string) bool {
				wildcard, _ := image.AppendWildcard(nil, []byte(host))
				return strings.Contains(string(entry.Tenant), `"`+host+`"`) || strings.Contains(string(entry.Tenant), `"`+string(wildcard)+`"`)
			}
			if slices.Contains(lookup.Names, name) || slices.ContainsFunc(lookup.Hosts, has) ||
				lookup.Recent > 0 && lookup.Skip == 0 && slices.Contains(w.recent, name) {
				result.Entries = append(result.Entries, entry)
			}
		}
	})
	if answering != nil {
		answering()
	}
	return result, err
}

func (w *world) Report(_ context.Context, _ string, report wire.Report) (err error) {
	w.with(func() {
		if err = w.reportErr; err == nil {
			w.reports = append(w.reports, report)
		}
	})
	return err
}

func label(name, release any) string { return fmt.Sprintf("%s/%s", name, release) }

func (w *world) Taste(_ context.Context, images [][]byte) ([]taster.Verdict, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tasteErr != nil {
		return nil, w.tasteErr
	}
	verdicts := make([]taster.Verdict, len(images))
	for i, data := range images {
		img, err := image.Open(data)
		if err != nil {
			return nil, err
		}
		release := label(img.Name(), img.Release())
		if w.tasted = append(w.tasted, release); w.verdicts[release] != nil {
			verdicts[i] = w.verdicts[release]()
		}
	}
	return verdicts, nil
}

// slow has the verdicts on a release wait for what is sent to the channel.
func (w *world) slow(release string) chan<- error {
	later := make(chan error)
	w.with(func() { w.verdicts[release] = func() taster.Verdict { return taster.Verdict{Later: later} } })
	return later
}

func (w *world) poison(release string) {
	w.with(func() { w.verdicts[release] = func() taster.Verdict { return taster.Verdict{Err: errPoison} } })
}

func (*world) Served(wire.TenantRelease, bool) {}

func (w *world) Committing(releases []wire.TenantRelease) {
	w.with(func() {
		for _, release := range releases {
			w.committed = append(w.committed, label(release.Name, release.Release))
		}
	})
}

func (w *world) Refuses(release wire.TenantRelease) (failure wire.Failure, refused bool) {
	w.with(func() { refused = w.refuses[label(release.Name, release.Release)] })
	return wire.Failure{TenantRelease: release, Kind: wire.FailedCrashing}, refused
}

func (*world) Configure(_, _ time.Duration)       {}
func (*world) Handling(wire.TenantRelease) func() { return func() {} }
func (*world) Judge(*wire.Report) func()          { return func() {} }
func (*world) Take([]wire.Order)                  {}
func (*world) Fill(*wire.Report)                  {}
