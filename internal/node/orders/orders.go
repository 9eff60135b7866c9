// Package orders carries out an operator's orders on a node.
//
// The agent rebuilds by itself, and passes an upgrade to the supervisor over the
// board. Results stay on the board, so an order is carried out once, however often
// the feed repeats it and whichever agent reports it.
package orders

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/version"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// lookEvery is how often the board is read while the supervisor is at work.
	lookEvery = 25 * time.Millisecond
	// troubleFor is how long after an upgrade the node's health is held against it.
	troubleFor = 24 * time.Hour
)

// Outcome is how an upgrade ended. The supervisor writes it on the board.
type Outcome struct {
	ID    string
	Error string
	// Baseline is the node's health before the upgrade, and Ended its totals after.
	Baseline Baseline
	Ended    Reading
}

// Brief returns an error's text at a length that a result can carry.
func Brief(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), wire.MaxOrderError)], "")
}

// Runner runs in the agent. It is safe for concurrent use.
type Runner struct {
	life    context.Context
	child   *node.Child
	rebuild func(context.Context) error
	news    func()

	mu sync.Mutex
	// taken has the orders of the latest page, each with the way to abandon it.
	taken map[string]context.CancelFunc
	// results has their results so far.
	results map[string]wire.OrderResult
	// rebuilding keeps a rebuild waiting for one that was abandoned.
	rebuilding sync.Mutex
}

// New returns the agent's runner. rebuild translates the whole store again, and
// returns when it has. news is called when there is a result to report.
func New(ctx context.Context, child *node.Child, rebuild func(context.Context) error, news func()) *Runner {
	return &Runner{
		life: ctx, child: child, rebuild: rebuild, news: news,
		taken: map[string]context.CancelFunc{}, results: map[string]wire.OrderResult{},
	}
}

// Take is given the orders of every page of the feed. It does not block.
func (r *Runner) Take(orders []wire.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, abandon := range r.taken {
		if !slices.ContainsFunc(orders, func(o wire.Order) bool { return o.ID == id }) {
			abandon()
			delete(r.taken, id)
			delete(r.results, id)
		}
	}
	for _, order := range orders {
		if r.taken[order.ID] == nil {
			ctx, abandon := context.WithCancel(r.life)
			r.taken[order.ID], r.results[order.ID] = abandon, wire.OrderResult{ID: order.ID, Working: true}
			go r.carryOut(ctx, order)
		}
	}
}

func (r *Runner) carryOut(ctx context.Context, order wire.Order) {
	r.news()
	result := wire.OrderResult{ID: order.ID}
	switch order.Kind {
	case wire.Upgrade:
		result.Error = r.upgrade(ctx, order)
	case wire.Rebuild:
		result.Error = r.rebuildOnce(ctx, order.ID)
	default:
		result.Error = fmt.Sprintf("this release does not know the order %q; upgrade the node", order.Kind)
	}
	r.mu.Lock()
	if ctx.Err() == nil {
		r.results[order.ID] = result
	}
	r.mu.Unlock()
	r.news()
}

func (r *Runner) rebuildOnce(ctx context.Context, id string) (failure string) {
	r.rebuilding.Lock()
	defer r.rebuilding.Unlock()
	var last wire.OrderResult
	note := &r.child.Board.Orders.Rebuilt
	if note.Read(&last) && last.ID == id {
		return last.Error
	}
	if failure = Brief(r.rebuild(ctx)); ctx.Err() == nil {
		note.Write(wire.OrderResult{ID: id, Error: failure})
	}
	return failure
}

func (r *Runner) upgrade(ctx context.Context, order wire.Order) (failure string) {
	letters := &r.child.Board.Orders
	r.mu.Lock()
	sent := ctx.Err() == nil && letters.Request.Write(order)
	r.mu.Unlock()
	if !sent {
		return "the order is too large"
	}
	// Unlike the others, this signal does no harm in the middle of an exec.
	if os.Getppid() == r.child.SupervisorPID {
		_ = unix.Kill(r.child.SupervisorPID, unix.SIGCHLD)
	}
	for tick := time.Tick(lookEvery); ctx.Err() == nil; <-tick {
		var outcome Outcome
		if letters.Outcome.Read(&outcome) && outcome.ID == order.ID {
			return outcome.Error
		}
		if os.Getppid() != r.child.SupervisorPID {
			return "its supervisor has ended, and its other processes serve on; start the node again, with a binary that is known to work"
		}
	}
	return ""
}

// Fill sets the report's Orders and Version.
func (r *Runner) Fill(report *wire.Report) {
	b := r.child.Board
	b.Orders.Reported.Store(int64(board.Now()))
	report.Version, report.Orders = version.This().Version, nil
	r.mu.Lock()
	for _, result := range r.results {
		report.Orders = append(report.Orders, result)
	}
	r.mu.Unlock()
	var last Outcome
	if b.Orders.Outcome.Read(&last) && last.Error == "" && board.Now().Sub(last.Ended.At) < troubleFor {
		if trouble := last.Baseline.Judge(last.Ended, Read(b), 1); trouble != "" {
			report.Orders = append(report.Orders, wire.OrderResult{ID: last.ID, Trouble: trouble})
		}
	}
}
