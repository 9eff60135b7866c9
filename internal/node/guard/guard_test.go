package guard

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// seeded runs a test on several worlds. Its times are the model's, not the machine's.
func seeded(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64)) {
	t.Parallel()
	for seed := range seeds {
		if test(t, seed); t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func (w *world) expectConvicted(want ...string) {
	w.t.Helper()
	if got := w.names(); !slices.Equal(got, want) {
		w.t.Errorf("convicted %q, want %q", got, want)
	}
}

func (m *model) incidentOf(tenant string) wire.Incident {
	m.t.Helper()
	i := slices.IndexFunc(m.incidents, func(in wire.Incident) bool { return in.Tenant == tenant })
	if i < 0 {
		m.t.Fatalf("no incident names %s: %+v", tenant, m.incidents)
	}
	return m.incidents[i]
}

func TestNamesTheCulpritAndNoOneElse(t *testing.T) {
	for _, c := range []struct {
		name   string
		effect effect
		rate   float64
		kind   wire.IncidentKind
		within time.Duration
	}{
		{"crash", crashes, 20, wire.Crash, time.Second},
		{"crash after I/O", crashesAfterIO, 20, wire.Crash, 2 * time.Second},
		{"crash in a child", crashesInChild, 20, wire.Crash, 2 * time.Second},
		{"rare crash", crashes, 0.05, wire.Crash, 5 * time.Minute},
		{"spin", spins, 15, wire.CPUBurn, 2 * time.Second},
		{"leak", leaks, 20, wire.MemoryGrowth, 3 * time.Second},
		{"unseen leak", leaksUnseen, 20, wire.MemoryGrowth, 8 * time.Second},
		{"flood", floods, 100, wire.HandshakeFlood, 3 * time.Second},
	} {
		seeds := uint64(12)
		if c.rate < 1 {
			seeds = 1
		}
		t.Run(c.name, func(t *testing.T) {
			seeded(t, seeds, func(t *testing.T, seed uint64) {
				w := newWorld(t, seed, 1, 100)
				m := w.nodes[0]
				w.run(time.Second, nil)
				w.send("culprit", harmless, 10)
				w.send("culprit", c.effect, c.rate)
				if w.run(c.within, w.everywhere(wire.Quarantined, "culprit")); len(w.convicted) == 0 {
					t.Fatalf("seed %d: nobody is convicted: %+v", seed, m.rulings)
				}
				before := m.sharedCrashes
				w.run(2*time.Second, nil)
				w.expectConvicted("culprit")
				if m.sharedCrashes != before {
					t.Errorf("shared workers crashed %d times more", m.sharedCrashes-before)
				}
				if in := m.incidentOf("culprit"); in.Kind != c.kind || in.State != wire.Contained || len(in.Evidence) < 3 {
					t.Errorf("its incident is %+v", in)
				}
				if len(m.rulings) != 1 || m.cells[m.rulings["culprit"].Cells[0]-8].Purpose != Custody {
					t.Errorf("the rulings are %+v, with cells %+v", m.rulings, m.cells)
				}
				if c.kind == wire.MemoryGrowth && m.renewed == 0 {
					t.Error("no worker gave back what had leaked")
				}
			})
		})
	}
}

func TestOneIncidentConvictsNoOne(t *testing.T) {
	w := newWorld(t, 1, 1, 20)
	m := w.nodes[0]
	m.serve(&stream{tenant: "t1", effect: crashes, request: w.streams[1].request})
	if m.rulings["t1"].State != wire.Suspected {
		t.Errorf("the rulings are %+v", m.rulings)
	}
	w.run(shortestTrial+time.Second, nil)
	w.expectConvicted()
	if len(m.rulings) != 0 || len(m.incidents) != 1 || m.incidents[0].State != wire.NoCulprit || m.incidents[0].Tenant != "" {
		t.Errorf("afterwards there are rulings %+v and incidents %+v", m.rulings, m.incidents)
	}
}

func TestOutsideCausesConvictNoOne(t *testing.T) {
	seeded(t, 4, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 1, 100)
		m := w.nodes[0]
		for range 10 {
			w.run(300*time.Millisecond, nil)
			m.end(m.at(w.random.IntN(8)), []wire.IncidentKind{wire.Killed, wire.Frozen}[w.random.IntN(2)])
		}
		if len(m.rulings) != 0 || len(m.incidents) != 10 {
			t.Errorf("signals left rulings %+v and %d incidents", m.rulings, len(m.incidents))
		}
		for range 5 { // as a fatal signal to the whole node does
			w.run(time.Second, nil)
			for seat := range 24 {
				if p := m.processes[seat]; p != nil {
					m.end(p, wire.Crash)
				}
			}
		}
		w.run(time.Second, nil)
		w.expectConvicted()
	})
}

func TestAFaultOfAllTenantsConvictsNoOne(t *testing.T) {
	for _, e := range []effect{crashes, crashesAfterIO, spins, leaks} {
		t.Run(fmt.Sprint(e), func(t *testing.T) {
			seeded(t, 4, func(t *testing.T, seed uint64) {
				tenants := []int{12, 40}[seed%2]
				w := newWorld(t, seed, 1, tenants)
				w.run(time.Second, nil)
				for i := range tenants {
					w.send(fmt.Sprint("t", i), e, 2)
				}
				w.run(6*time.Second, nil)
				for _, cell := range w.nodes[0].cells {
					if pause := cell.NotBefore.Sub(w.now); pause > longestTrialPause {
						t.Errorf("a suspect's cell stays down for %s", pause)
					}
				}
				w.streams = w.streams[:tenants] // and as the suspects go home, old strikes prove nothing
				w.run(2*shortestTrial, nil)
				w.expectConvicted()
			})
		})
	}
}

func TestAFaultOfAllOfAFewTenantsConvictsNoOne(t *testing.T) {
	seeded(t, 4, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 1, 0)
		for _, name := range []string{"a", "b", "c"} {
			w.send(name, crashes, 20)
		}
		w.run(5*time.Second, nil)
		w.expectConvicted()
	})
}

func TestThreeCulpritsOnFourLayers(t *testing.T) {
	seeded(t, 6, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 4, 400)
		w.run(time.Second, nil)
		w.send("a", crashes, 20)
		w.send("b", []effect{crashes, crashesInChild}[seed%2], 20)
		w.send("c", []effect{crashes, crashesAfterIO, leaks}[seed%3], 40)
		w.run(10*time.Second, w.everywhere(wire.Quarantined, "a", "b", "c"))
		w.run(time.Second, nil)
		w.expectConvicted("a", "b", "c")
	})
}

func TestManyCulpritsShareTheLastCell(t *testing.T) {
	seeded(t, 2, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 1, 30, func(s *Settings) { s.Cells = 4 })
		culprits := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
		for _, name := range culprits {
			w.send(name, crashes, 5)
		}
		w.run(3*time.Minute, w.everywhere(wire.Quarantined, culprits...))
		w.expectConvicted(culprits...)
		seats := map[int]int{}
		for _, ruling := range w.nodes[0].rulings {
			seats[ruling.Cells[0]]++
		}
		if len(seats) != 4 || seats[8]*seats[9]*seats[10]*seats[11] != 5 {
			t.Errorf("the cells hold %v", seats)
		}
	})
}

func TestReleaseFollowsGoodBehaviourAndTermsDouble(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, 2, 5, func(s *Settings) { s.Term = 5 * time.Second })
	for _, term := range []time.Duration{5 * time.Second, 10 * time.Second} {
		attack := w.send("culprit", crashes, 20)
		w.run(5*time.Second, w.everywhere(wire.Quarantined, "culprit"))
		if w.run(4*term, w.everywhere("", "culprit")) < 4*term {
			t.Fatal("it was released while the attack went on")
		}
		attack.rate = 0
		if took := w.run(time.Minute, w.everywhere("", "culprit")); took < term-time.Second || took > term+time.Second {
			t.Errorf("it was released after %s, want %s", took, term)
		}
	}
	for _, m := range w.nodes {
		for _, in := range m.incidents {
			if in.Tenant != "" && (in.State != wire.Resolved || in.Ended.IsZero()) {
				t.Errorf("left over: %+v", in)
			}
		}
	}
}

func TestSignatures(t *testing.T) {
	client := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{198, 51, 100, byte(n)}) }
	for _, c := range []struct {
		effect effect
		attack func(n int) request
		want   string
	}{
		{crashes, func(int) request { return request{client(1), "GET", "/x"} }, "GET /x from 198.51.100.1"},
		{crashesInChild, func(int) request { return request{client(1), "GET", "/x"} }, "GET /x from 198.51.100.1"},
		{crashes, func(n int) request { return request{client(n), "POST", "/x"} }, "/x"},
		{crashesAfterIO, func(n int) request { return request{client(n), "POST", "/x"} }, "/x"},
		{crashes, func(n int) request { return request{client(1), "GET", fmt.Sprint("/x/", n)} }, "/x/* from 198.51.100.1"},
		{crashes, func(n int) request { return request{client(n), "GET", fmt.Sprint("/x/", n)} }, "/x/*"},
		{crashes, func(n int) request { return request{client(1), "GET", fmt.Sprint("/", n)} }, "everything from 198.51.100.1"},
		{crashes, func(n int) request { return request{client(n), "GET", fmt.Sprint("/", n)} }, ""},
	} {
		t.Run(c.want, func(t *testing.T) {
			seeded(t, 4, func(t *testing.T, seed uint64) {
				w := newWorld(t, seed, 1, 10)
				visitors, attack := w.send("culprit", harmless, 30), w.send("culprit", c.effect, 10)
				attack.request = func() request { return c.attack(attack.served + attack.blocked) }
				w.run(10*time.Second, nil)
				m := w.nodes[0]
				if got := m.incidentOf("culprit").Blocks; c.want == "" && len(got) > 0 || c.want != "" && !slices.Equal(got, []string{c.want}) {
					t.Errorf("blocked %q", got)
				}
				if visitors.blocked > 0 {
					t.Errorf("%d other visitors were blocked", visitors.blocked)
				}
				// With no signature, it is the back-off that keeps the count down.
				if m.cellCrashes > 12 {
					t.Errorf("its cell crashed %d times", m.cellCrashes)
				}
			})
		})
	}
}

// In a cell that keeps restarting, the queued requests of visitors and attacker arrive together.
func TestAWrongGuessAtASignatureIsLifted(t *testing.T) {
	t.Parallel()
	for _, paths := range [][2]string{{"/a", "/b"}, {"/b", "/a"}} {
		w := newWorld(t, 1, 1, 0)
		m, ask := w.nodes[0], func(e effect, path string) *stream {
			return &stream{tenant: "culprit", effect: e, request: func() request { return request{netip.MustParseAddr("192.0.2.1"), "GET", path} }}
		}
		good, bad := ask(harmless, paths[0]), ask(crashesInChild, paths[1])
		for range 30 {
			m.serve(good)
			m.serve(bad)
			w.run(Tick, nil)
		}
		if got := m.rulings["culprit"].Blocks; len(got) != 1 || got[0].Path != paths[1] {
			t.Errorf("%s crashes it, and the blocks are %v", paths[1], got)
		}
	}
}

func TestABigTenantExpandsAndShrinks(t *testing.T) {
	t.Parallel()
	for cores, threads := range map[int]int{2: 1, 32: 4} {
		w := newWorld(t, 1, 1, 0, func(s *Settings) { s.ShardSize, s.Cores = 1, cores })
		m, load := w.nodes[0], w.send("big", loads, 100)
		w.run(3*time.Second, w.everywhere(wire.Expanded, "big"))
		if w.run(20*time.Second, nil); len(m.rulings["big"].Cells)*threads != cores || m.cells[0].Threads != threads || m.cells[0].Purpose != Growth {
			t.Fatalf("on %d cores it has %+v, with cells %+v", cores, m.rulings, m.cells)
		}
		load.rate = 1
		w.run(shrinkAfter+2*time.Second, nil)
		if w.expectConvicted(); len(m.rulings) != 0 || m.incidentOf("big").State != wire.Resolved {
			t.Errorf("it has not shrunk: %+v", m.rulings)
		}
	}
}

func TestABurstOfConnectionsIsNoFlood(t *testing.T) {
	seeded(t, 4, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 1, 20, func(s *Settings) { s.ShardSize = 1 })
		w.run(time.Second, nil)
		connect := w.send("big", floods, 100)
		w.run(time.Second, w.everywhere(wire.Suspected, "big"))
		w.run(600*time.Millisecond, nil)
		connect.rate = 5
		load := w.send("big", loads, 95)
		w.run(5*time.Second, w.everywhere(wire.Expanded, "big"))
		connect.rate, load.rate = 100, 0 // as its clients follow it
		w.run(2*time.Second, nil)
		connect.rate, load.rate = 5, 95
		w.run(3*time.Second, nil)
		if w.expectConvicted(); !w.everywhere(wire.Expanded, "big")() {
			t.Errorf("the rulings are %+v", w.nodes[0].rulings)
		}
	})
}

func TestATenantThatItsShardCanServeStays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, 1, 0)
	w.send("big", loads, 100)
	w.send("big", loads, 100)
	if w.run(5*time.Second, nil); len(w.nodes[0].incidents) != 0 {
		t.Errorf("alone on as many workers as there are cores, it caused %+v", w.nodes[0].incidents)
	}
}

func TestTheOperatorOverrides(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, 2, 10)
	tell := func(mandates wire.Mandates) {
		for _, m := range w.nodes {
			m.guard.Obey(w.now, mandates, nil)
			m.decide()
		}
	}
	tell(wire.Mandates{"t1": {ID: "1", Hold: true}})
	if w.run(time.Minute, w.everywhere("", "t1")) < time.Minute || !w.everywhere(wire.Quarantined, "t1")() {
		t.Error("a hold did not last")
	}
	attack := w.send("culprit", crashes, 20)
	w.run(5*time.Second, w.everywhere(wire.Quarantined, "culprit"))
	releases := wire.Mandates{"t1": {ID: "2"}, "culprit": {ID: "3"}}
	if tell(releases); !w.everywhere("", "t1", "culprit")() {
		t.Errorf("after the release there is %+v and %+v", w.nodes[0].rulings, w.nodes[1].rulings)
	}
	w.run(5*time.Second, w.everywhere(wire.Quarantined, "culprit"))
	attack.rate = 0
	if tell(releases); !w.everywhere(wire.Quarantined, "culprit")() {
		t.Error("one release was good for a second conviction")
	}
}

func TestANewGuardCarriesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, 1, 10)
	m, attack := w.nodes[0], w.send("culprit", crashes, 20)
	m.guard.Obey(w.now, wire.Mandates{"t1": {ID: "1", Hold: true}}, map[string]string{"t2": "it crashed"})
	w.run(3*time.Second, nil)
	attack.rate = 0
	rulings, cells, settings := m.rulings, m.cells, m.guard.Settings
	sameProcess := func(a, b Cell) bool { return a.Purpose == b.Purpose && a.Tenure == b.Tenure }
	// As after a reboot, the monotonic clock starts again.
	settings.Epoch, w.now = settings.Epoch.Add(time.Duration(w.now)-time.Second), board.Time(time.Second)
	m.guard, m.rulings, m.processes = New(settings, m, roundTrip(t, m.memory), w.now), nil, map[int]*process{}
	m.guard.Obey(w.now, nil, nil)
	if m.decide(); len(rulings) != 3 || fmt.Sprint(m.rulings) != fmt.Sprint(rulings) || !slices.EqualFunc(m.cells, cells, sameProcess) {
		t.Fatalf("it rules %+v, and its predecessor %+v", m.rulings, rulings)
	}
	if took := w.run(time.Minute, w.everywhere("", "culprit")); took < 25*time.Second || took > 31*time.Second {
		t.Errorf("the rest of the term took %s", took)
	}
	m.guard.Obey(w.now, wire.Mandates{}, map[string]string{})
	if m.decide(); len(m.rulings) != 0 {
		t.Errorf("with no mandate and no seal it rules %+v", m.rulings)
	}
}
