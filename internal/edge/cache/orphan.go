package cache

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// A fetch outlives its request while others in the worker want it. Those in other workers
// cannot be seen, and would have to ask the origin again. So one that seems unwanted still
// waits for its head, and then goes on for orphanTime or orphanChunks.
const (
	maxOrphans   = 128
	orphanChunks = 8
	orphanTime   = 30 * time.Second
	// orphanDrain replaces all that in a worker that is waiting to end.
	orphanDrain = 2 * time.Second
	orphanTick  = time.Second
)

// orphanage is guarded by its fetch's lock.
type orphanage struct {
	// timer is nil until the request has left.
	timer *time.Timer
	ended bool
	// unwanted counts the ticks in a row at which nobody wanted the fetch, and idle those
	// of them since its head.
	unwanted, idle int
}

// leave is called once, when the request that began the fetch is done with it.
func (f *fetch) leave() {
	close(f.left)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return
	}
	f.timer = time.AfterFunc(orphanTick, f.review)
	if f.store.orphans.Add(1) > maxOrphans && !f.wanted() {
		f.cancel()
	}
}

func (f *fetch) wanted() bool {
	b := f.body.Load()
	return f.waiters.Load() > 0 || b != nil && b.readers.Load() > 0
}

func (f *fetch) review() {
	draining := f.store.keeper.Draining()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return
	}
	if f.unwanted++; closed(f.answered) {
		f.idle++
	}
	switch {
	case f.wanted():
		f.unwanted, f.idle = 0, 0
	case f.store.orphans.Load() > maxOrphans, f.idle >= int(orphanTime/orphanTick), draining && f.unwanted >= int(orphanDrain/orphanTick):
		f.cancel()
	}
	f.timer.Reset(orphanTick)
}

func (f *fetch) endOrphanage() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended = true; f.timer != nil {
		f.timer.Stop()
		f.store.orphans.Add(-1)
	}
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// cancel needs the fetch's lock.
func (f *fetch) cancel() {
	f.stop()
	if f.watcher != nil {
		f.watcher.Gone(true)
	}
}

// Watch implements message.Responder.
func (f *fetch) Watch(w sock.Watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watcher = w; w != nil && f.ctx.Err() != nil {
		w.Gone(true)
	}
}

// Gone implements sock.Watcher, for a client that is on loan.
func (f *fetch) Gone(certain bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watcher != nil {
		f.watcher.Gone(certain)
	}
}
