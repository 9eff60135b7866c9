package guard

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	mib = 1 << 20
	// gaugeSpan is how far back a gauge reaches.
	gaugeSpan = 6 * time.Second
	// largestBase bounds the memory that a process is taken to have begun with.
	largestBase = 32 * mib
)

// What traffic may cost before its CPU needs another explanation. Each is ten times
// the usual or more, but for a handshake, which is that of the slowest key.
const (
	requestAllowance   = 300 * time.Microsecond
	transferAllowance  = 50 * time.Microsecond
	byteAllowance      = 20 * time.Nanosecond
	handshakeAllowance = 15 * time.Millisecond
)

// gauge follows one process through its samples.
type gauge struct {
	seat, pid int
	began     board.Time
	base      int64
	readings  []reading // oldest first
	scrutiny
	// reported is the excess memory at its last sighting, and judged when its CPU had one.
	reported int64
	judged   board.Time
	// ending says that it is being renewed or killed.
	ending bool
}

type reading struct {
	Sample
	at board.Time
}

func newGauge(s *Sample, now board.Time) *gauge {
	return &gauge{seat: s.Seat, pid: s.PID, began: now, base: min(s.Resident, largestBase)}
}

func (g *gauge) add(s *Sample, now board.Time) {
	old := 0
	for old+1 < len(g.readings) && now.Sub(g.readings[old+1].at) >= gaugeSpan {
		old++
	}
	g.readings = append(slices.Delete(g.readings, 0, old), reading{*s, now})
}

func (g *gauge) latest() *reading { return &g.readings[len(g.readings)-1] }

// excess is the memory that nothing accounts for.
func (g *gauge) excess() int64 { return g.latest().Resident - g.base - g.latest().Accounted }

// stretch is what a process did between two readings.
type stretch struct {
	span, cpu, waited                               time.Duration
	requests, handshakes, transfers, bytes, blocked int64
	grew                                            int64
}

// last returns the shortest stretch up to now that lasts d, or else all that there is.
func (g *gauge) last(d time.Duration) stretch {
	i, to := len(g.readings)-1, g.latest()
	for i > 0 && to.at.Sub(g.readings[i].at) < d {
		i--
	}
	return between(&g.readings[i], to)
}

func between(from, to *reading) stretch {
	return stretch{
		span: to.at.Sub(from.at), cpu: to.CPU - from.CPU, waited: max(to.Waited-from.Waited, 0),
		requests: int64(to.Requests - from.Requests), handshakes: int64(to.Handshakes - from.Handshakes),
		transfers: int64(to.Transfers - from.Transfers), bytes: int64(to.Bytes - from.Bytes),
		blocked: int64(to.Blocked - from.Blocked), grew: to.Resident - from.Resident,
	}
}

// share is the part of one core that the process had.
func (s stretch) share() float64 { return float64(s.cpu) / float64(max(s.span, Tick)) }

// demand is the part of the time in which it ran or wanted to.
func (s stretch) demand() float64 { return float64(s.cpu+s.waited) / float64(max(s.span, Tick)) }

// heavy reports whether it could use more processors than it had.
func (s stretch) heavy() bool {
	return s.share() >= 0.25 && s.demand() >= 0.5 || s.share() >= 0.15 && s.demand() >= 0.65
}

// swamped reports whether it had no rest, however little of the machine it got.
func (s stretch) swamped() bool { return s.share() >= 0.4 || s.demand() >= 0.7 }

// scaled lowers a threshold of CPU, by half, for a process that a busy machine
// gave less than it wanted.
func (s stretch) scaled(cpu time.Duration) time.Duration {
	if s.swamped() && s.waited > s.cpu {
		return cpu / 2
	}
	return cpu
}

// beyondTraffic is the CPU that its requests and their bytes do not explain.
func (s stretch) beyondTraffic() time.Duration {
	return s.cpu - time.Duration(s.requests)*requestAllowance - time.Duration(s.transfers)*transferAllowance - time.Duration(s.bytes)*byteAllowance
}

// unexplained is the CPU that its handshakes do not explain either.
func (s stretch) unexplained() time.Duration {
	return s.beyondTraffic() - time.Duration(s.handshakes)*handshakeAllowance
}
