package shield

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// awaitFor is how long a release is held for a first request that is still unanswered.
	awaitFor = 10 * time.Second
	// lateAfter is the time after which a trial has missed a release's first requests.
	lateAfter = 3 * time.Second
	// Drag is measured on up to dragTenants tenants that had requests within dragTime.
	dragTenants = 64
	dragTime    = 2 * time.Second
)

// trial is a release before the gates.
type trial struct {
	name     wire.TenantRelease
	baseline []board.Sample
	// routes has those that the release changed, and that have yet to pass, by index.
	routes map[uint8]*routeTrial
	// seen counts the requests of each pulse that have been looked at.
	seen map[board.PulseID]uint64
	// doubt is why the release is held, or "".
	doubt string
}

type routeTrial struct {
	// name is empty for board.OtherRoute.
	name    string
	samples []board.Sample
	// failure is set once a gate has failed, while check finds whether going back would help.
	failure finding
	check   *check
}

// judgeTrials runs the gates.
func (s *Shield) judgeTrials(now board.Time) (failures []wire.Failure) {
	moment := moment{now: now}
	for w, t := range s.trials {
		if t == nil {
			t = s.openTrial(w, now)
		}
		if s.trials[w] = t; t == nil {
			delete(s.trials, w)
			continue
		}
		s.collect(w, t)
		reason := s.judgeTrial(w, t, &moment)
		if reason != "" {
			failures = append(failures, wire.Failure{TenantRelease: t.name, Kind: wire.FailedGate, Reason: reason})
		}
		if reason != "" || len(t.routes) == 0 || t.doubt == "" && now.Sub(w.since) > baselineAge {
			delete(s.trials, w)
		}
	}
	return failures
}

// openTrial returns nil where no gate could fail the release that was last loaded.
func (s *Shield) openTrial(w *watch, now board.Time) *trial {
	t := &trial{seen: map[board.PulseID]uint64{}}
	for r := range s.readings(w) {
		if r.Release == w.release {
			// It began under an earlier agent, and its failures may be those of an origin that died since.
			if r.Loaded >= w.since && r.Requests > r.Errors && now.Sub(r.First) > lateAfter {
				return nil
			}
		} else if !s.ledger.convicted(releaseOf{w.name, r.Release}) {
			t.baseline, _ = s.vitals.AppendSamples(t.baseline, r.ID, 0)
		}
	}
	t.baseline = slices.DeleteFunc(t.baseline, func(one board.Sample) bool { return w.since.Sub(one.At) > baselineAge })
	sortSamples(t.baseline)
	if t.baseline = slices.Clone(t.baseline[max(len(t.baseline)-baselineSize, 0):]); len(t.baseline) == 0 {
		return nil
	}
	standing, ok := s.standing(releaseOf{w.name, w.release})
	if !ok || standing.Good {
		return nil
	}
	earlier := openImage(s.store.Previous(w.name))
	if earlier == nil {
		return nil
	}
	t.name, t.routes = nameOf(standing.Image), changedRoutes(earlier, standing.Image)
	return t
}

func sortSamples(samples []board.Sample) {
	slices.SortStableFunc(samples, func(a, b board.Sample) int { return cmp.Compare(a.At, b.At) })
}

func (s *Shield) collect(w *watch, t *trial) {
	var samples []board.Sample
	for r := range s.readings(w) {
		if r.Release == w.release && r.Loaded >= w.since && r.Requests > t.seen[r.ID] {
			samples, t.seen[r.ID] = s.vitals.AppendSamples(samples, r.ID, t.seen[r.ID])
		}
	}
	sortSamples(samples)
	for _, one := range samples {
		if route := t.routes[one.Route]; route != nil && route.check == nil {
			// A full trial keeps its start, and its latest request.
			route.samples = append(route.samples[:min(len(route.samples), trialSize-1)], one)
		}
	}
}

// judgeTrial returns why the release has failed, or "".
func (s *Shield) judgeTrial(w *watch, t *trial, m *moment) string {
	t.doubt = ""
	for index, route := range t.routes {
		if route.check == nil && len(route.samples) > 0 {
			found := judgeRoute(t.baseline, route.samples, 0, m.now)
			if found.latency > 0 {
				found = judgeRoute(t.baseline, route.samples, s.drag(w, m), m.now)
			}
			switch found.outcome {
			case passed:
				delete(t.routes, index)
			case doubted:
				t.doubt = found.reason
			case failed:
				route.failure, route.check = found, s.checks.begin(openImage(s.store.Previous(w.name)), route.name)
			case open:
			}
		}
		if route.check == nil {
			continue
		}
		switch answers, took, done := route.check.result(); {
		case !done:
			t.doubt = route.failure.reason
		case answers && (route.failure.latency == 0 || took < route.failure.latency/2):
			return route.failure.reason
		default:
			delete(t.routes, index)
		}
	}
	if t.doubt == "" && len(t.seen) == 0 && len(t.routes) > 0 && s.awaited(w, t, m) {
		t.doubt = "its first requests are still waiting for the origin"
	}
	return ""
}

// moment holds what trials share in one look, each part found when first needed.
type moment struct {
	now board.Time
	// drags has the slowing of some tenants, and waiting when each tenant's
	// requests now at an origin began.
	drags   map[*watch]time.Duration
	waiting map[string][]board.Time
}

// awaited reports whether a release has a request that is slow already, though none has ended.
func (s *Shield) awaited(w *watch, t *trial, m *moment) bool {
	limit := slowLimit(medianLatency(t.baseline))
	if m.now.Sub(w.since) < limit || m.now.Sub(w.since) > awaitFor+time.Duration(s.bake.Load()) || failing(t.baseline, isFailure) {
		return false
	}
	if m.waiting == nil {
		m.waiting = map[string][]board.Time{}
		for i := range s.child.Board.Workers {
			for _, work := range s.child.Board.Workers[i].Crumbs.InFlight() {
				if work.Phase == board.Forwarding {
					m.waiting[work.Tenant] = append(m.waiting[work.Tenant], work.Start)
				}
			}
		}
	}
	return slices.ContainsFunc(m.waiting[w.name], func(start board.Time) bool {
		return start >= w.since && m.now.Sub(start) > limit && m.now.Sub(start) < awaitFor
	})
}

// drag returns how much slower than their best the node's other tenants are at present.
func (s *Shield) drag(except *watch, m *moment) time.Duration {
	if m.drags == nil {
		m.drags = map[*watch]time.Duration{}
		for _, w := range s.watched {
			for r := range s.readings(w) {
				if m.now.Sub(r.Last) < dragTime && r.Requests > 0 {
					samples, _ := s.vitals.AppendSamples(nil, r.ID, r.Requests-min(r.Requests, fewAfter))
					m.drags[w] = max(medianLatency(samples)-r.Fastest, 0)
				}
			}
			if len(m.drags) == dragTenants {
				break
			}
		}
	}
	others := maps.Clone(m.drags)
	delete(others, except)
	return median(slices.Collect(maps.Values(others)))
}

func nameOf(img *image.Image) wire.TenantRelease {
	return wire.TenantRelease{Name: string(img.Name()), Release: string(img.Release())}
}

// openImage returns nil for anything but a sound image.
func openImage(data []byte) *image.Image {
	img, _ := image.Open(data)
	return img
}
