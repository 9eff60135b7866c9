// Package census finds the tenants whose shards lie on given workers.
//
// No shard is stored, so a census draws every tenant's. It runs behind the request that
// asked, which gets estimates if it cannot wait for the end. It holds two pages of names at
// most, and all censuses together draw shards on one core, in turns.
package census

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Budget is how many workers one census draws to sort tenants into every group: enough
	// for a million tenants on four layers with shards of two.
	Budget = 8 << 20
	// pageNames are read at once, and a turn lasts for about turnDraws.
	pageNames, turnDraws = 4096, 16 << 10
	// remembered bounds the questions that have an answer or are being counted.
	remembered = 64
	// After tenants have changed, an answer stands for restFactor times as long as it took.
	restFactor = 20
)

// Layer is a node, and the workers of it that a census is about.
type Layer struct {
	Node               string
	Seed               []byte
	Workers, ShardSize int
	// Chosen are each below Workers.
	Chosen []int
}

// Question is what to count. It has at least one layer.
type Question struct {
	Layers []Layer
	// Except is a tenant to leave out, or empty.
	Except string
}

// Roll is the tenants at one moment.
type Roll struct {
	// Tenants counts them, but for a Question's Except, and Stamp changes whenever they may have.
	Tenants int
	Stamp   uint64
}

// Names returns the first limit tenants after a name, in any order, and the last of them.
type Names func(ctx context.Context, after string, limit int) (names []string, last string, err error)

// Bureau takes censuses, and shares each among all who ask. It is safe for concurrent use.
type Bureau struct {
	life   context.Context
	names  Names
	budget int
	turn   chan struct{}
	tasks  sync.WaitGroup

	mu   sync.Mutex
	runs *simplelru.LRU[[sha256.Size]byte, *run]
}

// run is one count of a question.
type run struct {
	roll Roll
	stop context.CancelFunc
	// best is the latest result. That of an earlier run stands until this one has ended.
	best atomic.Pointer[wire.Census]
	// begun closes once there is a best or an err. err and rests are set before done closes.
	begun, done chan struct{}
	err         error
	rests       time.Time
}

// New returns a bureau whose work stops when life ends.
func New(life context.Context, names Names, budget int) *Bureau {
	runs, _ := simplelru.NewLRU(remembered, func(_ [sha256.Size]byte, r *run) { r.stop() }) // The size is valid.
	return &Bureau{life: life, names: names, budget: budget, turn: make(chan struct{}, 1), runs: runs}
}

// Wait returns once all work has stopped.
func (b *Bureau) Wait() { b.tasks.Wait() }

// Take answers a question, with the best that is known after wait. The caller must not
// change what the result points to.
func (b *Bureau) Take(ctx context.Context, q Question, roll Roll, wait time.Duration) (wire.Census, error) {
	r := b.find(q, roll)
	select {
	case <-r.done:
	case <-time.After(wait):
	case <-ctx.Done():
	}
	select {
	case <-r.begun:
	case <-ctx.Done():
		return wire.Census{}, ctx.Err()
	}
	// One that has given way to newer questions starts again when it is next asked.
	ended, best := r.ended(), r.best.Load()
	if ended && r.err != nil && (best == nil || !errors.Is(r.err, context.Canceled)) {
		return wire.Census{}, r.err
	}
	result := *best
	result.Counting = !ended || r.err != nil
	return result, nil
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (b *Bureau) find(q Question, roll Roll) *run {
	key := sha256.Sum256(fmt.Appendf(nil, "%#v", q))
	b.mu.Lock()
	defer b.mu.Unlock()
	old, known := b.runs.Get(key)
	if known && (!old.ended() || old.err == nil && (old.roll == roll || time.Now().Before(old.rests))) {
		return old
	}
	ctx, stop := context.WithCancel(b.life)
	r := &run{roll: roll, stop: stop, begun: make(chan struct{}), done: make(chan struct{})}
	begin := sync.OnceFunc(func() { close(r.begun) })
	show := func(result wire.Census) { r.best.Store(&result); begin() }
	progress := show
	if known && old.err == nil {
		show(*old.best.Load())
		progress = func(wire.Census) {}
	}
	b.runs.Add(key, r)
	b.tasks.Go(func() {
		defer stop()
		began, c := time.Now(), newCount(q, b.budget)
		if r.err = b.count(ctx, c, func() { progress(c.result(max(roll.Tenants, c.seen))) }); r.err == nil {
			show(c.result(c.seen))
		}
		r.rests = time.Now().Add(restFactor * time.Since(began))
		close(r.done)
		begin()
	})
	return r
}

// count reads each page of names while it counts the one before.
func (b *Bureau) count(ctx context.Context, c *count, progress func()) error {
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan []string)
	group.Go(func() error {
		defer close(pages)
		for after, more := "", true; more; {
			names, last, err := b.names(ctx, after, pageNames)
			if err != nil {
				return err
			}
			pages <- names
			after, more = last, len(names) == pageNames
		}
		return nil
	})
	draws := 0
	for _, layer := range c.Layers {
		draws += layer.ShardSize
	}
	for names := range pages {
		for len(names) > 0 && ctx.Err() == nil {
			batch := min(len(names), turnDraws/draws+1)
			b.turn <- struct{}{}
			for _, name := range names[:batch] {
				c.add(name)
			}
			<-b.turn
			names = names[batch:]
			progress()
		}
	}
	stopped := ctx.Err()
	if err := group.Wait(); err != nil {
		return err
	}
	return stopped
}
