package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	longPoll = 10 * time.Second
	// pageTimeout bounds a request for a page, beyond the time that it may be held.
	pageTimeout = 30 * time.Second
)

// errReplay says that the log must be read from its start.
var errReplay = errors.New("control does not have the node's position in its history")

// follower reads the log. Its pages pass through three goroutines, so that one is
// fetched while the one before is cooked and the one before that is synced.
type follower struct {
	*agent
	// whole asks for whole entries until the head is reached: brief ones would all be looked up.
	whole bool
	// fresh is set while a filling store has had neither the recent tenants nor a page.
	fresh bool

	// These belong to whoever settles pages or, between sessions, to follow.
	pause     time.Duration
	failing   time.Time
	complaint string
}

// follow says once what is wrong when something has stayed wrong, and once when it is put right.
func (a *agent) follow(ctx context.Context) {
	filling := a.Board.Demand.Filling()
	f := &follower{agent: a, whole: filling, fresh: filling, pause: firstPause}
	for {
		err := f.session(ctx)
		if errors.Is(err, errReplay) {
			err = f.replay()
		}
		if err != nil && ctx.Err() == nil {
			f.complain(err)
		}
		if !pace.Sleep(ctx, f.pause) {
			return
		}
		f.pause = min(2*f.pause, lastPause)
	}
}

func (f *follower) complain(err error) {
	trouble := describeTrouble(err)
	if f.fitness.suffer(trouble); f.failing.IsZero() {
		f.failing = time.Now()
	}
	complaint := "cannot take changes; the node serves the tenants that it has"
	if trouble == diskFull {
		complaint = "the disk is full, so changes wait; free some space in " + f.Data
	}
	undelayed := errors.Is(err, errUndelayed)
	if undelayed {
		complaint = "the standby node refuses control's feed, and serves the tenants that it has"
	}
	if complaint != f.complaint && (trouble == diskFull || undelayed || time.Since(f.failing) > complainAfter) {
		f.complaint = complaint
		f.Logger.Error(complaint, "error", err)
		f.announce()
	}
}

// session follows the log from the ledger's position until something fails.
func (f *follower) session(ctx context.Context) error {
	if err := f.prove(ctx); err != nil {
		return err
	}
	f.fresh = f.fresh && f.fetchRecent(ctx) != nil
	// What a failure does not stop is tasting, whose slow verdicts outlast the session.
	live, stop := context.WithCancel(ctx)
	defer stop()
	fetched, cooked := make(chan *page), make(chan *page)
	var fetchErr, cookErr error
	go func() {
		defer close(fetched)
		fetchErr = f.fetch(live, fetched)
	}()
	go func() {
		defer close(cooked)
		var last *page
		for p := range fetched {
			if cookErr != nil || live.Err() != nil {
				continue
			}
			if cookErr = f.cookPage(ctx, p, last); cookErr != nil {
				stop()
				continue
			}
			cooked <- p
			last = p
		}
	}()
	var settleErr error
	for p := range cooked {
		if settleErr == nil {
			if settleErr = f.settlePage(ctx, p); settleErr != nil {
				stop()
			}
		}
		discard(p.items)
		close(p.settled)
	}
	return cmp.Or(settleErr, cookErr, fetchErr)
}

func (f *follower) fetch(ctx context.Context, pages chan<- *page) error {
	position, history := f.ledger.where()
	for wait, idle := time.Duration(0), 0; ; wait = longPoll {
		asked := time.Now()
		feed, err := f.readLog(ctx, position, wait, !f.whole)
		if err != nil {
			return err
		}
		f.takeMandates(feed.Mandates)
		if feed.Replay && position.Log != "" {
			return errReplay
		}
		f.reached.Store(true)
		f.settled.Store(feed.Settled)
		f.shield.Configure(feed.Bake, feed.Soak)
		f.orders.Take(feed.Orders)
		if f.whole && feed.Next < feed.Head {
			f.orient()
		}
		f.whole, f.fresh = f.whole && feed.Next < feed.Head, false
		p := newPage(feed, position, history)
		pages <- p
		// Control may answer at once with nothing new, but must not make the node spin.
		if idle++; p.end != position || time.Since(asked) > lastPause {
			idle = 0
		} else if idle > 2 {
			pace.Sleep(ctx, 2*firstPause)
		}
		if position = p.end; ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (a *agent) readLog(ctx context.Context, after store.Cursor, wait time.Duration, brief bool) (*wire.Feed, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+pageTimeout)
	defer cancel()
	feed, err := a.control.Feed(ctx, wire.FeedRequest{
		Node: a.Name, Stage: a.Info.Stage, Log: after.Log, After: after.Seq, Wait: wait, Brief: brief, Mandates: a.docket.tag(),
		Standby: a.Info.Standby,
	})
	if err == nil {
		err = a.checkDelay(feed.Standby)
	}
	if err == nil {
		a.sow(feed)
	}
	return feed, err
}

func (f *follower) settlePage(ctx context.Context, p *page) error {
	for held, _ := f.ledger.countHolds(); held >= maxHolds; held, _ = f.ledger.countHolds() {
		if !pace.Sleep(ctx, firstPause) {
			return ctx.Err()
		}
	}
	// Even with nothing to write, or the next agent could not tell that it need not replay.
	if f.bookmark.reached().Log == "" {
		f.writing.Lock()
		err := f.markReach(p.end)
		if f.writing.Unlock(); err != nil {
			return err
		}
	}
	if err := f.settle(ctx, p.items); err != nil {
		return err
	}
	if err := f.store.Sync(); err != nil {
		return err
	}
	f.forgetDeleted(p.items)
	moved := f.ledger.advance(p.end)
	fit := f.fitness.progress(p.left)
	if p.left == 0 && p.complete {
		if err := f.finishConverting(); err != nil {
			return err
		}
		f.finishReplay()
		f.finishFilling()
	}
	if moved || fit {
		f.announce()
	}
	if p.left == 0 {
		f.orient()
	}
	if f.complaint != "" {
		f.Logger.Info("changes are reaching the node again")
	}
	f.pause, f.failing, f.complaint = firstPause, time.Time{}, ""
	return nil
}
