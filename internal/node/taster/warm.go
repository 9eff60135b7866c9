package taster

import (
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// restartPause is the wait after a taster could not be started.
const restartPause = time.Second

// Each upset of the warm taster costs everyone a wait, and is charged upsetCharge,
// which time pays off. While more than upsetCredit is owed, an order of over
// fewImages is sent to the background, so that a single change finds the taster free.
const (
	upsetCharge = 2 * time.Second
	upsetCredit = 3 * time.Second
	fewImages   = 4
)

var errStrained = errors.New("the warm taster is kept for small orders")

func (p *Pool) owed() time.Duration { return max(board.Time(p.paidOff.Load()).Sub(board.Now()), 0) }

func (p *Pool) charge() {
	p.paidOff.Store(int64(board.Now()) + int64(min(p.owed(), upsetCredit)+upsetCharge))
}

func (p *Pool) strainedBy(images [][]byte) bool {
	return len(images) > fewImages && p.owed() > upsetCredit
}

// turn is one order for the warm taster.
type turn struct {
	images  [][]byte
	outcome outcome
	err     error
	done    chan struct{}
}

func (p *Pool) takeTurn(ctx context.Context, images [][]byte) (outcome, error) {
	if p.strainedBy(images) {
		return outcome{}, errStrained
	}
	t := &turn{images: images, done: make(chan struct{})}
	select {
	case p.turns <- t:
		<-t.done // soon, since the warm taster is brisk
		return t.outcome, t.err
	case <-ctx.Done():
		return outcome{}, unavailable(ctx.Err())
	case <-p.ctx.Done():
		return outcome{}, unavailable(p.ctx.Err())
	}
}

// keepWarm owns the warm taster: it shows it on the board, and replaces it when it ends.
func (p *Pool) keepWarm() {
	p.running.RLock()
	defer p.running.RUnlock()
	// What an earlier agent left on the board is a taster that ended with it.
	replaces := p.shown.PID.Swap(0) != 0
	for failing := false; p.ctx.Err() == nil; {
		p.shown.SetState(board.Starting)
		warm, err := start(p.ctx)
		if err != nil {
			if !failing && p.ctx.Err() == nil {
				p.logger.Error("changes wait until a taster can be started", "error", err)
			}
			failing = true
			p.shown.SetState(board.Down)
			p.refuseTurns(err)
			continue
		}
		if replaces {
			p.shown.Restarts.Add(1)
		}
		replaces, failing = true, false
		pid := int32(warm.pid())
		p.shown.PID.Store(pid)
		p.shown.SetState(board.Running)
		p.serveTurns(warm)
		warm.stop()
		if p.shown.PID.CompareAndSwap(pid, 0) { // else another agent has taken over
			p.shown.SetState(board.Down)
		}
	}
}

func (p *Pool) serveTurns(warm *process) {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-warm.ended:
			p.logger.Warn("the taster ended while it was idle; starting another", "cause", warm.postMortem().detail)
			return
		case t := <-p.turns:
			if p.strainedBy(t.images) {
				t.err = errStrained
			} else {
				t.outcome = warm.taste(p.ctx, p.order(t.images), brisk)
			}
			upset := t.outcome.upset != nil
			if upset {
				p.charge()
			}
			if close(t.done); upset {
				return
			}
		}
	}
}

func (p *Pool) refuseTurns(err error) {
	for pause := time.After(restartPause); ; {
		select {
		case <-p.ctx.Done():
			return
		case <-pause:
			return
		case t := <-p.turns:
			t.err = err
			close(t.done)
		}
	}
}
