package taster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/vet"
)

const (
	// An audition has a sandbox while it has a seat. The front seats are for calls of Taste
	// that bring few, which so never wait behind the thousands of an import.
	frontSandboxes, backSandboxes = 2, 3
	// After seatTime an audition goes to the end of its queue, and later on from where it was.
	seatTime = 500 * time.Millisecond
	// Taste waits for an audition until it is promptly old. A later verdict comes Later.
	promptly = 100 * time.Millisecond
	// A script that no sandbox will take is tried sandboxTries times, sandboxPause apart.
	sandboxTries, sandboxPause = 3, 100 * time.Millisecond
	// keptPasses bounds the passes that are remembered. Any other outcome is kept for
	// keptOthers, which is enough for a template's next tenants.
	keptPasses = 1 << 16
	keptOthers = 5 * time.Second
)

// sandboxes is a *pool.Pool.
type sandboxes interface {
	sandbox.Runner
	Dismiss(sandbox.Owner)
	Close()
}

// audition is the trial of one tenant's scripts, and of every tenant's that has the same.
type audition struct {
	digest sandbox.Digest
	called time.Time
	// ctx ends when no image awaits it any more. The lock of auditions guards awaited, their count.
	ctx     context.Context
	cancel  context.CancelFunc
	awaited int
	// begun is set by the first goroutine to get it a seat. hurried says that one waits for a front seat.
	begun, hurried atomic.Bool
	// err may be read once done is closed.
	err  error
	done chan struct{}
}

// auditions tries scripts. They run only in sandboxes, so no taster process need stand between.
type auditions struct {
	ctx         context.Context
	sandboxes   sandboxes
	logger      *slog.Logger
	front, back chan struct{}

	mu     sync.Mutex
	passed map[sandbox.Digest]bool
	recent map[sandbox.Digest]*audition
}

func newAuditions(ctx context.Context, s sandboxes, logger *slog.Logger) *auditions {
	return &auditions{
		ctx: ctx, sandboxes: s, logger: logger, front: make(chan struct{}, frontSandboxes), back: make(chan struct{}, backSandboxes),
		passed: map[sandbox.Digest]bool{}, recent: map[sandbox.Digest]*audition{},
	}
}

// call returns the audition of each image, or nil for one that needs none. few says that
// they are few enough to wait for. Each must go to join or leave.
func (a *auditions) call(images [][]byte) (each []*audition, few bool) {
	each = make([]*audition, len(images))
	distinct, fresh := map[*audition]*image.Image{}, map[*audition]bool{}
	for i, data := range images {
		img, err := image.Open(data)
		if err != nil || img.ActionsLength() == 0 {
			continue // the taster refuses one that does not open
		}
		one, isNew := a.find(digestOf(scriptsOf(img)))
		if each[i] = one; one != nil && distinct[one] == nil {
			distinct[one], fresh[one] = img, isNew
		}
	}
	few = len(distinct) <= fewImages
	for one, img := range distinct {
		if few && !one.hurried.Swap(true) {
			go a.hold(one, img, a.front)
		} else if fresh[one] {
			go a.hold(one, img, a.back)
		}
	}
	return each, few
}

// find returns nil for scripts that have passed.
func (a *auditions) find(digest sandbox.Digest) (one *audition, isNew bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.passed[digest] {
		return nil, false
	}
	if one = a.recent[digest]; one == nil {
		one, isNew = &audition{digest: digest, called: time.Now(), done: make(chan struct{})}, true
		one.ctx, one.cancel = context.WithCancel(a.ctx)
		a.recent[digest] = one
	}
	one.awaited++
	return one, isNew
}

// leave undoes one find. An audition can take minutes, so it ends with the last that awaits it.
func (a *auditions) leave(one *audition) {
	if one == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if one.awaited--; one.awaited > 0 {
		return
	}
	if one.cancel(); !one.over() {
		a.forget(one)
	}
}

// forget needs the lock.
func (a *auditions) forget(one *audition) {
	if a.recent[one.digest] == one {
		delete(a.recent, one.digest)
	}
}

func (one *audition) over() bool {
	select {
	case <-one.done:
		return true
	default:
		return false
	}
}

// hold carries out an audition in the seats of a row, unless one in the other row is sooner.
func (a *auditions) hold(one *audition, img *image.Image, row chan struct{}) {
	row <- struct{}{}
	defer func() { <-row }()
	if one.begun.Swap(true) {
		return
	}
	passed := false
	switch failure, s := a.tryAll(one.ctx, scriptsOf(img), row); {
	case one.ctx.Err() != nil:
		one.err = unavailable(one.ctx.Err())
	case failure == nil:
		passed = true
	case failure.Cause == sandbox.Busy:
		one.err = unavailable(failure)
	case failure.Cause == sandbox.Unavailable:
		// No worker runs a script, and the rest of the tenant must not wait for a sandbox.
		a.logger.Warn("a tenant's scripts pass untried, since no sandbox starts", "tenant", s.Owner.Tenant, "cause", failure.Message)
	default:
		one.err = s.refusal(failure)
	}
	a.remember(one, passed)
	close(one.done)
}

// tryAll returns the first failure, and its script. It has a seat in row when it is called and when it returns.
func (a *auditions) tryAll(ctx context.Context, scripts []script, row chan struct{}) (*sandbox.Failure, script) {
	owner, seated := scripts[0].Owner, time.Now()
	defer a.sandboxes.Dismiss(owner)
	for _, s := range scripts {
		if time.Since(seated) > seatTime {
			a.sandboxes.Dismiss(owner)
			<-row
			row <- struct{}{}
			seated = time.Now()
		}
		if failure := a.insist(ctx, s); failure != nil {
			return failure, s
		}
	}
	return nil, script{}
}

func (a *auditions) insist(ctx context.Context, s script) *sandbox.Failure {
	for try := 1; ctx.Err() == nil; try++ {
		if failure := s.try(a.sandboxes); !vet.Inconclusive(failure) || try == sandboxTries {
			return failure
		}
		pace.Sleep(ctx, sandboxPause)
	}
	return sandbox.Fail(sandbox.Unavailable, "no verdict is awaited")
}

func (a *auditions) remember(one *audition, passed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !passed {
		time.AfterFunc(keptOthers, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.forget(one)
		})
		return
	}
	if len(a.passed) == keptPasses {
		clear(a.passed)
	}
	a.passed[one.digest] = true
	a.forget(one)
}

// join returns the verdict on an image whose taster gave v. If it may wait, it does so until
// the audition is promptly old.
func (a *auditions) join(one *audition, v Verdict, wait bool) Verdict {
	if one == nil || v.Err != nil {
		a.leave(one)
		return v
	}
	if wait && v.Later == nil {
		select {
		case <-one.done:
		case <-time.After(promptly - time.Since(one.called)):
		}
	}
	// An Err that is no verdict would stop the whole batch, and not hold this image alone.
	if one.over() && v.Later == nil && !errors.Is(one.err, ErrUnavailable) {
		a.leave(one)
		return Verdict{Err: one.err}
	}
	later, leave := make(chan error, 1), sync.OnceFunc(func() { a.leave(one) })
	go func() {
		defer leave()
		var err error
		if v.Later != nil {
			err = <-v.Later
		}
		if err == nil {
			<-one.done
			err = one.err
		}
		later <- err
	}()
	return Verdict{Later: later, Abandon: leave}
}
