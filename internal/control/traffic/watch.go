package traffic

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tally"
)

const (
	// watchFor is how long other controls store an owner first, once it has been read here.
	watchFor = time.Minute
	// maxWatched bounds the owners that one control asks that for.
	maxWatched = 256
)

// watched is when each owner was last announced to the other controls.
type watched struct {
	mu    sync.Mutex
	since map[tally.Owner]time.Time
}

type watchNote struct {
	Until  time.Time     `json:"until"`
	Owners []tally.Owner `json:"owners"`
}

// renew returns the owners to announce, or nil if this one needs no announcement.
func (w *watched) renew(owner tally.Owner, now time.Time) []tally.Owner {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.since, func(_ tally.Owner, since time.Time) bool { return now.Sub(since) > watchFor })
	if since, known := w.since[owner]; known && now.Sub(since) < watchFor/2 || !known && len(w.since) == maxWatched {
		return nil
	}
	if w.since == nil {
		w.since = map[tally.Owner]time.Time{}
	}
	w.since[owner] = now
	return slices.Collect(maps.Keys(w.since))
}

func (h *History) watch(ctx context.Context, owner tally.Owner) error {
	if !h.annex.Shared() || owner == Fleet {
		return nil
	}
	now := h.now()
	if owners := h.watched.renew(owner, now); owners != nil {
		return h.publish(ctx, "watch/", watchNote{now.Add(watchFor), owners}, now.Add(watchFor))
	}
	return nil
}

func (h *History) watchedAnywhere(ctx context.Context) (owners []tally.Owner, err error) {
	notes, err := published[watchNote](ctx, h, "watch/")
	for _, note := range notes {
		if h.now().Before(note.Until) {
			owners = append(owners, note.Owners...)
		}
	}
	return owners, err
}

// publish replaces this control's note on a topic.
func (h *History) publish(ctx context.Context, topic string, note any, expires time.Time) error {
	text, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return h.write(ctx, func(notes store.Notes) error {
		return notes.Put(map[string]store.Note{topic + h.id: {Value: text, Expires: expires}})
	})
}

// published returns every control's note on a topic, whether or not that control still runs.
func published[T any](ctx context.Context, h *History, topic string) (all []T, err error) {
	err = h.annex.Read(ctx, func(notes store.Notes) error {
		texts, err := notes.Under(topic)
		for _, text := range texts {
			if note := new(T); json.Unmarshal(text, note) == nil {
				all = append(all, *note)
			}
		}
		return err
	})
	return all, err
}
