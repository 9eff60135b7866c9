// Package stock keeps a node's platform data in step with control, and judges it.
//
// No file reaches a worker untasted. A crash at any point leaves a version that serves,
// since a file is whole and synced before the records name it. A version that fails a gate
// is undone at once, with no need of control or of room on the disk, and is not served
// again. It runs in the agent, and takes none of its locks, so no tenant's change waits for it.
package stock

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The keeper looks every busyLook while workers switch, every trialLook during a probation,
	// and every idleLook while it has data. The last two are moments at which the agent wakes anyway.
	busyLook, trialLook, idleLook = 25 * time.Millisecond, 250 * time.Millisecond, time.Second
	// awaitedFor is how long a new node waits for its data before it says that it is ready.
	awaitedFor = 30 * time.Second
)

// Options are what a Keeper needs of the agent.
type Options struct {
	*node.Child
	// Download copies the file with a digest from control.
	Download func(ctx context.Context, sha256 string, w io.Writer) error
	// Taste prepares the file at source as target. A refusal is a verdict, and an error is none.
	Taste func(ctx context.Context, kind wire.DataKind, source, target string) (refusal string, err error)
	// CountTenants counts the node's, up to limit.
	CountTenants func(limit int) int
	// News is called when there is something to report at once.
	News func()
}

// Keeper is safe for concurrent use.
type Keeper struct {
	Options
	folder platform.Folder
	// errands are run by Run, which alone has the shelves and the records.
	errands chan func()
	wake    chan struct{}
	jobs    sync.WaitGroup
	records platform.Records
	shelves []*shelf
	unsaved bool

	mu sync.Mutex
	// plan is nil until control has answered.
	plan    *wire.DataPlan
	states  []wire.DataState
	notices []string
	full    bool
}

// New takes up where the last agent left off. It reads no file of data.
func New(o Options) *Keeper {
	k := &Keeper{Options: o, folder: platform.FolderIn(o.Data), errands: make(chan func()), wake: make(chan struct{}, 1)}
	k.records = k.folder.Records()
	for i, kind := range wire.DataKinds {
		s := &shelf{Keeper: k, Record: k.records[kind], kind: kind, slot: &k.Board.Platform.Kinds[i], fetching: fetching{staged: map[string]platform.File{}}}
		k.shelves = append(k.shelves, s)
		if s.post(); s.Serving != (platform.Held{}) {
			k.states = append(k.states, wire.DataState{Kind: kind, Serving: s.Serving.DataRef})
		}
	}
	// Workers go by the disk until the epoch first moves, so every kind must be on the board by then.
	if k.Board.Platform.Epoch.Add(1) == 1 && len(k.states) == 0 && !k.Board.Filled.Load() {
		k.Board.Platform.Awaited.Store(int64(board.Now() + board.Time(awaitedFor)))
	}
	return k
}

// Take is given what control has said: a plan, or nil for no news.
func (k *Keeper) Take(plan *wire.DataPlan) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if plan == nil && k.plan != nil {
		return
	}
	k.plan = cmp.Or(plan, new(wire.DataPlan))
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// Fill puts the keeper's part in a report, but for its notices, which it returns. full says
// that the disk has no room for the data.
func (k *Keeper) Fill(report *wire.Report) (notices []string, full bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	report.TakesData, report.Data = true, k.states
	return k.notices, k.full
}

// Rebuild has all that the node serves fetched and tasted again, in the background.
func (k *Keeper) Rebuild(ctx context.Context) {
	k.send(ctx, func() {
		for _, s := range k.shelves {
			s.Failures = slices.DeleteFunc(slices.Clone(s.Failures), func(f wire.DataFailure) bool { return f.Kind == wire.FailedTasting })
			s.stale, s.retryAt = s.Serving.File != 0, 0
		}
	})
}

func (k *Keeper) send(ctx context.Context, errand func()) {
	select {
	case k.errands <- errand:
	case <-ctx.Done():
	}
}

// Run works until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	defer k.jobs.Wait()
	for {
		var due <-chan time.Time
		if period := k.look(ctx); period > 0 {
			due = pace.After(period)
		}
		select {
		case <-ctx.Done():
			return
		case errand := <-k.errands:
			errand()
		case <-k.wake:
		case <-due:
		}
	}
}

// look does all that is due, and returns how often it is needed, or zero.
func (k *Keeper) look(ctx context.Context) (period time.Duration) {
	k.mu.Lock()
	plan := k.plan
	k.mu.Unlock()
	var states []wire.DataState
	var notices []string
	full, behind := false, plan == nil
	for _, s := range k.shelves {
		if s.target = nil; plan != nil {
			if at := slices.IndexFunc(plan.Targets, func(t wire.DataTarget) bool { return t.Kind == s.kind }); at >= 0 {
				s.target = &plan.Targets[at]
			}
		}
		if s.target == nil && s.Serving == (platform.Held{}) {
			continue
		}
		states = append(states, s.look(ctx, board.Now()))
		notices = append(notices, s.notices()...)
		full, behind = full || isFull(s.trouble), behind || s.behind()
		period = min(cmp.Or(period, idleLook), s.period())
	}
	if k.unsaved {
		_ = k.save() // it is tried at each look
	}
	if !behind && k.Board.Platform.Awaited.Load() != 0 {
		k.Board.Platform.Awaited.Store(0)
	}
	k.mu.Lock()
	news := !slices.EqualFunc(states, k.states, sameState) || !slices.Equal(notices, k.notices) || full != k.full
	k.states, k.notices, k.full = states, notices, full
	if k.mu.Unlock(); news {
		k.News()
	}
	return period
}

func sameState(a, b wire.DataState) bool {
	return a.Step == b.Step && a.Serving == b.Serving && a.Holding == b.Holding && a.Tried == b.Tried && slices.Equal(a.Failures, b.Failures)
}
