package liveness

import (
	"math/rand/v2"
	"testing"
	"time"
)

const step = 100 * time.Millisecond

// world is a process with a working thread and the runtime's monitor, and its observer.
type world struct {
	*rand.Rand
	clock   Clock
	watch   Watch
	look    Look
	threads [2]Thread
	// These describe the next tick only.
	late      time.Duration
	continued bool
	// allStopped lasts.
	allStopped bool
}

func (w *world) upTo(limit time.Duration) time.Duration { return time.Duration(w.Int64N(int64(limit))) }

// doze is the monitor, which wakes every 10 ms and may be caught in the queue.
func (w *world) doze() {
	w.threads[1].State = State(w.IntN(2))
	w.threads[1].Sleeps += 10
	w.look.CPU += w.upTo(time.Millisecond)
}

// run has the process behave for a time, and returns the first verdict against it, and when.
func (w *world) run(span time.Duration, behave func(*world)) (Verdict, time.Duration) {
	for at := step; at <= span; at += step {
		behave(w)
		look := w.look
		look.Threads = []Thread{w.threads[0], w.threads[1]}
		tick := w.clock.Tick(step+w.late, w.late, w.continued, w.allStopped)
		w.late, w.continued = 0, false
		if verdict := w.watch.See(tick, look); verdict != Alive {
			return verdict, at
		}
	}
	return Alive, span
}

func well(w *world) {
	w.look.Life++
	w.threads[0].State, w.threads[1].State = Asleep, Asleep
}

func stopped(w *world) { w.threads[0].State, w.threads[1].State = Stopped, Stopped }

func deadlocked(w *world) {
	w.threads[0].State = Asleep
	w.doze()
}

func spinning(w *world) {
	w.threads[0].State = Runnable
	w.look.CPU += step
	w.doze()
}

// starved gets a slice now and then, and may pass its work to another thread.
func starved(w *world) {
	w.threads[0].State = Runnable
	if w.IntN(4) == 0 {
		w.look.CPU += time.Millisecond + w.upTo(3*time.Millisecond)
		w.threads[0].Sleeps += uint64(w.IntN(3))
	}
}

// monitorStarved waits for the monitor to take its processor back from a system call.
func monitorStarved(w *world) { w.threads[0].State, w.threads[1].State = Asleep, Runnable }

func onDisk(w *world) {
	w.threads[0].State = InKernel
	w.doze()
}

func eachWorld(t *testing.T, try func(w *world) (got, want Verdict, took, least, most time.Duration)) {
	t.Helper()
	for seed := range uint64(200) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), threads: [2]Thread{{ID: 1}, {ID: 2}}}
		w.run(time.Second, well)
		if got, want, took, least, most := try(w); got != want || want != Alive && (took < least || took > most) {
			t.Fatalf("seed %d: verdict %d after %v, want %d after %v to %v", seed, got, took, want, least, most)
		}
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		as     Look
		behave func(*world)
		want   Verdict
		after  time.Duration
	}{
		"stopped":                     {Look{}, stopped, Frozen, Silence},
		"deadlocked":                  {Look{}, deadlocked, Hung, Silence},
		"spinning":                    {Look{}, spinning, Hung, Burn - step},
		"saturated":                   {Look{}, func(w *world) { spinning(w); w.look.Life = uint64(w.look.CPU / (1500 * time.Millisecond)) }, Alive, 0},
		"starved":                     {Look{}, starved, Alive, 0},
		"with a starved monitor":      {Look{}, monitorStarved, Alive, 0},
		"on a slow disk":              {Look{}, onDisk, Alive, 0},
		"stopped while starting":      {Look{Starting: true}, stopped, Frozen, Silence},
		"stuck while starting":        {Look{Starting: true}, deadlocked, Hung, Leniency},
		"a spare that sleeps":         {Look{Unneeded: true, Beatless: true}, deadlocked, Alive, 0},
		"a spare that is stopped":     {Look{Unneeded: true, Beatless: true}, stopped, Frozen, Leniency},
		"stopped while it is drained": {Look{Beatless: true}, stopped, Frozen, Silence},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(w *world) (_, _ Verdict, _, _, _ time.Duration) {
				w.look.Starting, w.look.Unneeded, w.look.Beatless = c.as.Starting, c.as.Unneeded, c.as.Beatless
				got, took := w.run(time.Minute, c.behave)
				return got, c.want, took, c.after, c.after + 2*step
			})
		})
	}
}

// The process stops a little before its observer, and is continued well after it.
func TestAPauseCondemnsNothing(t *testing.T) {
	t.Parallel()
	eachWorld(t, func(w *world) (_, _ Verdict, _, _, _ time.Duration) {
		before, _ := w.run(w.upTo(Silence), stopped)
		if w.late, w.continued = w.upTo(time.Hour), true; w.IntN(2) == 0 {
			w.late, w.continued = w.late+pause, false // a freezer sends no signal
		}
		during, _ := w.run(w.upTo(Leniency-step), stopped)
		after, _ := w.run(time.Second, well)
		return max(before, during, after), Alive, 0, 0, 0
	})
}

func TestANodeThatIsStoppedWholeHasTime(t *testing.T) {
	t.Parallel()
	eachWorld(t, func(w *world) (_, _ Verdict, _, _, _ time.Duration) {
		w.allStopped = true
		got, took := w.run(time.Minute, stopped)
		return got, Frozen, took, Leniency, Leniency + 2*step
	})
}

func TestAPauseExcusesNoLaterTrouble(t *testing.T) {
	t.Parallel()
	eachWorld(t, func(w *world) (_, _ Verdict, _, _, _ time.Duration) {
		w.late, w.continued = time.Minute, true
		w.run(2*step, well)
		got, took := w.run(time.Minute, stopped)
		return got, Frozen, took, Silence, Silence + 2*step
	})
}

func TestALateObserverCountsNoSilence(t *testing.T) {
	t.Parallel()
	eachWorld(t, func(w *world) (_, _ Verdict, _, _, _ time.Duration) {
		got, _ := w.run(time.Second, func(w *world) { deadlocked(w); w.late = hiccup + w.upTo(time.Second) })
		return got, Alive, 0, 0, 0
	})
}
