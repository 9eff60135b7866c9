package supervisor

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// policy is what the supervisor needs of a guard.
type policy interface {
	Observe(board.Time, []guard.Sample)
	Ended(board.Time, guard.Ending)
	Hear(board.Time, map[string]guard.Testimony)
	Obey(board.Time, wire.Mandates, map[string]string)
	Pardon(now, since board.Time)
	Decide(board.Time) guard.Decision
}

// warden is a guard, and what has passed between it and the node.
type warden struct {
	policy
	// These are the versions of the bulletins that it has been given.
	hearsay, mandates, sealed uint32
	// pardon is the last that it has been given.
	pardon int64
	// logged has what was last said of each incident.
	logged map[string]string
}

func (s *supervisor) appointWarden() {
	now, c := board.Now(), &s.config
	settings := guard.Settings{
		Node: c.Name, Workers: c.Workers, ShardSize: c.ShardSize, Cells: c.Cells, Cores: s.cores,
		CellMemory: c.CellMemory, Term: c.QuarantineFor, Epoch: time.Now().Add(-time.Duration(now)).Round(0),
	}
	memory := s.keeper.open(c.Data, s.logger)
	s.warden = &warden{policy: guard.New(settings, witness{&s.board.Vitals, store.Open(c.Data)}, memory, now), logged: map[string]string{}}
	s.warden.pardon = s.board.Platform.Pardon.Load()
	s.readNews()
	s.decide()
}

// witness is a guard.Witness.
type witness struct {
	vitals *board.Vitals
	*store.Store
}

func (w witness) Active(pid int, since board.Time) map[string]board.Time {
	active := map[string]board.Time{}
	for _, id := range w.vitals.Pulses() {
		if r, ok := w.vitals.Read(id); ok && r.PID == pid && r.Requests > 0 && r.Last >= since {
			name := r.Tenant.String()
			active[name] = max(active[name], r.Last)
		}
	}
	return active
}

// listenForNews wakes the supervisor whenever a bulletin for the guard changes.
func (s *supervisor) listenForNews() {
	for _, bulletin := range []*board.Bulletin{&s.board.Hearsay, &s.board.Mandates, &s.board.Sealed} {
		go func() {
			for {
				seen := bulletin.Version()
				select {
				case s.news <- struct{}{}:
				default:
				}
				bulletin.Await(seen, time.Hour)
			}
		}()
	}
}

// readNews gives the guard the bulletins that have changed. One that has never been
// written is nil.
func (s *supervisor) readNews() {
	w, b := s.warden, s.board
	if w == nil {
		return
	}
	if b.Hearsay.Version() != w.hearsay {
		w.Hear(board.Now(), readMap[guard.Testimony](&b.Hearsay, &w.hearsay))
	}
	if b.Mandates.Version() != w.mandates || b.Sealed.Version() != w.sealed {
		w.Obey(board.Now(), readMap[wire.Mandate](&b.Mandates, &w.mandates), readMap[string](&b.Sealed, &w.sealed))
	}
}

// readPardon tells the guard when platform data has been found to be behind crashes.
func (s *supervisor) readPardon(now board.Time) {
	if since := s.board.Platform.Pardon.Load(); since != s.warden.pardon {
		s.warden.pardon = since
		s.warden.Pardon(now, board.Time(since))
	}
}

func readMap[T any](bulletin *board.Bulletin, version *uint32) (value map[string]T) {
	if *version, _ = bulletin.Read(&value); *version != 0 && value == nil {
		return map[string]T{}
	}
	return value
}

// endingOf describes the end of a place's process, while the board still shows it.
func (s *supervisor) endingOf(p *place, kind wire.IncidentKind, how string) guard.Ending {
	ending := guard.Ending{Seat: -1, Process: p.String(), PID: p.pid, Kind: kind, How: how, At: board.Now()}
	if seated(p.Role) {
		if ending.Seat, ending.Tenure = p.Index, p.held.Tenure; p.ran() {
			ending.Work = s.board.Seats[p.Index].Crumbs.Recent()
		}
	}
	return ending
}

// report has the guard rule on an ending. No successor may start before it returns.
func (s *supervisor) report(ending guard.Ending) {
	if s.warden != nil {
		s.warden.Ended(board.Now(), ending)
		s.decide()
	}
}

// decide carries out the guard's decision. It starts no process: startDue does.
func (s *supervisor) decide() {
	if s.warden == nil || s.stopping {
		return
	}
	d := s.warden.Decide(board.Now())
	for _, exit := range d.Explained {
		s.board.Vitals.Exits.Settle(exit)
	}
	s.prepareCells(d.Cells)
	if d.Rulings != nil && !s.board.Rulings.Write(d.Rulings) {
		s.logger.Error("the guard's rulings do not fit on the board, so the earlier ones stand", "tenants", len(d.Rulings))
	}
	if d.Cells != nil {
		s.retireCells(d.Cells)
	}
	s.publish(&d)
	for _, seat := range d.Examine {
		s.board.Seats[seat].Advice.Examine.Add(1)
	}
	for _, seat := range d.Troubled {
		s.board.Seats[seat].Advice.TroubledUntil.Store(int64(board.Now() + board.Time(guard.TroubledFor)))
	}
	for _, seat := range d.Renew {
		if p := s.seatPlace(seat); p.running() && !slices.Contains(d.Kill, seat) {
			s.logger.Warn("a process is being renewed, to give back its memory", "role", p.Role, "index", p.Index, "pid", p.pid)
			s.replace(p, p.binary)
			s.leaving[len(s.leaving)-1].Bloated = true
		}
	}
	for _, seat := range d.Kill {
		if p := s.seatPlace(seat); p.pid != 0 && p.ran() {
			s.execute(p, wire.MemoryGrowth, "took too much memory")
		}
	}
}

func (s *supervisor) seatPlace(seat int) *place {
	if seat < len(s.board.Workers) {
		return s.place(node.Service{Role: node.Worker, Index: seat})
	}
	return s.place(node.Service{Role: node.Cell, Index: seat})
}

// publish passes on what a decision has to tell.
func (s *supervisor) publish(d *guard.Decision) {
	if d.Testimony != nil {
		s.board.Testimony.Write(d.Testimony)
	}
	for latest := d.Incidents; latest != nil && !s.board.Incidents.Write(latest) && len(latest) > 0; {
		latest = latest[:len(latest)*3/4]
	}
	// A node that has never had trouble writes nothing.
	if d.Memory != nil && (s.keeper.latest != nil || len(d.Incidents)+len(d.Rulings) > 0) {
		s.keeper.keep(d.Memory)
	}
	logged := s.warden.logged
	for _, incident := range d.News {
		gist := strings.Join(append(incident.Blocks[:len(incident.Blocks):len(incident.Blocks)], string(incident.State), incident.Tenant), "\n")
		if logged[incident.ID] != gist {
			logged[incident.ID] = gist
			logIncident(s.logger, &incident)
		}
	}
	for id := range logged {
		if d.Incidents != nil && !slices.ContainsFunc(d.Incidents, func(i wire.Incident) bool { return i.ID == id }) {
			delete(logged, id)
		}
	}
}

func logIncident(logger *slog.Logger, incident *wire.Incident) {
	level, attrs := slog.LevelWarn, []any{"incident", incident.ID, "kind", incident.Kind, "state", incident.State}
	if incident.State == wire.Resolved || incident.Kind == wire.HeavyLoad {
		level = slog.LevelInfo
	}
	message := incident.Summary
	if incident.State == wire.Resolved {
		message = "no longer: " + message
	}
	if incident.Tenant != "" {
		attrs = append(attrs, "tenant", incident.Tenant)
	}
	if len(incident.Blocks) > 0 {
		attrs = append(attrs, "blocks", incident.Blocks)
	}
	logger.Log(context.Background(), level, message, attrs...)
}
