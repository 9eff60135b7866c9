package guard

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

const step = 10 * time.Millisecond

// effect is what a stream's requests do to the process that serves them.
type effect int

const (
	harmless effect = iota
	// slow requests wait for an origin for seconds.
	slow
	crashes
	crashesAfterIO
	crashesInChild
	spins
	leaks
	// leaksUnseen is growth that no examination can place.
	leaksUnseen
	floods
	// loads is a step's worth of cheap requests, as many as a core can serve.
	loads
)

// stream is one tenant's requests of one kind, spread over the site's nodes.
type stream struct {
	tenant  string
	effect  effect
	rate    float64
	request func() request
	served  int
	blocked int
}

// world is a site whose workers are models, and whose guards are real.
type world struct {
	t       *testing.T
	random  *rand.Rand
	now     board.Time
	nodes   []*model
	streams []*stream
	// convicted has when each tenant was first quarantined anywhere.
	convicted map[string]board.Time
}

type model struct {
	*world
	guard     *Guard
	seed      []byte
	processes map[int]*process // by seat
	all       map[int]*process // by process ID
	rulings   wire.Rulings
	cells     []Cell
	incidents []wire.Incident
	testimony Testimony
	memory    *Memory
	// sharedCrashes counts the ends of shared workers.
	sharedCrashes, cellCrashes, renewed int
}

type process struct {
	Sample
	work   []board.Work
	active map[string]board.Time
	// usage is set while it is examined, which began at examined.
	usage    map[string]*board.TenantUsage
	examined board.Time
}

func newWorld(t *testing.T, seed uint64, nodes, bystanders int, change ...func(*Settings)) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 4)), now: board.Time(time.Hour), convicted: map[string]board.Time{}}
	for i := range nodes {
		settings := Settings{Node: fmt.Sprint("n", i), Workers: 8, ShardSize: 2, Cells: 16, Cores: 2, CellMemory: 512 * mib, Term: 30 * time.Second, Epoch: time.Unix(1e9, 0)}
		for _, f := range change {
			f(&settings)
		}
		m := &model{world: w, seed: fmt.Append(nil, seed, "/", i), processes: map[int]*process{}, all: map[int]*process{}}
		m.guard = New(settings, m, nil, w.now)
		w.nodes = append(w.nodes, m)
		m.decide()
	}
	for i := range bystanders {
		s := w.send(fmt.Sprint("t", i), harmless, 10)
		if i%10 == 0 {
			s.effect = slow
		}
	}
	return w
}

func (w *world) send(tenant string, e effect, rate float64) *stream {
	r := request{netip.MustParseAddr("192.0.2.1"), "GET", "/"}
	if e > slow {
		r.path = "/bad"
	}
	s := &stream{tenant: tenant, effect: e, rate: rate, request: func() request { return r }}
	w.streams = append(w.streams, s)
	return s
}

// run lets time pass until done, for up to limit, and returns how much has.
func (w *world) run(limit time.Duration, done func() bool) time.Duration {
	began := w.now
	for w.now.Sub(began) < limit && (done == nil || !done()) {
		w.now += board.Time(step)
		for _, s := range w.streams {
			if w.random.Float64() < s.rate*step.Seconds() {
				w.nodes[w.random.IntN(len(w.nodes))].serve(s)
			}
		}
		if time.Duration(w.now)%Tick == 0 {
			for _, m := range w.nodes {
				m.tick()
			}
		}
	}
	return w.now.Sub(began)
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.convicted)) }

func (w *world) everywhere(state wire.Standing, tenants ...string) func() bool {
	return func() bool {
		for _, m := range w.nodes {
			for _, tenant := range tenants {
				if m.rulings[tenant].State != state {
					return false
				}
			}
		}
		return true
	}
}

// Active implements Witness.
func (m *model) Active(pid int, since board.Time) map[string]board.Time {
	active := maps.Clone(m.all[pid].active)
	maps.DeleteFunc(active, func(_ string, at board.Time) bool { return at < since })
	return active
}

// CountTenants implements Witness.
func (m *model) CountTenants(limit int) int {
	names := map[string]bool{}
	for _, s := range m.streams {
		names[s.tenant] = true
	}
	return min(len(names), limit)
}

// at returns a seat's process, or nil while it backs off.
func (m *model) at(seat int) *process {
	var plan Cell
	if seat >= m.guard.Workers {
		if plan = m.cells[seat-m.guard.Workers]; plan.Purpose == Unused || plan.NotBefore > m.now {
			delete(m.processes, seat)
			return nil
		}
	}
	if p := m.processes[seat]; p == nil || p.Tenure != plan.Tenure {
		p = &process{Sample: Sample{Seat: seat, PID: len(m.all) + 1, Tenure: plan.Tenure, Resident: 12 * mib}, active: map[string]board.Time{}}
		m.processes[seat], m.all[p.PID] = p, p
	}
	return m.processes[seat]
}

func (m *model) serve(s *stream) {
	seats, r := m.rulings[s.tenant].Cells, s.request()
	if len(seats) == 0 {
		seats = shard.Pick(m.seed, s.tenant, m.guard.Workers, m.guard.ShardSize)
	}
	p := m.at(seats[m.random.IntN(len(seats))])
	if p == nil {
		return
	}
	if slices.ContainsFunc(m.rulings[s.tenant].Blocks, func(b wire.Block) bool { return b.Fits(r.client, r.method, r.path) }) {
		s.blocked++
		p.Blocked++
		return
	}
	s.served++
	start := m.now - board.Time(m.random.Int64N(int64(step)))
	work := board.Work{Tenant: s.tenant, Phase: board.Routing, Start: start, End: start, Client: r.client, Method: r.method, Path: r.path}
	cost := board.TenantUsage{CPU: 30 * time.Microsecond, Requests: 1}
	switch s.effect {
	case slow:
		work.Phase, work.End = board.Forwarding, start+board.Time(2*time.Second)
	case crashes:
		work.End = 0
	case crashesAfterIO:
		work.Phase, work.End = board.Forwarding, 0
	case spins:
		cost.CPU = 50 * time.Millisecond
	case leaks:
		cost.Grew = 16 * mib
	case leaksUnseen:
		p.Resident += 16 * mib
	case floods:
		cost = board.TenantUsage{CPU: step, HandshakeCPU: step, Handshakes: 1}
	case loads:
		cost = board.TenantUsage{CPU: step, Requests: 500}
	}
	p.charge(s.tenant, cost)
	p.work, p.active[s.tenant] = append(p.work[max(len(p.work)-63, 0):], work), start
	if s.effect >= crashes && s.effect <= crashesInChild {
		m.end(p, wire.Crash)
	}
}

func (p *process) charge(tenant string, cost board.TenantUsage) {
	p.CPU, p.Resident = p.CPU+cost.CPU, p.Resident+cost.Grew
	p.Requests, p.Handshakes = p.Requests+uint64(cost.Requests), p.Handshakes+uint64(cost.Handshakes)
	if p.usage == nil {
		return
	}
	if p.usage[tenant] == nil {
		p.usage[tenant] = &board.TenantUsage{Tenant: tenant}
	}
	u := p.usage[tenant]
	u.CPU, u.HandshakeCPU, u.Grew = u.CPU+cost.CPU, u.HandshakeCPU+cost.HandshakeCPU, u.Grew+cost.Grew
	u.Requests, u.Handshakes = u.Requests+cost.Requests, u.Handshakes+cost.Handshakes
}

func (m *model) end(p *process, kind wire.IncidentKind) {
	if delete(m.processes, p.Seat); p.Seat < m.guard.Workers {
		m.sharedCrashes++
	} else {
		m.cellCrashes++
	}
	for i := range p.work {
		if p.work[i].End > m.now {
			p.work[i].End = 0
		}
	}
	m.guard.Ended(m.now, Ending{Seat: p.Seat, PID: p.PID, Tenure: p.Tenure, Kind: kind, How: "ended", At: m.now, Work: p.work})
	m.decide()
}

func (m *model) tick() {
	var samples []Sample
	for seat := range m.guard.Workers + len(m.cells) {
		p := m.at(seat)
		if p == nil {
			continue
		}
		sample := p.Sample
		sample.Tenants = int64(len(p.active))
		if span := m.now.Sub(p.examined); p.usage != nil && span >= board.ExamineFor {
			sample.Usage = &board.Usage{Span: span, Active: len(p.usage)}
			for _, tenant := range slices.Sorted(maps.Keys(p.usage)) {
				sample.Usage.CPU += p.usage[tenant].CPU
				sample.Usage.Tenants = append(sample.Usage.Tenants, *p.usage[tenant])
			}
			p.usage = nil
		}
		samples = append(samples, sample)
	}
	m.guard.Observe(m.now, samples)
	m.decide()
}

// decide does a supervisor's and a link's part.
func (m *model) decide() {
	d := m.guard.Decide(m.now)
	if d.Rulings != nil {
		m.rulings = d.Rulings
	}
	if d.Cells != nil {
		m.checkPriorities(d.Cells)
		m.cells = d.Cells
	}
	if d.Incidents != nil {
		m.incidents = d.Incidents
	}
	if d.Memory != nil {
		m.memory = d.Memory
	}
	for tenant, ruling := range d.Rulings {
		if _, known := m.convicted[tenant]; !known && ruling.State == wire.Quarantined {
			m.convicted[tenant] = m.now
		}
		for _, seat := range ruling.Cells {
			if m.cells[seat-m.guard.Workers].Purpose == Unused {
				m.t.Fatalf("%s is sent to seat %d, which has no cell", tenant, seat)
			}
		}
	}
	for _, seat := range d.Examine {
		m.at(seat).usage, m.at(seat).examined = map[string]*board.TenantUsage{}, m.now
	}
	for _, seat := range d.Renew {
		delete(m.processes, seat)
		m.renewed++
	}
	for _, seat := range d.Kill {
		m.end(m.processes[seat], wire.MemoryGrowth)
	}
	if d.Testimony != nil {
		m.testimony = roundTrip(m.t, *d.Testimony)
		m.tellOthers()
	}
}

func (m *model) checkPriorities(next []Cell) {
	for i, old := range m.cells {
		if old.Purpose != Unused && next[i].Tenure == old.Tenure && next[i].Purpose < old.Purpose {
			m.t.Fatalf("the process of cell %d is to have its priority raised", i)
		}
	}
}

func (m *model) tellOthers() {
	for _, other := range m.nodes {
		if other == m {
			continue
		}
		site := map[string]Testimony{}
		for _, teller := range m.nodes {
			if teller != other {
				site[teller.guard.Node] = teller.testimony
			}
		}
		other.guard.Hear(m.now, site)
		other.decide()
	}
}

func roundTrip[T any](t *testing.T, value T) (copied T) {
	t.Helper()
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	if err != nil {
		t.Fatal(err)
	}
	return copied
}
