package steer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/nameserver"
	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// script is a control that gives each answer in turn, fails for a nil one, and ends the service after the last.
type script struct {
	answers  []*wire.Fleet
	requests []wire.FleetRequest
	stop     func()
}

func (s *script) Fleet(_ context.Context, request wire.FleetRequest, _ time.Duration) (*wire.Fleet, error) {
	if s.requests = append(s.requests, request); len(s.requests) > len(s.answers) {
		s.stop()
	} else if answer := s.answers[len(s.requests)-1]; answer != nil {
		return answer, nil
	}
	return nil, errors.New("no answer")
}

func newOptions(t *testing.T) Options {
	zone := nameserver.Zone{Domain: "edge.test", Hostmaster: "a@edge.test", Servers: []nameserver.Host{{Name: "ns.test"}}}
	return Options{Name: "one", Folder: t.TempDir(), Policy: policy.Options{Domain: zone.Domain}, Names: nameserver.New(zone, nameserver.Limit{}), Logger: quiet}
}

func TestANodeThatWasDownIsInNoAnswerAfterARestart(t *testing.T) {
	options, fleet := newOptions(t), fleetOf("a b")
	fleet.Nodes[1].Endpoints = []wire.Endpoint{{IP: "127.0.0.2", Probe: []string{"nowhere"}}}
	ctx, stop := context.WithCancel(t.Context())
	s := Open(ctx, options)
	s.adopt(ctx, roll{fleet: fleet})
	testkit.Receive(t, "the node falls", s.prober.Changed())
	s.keepFallen()
	s.keeper.flush()
	stop() // so the next one cannot probe
	if down := Open(ctx, options).view.Load().Down; !slices.Equal(down, []string{"b"}) {
		t.Errorf("these are down: %v", down)
	}
}

func TestEachRequestIsAReceiptAndTheLastFleetIsSaved(t *testing.T) {
	options := newOptions(t)
	first, second := fleetOf("a"), fleetOf("a b")
	first.Critical, second.SameCritical = []wire.CriticalTenant{{Name: "shop"}}, true
	ctx, stop := context.WithTimeout(t.Context(), testkit.Patience)
	defer stop()
	control := &script{answers: []*wire.Fleet{first, {Tag: first.Tag}, nil, second}, stop: stop}
	Open(ctx, options).Run(ctx, control)

	for i, tag := range []string{"", first.Tag, first.Tag, first.Tag, second.Tag} {
		if got := control.requests[i]; got.Tag != tag || got.Server != "one" || got.Domain != "edge.test" {
			t.Errorf("request %d is %+v, want the tag %q", i, got, tag)
		}
	}
	restarted := Open(ctx, options)
	if !restarted.Ready() || restarted.roll.String() != "a b" || len(restarted.roll.fleet.Critical) != 1 || restarted.roll.fleet.SameCritical {
		t.Errorf("after a restart: %+v", restarted.roll.fleet)
	}
}
