// Package traffic is control's history of tenants' traffic.
//
// A batch counts once, however often and to whichever control it is sent: it is claimed in the
// annex before it is added to a pile in memory. The pile is stored at a pace that empties it
// within a minute if a quarter of a core can, and a tenant that someone is looking at goes first,
// on every control. So the cost follows the number of tenants in use, and not the number of nodes
// or requests. A control that is killed loses its pile.
package traffic

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
)

const (
	// pileRoom bounds the bytes that wait to be stored.
	pileRoom = 256 << 20
	// Turns of storing come sharedGap apart where other controls wait for them. A lone control's
	// readers store what they need, so its turns only bound what a crash loses.
	sharedGap = time.Second
	loneGap   = 10 * time.Second
	// A turn stores leastRate owners, or more if a sweep of the pile would outlast sweepWithin.
	leastRate   = 64
	sweepWithin = time.Minute
	// restFactor has storing rest so many times as long as it has worked, since workers may need the CPU.
	restFactor = 3
	// storeAtOnce counts the owners of one transaction.
	storeAtOnce = 128
	// claimGap lets batches gather, so that many share a transaction.
	claimGap = 20 * time.Millisecond
	// farewell is how long a control that is stopping goes on storing. A supervisor waits for longer.
	farewell = 2 * time.Second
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

	claiming, storing trouble
	// shortened tells the log, once, that history has been removed for lack of room.
	shortened sync.Once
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
	h.storing.report(h.logger, h.turn(last, h.waiting(), 0))
	_ = h.annex.Close()
}

// waiting lists the pile's owners in the order of their notes, so that a transaction rewrites
// few pages. The fleet is first.
func (h *History) waiting() []tally.Owner {
	owners := h.pile.Owners()
	slices.SortFunc(owners, func(a, b tally.Owner) int { return strings.Compare(a.Tenant, b.Tenant) })
	return owners
}

func (h *History) keepStoring(ctx context.Context) {
	gap := loneGap
	if h.annex.Shared() {
		gap = sharedGap
	}
	var sweep []tally.Owner
	for rate := 0; ; {
		if h.pile.Len() == 0 {
			select {
			case <-h.pile.Filled:
				sweep = nil
			case <-ctx.Done():
			}
		}
		if !pace.Sleep(ctx, pace.Until(gap)) {
			return
		}
		if len(sweep) == 0 {
			sweep = h.waiting()
			rate = max(leastRate, len(sweep)/int(sweepWithin/gap)+1)
		}
		due := sweep[:min(rate, len(sweep))]
		if err := h.turn(ctx, due, restFactor); ctx.Err() == nil {
			h.storing.report(h.logger, err)
		}
		sweep = sweep[len(due):]
	}
}

// turn stores the fleet's sums, the owners that are being watched, and those that are due.
// It rests so many times as long as that takes.
func (h *History) turn(ctx context.Context, due []tally.Owner, rest int) error {
	if h.pile.Len() > len(due) {
		first, err := h.watchedAnywhere(ctx)
		if err != nil {
			return err
		}
		due = slices.Concat([]tally.Owner{Fleet}, first, due)
	}
	if err := h.publishLeaders(ctx); err != nil {
		return err
	}
	for owners := range slices.Chunk(due, storeAtOnce) {
		began := time.Now()
		if err := h.store(ctx, h.pile.TakeThese(owners...)); err != nil {
			return err
		}
		pace.Sleep(ctx, min(time.Duration(rest)*time.Since(began), sharedGap))
	}
	return nil
}

// trouble is true while one goroutine's writes fail. The log is told when that begins.
type trouble bool

func (t *trouble) report(logger *slog.Logger, err error) {
	if err != nil && !*t {
		logger.Warn("cannot store the history of traffic", "error", err)
	}
	*t = err != nil
}
