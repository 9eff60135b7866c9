package steer

import (
	"context"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/nameserver"
	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// gatherFor lets the nodes of a site that fails leave in a few plans, and not in one each.
const gatherFor = 20 * time.Millisecond

// review makes the plan for what the probes now show.
func (s *Service) review(ctx context.Context) {
	if s.roll.fleet == nil {
		return
	}
	now := time.Now()
	sights, dead := s.prober.Sights(now)
	if pruned, changed := s.roll.prune(dead, now); changed {
		s.adopt(ctx, pruned)
	} else {
		s.step(now, sights, dead)
	}
}

// adopt reports whether it has put a roll in service. One that no plan can be made of is not saved.
func (s *Service) adopt(ctx context.Context, next roll) bool {
	last, texts, now := s.roll, s.texts, time.Now()
	s.roll, s.texts = next, textsOf(next.fleet)
	s.prober.Watch(ctx, next.fleet)
	if sights, dead := s.prober.Sights(now); !s.step(now, sights, dead) {
		if s.roll, s.texts = last, texts; last.fleet != nil {
			s.prober.Watch(ctx, last.fleet)
		}
		return false
	}
	s.diary.noteRoll(last, next)
	s.keeper.keep(&memory{*next.fleet, s.fallen})
	return true
}

// keepFallen has the fleet saved again if other addresses are down.
func (s *Service) keepFallen() {
	if fallen := s.prober.Fallen(); s.roll.fleet != nil && !maps.EqualFunc(fallen, s.fallen, slices.Equal) {
		s.fallen = fallen
		s.keeper.keep(&memory{*s.roll.fleet, fallen})
	}
}

// step reports whether it has published a new plan. Every server is sent the same fleet,
// so a fault that it brings out must not end them all.
func (s *Service) step(now time.Time, sights map[string]policy.Sight, dead []string) (published bool) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Logger.Error("no plan can be made, so the last one stays; please report this", "cause", cause, "stack", string(debug.Stack()))
			s.steering = policy.New(s.Policy)
		}
	}()
	fleet := s.roll.fleet
	plan := s.steering.Step(now, fleet, sights)
	contents := &nameserver.Contents{Texts: s.texts}
	if len(fleet.Nodes) > 0 {
		contents.Plan = plan
	}
	state := wire.SteeringState{Domain: s.Policy.Domain, TTL: s.Policy.TTL, Sites: plan.Sites(), Down: dead, OnStandby: plan.OnStandby()}
	s.Names.Publish(contents)
	s.view.Store(&view{SteeringState: state, nodes: len(fleet.Nodes), unlisted: len(s.roll.unlisted)})
	s.diary.noteState(state, len(fleet.Nodes))
	return true
}

func textsOf(fleet *wire.Fleet) map[string][]string {
	texts := map[string][]string{}
	for _, text := range fleet.Texts {
		if !slices.Contains(texts[text.Name], text.Value) {
			texts[text.Name] = append(texts[text.Name], text.Value)
		}
	}
	return texts
}
