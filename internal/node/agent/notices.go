package agent

import (
	"context"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// olderControlPause is the pause after asking a control of a release that has no notices.
const olderControlPause = time.Second

// heeder applies control's notices: purges, challenges and drains. It asks by itself and
// takes none of the agent's locks, so no change holds it up.
type heeder struct {
	*agent
	request wire.NoticeRequest
	// answered is when control last did.
	answered time.Time
	// unsaved says that the position on the disk would purge again after a restart.
	unsaved, complained bool
}

func (a *agent) heedNotices(ctx context.Context) {
	h := &heeder{agent: a, request: wire.NoticeRequest{Node: a.Name, Stage: a.Info.Stage, Data: wire.NoDataPlan}, answered: time.Now()}
	h.request.Standby = a.Info.Standby
	h.request.Log, h.request.After = a.purges.Position()
	h.request.Site, h.request.Drained = a.Info.Site, new(a.store.Drained())
	h.showDrained(nil)
	go a.purges.Sweep()
	for wait, pause := time.Duration(0), firstPause; ctx.Err() == nil; {
		err := h.heed(ctx, wait)
		if err == nil {
			wait, pause = longPoll, firstPause
			continue
		}
		if ctx.Err() == nil {
			a.purges.Vouch()
		}
		if time.Since(h.answered) > wire.ChallengeLasts {
			h.showChallenges(&wire.ChallengeSet{})
		}
		if wire.IsStatus(err, http.StatusForbidden) {
			pause = olderControlPause
			a.stock.Take(nil)
		}
		pace.Sleep(ctx, pause)
		wait, pause = 0, min(2*pause, lastPause)
	}
}

// heed applies one page. The next request is its receipt.
func (h *heeder) heed(ctx context.Context, wait time.Duration) error {
	asked := time.Now()
	page, err := h.control.Notices(ctx, h.request, wait)
	if err != nil {
		return err
	}
	if h.answered = time.Now(); page.Challenges != nil {
		h.showChallenges(page.Challenges)
	}
	h.showDrained(page.Drained)
	if page.Standby == h.request.Standby { // an earlier control's plan is not delayed
		h.stock.Take(page.Data)
	} else {
		h.stock.Take(nil)
	}
	if page.Data != nil {
		h.request.Data = page.Data.Tag
	}
	err = h.applyPurges(page)
	if err != nil && !h.complained {
		h.Logger.Error("cannot record a purge, so the cache is not trusted; check the disk under "+h.Data, "error", err)
	}
	if h.complained = err != nil; err != nil {
		return err
	}
	if !page.More {
		h.purges.Vouch()
	}
	moved := page.Log != h.request.Log || page.Next != h.request.After || page.Data != nil || page.Drained != nil
	if h.unsaved || page.Log != h.request.Log || page.PurgeAll || len(page.Purges) > 0 {
		h.unsaved = h.purges.SavePosition(page.Log, page.Next) != nil
	}
	h.request.Log, h.request.After = page.Log, page.Next
	// A control that is closing answers at once, and must not make the node spin.
	if !moved && wait > 0 && time.Since(asked) < firstPause {
		pace.Sleep(ctx, firstPause)
	}
	return nil
}

func (h *heeder) applyPurges(page *wire.Notices) error {
	if page.PurgeAll {
		if err := h.purges.RecordAll(); err != nil {
			return err
		}
		h.cache.Discard("")
		go h.purges.Sweep()
	}
	whole, err := h.purges.Record(page.Purges)
	for _, tenant := range whole {
		h.cache.Discard(tenant)
	}
	return err
}

// showDrained puts control's word, if it has sent one, on the board and on the disk. A
// disk that does not take it is tried again with each page.
func (h *heeder) showDrained(word *bool) {
	if word != nil {
		h.request.Drained = word
	}
	drained := *h.request.Drained
	h.Board.Steering.Drained.Store(drained)
	switch err := h.store.SaveDrained(drained); {
	case word == nil:
	case err != nil:
		h.Logger.Error("cannot record a drain or its end, so a restart would undo it until control answers; check the disk under "+h.Data, "error", err)
	case drained:
		h.Logger.Info("the node is drained, and serves whoever still comes")
	default:
		h.Logger.Info("the node is no longer drained")
	}
}

// showChallenges writes the bulletin, with as many of the latest as it has room for.
func (h *heeder) showChallenges(set *wire.ChallengeSet) {
	h.request.Challenges = set.Tag
	if len(set.Items) == 0 && h.Board.Challenges.Version() == 0 {
		return // its pages stay untouched
	}
	for items := set.Items; !h.Board.Challenges.Write(items) && len(items) > 0; {
		items = items[len(items)/8+1:]
	}
}

// forgetDeleted gives back what was kept for the tenants that items have deleted. A new
// tenant of such a name does not depend on it: its wire.Entry.Life differs.
func (a *agent) forgetDeleted(items []*item) {
	for _, it := range items {
		if it.Deletes() && !it.Prepare && it.failure == nil {
			a.purges.Forget(it.Name)
			a.cache.Discard(it.Name)
		}
	}
}
