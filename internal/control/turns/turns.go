// Package turns shares control's costly work among those who ask for it, so that
// whoever asks for much waits behind their own requests, and not in front of others'.
package turns

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// ErrBusy is the error of a caller whose turn did not come in time.
var ErrBusy = errors.New("too many costly requests are waiting; send fewer at once, or try again shortly")

const (
	// largeText is the size from which reading a document is costly. Its tree can take 300
	// times the memory of its text.
	largeText = 64 << 10
	// A party has atOnce requests under way, and others wait for as long as patience.
	atOnce, patience = 4, 20 * time.Second
	// restFactor is how many times as long as its turn took a party waits for the next, so
	// that it gets a fifth of one core at most.
	restFactor = 4
)

// Party returns whom a token's work counts against: its tenant, which may have many
// tokens, or else itself. An operator's is "", which has no limit of its own.
func Party(token wire.Token) string {
	if token.Scope == wire.ScopeOperator {
		return ""
	}
	return cmp.Or(token.Tenant, "token/"+token.Name)
}

// Queue admits callers in order of arrival. It is safe for concurrent use.
type Queue struct {
	each int
	wait time.Duration
	// turn is nil where parties do not wait for each other.
	turn chan struct{}

	mu      sync.Mutex
	parties map[string]*party
}

// party exists while any of its callers is inside, waiting or resting.
type party struct {
	places  chan struct{}
	callers int
}

// Several returns a queue that admits a few callers of each party at once.
func Several() *Queue { return &Queue{each: atOnce, wait: patience, parties: map[string]*party{}} }

// Single returns a queue that admits one caller at a time, who waits up to wait. A party
// stands in it once, and rests after its turn.
func Single(wait time.Duration) *Queue {
	return &Queue{each: 1, wait: wait, turn: make(chan struct{}, 1), parties: map[string]*party{}}
}

// Do calls work in a party's turn, or returns ErrBusy.
func (q *Queue) Do(ctx context.Context, name string, work func() error) error {
	ctx, cancel := context.WithTimeout(ctx, q.wait)
	defer cancel()
	var rest time.Duration
	if name != "" {
		places := q.count(name, 1)
		if !take(ctx, places) {
			q.count(name, -1)
			return ErrBusy
		}
		defer func() { time.AfterFunc(rest, func() { <-places; q.count(name, -1) }) }()
	}
	if q.turn != nil {
		if !take(ctx, q.turn) {
			return ErrBusy
		}
		began := time.Now()
		defer func() { <-q.turn; rest = restFactor * time.Since(began) }()
	}
	return work()
}

func take(ctx context.Context, places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// count changes the number of a party's callers, and returns its places.
func (q *Queue) count(name string, change int) chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := q.parties[name]
	if p == nil {
		p = &party{places: make(chan struct{}, q.each)}
		q.parties[name] = p
	}
	if p.callers += change; p.callers == 0 {
		delete(q.parties, name)
	}
	return p.places
}

// Texts has large documents read one at a time, unless they are an operator's.
type Texts struct{ queue *Queue }

// NewTexts returns one that shares no turns with any other.
func NewTexts() Texts { return Texts{Single(patience)} }

// Read calls read, which works on a text of some size, or returns ErrBusy.
func (t Texts) Read(ctx context.Context, token wire.Token, size int, read func() error) error {
	if name := Party(token); name != "" && size > largeText {
		return t.queue.Do(ctx, name, read)
	}
	return read()
}
