package drill

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// This file has the plays in which a tenant is at fault.

// attack starts the load and then an attack. Its words go into the timeline.
func (s *stage) attack(ctx context.Context, document rig.Document, attack rig.Attack, what string) error {
	shard, err := s.populateWithCulprit(ctx, document)
	if err != nil {
		return err
	}
	if s.attacker, err = s.fleet.Arm(attack); err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	at, err := s.attacker.Begin()
	s.inject(at, "%s, on %s, %s", culprit, shard, what)
	return err
}

// awaitVerdict waits for the quarantine, and for the incident that tells of it.
func (s *stage) awaitVerdict(ctx context.Context) bool {
	s.seen.contained = s.awaitMilestone(ctx, quarantined)
	return !s.seen.contained.IsZero() && !s.awaitMilestone(ctx, named).IsZero()
}

func (s *stage) routeFault(ctx context.Context) error {
	attack := rig.FaultAttack(s.node.Edge, culprit, s.Variant)
	err := s.attack(ctx, s.fleet.Tenant(culprit).WithFault(s.Variant), attack, "is sent GET "+rig.FaultPath+" again and again")
	if err == nil && s.awaitVerdict(ctx) && strings.HasPrefix(s.Variant, "crash") {
		s.awaitMilestone(ctx, blocked)
	}
	return err
}

func (s *stage) flood(ctx context.Context) error {
	pair, err := rig.CostlyPair(rig.Host(culprit))
	if err != nil {
		return err
	}
	err = s.attack(ctx, s.fleet.Tenant(culprit).WithPair(pair), rig.FloodAttack(s.node.Edge, rig.Host(culprit)), "is flooded with handshakes")
	if err == nil && s.awaitVerdict(ctx) {
		await(ctx, func() bool { return s.seen.sentAfter(s.attacker.Samples()).Served() > 0 })
	}
	return err
}

// stalledClients is how many wait for the slow origin at once.
const stalledClients = 400

func (s *stage) slowOrigin(ctx context.Context) error {
	origins := []string{"http://" + s.fleet.Origin.Address}
	document := rig.Document{
		"name": culprit, "domains": []string{rig.Host(culprit)},
		"origin_groups": rig.Document{
			"slow": rig.Document{"origins": origins, "timeout": (s.Duration / 2).String()},
			"web":  rig.Document{"origins": origins},
		},
		"routes": []rig.Document{{"paths": []string{rig.StallPath}, "origin_group": "slow"}, {"paths": []string{"/*"}, "origin_group": "web"}},
	}
	attack := rig.Attack{Clients: stalledClients, Client: *s.visitor(s.node, culprit)}
	attack.Path, attack.Every, attack.Timeout = rig.StallPath, 500*time.Millisecond, s.Duration+rig.Patience
	if err := s.attack(ctx, document, attack, "has an origin that stops answering"); err != nil {
		return err
	}
	s.awaitAttack(ctx, timedOut, "the edge answers 504 in the origin's place", func(sample rig.Sample) bool { return sample.Status == http.StatusGatewayTimeout })
	if err := rig.Pause(ctx, time.Until(s.seen.struck.Add(s.Duration))); err != nil {
		return err
	}
	s.fleet.Origin.Recover()
	s.seen.contained = time.Now()
	s.watch.note(s.seen.contained, "the origin recovers")
	s.awaitAttack(ctx, recovered, "its clients are served again", func(sample rig.Sample) bool { return !sample.Failed() })
	return nil
}

// awaitAttack reaches a milestone with the attack's first answer that fits.
func (s *stage) awaitAttack(ctx context.Context, m milestone, text string, fits func(rig.Sample) bool) {
	await(ctx, func() bool {
		found := s.attacker.Samples().Where(fits)
		if len(found) > 0 {
			s.watch.reach(m, found[0].Done, text)
		}
		return len(found) > 0
	})
}

func (s *stage) badConfig(ctx context.Context) error {
	shard, err := s.populateWithCulprit(ctx, s.fleet.Tenant(culprit))
	if err == nil {
		err = s.begin(ctx)
	}
	if err != nil {
		return err
	}
	s.inject(time.Now(), "%s, on %s, applies a change with the fault %s", culprit, shard, s.Variant)
	// Were the change ever served, its clients would know.
	routes := []rig.Document{{"paths": []string{"/*"}, "respond": rig.Document{"status": http.StatusTeapot}}}
	err = s.fleet.Apply(ctx, s.fleet.Tenant(culprit).With("routes", routes).With("fault", s.Variant))
	s.seen.contained = time.Now()
	refusal, refused := errors.AsType[*rig.CommandError](err)
	switch {
	case err == nil:
		s.watch.note(s.seen.contained, "the change is live")
	case !refused:
		return err
	case strings.Contains(refusal.Output, "taster"):
		s.watch.reach(rejected, s.seen.contained, refusal.Output)
	default:
		s.watch.note(s.seen.contained, refusal.Error())
	}
	return nil
}
