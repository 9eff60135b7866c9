package guard

import (
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// In a cell, a burn is provenBurn of unexplained CPU for provenRequests or more,
	// spread over proofSpan at least. Something that is paid once, such as reading the
	// system's roots, is less.
	provenBurn     = 200 * time.Millisecond
	provenRequests = 3
	proofSpan      = 4 * Tick
	// A flood is provenFlood of CPU in handshakes, and lasts: in any burst of new
	// connections, the handshakes come before the requests.
	provenFlood = 300 * time.Millisecond
	// A leak is provenLeak of memory that nothing accounts for.
	provenLeak = 48 * mib
	// runtimeRoom is what a cell may hold beyond twice its tenant's memory limit.
	runtimeRoom = 64 * mib

	// A big tenant returns to its shard once its cells together have used less than
	// lightLoad of a core for shrinkAfter.
	lightLoad   = 0.15
	shrinkAfter = 10 * time.Second
	// A suspect that loads its cell heavily for honestAfter, and does no worse, is only big.
	honestAfter = 2 * time.Second

	// A cell that fails starts again at once freeRestarts times, and then after pauses
	// that double from firstPause to longestPause. One that lasts a term is forgiven.
	freeRestarts = 2
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
	// A tenant that is not convicted waits less: its connections are held for it meanwhile.
	longestTrialPause = time.Second
)

// watchCell judges a cell by its own process's figures, which need no examination.
func (g *Guard) watchCell(c *cell, w *gauge) {
	if w.ending {
		return
	}
	if g.since(w.began) >= g.Term {
		c.failures = 0
	}
	if kind, detail := g.misconduct(c, w); kind != "" {
		weights := map[string]float64{}
		for _, tenant := range c.Tenants {
			weights[tenant] = waiting
		}
		g.sightInCell(c, g.newSighting(kind, w.seat, w.pid, detail, weights))
	}
	g.capMemory(c, w)
	for _, name := range c.Tenants {
		switch in := g.Inmates[name]; {
		case in == nil:
		case in.standing() == wire.Quarantined:
			if w.last(Tick).blocked > 0 && len(in.blocks()) > 0 {
				g.persist(in)
			}
		case in.Growth != nil:
			if g.load(name) >= lightLoad {
				in.Growth.Busy = g.now
			}
		case in.standing() == wire.Suspected && !c.Shared && g.onlyBig(in, w):
			g.dismiss(name)
			g.expand(name, wire.Evidence{Time: g.wall(g.now), Node: g.Node, Process: g.process(w.seat), Detail: "its traffic explains its load"})
		}
	}
}

// persist keeps a tenant in quarantine because its blocks are still refusing requests.
func (g *Guard) persist(in *inmate) {
	for node, c := range in.Heard {
		if in.Conviction == nil {
			g.convict(in, c.Kind, "quarantined, since the requests that "+node+" has blocked come here too")
		}
	}
	in.Conviction.Offended = g.now
}

// misconduct returns what is wrong in a cell since the last time that something was.
func (g *Guard) misconduct(c *cell, w *gauge) (wire.IncidentKind, string) {
	step := int64(provenLeak)
	if c.Purpose == Growth {
		step = blindExcess
	}
	if w.excess()-w.reported >= step {
		w.reported = w.excess()
		return wire.MemoryGrowth, describeExcess(w)
	}
	fresh := min(g.since(max(w.judged, w.began)), gaugeSpan)
	if fresh < proofSpan {
		return "", ""
	}
	// Slow trouble takes longer to show, and old traffic must not hide new trouble.
	kind, s := g.strainIn(c, w, min(fresh, sustained))
	if kind == "" {
		kind, s = g.strainIn(c, w, fresh)
	}
	if kind == "" {
		return "", ""
	}
	w.judged = g.now
	return kind, fmt.Sprintf("used %d ms of CPU in %d ms, for %d requests and %d handshakes",
		s.cpu.Milliseconds(), s.span.Milliseconds(), s.requests, s.handshakes)
}

func (g *Guard) strainIn(c *cell, w *gauge, span time.Duration) (wire.IncidentKind, stretch) {
	switch s := w.last(span); {
	case g.floods(c, s):
		return wire.HandshakeFlood, s
	case burns(w, s):
		return wire.CPUBurn, s
	}
	return "", stretch{}
}

// floods reports whether handshakes keep a cell busy, and either bring no requests
// or are so costly that they have hurt a shared worker.
func (g *Guard) floods(c *cell, s stretch) bool {
	span, cpu := sustained, provenFlood
	switch c.Purpose {
	case Growth: // all its clients have just been told to connect again
		span = 3 * sustained
	case Custody: // it may get little CPU, and is guilty already
		cpu = 0
	}
	if s.span < span || !s.swamped() || s.handshakes < provenRequests || s.beyondTraffic() < max(cpu, s.cpu/2) {
		return false
	}
	if 4*s.requests < s.handshakes {
		return true
	}
	in := g.Inmates[c.Tenants[0]]
	accused := in != nil && (in.trial != nil && in.trial.kind == wire.HandshakeFlood || in.Conviction != nil && in.Conviction.Kind == wire.HandshakeFlood)
	return accused && s.beyondTraffic() >= time.Duration(s.handshakes)*costlyHandshake
}

func burns(w *gauge, s stretch) bool {
	// The second half alone must show it too.
	return s.requests >= provenRequests && s.unexplained() >= max(provenBurn, s.cpu/2) && w.last(s.span/2).unexplained() >= oddCPU
}

func (g *Guard) onlyBig(in *inmate, w *gauge) bool {
	t := in.trial
	return (t.kind == wire.CPUBurn || t.kind == wire.HandshakeFlood) && len(t.strikes) == 0 &&
		g.since(max(t.began, w.began)) >= honestAfter && w.last(honestAfter).heavy()
}

// load returns the cores that a tenant's cells want now.
func (g *Guard) load(tenant string) (cores float64) {
	for i, c := range g.Seats {
		if w := g.gauges[g.Workers+i]; w != nil && len(c.Tenants) == 1 && c.Tenants[0] == tenant {
			s := w.last(sustained)
			cores += min(s.demand(), 2*s.share())
		}
	}
	return cores
}

// expand gives a big tenant cells of its own.
func (g *Guard) expand(tenant string, why wire.Evidence) {
	if !g.roomToGrow() {
		return
	}
	if in := g.admit(tenant); in != nil {
		incident := g.open(wire.HeavyLoad, wire.Contained, tenant, tenant+" has outgrown its shard, and is served by cells of its own")
		g.record(incident, why)
		in.trial, in.Growth = nil, &growth{Incident: incident.ID, Busy: g.now}
	}
}

// capMemory kills a cell that is over its cap. A culprit's is measured by all that it
// holds, and any other's by what its traffic does not explain.
func (g *Guard) capMemory(c *cell, w *gauge) {
	held, limit := w.excess(), g.CellMemory
	if c.Purpose == Custody {
		held = w.latest().Resident
	}
	if own := w.latest().MemoryLimit; own > 0 {
		limit = min(limit, 2*own+runtimeRoom)
	}
	switch {
	case held > limit:
		w.ending = true
		g.next.Kill = append(g.next.Kill, w.seat)
	case c.Purpose == Custody && 2*held > limit && w.excess() >= provenLeak && g.since(w.began) >= sustained:
		// A slow leak costs no request: a fresh process takes over while this one drains.
		w.ending, c.Tenure, g.moved = true, g.newTenure(), true
	}
}

// cellEnded takes the failure of a cell's process, and sets the pause before its next.
func (g *Guard) cellEnded(c *cell, e *Ending) {
	blocks := func() (count int) {
		for _, name := range c.Tenants {
			if in := g.Inmates[name]; in != nil && in.Conviction != nil {
				count += in.Conviction.Blocked
			}
		}
		return count
	}
	before := blocks()
	g.sightInCell(c, g.sightingOf(e, c))
	c.failures, g.moved = c.failures+1, true
	// With a new block the cause has gone, and the tenant's other visitors are waiting.
	if c.failures > freeRestarts && (blocks() == before || c.failures > freeRestarts+maxBlocks) {
		longest := longestTrialPause
		if c.Purpose == Custody {
			longest = longestPause
		}
		c.NotBefore = g.after(doubled(firstPause, c.failures-freeRestarts-1, longest))
	}
}
