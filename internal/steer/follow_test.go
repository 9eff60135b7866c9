package steer

import (
	"context"
	"errors"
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

func TestEachRequestIsAReceiptAndTheLastFleetIsSaved(t *testing.T) {
	zone := nameserver.Zone{Domain: "edge.test", Hostmaster: "a@edge.test", Servers: []nameserver.Host{{Name: "ns.test"}}}
	options := Options{Name: "one", Folder: t.TempDir(), Policy: policy.Options{Domain: zone.Domain}, Names: nameserver.New(zone, nameserver.Limit{}), Logger: quiet}
	first, second := fleetOf("a"), fleetOf("a b")
	first.Critical, second.SameCritical = []wire.CriticalTenant{{Name: "shop"}}, true
	ctx, stop := context.WithTimeout(t.Context(), testkit.Patience)
	defer stop()
	control := &script{answers: []*wire.Fleet{first, {Tag: first.Tag}, nil, second}, stop: stop}
	Open(options).Run(ctx, control)

	for i, tag := range []string{"", first.Tag, first.Tag, first.Tag, second.Tag} {
		if got := control.requests[i]; got.Tag != tag || got.Server != "one" || got.Domain != zone.Domain {
			t.Errorf("request %d is %+v, want the tag %q", i, got, tag)
		}
	}
	restarted := Open(options)
	if !restarted.Ready() || restarted.roll.String() != "a b" || len(restarted.roll.fleet.Critical) != 1 || restarted.roll.fleet.SameCritical {
		t.Errorf("after a restart: %+v", restarted.roll.fleet)
	}
}
