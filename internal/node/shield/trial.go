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

// lateAfter is the time after which a trial has missed a release's first requests.
const lateAfter = 3 * time.Second

// trial is a release before the gates.
type trial struct {
	name     wire.TenantRelease
	baseline []board.Sample
	// routes has those that the release changed, and whose gates are open, by index.
	routes map[uint8]*routeTrial
	// seen counts the requests of each pulse that have been looked at.
	seen map[board.PulseID]uint64
	// doubt is why the release is held, or "".
	doubt string
	// skips says that it is compared with the release before the previous one.
	skips bool
	// until is when the routes whose start has passed are rechecked no more.
	until board.Time
}

type routeTrial struct {
	// name is empty for board.OtherRoute.
	name string
	// respondsBadly says that the route's own `respond` is an error, and scripted that it runs actions.
	respondsBadly, scripted bool
	// replaces has the earlier release's routes that had its patterns. baseline is
	// their requests, or else the tenant's.
	replaces []uint8
	baseline []board.Sample
	// samples are its first requests, until those have passed, and window its latest.
	samples, window []board.Sample
	startPassed     bool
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
		t.until = s.courses.recheckedUntil(w, time.Duration(s.bake.Load()))
		s.collect(w, t)
		reason := s.judgeTrial(w, t, &moment)
		if reason != "" {
			failures = append(failures, wire.Failure{TenantRelease: t.name, Kind: wire.FailedGate, Reason: reason})
		}
		if reason != "" || len(t.routes) == 0 || t.doubt == "" && now > t.until && now.Sub(w.since) > baselineAge {
			delete(s.trials, w)
		}
	}
	return failures
}

// openTrial returns nil where no gate could fail the release that was last loaded.
func (s *Shield) openTrial(w *watch, now board.Time) *trial {
	late, before, served := false, map[board.ReleaseKey][]board.Sample{}, map[board.ReleaseKey]bool{}
	for r := range s.readings(w) {
		if r.Release == w.release {
			// It began under an earlier agent, so its start is no longer on the board.
			late = late || r.Loaded >= w.since && r.Requests > r.Errors && now.Sub(r.First) > lateAfter
		} else if !s.ledger.convicted(releaseOf{w.name, r.Release}) {
			before[r.Release], _ = s.vitals.AppendSamples(before[r.Release], r.ID, 0)
			served[r.Release] = served[r.Release] || r.Requests > r.Errors
		}
	}
	t := &trial{seen: map[board.PulseID]uint64{}, baseline: baselineOf(slices.Concat(slices.Collect(maps.Values(before))...), w.since)}
	if len(t.baseline) == 0 {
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
	// Otherwise a bad change would pass behind another that followed before its verdict.
	if !served[releaseKey(earlier)] {
		if elder := openImage(s.store.Elder(w.name)); elder != nil && served[releaseKey(elder)] {
			earlier, t.skips = elder, true
			t.baseline = baselineOf(slices.Clone(before[releaseKey(elder)]), w.since)
		}
	}
	if len(t.baseline) == 0 {
		return nil
	}
	t.name, t.routes = nameOf(standing.Image), changedRoutes(earlier, standing.Image)
	for _, route := range t.routes {
		own := slices.DeleteFunc(slices.Clone(before[releaseKey(earlier)]), func(one board.Sample) bool {
			return !slices.Contains(route.replaces, one.Route)
		})
		if route.baseline, route.startPassed = baselineOf(own, w.since), late; len(route.baseline) == 0 {
			route.baseline = t.baseline
		}
	}
	return t
}

// baselineOf returns those of samples, which it spoils, that a change at some time is compared with.
func baselineOf(samples []board.Sample, changed board.Time) []board.Sample {
	samples = slices.DeleteFunc(samples, func(one board.Sample) bool { return changed.Sub(one.At) > baselineAge })
	sortSamples(samples)
	return slices.Clone(samples[max(len(samples)-baselineSize, 0):])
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
		route := t.routes[one.Route]
		if route == nil || route.check != nil {
			continue
		}
		if route.window = slide(route.window, one); !route.startPassed {
			// A full trial keeps its start, and its latest request.
			route.samples = append(route.samples[:min(len(route.samples), trialSize-1)], one)
		}
	}
}

// judge runs a route's gates on its first requests and, if it is rechecked, on its latest.
func (r *routeTrial) judge(rechecked bool, drag time.Duration, now board.Time) (found finding) {
	if !r.startPassed {
		if len(r.samples) == 0 {
			return finding{outcome: open}
		}
		if found = judgeRoute(gate.atFirst, r.baseline, r.samples, drag, now); found.outcome == passed {
			r.startPassed, r.samples = true, nil
		}
	}
	if rechecked {
		if late := judgeRoute(gate.lately, r.baseline, r.window, drag, now); late.outcome > found.outcome {
			found = late
		}
	}
	if found.outcome >= doubted && r.respondsBadly {
		found.reason += "; the route's `respond` status counts as an error, so for a maintenance page use status 503 with a Retry-After header"
	} else if found.outcome >= doubted && r.scripted && found.latency == 0 {
		found.reason += "; the route runs actions, whose failures `bulkhead action logs` shows"
	}
	return found
}

// judgeTrial returns why the release has failed, or "".
func (s *Shield) judgeTrial(w *watch, t *trial, m *moment) string {
	t.doubt = ""
	for index, route := range t.routes {
		if route.check == nil {
			found := route.judge(m.now <= t.until, 0, m.now)
			if found.latency > 0 {
				found = route.judge(m.now <= t.until, s.drag(w, m), m.now)
			}
			switch found.outcome {
			case passed:
				delete(t.routes, index)
			case doubted:
				t.doubt = found.reason
			case failed:
				var elder []byte
				if t.skips {
					elder = s.store.Elder(w.name)
				}
				route.failure, route.check = found, s.checks.begin(route.name, openImage(elder), openImage(s.store.Previous(w.name)))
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

func nameOf(img *image.Image) wire.TenantRelease {
	return wire.TenantRelease{Name: string(img.Name()), Release: string(img.Release())}
}

func releaseKey(img *image.Image) board.ReleaseKey { return board.KeyOf(string(img.Release())) }

// openImage returns nil for anything but a sound image.
func openImage(data []byte) *image.Image {
	img, _ := image.Open(data)
	return img
}
