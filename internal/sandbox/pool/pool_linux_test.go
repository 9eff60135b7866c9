package pool

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func TestAColdOwnerGetsABlankAndKeepsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	r.Warm()
	r.await("a blank", func() bool { return len(r.of("")) == 1 })
	blank := r.of("")[0]
	if a, b, again := r.pid("a"), r.pid("b"), r.pid("a"); a != blank || b == a || again != a {
		t.Errorf("with %d blank, a ran in %d, b in %d and a in %d", blank, a, b, again)
	}
	reborn := job("a", "plain")
	if reborn.Owner.Life++; r.expect(reborn, 0).Event.URI == strconv.Itoa(blank) {
		t.Error("a new tenant of the same name got the old one's sandbox")
	}
	r.await("new blanks", func() bool { return len(r.of("")) == 2 })
}

func TestASandboxInheritsNothing(t *testing.T) {
	t.Parallel()
	fd, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	if found := newRig(t, Options{}).expect(job("a", "survey"), 0).Event.Cookies; len(found) > 0 {
		t.Errorf("it has %q", found)
	}
}

func TestAStuckSandboxEndsWithItsParent(t *testing.T) {
	t.Parallel()
	parent := exec.Command(os.Args[0], parentArgument)
	out, _ := parent.StdoutPipe()
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	state := func() string {
		stat, _ := os.ReadFile("/proc/" + strings.TrimSpace(line) + "/stat")
		return string(stat)
	}
	if state() == "" || line == "" {
		t.Errorf("there is no sandbox %q", line)
	}
	_, _ = parent.Process.Kill(), parent.Wait()
	newRig(t, Options{}).await("its end", func() bool { return state() == "" || strings.Contains(state(), ") Z") })
}

func TestScriptsAndDataAreSentOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	check := func(source, value string, scripts, data int) {
		t.Helper()
		j := job("a", source)
		if value != "" {
			j.Data = &sandbox.Data{KV: []sandbox.Pair{{Name: "k", Value: value}}}
			j.DataDigest = j.Data.Digest()
		}
		if e := r.expect(j, 0).Event; e.Method != source || e.Query != fmt.Sprint(scripts, data) {
			t.Errorf("for %q it ran %q, with %s scripts and data; want %d %d", source, e.Method, e.Query, scripts, data)
		}
	}
	check("first", "", 1, 0)
	check("first", "x", 1, 1)
	check("second", "x", 2, 1)
	check("first", strings.Repeat("y", 1<<20), 2, 2)
	check("first", "", 2, 3)
	for range 2 {
		r.expect(job("a", "unparsable"), sandbox.Syntax)
	}
	for i := range 2 * sandbox.Slots {
		check(strconv.Itoa(i), "", 4+i, 3)
		check("first", "", 4+i, 3)
	}
	check("second", "", 4+2*sandbox.Slots, 3)
}

func TestOwnersTakeTurnsInAFullPool(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Size: 2})
	a, b := r.pid("a"), r.pid("b")
	r.pid("a")
	if r.pid("c"); r.pid("a") != a || len(r.of("b")) > 0 {
		t.Error("c did not take the place of the owner that had been idle longest")
	}
	r.await("b's end", func() bool { return !exists(b) })

	var floods sync.WaitGroup
	served := make(chan struct{})
	for _, tenant := range slices.Repeat([]string{"a", "c"}, 4) {
		floods.Go(func() {
			for {
				select {
				case <-served:
					return
				default:
					r.pid(tenant)
				}
			}
		})
	}
	r.await("a flood", func() (crowded bool) {
		r.inspect("a", func(o *owner) { crowded = len(o.queue) > 0 })
		return crowded
	})
	r.pid("b")
	close(served)
	floods.Wait()
}

func TestNoSandboxIsEvictedBeforeItsSuccessorIsReady(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Size: 2})
	hot := r.pid("hot")
	r.inspect("hot", func(*owner) { r.nextStart = time.Now().Add(time.Hour) })
	for i := range 3 {
		cold := strconv.Itoa(i)
		go r.Run(job(cold, "plain"))
		r.awaitQueue(cold, 1)
	}
	if r.endings(Evicted) > 0 || r.pid("hot") != hot {
		t.Error("owners that wait for a start have cost another its sandbox")
	}
}

func TestSandboxesEndWhenIdleOrDismissed(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Idle: 20 * time.Millisecond, StayWarm: true})
	idle := r.pid("idle")
	r.await("one blank and no owner", func() bool {
		known := false
		r.inspect("idle", func(*owner) { known = true })
		return !known && !exists(idle) && len(r.of("")) == 1
	})

	r = newRig(t, Options{})
	release := r.hold("a")
	r.Dismiss(sandbox.Owner{Tenant: "a"})
	if release(); len(r.of("a")) > 0 || r.endings(Retired) != 1 {
		t.Error("a dismissed owner's sandbox has outlasted its job")
	}
	r.Close()
	r.expect(job("a", "plain"), sandbox.Unavailable)
}

func TestTheQueueIsInOrderAndBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Size: 1})
	release := r.hold("a")
	hurried := job("a", "plain")
	hurried.Deadline = time.Now().Add(10 * time.Millisecond)
	r.expect(hurried, sandbox.Busy)

	const inOrder = 5
	var jobs sync.WaitGroup
	for i := range inOrder {
		jobs.Go(func() {
			if got := r.expect(job("a", strconv.Itoa(i)), 0).Event.Query; got != fmt.Sprint(3+i, 0) {
				t.Errorf("job %d found the counts %s", i, got)
			}
		})
		r.awaitQueue("a", i+1)
	}
	r.inspect("a", func(o *owner) {
		if o.timeRun(time.Hour); o.expectedWait() > patience {
			t.Error("one slow run turns jobs away")
		}
		o.timeRun(time.Hour)
	})
	if f := r.expect(job("a", "plain"), sandbox.Busy).Failure; !strings.Contains(f.Message, "past its deadline") {
		t.Errorf("behind slow runs, a job got %v", f)
	}
	r.inspect("a", func(o *owner) { o.timeRun(0) })
	for range MaxQueue - inOrder {
		unwanted := job("a", "crash")
		unwanted.Wanted = func() bool { return false }
		jobs.Go(func() { r.expect(unwanted, sandbox.SwitchedOff) })
	}
	r.awaitQueue("a", MaxQueue)
	r.expect(job("a", "plain"), sandbox.Busy)
	release()
	jobs.Wait()
}

func TestALastingQueueGetsASecondSandbox(t *testing.T) {
	t.Parallel()
	if runtime.NumCPU() == 1 {
		t.Skip("a second pays only on a second core")
	}
	r := newRig(t, Options{})
	defer r.hold("a")()
	first := r.of("a")[0]
	var early sync.WaitGroup
	early.Go(func() { r.pid("a") })
	r.awaitQueue("a", 1)
	r.inspect("a", func(o *owner) { o.crowded = o.crowded.Add(-crowdedFor) })
	if second := r.pid("a"); second == first {
		t.Errorf("both ran in %d", first)
	}
	early.Wait()
}

func TestAnEventThatIsTooLargeCostsNoSandbox(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	pid := r.pid("a")
	down := newRig(t, Options{Program: os.DevNull, Fallback: runner(peer)})
	for _, e := range []*sandbox.Event{{URI: strings.Repeat("x", sandbox.MaxEvent)}, {Headers: make([]sandbox.Pair, sandbox.MaxFields+1)}} {
		j := job("a", "plain")
		j.Event = e
		r.expect(j, sandbox.BadResult)
		down.expect(j, sandbox.BadResult)
	}
	if r.pid("a") != pid {
		t.Error("the sandbox was replaced")
	}
}
