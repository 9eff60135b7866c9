package follow

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// notice sums up the notifications about one physical path.
type notice struct {
	last    time.Time
	written bool
	removed bool
}

// watcher watches physical directories, and holds their notifications until they
// are collected. It is safe for concurrent use. Where the system refuses a watch,
// it warns once and carries on.
type watcher struct {
	// system is nil if the system gives no notifications.
	system  *fsnotify.Watcher
	limits  tuning
	logger  *slog.Logger
	warning sync.Once
	pump    sync.WaitGroup
	// arrived is signalled when there is something to collect.
	arrived chan struct{}

	mu      sync.Mutex
	watched map[string]bool
	notices map[string]notice
	lost    bool
}

func newWatcher(limits tuning, logger *slog.Logger) *watcher {
	w := &watcher{limits: limits, logger: logger, arrived: make(chan struct{}, 1), watched: map[string]bool{}}
	system, err := fsnotify.NewWatcher()
	if err != nil {
		w.warn(err)
		return w
	}
	w.system = system
	w.pump.Go(w.receive)
	return w
}

func (w *watcher) close() {
	if w.system != nil {
		_ = w.system.Close()
	}
	w.pump.Wait()
}

func (w *watcher) warn(cause error) {
	w.warning.Do(func() {
		w.logger.Warn("some folders are not watched; changes in them wait for the next rescan", "cause", cause)
	})
}

// add watches the directory that now has the path, which may have been replaced.
func (w *watcher) add(dir string) {
	if w.system == nil {
		return
	}
	w.mu.Lock()
	room := w.watched[dir] || len(w.watched) < w.limits.watches
	if room {
		w.watched[dir] = true
	}
	w.mu.Unlock()
	if !room {
		w.warn(errors.New("there are more than the limit"))
	} else if err := w.system.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.warn(&fs.PathError{Op: "watch", Path: dir, Err: err})
	}
}

func (w *watcher) remove(dir string) {
	w.mu.Lock()
	delete(w.watched, dir)
	w.mu.Unlock()
	if w.system != nil {
		// The watch has ended by itself if the directory is gone.
		_ = w.system.Remove(dir)
	}
}

func (w *watcher) receive() {
	for {
		select {
		case event, open := <-w.system.Events:
			if !open {
				return
			}
			w.note(event)
		case _, open := <-w.system.Errors:
			if !open {
				return
			}
			w.mu.Lock()
			w.lost = true
			w.mu.Unlock()
		}
		select {
		case w.arrived <- struct{}{}:
		default:
		}
	}
}

func (w *watcher) note(event fsnotify.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event.Has(fsnotify.Remove | fsnotify.Rename) {
		delete(w.watched, event.Name)
	}
	earlier, known := w.notices[event.Name]
	if !known && len(w.notices) >= w.limits.notices {
		w.lost = true
		return
	}
	put(&w.notices, event.Name, notice{time.Now(), earlier.written || event.Has(fsnotify.Write), earlier.removed || event.Has(fsnotify.Remove)})
}

// collect hands over what has arrived, and reports whether anything was lost.
func (w *watcher) collect() (notices map[string]notice, lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	notices, lost = w.notices, w.lost
	w.notices, w.lost = nil, false
	return notices, lost
}
