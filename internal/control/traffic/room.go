package traffic

import (
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	// removeAtOnce counts the notes that one transaction removes.
	removeAtOnce = 512
	// leastKept is the history that is never removed to make room.
	leastKept = 2 * time.Hour
)

// Tidy removes what is too old to be shown.
func (h *History) Tidy(ctx context.Context) {
	h.leaders.forget(h.now())
	for more := true; more; {
		more = h.remove(ctx, time.Time{}, h.now()) == removeAtOnce
	}
}

// remove counts the notes that it has removed. If that fails, storing does too, and says why.
func (h *History) remove(ctx context.Context, after, before time.Time) (removed int64) {
	if h.annex.Write(ctx, func(notes store.Notes) (err error) {
		removed, err = notes.Remove(after, before, removeAtOnce)
		return err
	}) != nil {
		return 0
	}
	return removed
}

// write may call change again, having removed the oldest coarse chunks from a file that is full.
// It spares what expires as soon as a fine chunk does. PostgreSQL gains no room by a removal.
func (h *History) write(ctx context.Context, change func(store.Notes) error) error {
	for {
		err, now := h.annex.Write(ctx, change), h.now()
		after, before := now.Add(time.Duration(fine.chunk+fine.kept+1)*time.Second), now.Add(time.Duration(coarse.kept)*time.Second-leastKept)
		if !errors.Is(err, store.ErrFull) || h.annex.Shared() || h.remove(ctx, after, before) == 0 {
			return err
		}
		h.shortened.Do(func() {
			h.logger.Warn("the history of traffic has no room for a whole day, so its oldest hours are removed")
		})
	}
}
