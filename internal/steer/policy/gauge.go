package policy

import (
	"math"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Spans of time, in seconds.
const (
	readingAge = 0.5
	staleAfter = 3
	smoothOver = 1.5
	// forgetAfter is how long a site that gives no readings is taken to be as it was.
	forgetAfter = 60
	unfitFor    = 30
)

const (
	// A node whose processor is at saturated may have been offered anything, and counts as at least beyond.
	saturated, beyond = 0.95, 1.3
	// unreadLoad is assumed of a site that has never given a reading.
	unreadLoad = 0.4
	// A site is unfit for a small share above this load, or if it fails this part of its requests.
	unfitLoad, unfitFailing = 0.9, 0.2
)

// A meter has a node's latest reading.
type meter struct {
	reading      wire.Reading
	readAt, upAt time.Time
	// load may pass 1 where the reading's cannot. Cost is the load of one request a second.
	load, cost float64
	// full counts the readings in a row that found the processor saturated.
	full int
}

func (m *meter) take(t tick, r *wire.Reading, node *member) {
	if r == nil || r.Number != 0 && r.Number == m.reading.Number {
		return
	}
	m.reading, m.readAt = *r, t.now
	m.reading.Rate, m.reading.Failed, m.reading.Load = sane(r.Rate), sane(r.Failed), sane(r.Load)
	rate := m.reading.Rate
	m.load = m.reading.Load
	if m.full++; m.load < saturated || m.load > 1 || node.declared && rate/node.capacity > m.load-0.01 {
		m.full = 0
	}
	switch {
	case m.capped():
		m.load = min(max(beyond, rate*m.cost), 4)
	case m.full > 0 || m.load < 0.1 || rate == 0:
	case m.cost == 0:
		m.cost = m.load / rate
	default:
		m.cost += (m.load/rate - m.cost) / 4
	}
}

func (m *meter) capped() bool { return m.full >= 3 }

// A gauge is how busy a site is. Work is load times capacity, so it is in requests a second
// where capacity is declared, and comparable where it is not.
type gauge struct {
	meters []meter
	readAt time.Time
	// work, rate and failed are smoothed. Smoothing is what this step's readings counted for.
	work, rate, failed float64
	smoothing          float64
	// relapses counts, and slowly forgets, the times that work came back and had to go again.
	relapses float64
	// surge is the work that would be news, and quietAt when a reading was last below it.
	surge   float64
	quietAt time.Time
	// earlier is the work of about a TTL ago.
	earlier float64
	// pending is the work that has been sent here, less that sent away, which readings do not show yet.
	pending delay
	// shown is the load that the nodes state, and capped says that the true one may be higher.
	shown   float64
	capped  bool
	unfitAt time.Time
}

func (s *site) keepMeters(g *ground) {
	known := map[string]meter{}
	for i := range s.meters {
		known[s.nodes[i].name] = s.meters[i]
	}
	s.meters = make([]meter, len(g.nodes))
	for i := range g.nodes {
		s.meters[i] = known[g.nodes[i].name]
	}
}

// fresh reports whether a node is up and has a reading to go by.
func (s *site) fresh(t tick, node int) bool {
	return len(s.up[node]) > 0 && t.since(s.meters[node].readAt) < staleAfter
}

// sample is the sum of a site's readings. Of its work, stray is on nodes that are drained
// or were lately lost, and will come to the others.
type sample struct {
	work, stray, stated, capacity float64
	rate, failed                  float64
	capped                        bool
}

func (s *site) sample(t tick, sights map[string]Sight) (sum sample) {
	for i := range s.nodes {
		node, m := &s.nodes[i], &s.meters[i]
		if len(s.up[i]) > 0 {
			m.upAt = t.now
			m.take(t, sights[node.name].Reading, node)
		}
		work := m.load * node.capacity
		switch {
		case len(s.up[i]) == 0 && m.upAt.Sub(m.readAt).Seconds() < forgetAfter:
			sum.stray += work * max(1-t.since(m.upAt)/t.ttl, 0)
		case !s.fresh(t, i):
		case node.drained:
			sum.stray += work
		default:
			sum.work, sum.stated, sum.capacity = sum.work+work, sum.stated+m.reading.Load*node.capacity, sum.capacity+node.capacity
			sum.rate, sum.failed, sum.capped = sum.rate+m.reading.Rate, sum.failed+m.reading.Failed, sum.capped || m.capped()
		}
	}
	return sum
}

func (s *site) read(t tick, sights map[string]Sight) {
	sum := s.sample(t, sights)
	s.relapses *= 1 - t.weight(120*t.ttl)
	t = s.slowed(t)
	s.smoothing = t.weight(smoothOver)
	if sum.capacity == 0 && s.live() {
		s.reckon(t)
		return
	}
	work := sum.stray
	if sum.capacity > 0 {
		// Nodes without a reading are taken to be like those with one.
		work += sum.work * s.capacity / sum.capacity
		if s.surges(t, work) || t.since(s.readAt) > staleAfter {
			s.smoothing = 1
		}
		s.readAt, s.capped = t.now, sum.capped
		s.shown += (sum.stated/sum.capacity - s.shown) * s.smoothing
	}
	s.work += (work - s.work) * s.smoothing
	if s.earlier += (s.work - s.earlier) * t.weight(t.ttl); s.smoothing == 1 {
		s.earlier = s.work
	}
	s.rate += (sum.rate - s.rate) * s.smoothing
	s.failed += (sum.failed - s.failed) * s.smoothing
	s.pending.follow(t, 0, s.smoothing)
	if s.shown > unfitLoad || s.failed > unfitFailing*s.rate && sum.failed > 0 {
		s.unfitAt = t.now
	}
}

// surges reports whether readings have been far above the smoothed work for longer than
// the burst that follows a stall.
func (s *site) surges(t tick, work float64) bool {
	if work > s.surge && t.since(s.quietAt) < 2.5*readingAge {
		return false
	}
	surges := work > s.surge
	s.quietAt, s.surge = t.now, max(s.work*(1.25+6*s.noise()), s.capacity/2)
	if surges {
		s.surge = max(s.surge, 1.25*work)
	}
	return surges
}

// reckon stands in for readings: what was sent is taken to arrive.
func (s *site) reckon(t tick) {
	before := s.pending.shown()
	s.pending.follow(t, 0, s.smoothing)
	s.work = max(s.work+before-s.pending.shown(), 0)
	if t.since(s.readAt) > forgetAfter && s.work > s.imported {
		s.work += (s.imported - s.work) * t.weight(forgetAfter/2)
	}
	s.earlier = s.work
}

// slowed returns the tick with the time that the site's clients take to move as its TTL.
// Relapses show that they take longer than their answers do.
func (s *site) slowed(t tick) tick {
	t.ttl *= 1 + 2*min(s.relapses, 2)
	return t
}

// noise is the deviation that chance alone gives the work, as a part of it.
func (s *site) noise() float64 { return 1 / math.Sqrt(2*smoothOver*s.rate+1) }

// expected is the work once all that is on its way has come or gone.
func (s *site) expected() float64 {
	work := max(s.work+s.pending.shown(), 0)
	if s.readAt.IsZero() {
		work += unreadLoad * s.capacity
	}
	return work
}

// heading is the work after that many TTLs at its present trend. It allows for clients that
// keep their connections, and so move later than their answers.
func (s *site) heading(ttls float64) float64 { return s.work + ttls*(s.work-s.earlier) }

// room is the work that would bring the site to that load.
func (s *site) room(load float64) float64 { return max(load*s.capacity-s.expected(), 0) }
