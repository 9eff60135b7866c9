package steer

import (
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// receiptEvery is the longest that control holds a request, and so goes without the server's state.
	receiptEvery = 2 * time.Second
	// stuckAfter bounds a request to a control that is frozen, or has vanished.
	stuckAfter = 15 * time.Second
	// leastPause and longestPause lie between requests that bring nothing.
	leastPause, longestPause = 100 * time.Millisecond, 2 * time.Second
	complainEvery            = time.Minute
)

var errUnusable = errors.New("its fleet cannot be used")

// Control is the part of a wire.Client that a Service uses.
type Control interface {
	Fleet(ctx context.Context, request wire.FleetRequest, wait time.Duration) (*wire.Fleet, error)
}

// follow asks for the fleet until ctx ends. Each request is the receipt for the last answer.
// The first has no tag, since the copy on disk may have more nodes than control told of.
func (s *Service) follow(ctx context.Context, control Control) {
	var complained time.Time
	for have, pause := new(wire.Fleet), leastPause; ctx.Err() == nil; {
		asked := time.Now()
		fleet, err := s.exchange(ctx, control, have)
		if err != nil {
			if ctx.Err() == nil && time.Since(complained) >= complainEvery {
				s.Logger.Warn("cannot follow control, so answers come from the fleet as last known", "nodes", s.view.Load().nodes, "error", err)
				complained = time.Now()
			}
			pace.Sleep(ctx, pause)
			pause = min(2*pause, longestPause)
			continue
		}
		if s.contact.Store(new(time.Now())); !complained.IsZero() {
			s.Logger.Info("control answers again")
		}
		if fleet.Tag == have.Tag {
			pace.Sleep(ctx, leastPause-time.Since(asked))
		}
		have, pause, complained = fleet, leastPause, time.Time{}
	}
}

// exchange returns control's fleet, once the answers follow it.
func (s *Service) exchange(ctx context.Context, control Control, have *wire.Fleet) (*wire.Fleet, error) {
	asking, cancel := context.WithTimeout(ctx, receiptEvery+stuckAfter)
	defer cancel()
	fleet, err := control.Fleet(asking, wire.FleetRequest{Server: s.Name, Tag: have.Tag, Brief: true, SteeringState: s.view.Load().SteeringState}, receiptEvery)
	switch {
	case err != nil:
		return nil, err
	case fleet.Tag == "":
		return nil, errUnusable
	case fleet.Tag == have.Tag:
		return have, nil
	case fleet.SameCritical:
		fleet.Critical, fleet.SameCritical = have.Critical, false
	}
	o := offer{fleet: fleet, applied: make(chan bool, 1)}
	select {
	case s.offers <- o:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !<-o.applied {
		return nil, errUnusable
	}
	return fleet, nil
}
