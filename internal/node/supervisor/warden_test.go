package supervisor

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// script is a guard that decides what it is told to, once.
type script struct {
	policy
	next    guard.Decision
	samples []guard.Sample
	endings []guard.Ending
}

func (g *script) Observe(_ board.Time, samples []guard.Sample) { g.samples = samples }
func (g *script) Ended(_ board.Time, ending guard.Ending)      { g.endings = append(g.endings, ending) }
func (g *script) Decide(board.Time) (d guard.Decision) {
	d, g.next = g.next, guard.Decision{}
	return d
}

// rig is a supervisor that starts nothing by itself.
type rig struct {
	*supervisor
	t     *testing.T
	guard script
	log   bytes.Buffer
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	annex, err := newAnnex()
	testkit.Check(t, err)
	t.Cleanup(func() { closeAll(annex.all()...); _ = file.Close() })
	r.supervisor = &supervisor{
		config: node.Config{Workers: 1, CellMemory: 1 << 30}, logger: node.NewLogger(&r.log), board: b, binary: &binary{FD: -1},
		estate: &estate{board: file, descriptors: descriptors{Channels: make([]channel, 1), Annex: annex}},
		warden: &warden{policy: &r.guard, logged: map[string]string{}},
	}
	r.layOut()
	return r
}

func (r *rig) carryOut(d guard.Decision) {
	r.guard.next = d
	r.decide()
}

// occupy gives a place a process that has yet to serve.
func (r *rig) occupy(p *place) *exec.Cmd {
	child := exec.Command(testkit.Program(r.t, "sleep"), "60")
	testkit.Check(r.t, child.Start())
	r.t.Cleanup(func() { _ = child.Process.Kill(); _ = child.Wait() })
	p.filled(child.Process.Pid)
	r.seat(p)
	return child
}

func TestACellFollowsItsPlan(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cell, advice := r.cells()[0], &r.board.Cells[0].Advice
	plan := func(c guard.Cell) { r.carryOut(guard.Decision{Cells: []guard.Cell{c}}) }
	own, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)

	plan(guard.Cell{Purpose: guard.Trial, Tenure: 1, Threads: 2})
	if !r.wants(cell) || r.wants(r.cells()[1]) || advice.DueAt.Load() == 0 || advice.Threads.Load() != 2 {
		t.Fatal("the cell is not due, or another is")
	}
	first := r.occupy(cell)
	for _, step := range []struct {
		purpose guard.Purpose
		nice    int
	}{{guard.Trial, 20 - own}, {guard.Growth, min(25-own, 19)}, {guard.Custody, 19}} {
		plan(guard.Cell{Purpose: step.purpose, Tenure: 1})
		if got, _ := unix.Getpriority(unix.PRIO_PROCESS, first.Process.Pid); 20-got != step.nice || cell.pid != first.Process.Pid || advice.DueAt.Load() != 0 {
			t.Errorf("for purpose %d, process %d is at nice %d", step.purpose, cell.pid, 20-got)
		}
	}

	later := board.Now() + board.Time(time.Hour)
	plan(guard.Cell{Purpose: guard.Custody, Tenure: 2, NotBefore: later})
	if err := first.Wait(); err == nil || cell.pid != 0 || board.Time(advice.DueAt.Load()).Sub(later).Abs() > time.Minute || time.Until(cell.due) < time.Minute {
		t.Errorf("in a new tenure with a back-off, the cell has process %d and is due at %v", cell.pid, cell.due)
	}
	r.left(r.leaving[0])
	if plan(guard.Cell{}); r.wants(cell) || advice.DueAt.Load() != 0 || cell.shown.State() != board.Down || cell.shown.PID.Load() != 0 {
		t.Error("a cell that is not wanted still shows")
	}
}

func TestAKillIsNoCrash(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.carryOut(guard.Decision{Cells: []guard.Cell{{Purpose: guard.Custody, Tenure: 7}}})
	cell := r.cells()[0]
	child := r.occupy(cell)
	r.guard.next = guard.Decision{Rulings: wire.Rulings{}, Explained: []uint64{1}}
	r.execute(cell, wire.Frozen, "was killed")

	exits, ending := r.board.Vitals.Exits.After(0), r.guard.endings[0]
	if child.Wait() == nil || cell.pid != 0 || r.board.Rulings.Version() != 1 || len(exits) != 1 || exits[0].Crashed || !exits[0].Settled || exits[0].Worker != 1 {
		t.Errorf("the exits are %+v", exits)
	}
	if ending.Seat != 1 || ending.Tenure != 7 || ending.PID != child.Process.Pid || ending.Exit != 1 || ending.Process != "cell 1" {
		t.Errorf("the ending is %+v", ending)
	}
}

func TestAnExaminationIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	worker := r.seatPlace(0)
	r.occupy(worker)
	defer func() { r.wards.forget(worker.pid) }()
	r.sample(worker, 0)
	r.carryOut(guard.Decision{Examine: []int{0}})
	for i, answer := range []board.Usage{{PID: worker.pid + 1, Number: 1}, {PID: worker.pid}, {PID: worker.pid, Number: 1}, {PID: worker.pid, Number: 1}} {
		r.board.Seats[0].Usage.Write(answer)
		if got := r.sample(worker, 0).Usage; (got != nil) != (i == 2) {
			t.Errorf("answer %d gave %+v", i, got)
		}
	}
}

func TestAnIncidentIsLoggedOnceInEachState(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for revision, state := range []wire.IncidentState{wire.Investigating, wire.Investigating, wire.Contained, wire.Contained, wire.Resolved} {
		news := []wire.Incident{{ID: "i", Revision: revision, State: state}}
		r.carryOut(guard.Decision{Incidents: news, News: news})
	}
	if r.carryOut(guard.Decision{Incidents: []wire.Incident{}}); strings.Count(r.log.String(), "\n") != 3 || len(r.warden.logged) != 0 {
		t.Errorf("the log has:\n%s", &r.log)
	}
}
