package link

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"
)

const (
	// beatTicks is the most ticks between two frames to a watcher.
	beatTicks = 2
	// tellWithin is how long a watcher has to take a frame.
	tellWithin = 5 * time.Second
)

// latest is a value that any number of goroutines follow, each at its own pace.
type latest struct {
	mu      sync.Mutex
	value   []byte
	version int
	touched chan struct{}
}

// get returns the value, and a channel that closes at the next change or touch.
func (v *latest) get() (value []byte, version int, touched <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.touched == nil {
		v.touched = make(chan struct{})
	}
	return v.value, v.version, v.touched
}

func (v *latest) set(value []byte) {
	v.mu.Lock()
	changed := !bytes.Equal(value, v.value)
	if changed {
		v.value, v.version = value, v.version+1
	}
	v.mu.Unlock()
	if changed {
		v.touch()
	}
}

// put is set for a value that is news even if it repeats the last.
func (v *latest) put(value []byte) {
	v.mu.Lock()
	v.value, v.version = value, v.version+1
	v.mu.Unlock()
	v.touch()
}

func (v *latest) touch() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.touched != nil {
		close(v.touched)
		v.touched = nil
	}
}

// readTestimony takes the guard's latest, and returns the bulletin's version.
func (l *link) readTestimony() uint32 {
	var testimony json.RawMessage
	version, _ := l.Board.Testimony.Read(&testimony) // with none yet, peers are told so
	l.testimony.set(testimony)
	return version
}

// followTestimony passes on each change at once. The agent wakes it too, after it has
// saved a list of members.
func (l *link) followTestimony(seen uint32) {
	defer context.AfterFunc(l.life, l.Board.Testimony.Wake)()
	for l.life.Err() == nil {
		l.Board.Testimony.Await(seen, time.Minute)
		seen = l.readTestimony()
		l.readMembers()
	}
}

// tell keeps one watcher up to date, until it leaves or is better off with a successor.
// The link of a node that is stopping has none, and goes on showing that it is alive.
func (l *link) tell(ln *line) {
	_ = ln.SetDeadline(time.Time{})
	left := make(chan struct{})
	go func() {
		defer close(left)
		_, _ = io.CopyN(io.Discard, ln, 1)
	}()
	draining := l.draining.Done()
	_, toldCounts, _ := l.counts.get() // the watcher may have had these on an earlier line
	for toldHealth, toldTestimony := -1, -1; ; {
		health, healthVersion, beat := l.health.get()
		testimony, testimonyVersion, testified := l.testimony.get()
		counts, countsVersion, counted := l.counts.get()
		_ = ln.SetWriteDeadline(time.Now().Add(tellWithin))
		var err error
		switch {
		case healthVersion != toldHealth:
			toldHealth, err = healthVersion, ln.send(frameHealth, health)
		case testimonyVersion == toldTestimony && countsVersion == toldCounts:
			err = ln.send(frameBeat, nil)
		}
		if err == nil && testimonyVersion != toldTestimony {
			toldTestimony, err = testimonyVersion, ln.send(frameTestimony, testimony)
		}
		if err == nil && countsVersion != toldCounts {
			toldCounts, err = countsVersion, ln.send(frameCounts, counts)
		}
		if err != nil {
			return
		}
		select {
		case <-counted:
		case <-beat:
		case <-testified:
		case <-left:
			return
		case <-draining:
			if draining = nil; !l.Board.Draining.Load() {
				return
			}
		}
	}
}
