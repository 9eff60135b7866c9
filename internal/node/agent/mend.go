package agent

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// mendEvery is how often the agent asks whether a worker has failed to load a tenant.
	mendEvery = time.Second
	// mendRest is the pause after a search, as a multiple of the time that it took.
	// It bounds the cost of a failure that mending does not cure.
	mendRest = 20
)

// keepMending searches the store for damage whenever a worker has failed to load a tenant.
func (a *agent) keepMending(ctx context.Context) {
	var answered uint64
	for pause := mendEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		// Whatever fails a search also fails follow, which says so.
		if failures := a.failedLoads(); failures != answered && a.mend(ctx) == nil {
			answered = failures
		}
		pause = max(mendEvery, min(mendRest*time.Since(began), time.Minute))
	}
}

func (a *agent) failedLoads() (sum uint64) {
	for i := range a.Board.Workers {
		sum += a.Board.Workers[i].Counters.Events[board.FailedTenantLoads].Load()
	}
	return sum
}

// mend reads the log from its start, and writes again each image that is damaged or lost.
func (a *agent) mend(ctx context.Context) (err error) {
	for after, more := uint64(0), true; more && err == nil; {
		after, more, err = a.mendPage(ctx, after)
	}
	return err
}

// mendPage holds the lock while it fetches, so that it never brings back a tenant
// that follow has just removed. What is past the cursor is left to follow.
func (a *agent) mendPage(ctx context.Context, after uint64) (next uint64, more bool, err error) {
	a.writing.Lock()
	defer a.writing.Unlock()
	feed, err := a.control.Feed(ctx, wire.FeedRequest{Log: a.cursor.Log, After: after})
	if err != nil || feed.Replay {
		return 0, false, err
	}
	var damaged []wire.Entry
	for _, entry := range feed.Entries {
		if next = entry.Seq; next > a.cursor.Seq || entry.Deletes() {
			continue
		}
		if _, err := a.store.Image(entry.Name); err != nil {
			damaged = append(damaged, entry)
		}
	}
	if changes := a.translate(feed, damaged, new(wire.Report)); len(changes) > 0 {
		if err := a.store.Commit(changes, a.Board); err != nil {
			return 0, false, err
		}
		a.Logger.Warn("replaced damaged or missing images", "count", len(changes), "first", changes[0].Tenant)
	}
	return next, next > after && next < a.cursor.Seq, nil
}
