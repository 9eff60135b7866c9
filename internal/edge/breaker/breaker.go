// Package breaker switches off an optional phase that keeps failing, and probes it back.
//
// Failures open a feature's breaker for their tenant, in all the node's workers. It
// opens for the node only when the feature's own known-good probe fails, so tenants,
// however many, cannot switch a feature off for others. Processes share only atomics
// and leases that expire.
package breaker

import (
	"errors"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Feature is a phase that has a breaker. Its number is on the board, and never changes.
type Feature uint8

// The features.
const (
	AccessLog Feature = iota
	// Rules has signed URLs and error pages too.
	Rules
	Cache
	Compression
	// Certificates is the answering of challenges, and the check of clients' certificates.
	Certificates
	WAF
)

// names are those in incidents. A release reports only the features that it has.
var names = [board.MaxFeatures]string{
	AccessLog: "access_log", Rules: "rules", Cache: "cache", Compression: "compression", Certificates: "certificates", WAF: "waf",
}

// ErrOpen is returned in place of running a phase that is switched off.
var ErrOpen = errors.New("the feature is switched off after failures")

// Breaker is one process's handle on a feature. It is safe for concurrent use. A nil
// Breaker runs every phase and recovers no panic, as a taster needs.
type Breaker struct {
	shared   *board.Breakers
	circuits *board.Circuits
	feature  Feature
	probe    func() error
}

// New returns a feature's breaker. probe puts a synthetic request through the feature,
// and must depend on no tenant. It is called on a goroutine of its own.
func New(shared *board.Breakers, feature Feature, probe func() error) *Breaker {
	return &Breaker{shared: shared, circuits: &shared.Features[feature], feature: feature, probe: probe}
}

// Run runs a phase for a tenant, or with nil for none. It returns ErrOpen, the phase's
// error, or its panic as one; the caller then skips the phase or refuses the request.
//
// The phase keeps its own deadline, and returns an error when that passes. It returns
// none for what is the client's or an origin's doing.
func (b *Breaker) Run(tenant *board.Name, phase func() error) error {
	if b == nil {
		return phase()
	}
	var trial lease
	if gate := b.shared.Gates[b.feature].Load(); gate != 0 {
		var allowed bool
		if trial, allowed = b.admit(tenant, board.Time(gate)); !allowed {
			return ErrOpen
		}
	}
	err := protect(phase)
	switch {
	case trial.circuit != nil:
		b.endTrial(trial, err)
	case err != nil:
		b.Fail(tenant, err)
	}
	return err
}

// Continue runs a later piece of a phase that Run began, even if the breaker has opened since.
func (b *Breaker) Continue(tenant *board.Name, piece func() error) error {
	if b == nil {
		return piece()
	}
	err := protect(piece)
	if err != nil {
		b.Fail(tenant, err)
	}
	return err
}

// Fail counts a failure of work that goes on after Run, such as a stream. One that is
// no tenant's only has the feature probed. The error's text is reported.
func (b *Breaker) Fail(tenant *board.Name, err error) {
	if b == nil {
		return
	}
	if now := board.Now(); tenant != nil {
		if c := b.slot(tenant, now); c != nil {
			if !countFailure(c, now) {
				return
			}
			b.open(c, tenant, err)
		}
	}
	b.check()
}

func protect(phase func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return phase()
}

// admit is for a feature that has some circuit open.
func (b *Breaker) admit(tenant *board.Name, gate board.Time) (trial lease, allowed bool) {
	now := board.Now()
	if now >= gate {
		b.sweep(now)
	}
	if stateOf(&b.circuits.Node).open() {
		b.check() // the process that opened it may have gone
		return lease{}, false
	}
	if tenant == nil {
		return lease{}, true
	}
	c := b.find(keyOf(tenant))
	if c == nil || !stateOf(c).open() {
		return lease{}, true
	}
	return takeLease(c, now)
}

func (b *Breaker) endTrial(trial lease, err error) {
	if err == nil {
		b.close(trial)
	} else if _, held := trial.fail(board.Now()); held {
		b.check()
	}
}

// check probes the feature in the background, unless it is too soon after the last time.
func (b *Breaker) check() {
	trial, due := takeLease(&b.circuits.Node, board.Now())
	if !due {
		return
	}
	go func() {
		var pause time.Duration
		switch err := b.runProbe(); {
		case err == nil:
			b.close(trial)
		case trial.state.open():
			pause, _ = trial.fail(board.Now())
		case stateOf(trial.circuit) == trial.state:
			pause = b.open(trial.circuit, new(board.Name), err)
		}
		if pause > 0 {
			time.AfterFunc(pause, b.check)
		}
	}()
}

func (b *Breaker) runProbe() error {
	result := make(chan error, 1)
	go func() { result <- protect(b.probe) }()
	select {
	case err := <-result:
		return err
	case <-time.After(probeTimeout):
		return fmt.Errorf("its probe took over %v", probeTimeout)
	}
}
