package guard

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A shared worker is examined when oddCPU within glance is beyond its traffic, when
	// it has been heavily loaded for sustained, or when oddMemory is unaccounted for
	// and it has grown by leakStep within stillGrowing.
	glance       = 2 * Tick
	oddCPU       = 25 * time.Millisecond
	sustained    = time.Second
	oddMemory    = 24 * mib
	leakStep     = 8 * mib
	stillGrowing = 2 * time.Second
	// Examinations that find nothing come at doubling intervals, up to slowestExams.
	slowestExams = 8 * time.Second
	// examLost is when one that has had no answer is asked for again.
	examLost = 3 * time.Second

	// A tenant burns CPU where it uses burnCPU in one examination, at burnEach a request.
	burnCPU  = 30 * time.Millisecond
	burnEach = 5 * time.Millisecond
	// costlyHandshake is more than any but the largest keys need.
	costlyHandshake = 4 * time.Millisecond

	// A worker with leakExcess is leaking, with blindExcess every tenant that it serves
	// is a lead, and with fatalExcess it is renewed whoever is behind it.
	leakExcess  = 32 * mib
	blindExcess = 128 * mib
	fatalExcess = 1024 * mib
)

// scrutiny is the state of a shared worker's examinations.
type scrutiny struct {
	// asked is set while one is under way.
	asked, answered board.Time
	// fruitless counts those in a row that found nothing, at a strain of up to benign.
	fruitless int
	benign    float64
	// crowded is when one last found a heavy tenant among others.
	crowded board.Time
}

// watchWorker looks for strain on a shared worker, and for whose it is.
func (g *Guard) watchWorker(w *gauge, usage *board.Usage) {
	recent, lasting := w.last(glance), w.last(sustained)
	// Load matters only where a tenant has neighbours, or cores to grow into.
	heavy := lasting.span >= sustained && lasting.heavy() && recent.heavy() && (w.latest().Tenants > 1 || g.Cores > g.ShardSize)
	odd := recent.beyondTraffic() >= recent.scaled(oddCPU)
	growing := w.excess() >= oddMemory && w.last(stillGrowing).grew >= leakStep
	// strain rises when trouble starts in a worker that is busy already.
	strain := recent.demand() * (1 + 4*float64(max(recent.beyondTraffic(), 0))/float64(max(recent.cpu, 1)))
	if usage != nil {
		w.asked, w.answered = 0, g.now
		if cpu, memory := g.weighCPU(w, usage, heavy), g.weighMemory(w, usage); cpu || memory {
			w.fruitless, w.benign = 0, 0
		} else {
			w.fruitless, w.benign = w.fruitless+1, max(w.benign, strain)
		}
	}
	if g.since(w.answered) > 2*slowestExams {
		w.fruitless, w.benign = 0, 0
	}
	due := w.fruitless < 3 || strain > 2*w.benign+0.2 || g.since(w.answered) >= doubled(board.ExamineFor, w.fruitless-3, slowestExams)
	if (growing || due && (odd || heavy)) && (w.asked == 0 || g.since(w.asked) > examLost) {
		w.asked = g.now
		g.next.Examine = append(g.next.Examine, w.seat)
	}
	if w.crowded != 0 && g.since(w.crowded) < 2*slowestExams && recent.swamped() && recent.share() >= 0.25 || growing && w.excess() >= 2*blindExcess {
		g.next.Troubled = append(g.next.Troubled, w.seat)
	}
	if w.excess() >= fatalExcess {
		g.renew(w)
	}
}

// weighCPU acts on whose CPU an examination found, and reports whether it found anything.
func (g *Guard) weighCPU(w *gauge, usage *board.Usage, heavy bool) (found bool) {
	during := w.last(usage.Span + Tick)
	least := during.scaled(burnCPU)
	for _, t := range usage.Tenants {
		if t.CPU < least || g.Inmates[t.Tenant] != nil && g.Inmates[t.Tenant].Growth == nil {
			continue
		}
		serving, crowded := t.CPU-t.HandshakeCPU, usage.Active > 1
		hog := 5*t.CPU >= 2*usage.CPU
		useless := 2*t.Requests < t.Handshakes
		costly := crowded && t.HandshakeCPU >= time.Duration(t.Handshakes)*costlyHandshake
		detail := fmt.Sprintf("one tenant used %d ms of CPU in %d ms, for %d requests and %d handshakes",
			t.CPU.Milliseconds(), usage.Span.Milliseconds(), t.Requests, t.Handshakes)
		switch {
		case hog && 5*t.HandshakeCPU >= 3*t.CPU && during.swamped() && (useless || costly):
			g.sight(g.newSighting(wire.HandshakeFlood, w.seat, w.pid, detail, map[string]float64{t.Tenant: ranLast}))
		case serving >= max(least, time.Duration(t.Requests)*burnEach) && 2*during.beyondTraffic() >= serving:
			g.sight(g.newSighting(wire.CPUBurn, w.seat, w.pid, detail, map[string]float64{t.Tenant: ranLast}))
		case hog && heavy && (crowded || g.Cores > g.ShardSize) && g.Inmates[t.Tenant] == nil:
			g.expand(t.Tenant, wire.Evidence{Time: g.wall(g.now), Node: g.Node, Process: g.process(w.seat), Detail: detail})
		default:
			continue
		}
		if found = true; crowded {
			w.crowded = g.now
		}
	}
	return found
}

// weighMemory does the same for its growth.
func (g *Guard) weighMemory(w *gauge, usage *board.Usage) bool {
	if w.excess() < leakExcess {
		return false
	}
	var total int64
	for _, t := range usage.Tenants {
		total += max(t.Grew, 0)
	}
	weights := map[string]float64{}
	for _, t := range usage.Tenants {
		switch {
		case total < leakStep || 8*t.Grew < total:
		case 5*t.Grew >= 3*total:
			weights[t.Tenant] = ranLast
		default:
			weights[t.Tenant] = begunLately + float64(t.Grew)/float64(total)
		}
	}
	if len(weights) == 0 && w.excess()-w.reported >= blindExcess {
		for tenant := range g.witness.Active(w.pid, g.now-board.Time(stillGrowing)) {
			weights[tenant] = waiting
		}
	}
	if len(weights) == 0 {
		return false
	}
	w.reported = w.excess()
	g.sight(g.newSighting(wire.MemoryGrowth, w.seat, w.pid, describeExcess(w), weights))
	return true
}

func describeExcess(w *gauge) string {
	return fmt.Sprintf("holds %s, of which its traffic does not explain %s",
		humanize.IBytes(uint64(w.latest().Resident)), humanize.IBytes(uint64(max(w.excess(), 0))))
}

// renewBloated gives back what a leak has left in the shared workers.
func (g *Guard) renewBloated() {
	for seat := range g.Workers {
		if w := g.gauges[seat]; w != nil && w.excess() >= leakExcess {
			g.renew(w)
		}
	}
}

func (g *Guard) renew(w *gauge) {
	if !w.ending {
		w.ending = true
		g.next.Renew = append(g.next.Renew, w.seat)
	}
}
