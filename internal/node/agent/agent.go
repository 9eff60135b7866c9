// Package agent keeps a node's store in step with control's change log, and runs
// the node's origin probes.
//
// It is the store's only writer. Nothing that serves waits for it: while it or
// control is down, the node serves what it has.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	longPoll = 25 * time.Second
	// The pause after a failure doubles from firstPause to lastPause.
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
)

// Control is the agent's side of the control plane.
type Control interface {
	Feed(ctx context.Context, log string, after uint64, wait time.Duration) (*wire.Feed, error)
	Report(ctx context.Context, node string, report wire.Report) error
}

type agent struct {
	*node.Child
	control Control
	store   *store.Store
	network *origin.Network

	// writing is held to commit, and to move the cursor, which only follow does.
	writing sync.Mutex
	cursor  store.Cursor
	// unreported is progress that control has not acknowledged.
	unreported *wire.Report
}

func newAgent(child *node.Child, control Control) *agent {
	a := &agent{Child: child, control: control, store: store.Open(child.Data), network: child.Network(new(board.Counters))}
	// A store that has lost its tenants starts again, whatever its cursor says.
	if !a.store.Empty() {
		a.cursor = a.store.Cursor()
	} else if a.store.Cursor() != a.cursor {
		_ = a.store.SaveCursor(a.cursor) // tried again with the first report
	}
	if err := a.store.Tidy(); err != nil {
		child.Logger.Warn("cannot tidy the node's store", "error", err)
	}
	return a
}

// Run follows control until ctx ends.
func Run(ctx context.Context, child *node.Child, control Control) error {
	a := newAgent(child, control)
	var mending sync.WaitGroup
	defer mending.Wait()
	mending.Go(func() { a.keepMending(ctx) })
	go newProber(child, a.store, a.network).run(ctx)
	child.On(child.Board).SetState(board.Running)
	a.follow(ctx)
	return nil
}

// follow says once what is wrong when something has stayed wrong, and once when it is put right.
func (a *agent) follow(ctx context.Context) {
	pause, wait, complaint := firstPause, time.Duration(0), ""
	for ctx.Err() == nil {
		err := a.step(ctx, wait)
		if err == nil {
			if complaint != "" {
				a.Logger.Info("changes are reaching the node again")
			}
			pause, wait, complaint = firstPause, longPoll, ""
			continue
		}
		now := "cannot take changes; the node serves the tenants that it has"
		full := errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
		if full {
			now = "the disk is full, so changes wait; free some space in " + a.Data
		}
		if ctx.Err() == nil && now != complaint && (full || pause == lastPause) {
			complaint = now
			a.Logger.Error(complaint, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		pause, wait = min(2*pause, lastPause), 0
	}
}

// step takes one page of the log.
func (a *agent) step(ctx context.Context, wait time.Duration) error {
	if err := a.report(ctx); err != nil {
		return err
	}
	feed, err := a.control.Feed(ctx, a.cursor.Log, a.cursor.Seq, wait)
	if err != nil {
		return err
	}
	if feed.Format != wire.FeedFormat {
		return fmt.Errorf("control's feed has format %d, and this release reads format %d", feed.Format, wire.FeedFormat)
	}
	if err := a.commit(feed); err != nil {
		return err
	}
	// Before the report, which a full disk can hold up: the node has all that there is.
	if feed.Settled && a.cursor.Seq == feed.Head {
		a.Board.Filled.Store(true)
	}
	return a.report(ctx)
}

func (a *agent) commit(feed *wire.Feed) error {
	a.writing.Lock()
	defer a.writing.Unlock()
	report := &wire.Report{Log: feed.Log, Applied: feed.Head}
	if count := len(feed.Entries); count > 0 {
		report.Applied = feed.Entries[count-1].Seq
		if err := a.store.Commit(a.translate(feed.Entries, report), a.Board); err != nil {
			return err
		}
		a.Board.Applied.Add(uint64(count))
	}
	a.unreported, a.cursor = report, store.Cursor{Log: feed.Log, Seq: report.Applied}
	return nil
}

// report tells control, and only then saves the cursor: after a crash in between,
// the page comes again and its failures are not lost.
func (a *agent) report(ctx context.Context) error {
	if a.unreported == nil {
		return nil
	}
	if err := a.control.Report(ctx, a.Name, *a.unreported); err != nil {
		return err
	}
	if a.store.Cursor() != a.cursor {
		if err := a.store.SaveCursor(a.cursor); err != nil {
			return err
		}
	}
	a.unreported = nil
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
