// Package traffic is control's history of tenants' traffic.
//
// A batch counts once, however often and to whichever control it is sent: it is claimed in the
// annex before it is added to a pile in memory. The pile is stored at a pace that empties it
// within a minute, and a tenant that someone is looking at goes first, on every control. So the
// cost follows the number of tenants in use, and not the number of nodes or requests. A control
// that is killed loses its pile.
package traffic

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
)

const (
	// pileRoom bounds the bytes that wait to be stored.
	pileRoom = 256 << 20
	// The pile is stored at leastRate owners a second, or faster if that would outlast sweepWithin.
	leastRate   = 64
	sweepWithin = 60
	// storeAtOnce counts the owners of one transaction.
	storeAtOnce = 128
	// claimGap lets batches gather, so that many share a transaction.
	claimGap = 20 * time.Millisecond
	// farewell is how long a control that is stopping goes on storing.
	farewell = 3 * time.Second
	// expireAtOnce counts the notes that one transaction removes.
	expireAtOnce = 512
)

// Fleet stands for all tenants together.
var Fleet = tally.Owner{}

// History is safe for concurrent use. While no batch comes, nothing in it wakes.
type History struct {
	annex  *store.Annex
	now    func() time.Time
	logger *slog.Logger
	// id tells this control's notes from the others'.
	id string

	arrivals chan *arrival
	// closed is closed once no more batches are taken.
	closed  chan struct{}
	pile    *tally.Pile
	leaders leaders
	watched watched
	// failing says that the log has been told of a failure to store. It is keepStoring's.
	failing bool
}

// New returns a history that takes batches while Run runs.
func New(annex *store.Annex, now func() time.Time, logger *slog.Logger) *History {
	return &History{
		annex: annex, now: now, logger: logger, id: rand.Text(),
		arrivals: make(chan *arrival), closed: make(chan struct{}), pile: tally.NewPile(pileRoom),
	}
}

// Run returns when ctx has ended and the pile has been stored. It closes the annex.
func (h *History) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { h.keepClaiming(ctx) })
	h.keepStoring(ctx)
	tasks.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	h.report(h.turn(last, h.pile.Len()))
	_ = h.annex.Close()
}

func (h *History) keepStoring(ctx context.Context) {
	// A rate holds for a whole sweep, or the end of a shrinking pile would wait ever longer.
	for rate, turnsLeft := 0, 0; ; turnsLeft-- {
		if h.pile.Len() == 0 {
			select {
			case <-h.pile.Filled:
			case <-ctx.Done():
			}
		}
		if !pace.Sleep(ctx, pace.Until(time.Second)) {
			return
		}
		if needed := max(leastRate, h.pile.Len()/sweepWithin+1); needed >= rate || turnsLeft <= 0 {
			rate, turnsLeft = needed, sweepWithin
		}
		if err := h.turn(ctx, rate); ctx.Err() == nil {
			h.report(err)
		}
	}
}

// turn stores the fleet's sums, the owners that are being watched, and so many of the rest.
func (h *History) turn(ctx context.Context, owners int) error {
	if h.pile.Len() > owners {
		first, err := h.watchedAnywhere(ctx)
		if err == nil {
			err = h.store(ctx, h.pile.TakeThese(append(first, Fleet)...))
		}
		if err != nil {
			return err
		}
	}
	if err := h.publishLeaders(ctx); err != nil {
		return err
	}
	for ; owners > 0; owners -= storeAtOnce {
		if err := h.store(ctx, h.pile.Take(min(owners, storeAtOnce), pileRoom)); err != nil {
			return err
		}
	}
	return nil
}

func (h *History) report(err error) {
	if err != nil && !h.failing {
		h.logger.Warn("cannot store the history of traffic", "error", err)
	}
	h.failing = err != nil
}

// Tidy removes what is too old to be shown.
func (h *History) Tidy(ctx context.Context) {
	h.leaders.forget(h.now())
	for more := h.annex.Used(); more; {
		err := h.annex.Write(ctx, func(notes store.Notes) (err error) {
			more, err = notes.Expire(h.now(), expireAtOnce)
			return err
		})
		more = more && err == nil // storing fails too, and says why
	}
}
