package pool

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/proc"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func TestAScriptThatBringsItsSandboxDownFailsOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		source string
		cause  sandbox.Cause
		ending Ending
	}{
		{"loop", sandbox.TimedOut, Overran},
		{"crash", sandbox.Crashed, Crashed},
		{"kills the compiler", sandbox.Crashed, Crashed},
		{"exhaust", sandbox.OutOfMemory, OutOfMemory},
		{"babble", sandbox.Crashed, Unruly},
		{"garbage", sandbox.Crashed, Unruly},
		{"twice", sandbox.Crashed, Unruly},
		{"pose", sandbox.Crashed, Unruly},
		{"no event", sandbox.Crashed, Unruly},
	} {
		r := newRig(t, Options{Fallback: runner(peer)})
		j := job("a", c.source)
		if c.source == "loop" {
			j.Timeout = 10 * time.Millisecond
		}
		outcome := r.expect(j, c.cause)
		if c.source == "kills the compiler" {
			r.expect(j, c.cause)
		}
		if r.endings(c.ending) != 1 || outcome.Failure == nil || strings.Contains(outcome.Failure.Message, "secret") {
			t.Errorf("%s: %d ended as %s, with %v", c.source, r.endings(c.ending), c.ending, outcome.Failure)
		}
		if c.source == "loop" && outcome.Cost < j.Timeout {
			t.Errorf("a loop cost %s", outcome.Cost)
		}
		r.expect(job("a", "plain"), 0)
	}
}

func TestASandboxIsNotBelievedAboutTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	late := job("a", "late")
	late.Timeout = sandbox.MinTimeout
	r.expect(late, sandbox.TimedOut)
	if outcome := r.expect(job("a", "boast"), 0); outcome.Spent > patience || outcome.Cost > patience {
		t.Errorf("it spent %s, and cost %s", outcome.Spent, outcome.Cost)
	}
}

func TestASandboxThatDoesNotRestIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	mine, forge, cue := job("miner", "mine"), job("forger", "postscript"), filepath.Join(t.TempDir(), "go")
	mine.Event.URI, forge.Event.URI = cue, cue
	miner, _ := strconv.Atoi(r.expect(mine, 0).Event.URI)
	r.expect(forge, 0)
	_ = os.WriteFile(cue, nil, 0o600)
	r.await("an answer to no order", func() (waiting bool) {
		r.inspect("forger", func(o *owner) {
			_ = o.idle[0].results.raw.Control(func(fd uintptr) {
				n, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
				waiting = n > 0
			})
		})
		return waiting
	})
	if r.pid("forger") == 0 {
		t.Error("a job got an answer that was written before it")
	}
	r.await("the miner's end", func() bool {
		r.sweep()
		return !exists(miner)
	})
	if r.endings(Unruly) != 2 {
		t.Errorf("%d were found", r.endings(Unruly))
	}
}

func TestNoJobFailsForWhatIsDoneFromOutside(t *testing.T) {
	t.Parallel()
	for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGSTOP} {
		r := newRig(t, Options{StayWarm: true})
		for range 3 {
			var jobs sync.WaitGroup
			var done atomic.Int32
			for i := range 6 {
				jobs.Go(func() {
					for range 40 {
						if r.pid(strconv.Itoa(i % 2)); done.Add(1) == 60 {
							r.signal(signal, false)
						}
					}
				})
			}
			jobs.Wait()
		}
		if r.endings(Killed)+r.endings(Frozen) < 3 {
			t.Errorf("%s was not felt", signal)
		}
	}
}

func TestStartsSlowDownOnlyWhileNewSandboxesAreKilled(t *testing.T) {
	t.Parallel()
	var p supplies
	now := time.Now()
	for old := now.Add(-time.Second); now.Sub(old) < 2*time.Second; now = now.Add(10 * time.Millisecond) {
		p.recoil(old, now)
	}
	if p.pause != firstPause || p.nextStart.After(now) {
		t.Errorf("one blow to many sandboxes has made the pause %s", p.pause)
	}
	for range 10 {
		p.recoil(now, now)
		now = p.nextStart
	}
	if p.pause != longestRecoil {
		t.Errorf("after ten blows the pause is %s", p.pause)
	}
	if p.recoil(now, now.Add(2*calm)); p.pause != firstPause {
		t.Errorf("after a calm the pause is %s", p.pause)
	}
}

func TestAWriteToASandboxThatDoesNotReadIsGivenUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	stuck := r.expect(job("a", "stick"), 0).Event.URI
	large := job("a", "plain")
	large.Event.Query = strings.Repeat("x", 256<<10)
	large.Script, large.ScriptDigest = &sandbox.Script{Source: strings.Repeat("x", sandbox.MaxSource)}, sandbox.Digest{1}
	if r.expect(large, 0).Event.URI == stuck || r.endings(Frozen) != 1 {
		t.Errorf("%d were found frozen", r.endings(Frozen))
	}
}

func TestThePeerCarriesTheLoadWhileSandboxesAreDown(t *testing.T) {
	t.Parallel()
	for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGSTOP} {
		r := newRig(t, Options{Fallback: runner(peer), StayWarm: true})
		r.pid("a")
		r.signal(signal, true)
		for range 20 {
			for _, tenant := range []string{"a", "b"} { // one thread may answer before another has taken the stop
				r.await("a run on the peer", func() bool { return r.expect(job(tenant, "plain"), 0).Node == "peer" })
			}
		}
		r.note(func() { r.onSpawn = nil })
		r.await("a run here", func() bool { return r.expect(job("a", "plain"), 0).Node == "" })
	}
}

func TestAPeerThatFailsLeavesTimeForASandboxHere(t *testing.T) {
	t.Parallel()
	j := job("a", "plain")
	var given time.Time
	r := newRig(t, Options{Fallback: runner(func(theirs sandbox.Job) sandbox.Outcome {
		given = theirs.Deadline
		return sandbox.Outcome{Result: sandbox.Result{Failure: sandbox.Fail(sandbox.Unavailable, "no peer")}}
	})})
	r.onSpawn = func(pid int) { _, r.onSpawn = unix.Kill(pid, unix.SIGKILL), nil }
	if r.expect(j, 0); given.IsZero() || j.Deadline.Sub(given) < patience/4 {
		t.Errorf("the peer had until %s before the deadline", j.Deadline.Sub(given))
	}
}

func TestAPeerThatFailsOnceIsAskedAgain(t *testing.T) {
	t.Parallel()
	asked := 0
	r := newRig(t, Options{Fallback: runner(func(j sandbox.Job) sandbox.Outcome {
		if asked++; asked == 1 {
			return sandbox.Outcome{Result: sandbox.Result{Failure: sandbox.Fail(sandbox.Busy, "not now")}}
		}
		return peer(j)
	})})
	r.signal(unix.SIGKILL, true)
	r.expect(job("a", "plain"), 0)
}

func TestJobsDoNotWaitForAProgramThatCannotStart(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "program")
	r := newRig(t, Options{Program: program})
	explained := func(why string) func() bool {
		return func() bool {
			f := r.expect(job("a", "plain"), sandbox.Unavailable).Failure
			return f == nil || strings.Contains(f.Message, why)
		}
	}
	r.await("the reason", explained("no such file"))
	if err := os.WriteFile(program, []byte("#!/bin/sh\necho no filter here >&2; exit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	r.await("the last words", explained("exit status 1): no filter here"))
	if err := cmp.Or(os.Symlink("/proc/"+strconv.Itoa(os.Getpid())+"/exe", program+"2"), os.Rename(program+"2", program)); err != nil {
		t.Fatal(err)
	}
	r.await("a start", func() bool { return r.Run(job("a", "plain")).Failure == nil })
	r.note(func() {
		if r.complaints != 1 {
			t.Errorf("there were %d complaints", r.complaints)
		}
	})
}

func TestAPoolThatWasBrokenWhenLastUsedTriesAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	r.down, r.failures = errAsleep, hopelessFailures
	r.await("a start", func() bool { return r.Run(job("a", "plain")).Failure == nil })
}

func TestASlowSandboxOutlivesItsJobsDeadline(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Size: 1})
	pid, slow := r.pid("a"), job("a", "hold")
	slow.Event.URI, slow.Deadline = filepath.Join(t.TempDir(), "go"), time.Now().Add(30*time.Millisecond)
	r.expect(slow, sandbox.Busy)
	_ = os.WriteFile(slow.Event.URI, nil, 0o600)
	if e := r.expect(job("a", "plain"), 0).Event; e.Method != "plain" || e.URI != strconv.Itoa(pid) {
		t.Errorf("after %d was slow, the next job got %+v", pid, e)
	}
}

func TestAnOffendersLongRunIsGivenUpByTheWallClock(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Size: 1})
	r.expect(job("a", "time out"), sandbox.TimedOut)
	pid, slow := r.pid("a"), job("a", "work and hold")
	slow.Event.URI = filepath.Join(t.TempDir(), "go")
	r.expect(slow, sandbox.TimedOut)
	_ = os.WriteFile(slow.Event.URI, nil, 0o600)
	if next := r.pid("a"); next != pid {
		t.Errorf("sandbox %d had time left, and was replaced by %d", pid, next)
	}
}

func TestAnOwnerThatOverrunsYieldsUntilItIsPardoned(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{StayWarm: true})
	lowest := func(pid int) (all bool) {
		for i, thread := range proc.ThreadIDs(pid) {
			priority, _ := unix.Getpriority(unix.PRIO_PROCESS, thread) // 20 less the nice value
			all = (all || i == 0) && priority == 1
		}
		return all
	}
	if lowest(os.Getpid()) {
		t.Skip("no priority is lower than the test's own")
	}
	if r.expect(job("a", "time out"), sandbox.TimedOut); lowest(r.pid("a")) {
		t.Error("one overrun has demoted it")
	}
	r.expect(job("a", "time out"), sandbox.TimedOut)
	r.inspect("a", func(o *owner) { o.pardoned = o.pardoned.Add(patience) })
	if !lowest(r.pid("a")) || lowest(r.pid("b")) {
		t.Error("after two overruns, it alone should be demoted")
	}
	r.inspect("a", func(o *owner) { o.conduct = conduct{} })
	if r.pid("a"); lowest(r.pid("a")) {
		t.Error("it has not recovered")
	}
}

func TestAnOffenderLeavesTheLastBlank(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{StayWarm: true})
	r.pid("a")
	r.await("blanks", func() bool { return len(r.of("")) == 2 })
	r.inspect("a", func(*owner) { r.nextStart = time.Now().Add(time.Hour) })
	r.expect(job("a", "crash"), sandbox.Crashed)
	r.expect(job("a", "crash"), sandbox.Crashed)
	third := job("a", "crash")
	third.Deadline = time.Now().Add(20 * time.Millisecond)
	r.expect(third, sandbox.Busy)
	r.pid("b")
}
