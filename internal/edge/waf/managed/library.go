package managed

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// retryAfter is how long a failure to compile stands.
	retryAfter = 5 * time.Second
	// A Set is taken to hold baseSize, and sizePerByte for each byte of its file, up to maxSize.
	baseSize, sizePerByte, maxSize = 12 << 20, 32, 128 << 20
	// Compiling goes on for shortTurn between yields, and up to longTurn in a busy worker, where it would otherwise take seconds.
	shortTurn, longTurn = 200 * time.Microsecond, time.Millisecond
)

// Library is one version of the rules, compiled when it is first needed. Its memory is
// free once nothing refers to it or its Set.
type Library struct {
	source []byte
	set    atomic.Pointer[Set]

	mu     sync.Mutex
	latest *attempt
}

// attempt is one compilation. Its other fields are set before done is closed.
type attempt struct {
	done  chan struct{}
	set   *Set
	err   error
	ended time.Time
}

// NewLibrary returns the rules that Compile makes of source, and compiles nothing.
func NewLibrary(source []byte) *Library { return &Library{source: source} }

// Builtin is the library of a node that has been given no rules.
var Builtin = sync.OnceValue(func() *Library { return NewLibrary(nil) })

// Ready returns the rules if they are compiled, and otherwise nil.
func (l *Library) Ready() *Set { return l.set.Load() }

// Get waits until the rules are compiled. That is no tenant's work, and other goroutines
// run meanwhile. The caller holds no turn.
func (l *Library) Get() (*Set, error) {
	if set := l.Ready(); set != nil {
		return set, nil
	}
	l.mu.Lock()
	if l.latest == nil || l.latest.err != nil && time.Since(l.latest.ended) >= retryAfter {
		l.latest = &attempt{done: make(chan struct{})}
		go l.compile(l.latest)
	}
	a := l.latest
	l.mu.Unlock()
	<-a.done
	return a.set, a.err
}

// Drop lets go of the compiled rules. The next Get compiles them again.
func (l *Library) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = nil
	l.set.Store(nil)
}

func (l *Library) compile(a *attempt) {
	pprof.SetGoroutineLabels(context.Background()) // it has inherited those of the tenant that asked
	size := min(baseSize+sizePerByte*len(l.source), maxSize)
	meter.Hold(size)
	set, _, _, err := compile(l.source, yielder())
	if err != nil {
		meter.Free(size)
	} else {
		runtime.AddCleanup(set, meter.Free, size)
	}
	l.mu.Lock()
	if a.set, a.err, a.ended = set, err, time.Now(); l.latest == a {
		l.set.Store(set)
	}
	l.mu.Unlock()
	close(a.done)
	// Compiling makes several times as much garbage as it keeps.
	debug.FreeOSMemory()
}

// yielder returns a function that yields if it has been long enough since it last did.
func yielder() func() {
	back := time.Now()
	due := back.Add(shortTurn)
	return func() {
		if left := time.Now(); left.After(due) {
			meter.Inspect(left.Sub(back)) // or the CPU is blamed on whichever tenant has requests
			sock.Yield()
			back = time.Now()
			due = back.Add(min(max(back.Sub(left)/2, shortTurn), longTurn))
		}
	}
}
