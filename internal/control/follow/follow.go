// Package follow applies the tenant files at some paths, and keeps applying them
// as they, and the files that they name, change.
//
// It guarantees that:
//
//   - A bad file costs only its own tenants, whose last good versions stay.
//   - A document is deleted only if it came from a file under the present paths,
//     and that file has been gone, or has parsed without it, for a grace period.
//   - A path that is empty at the start, or is replaced by an empty folder,
//     deletes nothing.
//   - A removal of most documents at once waits for the operator's consent.
//   - A notification costs work for the files that it concerns, never a rescan,
//     and is served between the batches of a long pass.
//   - A change that sends no notification is found by a slow rescan.
//   - No document stays in memory once it is applied.
//
// One goroutine owns all state. Others only collect notifications and read files.
package follow

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Control is what the follower needs of the control plane. Its methods are
// called from more than one goroutine.
type Control interface {
	Apply(ctx context.Context, request wire.ApplyRequest) (wire.ApplyResponse, error)
	// Sourced visits every live document that came from a file.
	Sourced(ctx context.Context, visit func(ref wire.Ref, source string) error) error
	// ConsentFile is the file that an operator creates to confirm a mass removal.
	ConsentFile() string
}

// Options configure Run. Only Control is required.
type Options struct {
	// Paths are files and folders. One that is missing is reported and awaited.
	Paths   []string
	Control Control
	Logger  *slog.Logger
	// Problems receives a file:line:column line for each problem, when it appears.
	Problems io.Writer
	// Settled is called once, after every file has been applied or refused.
	Settled func()
	// Troubled is told how many files and folders have problems, when that may have
	// changed, with the first problem of each of the first few. It may keep lines.
	Troubled func(count int, lines []string)
}

// tuning holds the follower's delays and limits.
type tuning struct {
	// arrival is how long a file that appeared must be left alone before it is
	// read, and rewrite the same for one that is being written in place.
	arrival, rewrite time.Duration
	// grace is how long a document outlives its place in the files.
	grace time.Duration
	// rescan and retry are the least times between rescans, and between attempts
	// at what control refused. backoff is the first pause after control failed.
	rescan, retry, backoff time.Duration
	// watches bounds the folders that are watched. The rescan covers the others.
	watches int
	// notices bounds the paths that await collection. Past it, all is walked again.
	notices int
	// exodusSize is the most documents whose removal never needs consent.
	exodusSize int
}

// Run follows the files until ctx ends, and then returns nil. It returns an
// error only if it cannot start.
func Run(ctx context.Context, options Options) error {
	return run(ctx, options, tuning{
		arrival: 10 * time.Millisecond,
		rewrite: 250 * time.Millisecond,
		grace:   2 * time.Second,
		rescan:  5 * time.Second,
		retry:   10 * time.Second,
		backoff: 250 * time.Millisecond,
		watches: 8192,
		notices: 50_000,

		exodusSize: 100,
	})
}

type follower struct {
	Options
	tuning
	watcher *watcher
	readers sync.WaitGroup
	// began is when the first pass began, and zero once it has ended.
	began time.Time
	// progressAt is when the first pass last logged its progress.
	progressAt time.Time
	// inherited is set once the documents of an earlier run have been found.
	inherited bool
	// recount says that the problems may have changed since the last tally.
	recount bool
	// alarm is the earliest time at which a waiting job is due.
	alarm time.Time

	tree
	changes
	surveys
	claims
	exodus
	// urgent carries a few small files, and overtakes bulk between its batches.
	urgent, bulk lane
	// busy holds the files that a lane is reading or applying.
	busy   map[*file]bool
	loaded chan *batch
}

func run(ctx context.Context, options Options, t tuning) error {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Problems == nil {
		options.Problems = io.Discard
	}
	f := &follower{
		Options: options, tuning: t, began: time.Now(),
		claims: newClaims(), busy: map[*file]bool{}, loaded: make(chan *batch, 2),
	}
	if err := f.plant(options.Paths); err != nil {
		return fmt.Errorf("follow the tenant files: %w", err)
	}
	f.watcher = newWatcher(t, f.Logger)
	defer f.watcher.close()
	defer f.readers.Wait()
	defer f.stopSurveys()
	f.walkRoots()
	for ctx.Err() == nil {
		f.alarm = time.Now().Add(t.rescan)
		if !f.step(ctx) {
			f.sleep(ctx)
		}
	}
	return nil
}

// step does the most pressing short piece of work. It reports false if there is none.
func (f *follower) step(ctx context.Context) bool {
	select {
	case b := <-f.loaded:
		f.admit(b)
	default:
	}
	f.collectNotifications()
	f.examineDue()
	f.load(ctx, &f.urgent)
	f.load(ctx, &f.bulk)
	if f.applyNext(ctx, &f.urgent) || f.walkSome() || f.inherit(ctx) || f.applyNext(ctx, &f.bulk) {
		return true
	}
	if !f.urgent.idle() || !f.bulk.idle() {
		return false
	}
	f.tally()
	f.settle()
	return f.removeOrphans(ctx) || f.reviewExodus() || f.retryRefused() || f.rescanSome()
}

func (f *follower) sleep(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-f.watcher.arrived:
	case b := <-f.loaded:
		f.admit(b)
	case <-time.After(time.Until(f.alarm)):
	}
}

// reached reports whether a time has come. If not, the follower will wake for it.
func (f *follower) reached(due time.Time) bool {
	if !time.Now().Before(due) {
		return true
	}
	if due.Before(f.alarm) {
		f.alarm = due
	}
	return false
}

func (f *follower) settle() {
	if f.began.IsZero() {
		return
	}
	f.Logger.Info("following tenant files", "documents", len(f.holders), "files_with_problems", len(f.troubles),
		"took", time.Since(f.began).Round(time.Millisecond))
	f.began = time.Time{}
	f.rescanAt = time.Now().Add(f.rescan)
	if f.Settled != nil {
		f.Settled()
	}
}

// maxBackoff is the longest pause between attempts, as a multiple of the first.
const maxBackoff = 20

// persist repeats a call to control until it succeeds, or reports false because
// ctx ended. Nothing else can be applied meanwhile, and notifications pile up.
func (f *follower) persist(ctx context.Context, call func() error) bool {
	var logged string
	for pause := f.backoff; ; pause = min(2*pause, maxBackoff*f.backoff) {
		err := call()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		if err.Error() != logged {
			logged = err.Error()
			f.Logger.Error("cannot apply the tenant files; trying again until it works", "error", err)
		}
		if !pace.Sleep(ctx, pause) {
			return false
		}
	}
}
