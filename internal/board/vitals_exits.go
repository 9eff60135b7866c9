package board

import (
	"sync/atomic"
	"time"
)

const (
	exitSlots = 64
	// MaxTasks bounds the tasks of one exit.
	MaxTasks = 32
	// oomWindow is how long after the kernel's count moves a SIGKILL is put down to it.
	oomWindow = 2 * time.Second
)

// Task is what a process was doing for a tenant. A worker's has a Phase, and an
// agent's a Release.
type Task struct {
	Tenant, Release string
	Phase           Phase
}

// Exit is the end of a worker or an agent that nobody asked for.
type Exit struct {
	// Number counts from one.
	Number uint64
	At     Time
	// Worker is its seat, or -1 for the agent.
	Worker, PID int
	// Crashed is false where something outside the process ended it.
	Crashed bool
	// Hung says that the supervisor ended it for having stopped by itself.
	Hung bool
	// Settled says that the shield or the guard has found whom to blame.
	Settled bool
	Tasks   []Task
}

// Exits holds the latest exits. Only the supervisor adds to it.
type Exits struct {
	count atomic.Uint64
	// oomKills is the kernel's count plus one, and oomAt the Time at which it last moved.
	oomKills atomic.Uint64
	oomAt    atomic.Int64
	slots    [exitSlots]exitSlot
}

// The values of exitSlot.crashed. An earlier release takes both for crashes.
const (
	crashed = iota + 1
	hung
)

type exitSlot struct {
	number, settled  atomic.Uint64
	at               atomic.Int64
	worker, pid      atomic.Int32
	crashed, counted atomic.Uint32
	tasks            [MaxTasks]taskSlot
}

type taskSlot struct {
	tenant, release sharedName
	phase           atomic.Uint64
}

func (s *taskSlot) store(task Task) {
	tenant, release := NewName(task.Tenant), NewName(task.Release)
	s.tenant.store(&tenant)
	s.release.store(&release)
	s.phase.Store(uint64(task.Phase))
}

func (s *taskSlot) load() Task {
	return Task{Tenant: s.tenant.load().String(), Release: s.release.load().String(), Phase: Phase(s.phase.Load())}
}

// Add records an exit, with the first MaxTasks of its tasks.
func (e *Exits) Add(exit Exit) {
	number := e.count.Load() + 1
	slot := &e.slots[number%exitSlots]
	slot.number.Store(0)
	slot.at.Store(int64(exit.At))
	slot.worker.Store(int32(exit.Worker))
	slot.pid.Store(int32(exit.PID))
	if slot.crashed.Store(0); exit.Crashed {
		slot.crashed.Store(crashed)
	} else if exit.Hung {
		slot.crashed.Store(hung)
	}
	tasks := exit.Tasks[:min(len(exit.Tasks), MaxTasks)]
	for i, task := range tasks {
		slot.tasks[i].store(task)
	}
	slot.counted.Store(uint32(len(tasks)))
	slot.number.Store(number)
	e.count.Store(number)
}

// After returns the exits that the board has with a higher number, oldest first.
func (e *Exits) After(seen uint64) (exits []Exit) {
	count := e.count.Load()
	for number := max(seen, count-min(count, exitSlots)) + 1; number <= count; number++ {
		slot := &e.slots[number%exitSlots]
		exit := Exit{
			Number: number, At: Time(slot.at.Load()), Worker: int(slot.worker.Load()), PID: int(slot.pid.Load()),
			Crashed: slot.crashed.Load() == crashed, Hung: slot.crashed.Load() == hung, Settled: slot.settled.Load() == number,
		}
		for i := range min(slot.counted.Load(), MaxTasks) {
			exit.Tasks = append(exit.Tasks, slot.tasks[i].load())
		}
		if slot.number.Load() == number {
			exits = append(exits, exit)
		}
	}
	return exits
}

// Settle marks an exit, so that nobody else is blamed for it.
func (e *Exits) Settle(number uint64) {
	if slot := &e.slots[number%exitSlots]; slot.number.Load() == number {
		slot.settled.Store(number)
	}
}

// Settled reports whether the board has an exit, and has it marked.
func (e *Exits) Settled(number uint64) bool {
	return e.slots[number%exitSlots].settled.Load() == number
}

// OutOfMemory takes the kernel's count of the processes that it has killed for
// lack of memory, and reports whether that has just moved. Any process may call it.
func (e *Exits) OutOfMemory(kills uint64, now Time) bool {
	if was := e.oomKills.Swap(kills + 1); was != 0 && was < kills+1 {
		e.oomAt.Store(int64(now))
	}
	at := Time(e.oomAt.Load())
	return at != 0 && now.Sub(at) < oomWindow
}

// Handling is the agent's breadcrumbs. Work beyond the last slot goes unrecorded.
type Handling struct {
	// holders has the process ID of each slot's agent, negated while it writes.
	holders [MaxTasks]atomic.Int32
	tasks   [MaxTasks]taskSlot
}

// Begin records a task of the agent with this process ID, until done is called.
func (h *Handling) Begin(pid int, task Task) (done func()) {
	for i := range h.holders {
		if holder := &h.holders[i]; holder.Load() == 0 && holder.CompareAndSwap(0, int32(-pid)) {
			h.tasks[i].store(task)
			holder.Store(int32(pid))
			return func() { holder.CompareAndSwap(int32(pid), 0) }
		}
	}
	return func() {}
}

// Take removes and returns the tasks that a dead agent left.
func (h *Handling) Take(pid int) (tasks []Task) {
	for i := range h.holders {
		holder := int(h.holders[i].Load())
		if holder == 0 || holder != pid && holder != -pid {
			continue
		}
		if holder == pid {
			tasks = append(tasks, h.tasks[i].load())
		}
		h.holders[i].Store(0)
	}
	return tasks
}
