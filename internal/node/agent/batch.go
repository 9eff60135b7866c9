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
	feed, err := a.control.Feed(ctx, b.report.Log, b.report.Applied, wait)
	if err != nil {
		return err
	}
	if feed.Format != wire.FeedFormat {
		return fmt.Errorf("control's feed has format %d, and this release reads format %d", feed.Format, wire.FeedFormat)
	}
	if b.report.Log = feed.Log; feed.Replay {
		b.replay, b.named, b.report.Failures = true, nil, nil
	}
	for _, entry := range feed.Entries {
		b.named = append(b.named, entry.Name)
	}
	if b.report.Applied = feed.Head; len(feed.Entries) > 0 {
		b.report.Applied = feed.Entries[len(feed.Entries)-1].Seq
	}
	b.caughtUp, b.settled = b.report.Applied == feed.Head, feed.Settled
	for _, change := range a.translate(feed.Entries, &b.report) {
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
func (a *agent) translate(entries []wire.Entry, report *wire.Report) []store.Change {
	changes := make([]store.Change, 0, len(entries))
	for _, entry := range entries {
		change, err := a.change(entry)
		if err != nil {
			a.Logger.Error("refused a change; the tenant's last version serves on", "tenant", entry.Name, "version", entry.Version, "error", err)
			report.Failures = append(report.Failures, wire.Failure{Seq: entry.Seq, Name: entry.Name, Reason: err.Error()})
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

// change builds an entry's image, and proves that a worker could load it.
func (a *agent) change(entry wire.Entry) (change store.Change, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("translation crashed: %v", cause)
		}
	}()
	if change.Tenant = entry.Name; !store.ValidName(entry.Name) {
		return change, errors.New("the name cannot be a file's")
	}
	if entry.Tenant == nil {
		return change, nil
	}
	if change.Image, err = translate.Image(entry.Tenant, entry.Version, entry.Managed); err != nil {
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
