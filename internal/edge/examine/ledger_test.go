package examine

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// scene is a ledger with a clock and a memory that a test moves.
type scene struct {
	*ledger
	now    board.Time
	memory int64
}

func newScene() *scene {
	s := new(scene)
	s.ledger = newLedger(func() int64 { return s.memory })
	return s
}

func (s *scene) tick() board.Time {
	s.now += board.Time(time.Millisecond)
	return s.now
}

func (s *scene) grow(mib int64) { s.memory += mib << 20 }

func (s *scene) start(tenant string) (crumb *board.Crumb, end func()) {
	crumb = new(board.Crumb)
	crumb.Enter(board.Routing)
	s.begin(tenant, crumb, s.tick())
	return crumb, func() { s.end(tenant, crumb, s.tick()) }
}

func (s *scene) request(tenant string) {
	_, end := s.start(tenant)
	end()
}

func TestGrowthGoesToWhoeverRan(t *testing.T) {
	for name, c := range map[string]struct {
		play    func(*scene)
		samples []sample
		want    map[string]int64
	}{
		"preempted by another": {play: func(s *scene) {
			_, end := s.start("a")
			s.grow(6)
			s.request("b")
			s.grow(6)
			end()
		}, want: map[string]int64{"a": 12}},
		"beside one that waits": {play: func(s *scene) {
			waiting, _ := s.start("b")
			waiting.Enter(board.Forwarding)
			_, end := s.start("a")
			s.grow(12)
			end()
		}, want: map[string]int64{"a": 12}},
		"two at once": {play: func(s *scene) {
			s.start("b")
			_, end := s.start("a")
			s.grow(12)
			end()
		}, want: map[string]int64{"a": 6, "b": 6}},
		"just after its request": {play: func(s *scene) {
			s.request("a")
			s.grow(12)
			s.request("b")
		}, samples: []sample{{tenant: "b", cpu: samplePeriod}}, want: map[string]int64{"a": 12}},
		"long after its request": {play: func(s *scene) {
			s.request("a")
			s.request("b")
			s.grow(12)
			s.look(s.tick())
		}, samples: []sample{{tenant: "a", cpu: 3 * samplePeriod}}, want: map[string]int64{"a": 8, "b": 4}},
		"memory that comes and goes": {play: func(s *scene) {
			for range 3 {
				_, end := s.start("a")
				s.grow(12)
				end()
				s.grow(-12)
			}
		}, want: map[string]int64{"a": 12}},
	} {
		s, usage, got := newScene(), new(board.Usage), map[string]int64{}
		c.play(s)
		s.conclude(usage, c.samples)
		for _, u := range usage.Tenants {
			if u.Grew > 0 {
				got[u.Tenant] = u.Grew >> 20
			}
		}
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAUsageHasTheHeaviestOfManyAndFitsItsLetter(t *testing.T) {
	s, usage := newScene(), new(board.Usage)
	var samples []sample
	for i := range 1000 {
		samples = append(samples, sample{tenant: fmt.Sprintf("%063d", i), cpu: time.Duration(i) * time.Second})
	}
	_, end := s.start("leaker")
	s.grow(overwhelming >> 20)
	if end(); !s.look(s.tick()) {
		t.Error("the examination goes on")
	}
	s.conclude(usage, samples)
	if usage.Active != 1001 || usage.Tenants[0].Tenant != samples[999].tenant || usage.Tenants[reported].Tenant != "leaker" || !new(board.Letter).Write(usage) {
		t.Errorf("got %+v", usage)
	}
}
