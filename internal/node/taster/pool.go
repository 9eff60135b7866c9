// Package taster tries each image in a process of its own before a worker may see it.
//
// A taster loads the image, parses its keys, serves requests on each of its routes
// against a stub origin, replaces it and releases it. It never dials or resolves.
//
// One warm taster takes images in batches. An image at which it crashes or lingers
// is only a suspect, and is refused only when it does the same alone, in a new
// process. Suspects are tried in the background, so they do not hold up the rest.
//
// An image's scripts have an audition meanwhile, in a sandbox of their tenant's own.
// Tenants with the same scripts, and the same data for them, share one.
package taster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/proc"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
)

// Verdict is the outcome of tasting one image.
type Verdict struct {
	// Err is why the image must not be served. It reads "the taster stopped it: …".
	Err error
	// Later is set instead for an image that is slow or under suspicion, and is
	// being tasted alone. It delivers that image's Err, or nil, once. An error that
	// wraps ErrUnavailable is no verdict on the image.
	Later <-chan error
	// Abandon, if set, says that Later is no longer awaited, which ends the trial of the
	// image's scripts. It may be called at any time, and more than once.
	Abandon func()
}

// ErrUnavailable is wrapped by failures that say nothing about an image.
var ErrUnavailable = errors.New("no taster can run")

// upsetsPerCall is how many tasters one call of Taste may use up. What it has not
// reached by then is tasted in the background.
const upsetsPerCall = 3

// Pool keeps the agent's tasters. It is safe for concurrent use.
type Pool struct {
	ctx         context.Context
	cancel      context.CancelFunc
	allowFaults bool
	folder      platform.Folder
	logger      *slog.Logger
	shown       *board.Process
	auditions   *auditions

	// turns leads to the warm taster, first come first served.
	turns chan *turn
	// paidOff is the board.Time until which its upsets are held against it.
	paidOff atomic.Int64
	// front and back hold a token for each seat that is taken.
	front, back chan struct{}
	// running is held for reading by each goroutine that has a process.
	running sync.RWMutex
}

// NewPool starts the tasters of the agent that child is. They end with ctx, or with the agent.
func NewPool(ctx context.Context, child *node.Child) *Pool {
	proc.SealDescriptors()
	p := &Pool{
		allowFaults: child.AllowFaults, folder: platform.FolderIn(child.Data), logger: child.Logger, shown: node.Service{Role: node.Taster}.On(child.Board),
		turns: make(chan *turn), front: make(chan struct{}, frontSeats), back: make(chan struct{}, backSeats),
	}
	p.ctx, p.cancel = context.WithCancel(ctx)
	p.auditions = newAuditions(p.ctx, pool.New(pool.Options{}), p.logger)
	go p.keepWarm()
	return p
}

func (p *Pool) order(images [][]byte) order {
	return order{AllowFaults: p.allowFaults, Images: images, Folder: p.folder}
}

// Close ends the tasters, and returns once they have been reaped.
func (p *Pool) Close() {
	p.cancel()
	p.auditions.sandboxes.Close()
	p.running.Lock()
	defer p.running.Unlock()
}

// Taste returns a verdict for each image. An image that hangs delays the others
// by a small fraction of a second at most. The error wraps ErrUnavailable.
//
// An image must not change until its verdict has come. One that comes Later does
// not depend on ctx.
func (p *Pool) Taste(ctx context.Context, images [][]byte) ([]Verdict, error) {
	auditions, few := p.auditions.call(images)
	var suspects, small []*sample
	samples := make([]sample, len(images))
	for i, data := range images {
		if samples[i].data = data; len(data) > orderBytes {
			suspects = append(suspects, &samples[i])
		} else {
			small = append(small, &samples[i])
		}
	}
	warm := func(images [][]byte) (outcome, error) { return p.takeTurn(ctx, images) }
	rest, err := sift(small, warm, upsetsPerCall, func(s *sample) { suspects = append(suspects, s) })
	if err != nil && !errors.Is(err, errStrained) {
		for _, one := range auditions {
			p.auditions.leave(one)
		}
		return nil, err
	}
	for _, s := range append(suspects, rest...) {
		s.later = make(chan error, 1)
	}
	if len(suspects)+len(rest) > 0 {
		go p.pursue(detach(suspects), detach(rest))
	}
	verdicts := make([]Verdict, len(images))
	for i := range samples {
		verdicts[i] = p.auditions.join(auditions[i], Verdict{Err: samples[i].err, Later: samples[i].later}, few)
	}
	return verdicts, nil
}

// detach copies samples, so that a suspect does not keep its whole batch in memory.
func detach(samples []*sample) []*sample {
	copies := make([]*sample, len(samples))
	for i, s := range samples {
		copies[i] = new(*s)
	}
	return copies
}
