package supervisor

import (
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/node/store"
)

const (
	guardRecord store.Record = "guard.json"
	// saveEvery spaces out writes, and retrySaveEvery those after one that failed.
	saveEvery, retrySaveEvery = 100 * time.Millisecond, 5 * time.Second
)

// keeper holds the guard's memory, and copies it to the node's store in the
// background, so that a slow or a full disk delays nothing.
type keeper struct {
	latest json.RawMessage
	// unsaved is nil once the store has the latest.
	unsaved atomic.Pointer[json.RawMessage]
	wake    chan struct{}
}

// open returns what was handed over, or else what the store has, or nil.
func (k *keeper) open(data string, logger *slog.Logger) (memory *guard.Memory) {
	records := store.Open(data)
	if k.wake == nil {
		k.wake = make(chan struct{}, 1)
		go k.save(records, logger)
	}
	if k.latest == nil {
		records.ReadRecord(guardRecord, &k.latest)
	}
	if json.Unmarshal(k.latest, &memory) != nil {
		k.latest = nil
		return nil
	}
	return memory
}

func (k *keeper) keep(memory *guard.Memory) {
	text, err := json.Marshal(memory)
	if err != nil {
		return
	}
	k.latest = text
	k.unsaved.Store((*json.RawMessage)(&text))
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *keeper) save(records *store.Store, logger *slog.Logger) {
	for range k.wake {
		for warned := false; k.unsaved.Load() != nil; time.Sleep(saveEvery) {
			text := k.unsaved.Load()
			err := records.SaveRecord(guardRecord, text)
			if err == nil {
				k.unsaved.CompareAndSwap(text, nil)
				continue
			}
			if !warned {
				logger.Warn("the guard's verdicts stand, but a restart would forget them", "error", err)
			}
			warned = true
			time.Sleep(retrySaveEvery)
		}
	}
}

// flush gives the last write a moment to finish.
func (k *keeper) flush() { within(3*saveEvery, func() bool { return k.unsaved.Load() == nil }) }
