package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/orders"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// An upgrade is run by the binary that is known to work, up to its last step:
//
//	try the candidate → replace the children one by one → watch → exec the candidate
//
// So going back never depends on the candidate.
const (
	// startWithin is how long a new process has to run. Control may have a store to migrate.
	startWithin        = 10 * time.Second
	controlStartWithin = 2 * time.Minute
	// glance is how long the node is watched before the change and after its first worker.
	glance = 300 * time.Millisecond
	// watchFor is how long it is watched once all that serves is new.
	watchFor = 2 * time.Second
	// readEvery spaces out the two readings that a baseline reaches back to.
	readEvery = 30 * time.Second
)

// replacementOrder puts readers before those who write what they read. Control is
// last because a store that it has migrated is closed to the earlier release.
var replacementOrder = []node.Role{node.Spare, node.Worker, node.Cell, node.Link, node.Hub, node.Ingress, node.Agent, node.Control}

var errStopping = errors.New("the node is stopping")

// obey carries out the upgrade that the agent has asked for, if it has.
func (s *supervisor) obey() {
	var order wire.Order
	if !s.board.Orders.Request.Read(&order) || order.ID == s.concluded {
		return
	}
	outcome := orders.Outcome{ID: order.ID}
	err := s.upgrade(order, &outcome)
	if s.ending {
		err = errStopping
	}
	s.logger.Error("the upgrade failed", "error", err)
	outcome.Error = orders.Brief(err)
	s.conclude(outcome)
}

func (s *supervisor) conclude(outcome orders.Outcome) {
	s.concluded, outcome.Ended = outcome.ID, orders.Read(s.board)
	s.board.Orders.Outcome.Write(outcome)
}

// upgrade returns only if it fails.
func (s *supervisor) upgrade(order wire.Order, outcome *orders.Outcome) error {
	next, err := s.candidate(order)
	if err != nil {
		return err
	}
	defer next.close()
	before := orders.Read(s.board)
	version, err := s.try(next)
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	s.logger.Info("upgrading", "binary", next.Path, "version", version)
	s.carryOn(glance, func() bool { return false })
	now := orders.Read(s.board)
	outcome.Baseline.Allow(before, now)
	outcome.Baseline.Allow(s.readings[0], now)

	if !next.contains() {
		s.stopContaining()
		defer s.contain()
	}
	if order.Undoes != "" {
		// The binary that is being left may be why the node is unhealthy, so no gate applies.
		err = s.moveAll(next)
	} else {
		err = s.prove(next, outcome.Baseline)
	}
	if err == nil && !s.ending {
		err = s.become(next, *outcome)
	}
	if s.ending || errors.Is(err, errStopping) {
		for _, p := range s.places {
			p.binary = s.binary
		}
		return errStopping
	}
	s.logger.Warn("going back to the earlier binary", "reason", err)
	if backErr := s.moveAll(s.binary); backErr != nil {
		return fmt.Errorf("%s is unhealthy: %w; the node went back to its earlier binary, where %w", next.Path, err, backErr)
	}
	return fmt.Errorf("%s is unhealthy: %w; the node went back to its earlier binary", next.Path, err)
}

func (s *supervisor) candidate(order wire.Order) (*binary, error) {
	path := cmp.Or(order.Binary, s.home)
	if order.Undoes == "" {
		next, err := openBinary(path)
		if err != nil {
			return nil, fmt.Errorf("cannot open %s: %w; put the new binary there, on every node", path, err)
		}
		return next, nil
	}
	if order.Undoes != s.arrivedBy || s.previous == nil {
		return nil, errors.New("it has restarted since, and no longer holds its earlier binary; upgrade to that by its path")
	}
	next, err := openBinary(descriptorPath(s.previous.FD))
	next.Path = s.previous.Path
	return next, err
}

func (s *supervisor) inOrder() []*place {
	return slices.SortedStableFunc(slices.Values(s.places), func(a, b *place) int {
		return slices.Index(replacementOrder, a.Role) - slices.Index(replacementOrder, b.Role)
	})
}

// prove replaces each child with one of the candidate's, and stops at the first sign of harm.
func (s *supervisor) prove(candidate *binary, baseline orders.Baseline) error {
	s.probation = newProbation(s, candidate, baseline)
	defer func() { s.probation = nil }()
	for _, p := range s.inOrder() {
		err := s.move(p, candidate)
		switch {
		case err != nil:
		case p.Role == node.Agent:
			err = s.probation.watch(watchFor)
		case p.Role == node.Control, p.Role == node.Worker && p.Index == 0:
			err = s.probation.watch(glance)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moveAll replaces every child that runs another binary, whatever becomes of the others.
func (s *supervisor) moveAll(to *binary) (first error) {
	s.goal = to
	defer func() { s.goal = nil }()
	for _, p := range slices.Backward(s.inOrder()) {
		if p.binary != to || p.pid == 0 {
			first = cmp.Or(first, s.move(p, to))
		}
	}
	return first
}

// move replaces one child, and waits until its successor runs.
func (s *supervisor) move(p *place, to *binary) error {
	if s.ending {
		p.binary = to
		return errStopping
	}
	if s.replace(p, to); p.Role == node.Cell || !s.wants(p) {
		return nil // a cell may be backing off, or be starved
	}
	limit := startWithin
	if p.Role == node.Control && s.probation != nil {
		limit = controlStartWithin
	}
	began := board.Now()
	ran := s.carryOn(limit, func() bool { return s.probation.harm() != nil || p.running() })
	if err := s.probation.harm(); err != nil || ran {
		return err
	}
	if s.probation != nil && p.pid != 0 && !s.ending {
		kill(p.pid)
	}
	return fmt.Errorf("%s did not start in %v", p, board.Now().Sub(began).Round(time.Second))
}
