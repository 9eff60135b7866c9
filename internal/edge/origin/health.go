package origin

import (
	"math/bits"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// failingFor is how long after its latest attempt has failed an origin counts as failing.
	failingFor = time.Minute
	// vouchFor is how often a worker says again that an origin answers. The agent may
	// have restarted, or have heard of another worker's failure.
	vouchFor = 10 * time.Second
)

// Probing is a probe that the agent is running, and its latest failure.
type Probing struct {
	Slot   board.Probe
	Error  string
	Failed time.Time
}

// Evidence is what a node knows of origins.
type Evidence struct {
	// Probing returns the zero value for a key that has no probe running.
	Probing func(key uint64) Probing
	News    *tally.OriginLog
}

// Health returns the node's view of each of the group's origins.
func (g *Group) Health(owner tally.Owner, evidence Evidence, now time.Time) (list []wire.OriginHealth) {
	for _, m := range g.members {
		origin := tally.Origin{Owner: owner, Group: string(g.title), URL: string(m.url)}
		news := evidence.News.Of(origin, now)
		view := wire.OriginView{
			State: wire.OriginUnknown, Failures: news.Failures, Ejections: news.Ejections, LastError: news.Error, LastErrorTime: news.Failed.UTC(),
		}
		if !news.Answered.IsZero() && !news.Answered.Before(news.Failed) {
			view.State = wire.OriginHealthy
		}
		if g.probe != nil {
			g.addProbes(&view, m, evidence, now)
		}
		if view.State != wire.OriginDown && news.Answered.Before(news.Failed) && now.Sub(news.Failed) < failingFor {
			view.State = wire.OriginFailing
		}
		if news.EjectedUntil.After(now) {
			if view.EjectedUntil = news.EjectedUntil.UTC(); view.State != wire.OriginDown {
				view.State = wire.OriginEjected
			}
		}
		list = append(list, wire.OriginHealth{Group: origin.Group, URL: origin.URL, Priority: m.priority, Weight: m.weight, Nodes: []wire.OriginView{view}})
	}
	return list
}

func (g *Group) addProbes(view *wire.OriginView, m *member, evidence Evidence, now time.Time) {
	probing := evidence.Probing(m.ownKey)
	if !probing.Slot.Valid() {
		probing = evidence.Probing(m.probeKey)
	}
	if !probing.Slot.Valid() || probing.Slot.Probed() == 0 {
		return
	}
	health := probing.Slot.Health(board.At(now))
	view.Probe = &wire.OriginProbe{
		Time: now.Add(probing.Slot.Probed().Sub(board.At(now))).UTC(), LatencyMS: float64(health.Latency.Microseconds()) / 1000,
		Failed: bits.OnesCount64(uint64(health.Failures) & (1<<g.probe.samples - 1)), Samples: g.probe.samples,
	}
	switch {
	case !g.probe.healthy(health):
		view.State = wire.OriginDown
	case health.Failures&1 != 0:
		view.State = wire.OriginFailing
	default:
		view.State = wire.OriginHealthy
	}
	if probing.Failed.After(view.LastErrorTime) {
		view.LastError, view.LastErrorTime = "probe: "+probing.Error, probing.Failed.UTC()
	}
}
