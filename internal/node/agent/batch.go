package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A batch takes no further page once it has this many changes or bytes.
const (
	batchChanges = 4096
	batchBytes   = 16 << 20
)

// batch is one or more pages of the log, translated, that share one commit.
type batch struct {
	changes []store.Change
	places  map[string]int // in changes, by tenant
	bytes   int
	report  wire.Report
	// replay says that the log began again in this batch. named holds the tenants
	// of its entries from there on, the refused ones too.
	replay bool
	named  []string
	// caughtUp and settled are what the last page said.
	caughtUp, settled bool
}

func newBatch(from store.Cursor) *batch {
	return &batch{places: map[string]int{}, report: wire.Report{Log: from.Log, Applied: from.Seq}}
}

func (b *batch) end() store.Cursor { return store.Cursor{Log: b.report.Log, Seq: b.report.Applied} }

func (b *batch) full() bool { return len(b.changes) >= batchChanges || b.bytes >= batchBytes }

// read adds the next page to a batch. A tenant's later change replaces its earlier.
func (a *agent) read(ctx context.Context, b *batch, wait time.Duration) error {
	feed, err := a.control.Feed(ctx, wire.FeedRequest{Log: b.report.Log, After: b.report.Applied, Wait: wait})
	if err != nil {
		return err
	}
	if b.report.Log = feed.Log; feed.Replay {
		b.replay, b.named, b.report.Failures = true, nil, nil
	}
	for _, entry := range feed.Entries {
		b.named = append(b.named, entry.Name)
	}
	b.report.Applied = feed.Next
	b.caughtUp, b.settled = b.report.Applied == feed.Head, feed.Settled
	for _, change := range a.translate(feed, feed.Entries, &b.report) {
		b.bytes += len(change.Image)
		if place, ok := b.places[change.Tenant]; ok {
			b.changes[place] = change
		} else {
			b.places[change.Tenant], b.changes = len(b.changes), append(b.changes, change)
		}
	}
	return nil
}

// translate turns entries into changes. One that fails is reported, and costs only itself.
func (a *agent) translate(feed *wire.Feed, entries []wire.Entry, report *wire.Report) []store.Change {
	changes := make([]store.Change, 0, len(entries))
	for _, entry := range entries {
		if entry.Prepare {
			continue
		}
		change, err := a.change(feed, entry)
		if err != nil {
			a.Logger.Error("refused a change; the tenant's last version serves on", "tenant", entry.Name, "version", entry.Version, "error", err)
			report.Failures = append(report.Failures, wire.Failure{TenantRelease: wire.TenantRelease{Name: entry.Name, Release: entry.Release}, Kind: wire.FailedTasting, Reason: err.Error()})
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

// change builds an entry's image, and proves that a worker could load it.
func (a *agent) change(feed *wire.Feed, entry wire.Entry) (change store.Change, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("translation crashed: %v", cause)
		}
	}()
	if change.Tenant = entry.Name; !store.ValidName(entry.Name) {
		return change, errors.New("the name cannot be a file's")
	}
	if entry.Deletes() {
		return change, nil
	}
	document, err := feed.Document(&entry)
	if err != nil {
		return change, err
	}
	if change.Image, err = translate.Image(document, translate.Inputs{Version: entry.Version, Release: entry.Release, Restricted: entry.Restricted, Managed: entry.Managed}); err != nil {
		return change, err
	}
	img, err := image.Open(change.Image)
	if err != nil {
		return change, err
	}
	change.Hosts = img.Hosts()
	_, err = edge.Load(img, a.network)
	return change, err
}
