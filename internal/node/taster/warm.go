package taster

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// restartPause is the wait after a taster could not be started.
const restartPause = time.Second

// turn is one order for the warm taster.
type turn struct {
	images  [][]byte
	outcome outcome
	err     error
	done    chan struct{}
}

func (p *Pool) takeTurn(ctx context.Context, images [][]byte) (outcome, error) {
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
			result := warm.taste(p.ctx, order{p.allowFaults, t.images}, brisk)
			t.outcome = result
			if close(t.done); result.upset != nil {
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
