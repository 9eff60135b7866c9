package supervisor

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/node/liveness"
	"github.com/bulkhead/bulkhead/internal/node/meter"
)

const (
	// Rounds are a guard.Tick apart, but idleTick once nothing has stirred for
	// idleAfter, and alertTick for alertFor after memory has grown fast.
	idleTick, idleAfter = 250 * time.Millisecond, 2 * time.Second
	alertTick, alertFor = 20 * time.Millisecond, 300 * time.Millisecond
	// Memory grows fast by alertStep bytes between two samples, or by any amount within
	// a quarter of a cell's cap.
	alertStep = 8 << 20
	// stirCPU is more than an idle process uses between two rounds.
	stirCPU = 5 * time.Millisecond
)

// round is the timing of the supervisor's looks at its children.
type round struct {
	last, due           board.Time
	stirred, alertUntil board.Time
	// continued says that this process has had SIGCONT since the last round.
	continued bool
	clock     liveness.Clock
}

// ward is what the supervisor knows of one process.
type ward struct {
	meter *meter.Meter
	watch liveness.Watch
	// stopped says that the kernel has told of a stop.
	stopped bool
	// last is its latest sample, and answered the last examination that the guard has had.
	last     guard.Sample
	answered uint32
}

// wards are by process ID.
type wards map[int]*ward

func (w wards) forget(pid int) {
	if known := w[pid]; known != nil {
		known.meter.Close()
		delete(w, pid)
	}
}

func (s *supervisor) ward(pid int) *ward {
	if s.wards == nil {
		s.wards = wards{}
	}
	if s.wards[pid] == nil {
		s.wards[pid] = &ward{meter: meter.New(pid, len(s.places), s.sharedBytes)}
	}
	return s.wards[pid]
}

// sharedBytes is the most that a process can have resident of the board, its binary and platform data.
func (s *supervisor) sharedBytes() int64 {
	return meter.FileBytes(int(s.estate.board.Fd())) + meter.FileBytes(s.binary.FD) + s.board.Platform.Mapped.Load()
}

// patrol makes a round if one is due, and returns the time until the next.
func (s *supervisor) patrol() time.Duration {
	r, now := &s.round, board.Now()
	if s.warden == nil {
		return time.Hour
	}
	if now < r.due {
		return r.due.Sub(now)
	}
	s.judge(now)
	if !s.stopping {
		s.readPardon(now)
		s.observe(now)
		s.decide()
	}
	next := guard.Tick
	if now < r.alertUntil {
		next = alertTick
	} else if now.Sub(r.stirred) > idleAfter {
		next = idleTick
	}
	r.last, r.due = now, now+board.Time(next)
	return r.due.Sub(board.Now())
}

func (s *supervisor) observe(now board.Time) {
	r := &s.round
	samples := make([]guard.Sample, 0, len(s.board.Seats))
	for _, p := range s.places {
		if seated(p.Role) && p.running() {
			samples = append(samples, s.sample(p, now))
		} else if p.Role == node.Cell && s.wants(p) {
			s.discardOffers(p)
		}
	}
	s.warden.Observe(now, samples)
	// The guard does not see a process that has lost its seat, and it too can leak.
	for _, l := range s.leaving {
		if !seated(l.Role) {
			continue
		}
		w := s.ward(l.PID)
		resident := w.meter.Read(false).Resident
		if w.last.PID == 0 {
			w.last = guard.Sample{PID: l.PID, Resident: resident}
		}
		grew, limit := resident-w.last.Resident, s.config.CellMemory
		if r.stirred = now; l.Bloated && grew > limit || l.Role == node.Cell && resident > limit && grew > limit/4 {
			kill(l.PID)
		}
	}
}

func (s *supervisor) sample(p *place, now board.Time) guard.Sample {
	seat, w := s.board.Seats[p.Index], s.ward(p.pid)
	load, last := &seat.Load, w.last
	next := guard.Sample{
		Seat: p.Index, PID: p.pid, Tenure: p.held.Tenure,
		Requests: load.Requests.Load(), Handshakes: load.Handshakes.Load(), Transfers: load.Transfers.Load(),
		Bytes: load.Bytes.Load(), Blocked: load.Blocked.Load(), Accounted: load.Accounted.Load(), MemoryLimit: load.MemoryLimit.Load(),
		Tenants: seat.Tenants.Load(),
	}
	worked := next.Requests != last.Requests || next.Handshakes != last.Handshakes || next.Transfers != last.Transfers
	reading := w.meter.Read(worked)
	next.CPU, next.Waited, next.Resident = reading.CPU, reading.Waited, reading.Resident
	if reading.NewThreads && p.Role == node.Cell {
		_ = lower(p.pid, p.held.Purpose) // seat has reported any error
	}

	asked := seat.Advice.Examine.Load()
	if last.PID == 0 {
		w.answered = asked
	}
	if usage := new(board.Usage); asked != w.answered && seat.Usage.Read(usage) && usage.PID == p.pid && int32(usage.Number-w.answered) > 0 {
		next.Usage, w.answered = usage, usage.Number
	}

	if worked || next.CPU-last.CPU > stirCPU || p.Role == node.Cell {
		s.round.stirred = now
	}
	limit := s.config.CellMemory
	if next.MemoryLimit > 0 {
		limit = min(limit, next.MemoryLimit)
	}
	if grew := next.Resident - last.Resident; last.PID != 0 && (grew > alertStep || grew > 0 && p.Role == node.Cell && next.Resident > limit/4*3) {
		s.round.alertUntil = now + board.Time(alertFor)
	}
	w.last = next
	return next
}
