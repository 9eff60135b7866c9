// Package liveness tells a process that has stopped working from one that is only
// slow. It is pure policy, with no clock of its own.
//
// Silence alone condemns nothing. A process must also be stopped, or have had the
// processor whenever it asked and done nothing with it, or have burnt seconds of it.
// Time in which the observer did not run is not counted.
package liveness

import "time"

const (
	// Silence is how long a process must have shown no life, or have been stopped.
	Silence = 500 * time.Millisecond
	// inertFor is how much of that it must have been seen to want no processor.
	inertFor = 300 * time.Millisecond
	// Burn is the CPU time that a process may use without showing life.
	Burn = 2 * time.Second
	// Leniency replaces Silence for a process that no client waits for, for one that
	// is starting, and for one that has yet to come out of a pause of the whole node.
	Leniency = 5 * time.Second
	// wakeCost is the most CPU time that a thread uses to wake and find nothing to do,
	// as the Go runtime's monitor does even in a deadlock.
	wakeCost = 250 * time.Microsecond

	// An observer that is late by hiccup knows nothing of the time since its last
	// look, and one that is late by pause takes the whole node to have been paused.
	hiccup, pause = 300 * time.Millisecond, 1500 * time.Millisecond
)

// Tick is one round of looks.
type Tick struct {
	// Elapsed is the time since the last round, as far as it counts.
	Elapsed time.Duration
	// Paused says that the node is coming out of a pause, or going into one.
	Paused bool
}

// Clock makes ticks. The zero value is ready.
type Clock struct{ started, allStopped bool }

// Tick takes the time since the last round, by how much of that this one is late,
// whether the observer has been stopped and continued meanwhile, and whether every
// other process is stopped.
func (c *Clock) Tick(elapsed, late time.Duration, continued, allStopped bool) Tick {
	tick := Tick{Paused: c.started && (continued || late > pause) || allStopped && !c.allStopped}
	if c.started && late < hiccup && !tick.Paused {
		tick.Elapsed = elapsed
	}
	c.started, c.allStopped = true, allStopped
	return tick
}

// State is what the kernel says of a thread.
type State uint8

// The states.
const (
	Asleep State = iota
	Runnable
	// InKernel cannot be interrupted, and is mostly a wait for a disk.
	InKernel
	Stopped
)

// Thread is one thread at one moment.
type Thread struct {
	ID    int
	State State
	// Sleeps counts the times that it has given up the processor of its own accord.
	Sleeps uint64
}

// Look is a process at one moment.
type Look struct {
	// Life changes whenever the process shows that it works.
	Life uint64
	// Starting has yet to serve, Unneeded has no client waiting for it, and Beatless is
	// not expected to show life, so it can only be Frozen.
	Starting, Unneeded, Beatless bool
	// CPU and Threads are needed only while it may be in trouble. With no threads, it is not.
	CPU     time.Duration
	Threads []Thread
}

// Verdict is what a look finds.
type Verdict uint8

// The verdicts.
const (
	Alive Verdict = iota
	// Frozen is stopped by a signal or a debugger, and Hung by its own fault.
	Frozen
	Hung
)

// Watch follows one process. The zero value is ready.
type Watch struct {
	last Look
	// These have gone by since it last showed life.
	silent, stopped, inert, burnt time.Duration
	// excused says that it has shown no life since a pause.
	excused bool
}

// See takes the next look.
func (w *Watch) See(tick Tick, look Look) Verdict {
	last := w.last
	if tick.Paused || look.Life != last.Life || look.Beatless && len(look.Threads) == 0 {
		*w = Watch{last: look, excused: tick.Paused && len(look.Threads) > 0}
		return Alive
	}
	w.last = look
	w.silent += tick.Elapsed
	if len(look.Threads) == 0 || len(last.Threads) == 0 {
		w.stopped, w.inert = 0, 0
		return Alive
	}
	w.burnt += look.CPU - last.CPU
	patience := Silence
	if w.excused || look.Unneeded {
		patience = Leniency
	}
	if anyIs(look.Threads, Stopped) {
		if anyIs(last.Threads, Stopped) {
			w.stopped += tick.Elapsed
		}
		if w.inert = 0; w.stopped >= patience {
			return Frozen
		}
		return Alive
	}
	w.stopped = 0
	burn := Burn
	if look.Starting {
		patience, burn = Leniency, Leniency
	}
	idle := w.note(tick.Elapsed, last, look)
	if !look.Beatless && (w.burnt >= burn || idle && w.silent >= patience && w.inert >= patience-Silence+inertFor) {
		return Hung
	}
	return Alive
}

// note takes in the time between two looks, and reports whether the process spent it inert.
func (w *Watch) note(elapsed time.Duration, before, after Look) (inert bool) {
	var wakes uint64
	waiting := false
	for _, thread := range after.Threads {
		slept := uint64(0)
		for _, earlier := range before.Threads {
			if earlier.ID == thread.ID {
				slept = thread.Sleeps - earlier.Sleeps
				// One that has slept meanwhile, and used next to nothing, only dozes.
				waiting = waiting || thread.State == Runnable && slept == 0
			}
		}
		wakes += slept
	}
	switch used := after.CPU - before.CPU; {
	case anyIs(after.Threads, InKernel), anyIs(before.Threads, Stopped), len(after.Threads) != len(before.Threads),
		used > min(time.Duration(wakes+1)*wakeCost, elapsed/10):
		w.inert = 0
	case !waiting:
		w.inert += elapsed
		return true
	}
	return false
}

func anyIs(threads []Thread, state State) bool {
	for _, thread := range threads {
		if thread.State == state {
			return true
		}
	}
	return false
}
