// Package agent keeps a node's store in step with control's change log, and runs
// the node's origin probes.
//
// It is the store's only writer. Nothing that serves waits for it: while it or
// control is down, the node serves what it has.
package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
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
	Feed(ctx context.Context, request wire.FeedRequest) (*wire.Feed, error)
	Lookup(ctx context.Context, lookup wire.Lookup) (*wire.LookupResult, error)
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
	// unproven is set while the store may hold changes from past the cursor.
	unproven bool
	// strays are the tenants in the store that the replay under way has not named.
	strays map[string]bool
}

func newAgent(child *node.Child, control Control) *agent {
	a := &agent{Child: child, control: control, store: store.Open(child.Data), network: child.Network(new(board.Counters))}
	// A store that has lost its tenants starts again, whatever its cursor says.
	if !a.store.Empty() {
		a.cursor, a.unproven = a.store.Cursor(), true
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

// step takes what is new in the log. While it is behind, it reads and translates
// the next batch during the commit of this one, which mostly waits for the disk.
func (a *agent) step(ctx context.Context, wait time.Duration) error {
	if err := a.report(ctx); err != nil {
		return err
	}
	if err := a.prove(ctx); err != nil {
		return err
	}
	current := newBatch(a.cursor)
	if err := a.read(ctx, current, wait); err != nil {
		return err
	}
	for !current.caughtUp {
		committed := make(chan error, 1)
		go func() { committed <- a.commit(ctx, current) }()
		next := newBatch(current.end())
		err := a.read(ctx, next, 0)
		for err == nil && len(committed) == 0 && !next.caughtUp && !next.full() {
			err = a.read(ctx, next, 0)
		}
		if err = errors.Join(<-committed, err); err != nil {
			return err
		}
		current = next
	}
	return a.commit(ctx, current)
}

func (a *agent) commit(ctx context.Context, b *batch) error {
	if err := a.write(b); err != nil {
		return err
	}
	// Before the report, which a full disk can hold up: the node has all that there is.
	if b.settled && b.caughtUp {
		a.Board.Filled.Store(true)
	}
	return a.report(ctx)
}

func (a *agent) write(b *batch) error {
	a.writing.Lock()
	defer a.writing.Unlock()
	if len(b.changes) > 0 {
		a.unproven = true
		if err := a.store.SaveReach(b.end()); err != nil {
			return err
		}
		if err := a.store.Commit(b.changes, a.Board); err != nil {
			return err
		}
		a.Board.Applied.Add(uint64(len(b.changes)))
	}
	if err := a.trackStrays(b); err != nil {
		return err
	}
	a.unreported, a.cursor, a.unproven = &b.report, b.end(), false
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
	// A replay that may yet find strays is begun again after a crash, so that they are told.
	if len(a.strays) == 0 && a.store.Cursor() != a.cursor {
		if err := a.store.SaveCursor(a.cursor); err != nil {
			return err
		}
	}
	a.unreported = nil
	return nil
}
