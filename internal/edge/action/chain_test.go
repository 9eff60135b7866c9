package action

import (
	"fmt"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func TestBreaker(t *testing.T) {
	var b breaker
	now := time.Now()
	fail := func(cause sandbox.Cause, times int) (last change) {
		for range times {
			admitted, probe := b.admit(now)
			if !admitted {
				t.Fatalf("a run that ends in %s was not admitted", cause)
			}
			last = b.report(cause, probe, false, now)
		}
		return last
	}
	for _, cause := range []sandbox.Cause{sandbox.Threw, sandbox.BadResult, sandbox.Busy, sandbox.Unavailable} {
		fail(cause, 2*failureLimit)
	}
	fail(sandbox.TimedOut, failureLimit-1)
	fail(0, 1)
	fail(sandbox.OutOfMemory, failureLimit-1)
	b.report(0, false, true, now) // it waited behind those
	if fail(sandbox.Unavailable, 1); fail(sandbox.Crashed, 1) != opened {
		t.Fatal("the breaker did not open")
	}
	if b.report(0, false, false, now) != unchanged {
		t.Error("a run from before it opened has closed it")
	}
	for _, pause := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		now = now.Add(pause * time.Second)
		early, _ := b.admit(now.Add(-1))
		_, probe := b.admit(now)
		if second, _ := b.admit(now); early || !probe || second {
			t.Fatalf("after %d s: early %v, a probe %v, a second %v", pause, early, probe, second)
		}
		b.report(sandbox.Busy, true, false, now)
		fail(sandbox.OutOfStack, 1)
	}
	if now = now.Add(lastPause); fail(sandbox.Threw, 1) != closed || fail(sandbox.TimedOut, failureLimit-1) != unchanged {
		t.Error("a probe that ended by itself did not give the script a fresh start")
	}
}

func TestAnOpenBreakerCostsNoRun(t *testing.T) {
	s, a := &stand{script: func(*sandbox.Event) *sandbox.Failure { return sandbox.Fail(sandbox.TimedOut, "late") }}, newAction("a")
	a.Required = true
	for range failureLimit {
		begin(s, sceneOf(nil), a).Request()
	}
	a.versions[0].breaker.due = time.Now().Add(time.Hour)
	if _, failed := begin(s, sceneOf(nil), a).Request(); failed.Cause != sandbox.SwitchedOff || len(s.jobs) != failureLimit {
		t.Errorf("got %v after %d jobs", failed, len(s.jobs))
	}
	if s.jobs[0].Wanted() {
		t.Error("a job that was queued before is still wanted")
	}
	if last := s.notes[failureLimit:]; len(last) != 2 || last[0].Failure != nil || last[0].Logs[0].Level != sandbox.Warn || last[1].Failure != errSwitchedOff {
		t.Errorf("the last notes are %+v", last)
	}
}

func TestActionsRunOnceEachUpToALimit(t *testing.T) {
	var actions []*Action
	for i := range MaxActions + 1 {
		a := newAction(fmt.Sprint(i))
		actions = append(actions, a, a)
	}
	actions[len(actions)-1].Required = true
	s := &stand{script: func(*sandbox.Event) *sandbox.Failure { return nil }}
	if _, failed := begin(s, sceneOf(nil), actions...).Request(); failed == nil || failed.Action != fmt.Sprint(MaxActions) || len(s.jobs) != MaxActions {
		t.Errorf("got %v after %d jobs", failed, len(s.jobs))
	}
}

func TestTheResponseHookRunsOnce(t *testing.T) {
	s := &stand{script: func(e *sandbox.Event) *sandbox.Failure {
		e.Cookies = append(e.Cookies, fmt.Sprint("hook=", int(e.Hook)))
		return nil
	}}
	c := begin(s, sceneOf(nil), newAction("a"))
	c.Request()
	for _, cookies := range []int{2, 1} {
		response := message.Response{Status: 200}
		if c.Response(&response); len(response.Header) != cookies || string(response.Header[0].Value) != "hook=0" {
			t.Errorf("got %q", response.Header)
		}
	}
}

// echo is an Owner whose script adds one header, and which allocates nothing.
type echo struct {
	stand
	event   sandbox.Event
	headers []sandbox.Pair
}

func (o *echo) Run(job sandbox.Job) (outcome sandbox.Outcome) {
	o.headers = append(append(o.headers[:0], job.Event.Headers...), sandbox.Pair{Name: "x-added", Value: "1"})
	o.event = *job.Event
	o.event.Headers = o.headers
	outcome.Event = &o.event
	return outcome
}

// lightRun returns the worker's side of one run, for a request with 20 headers.
func lightRun() func() {
	var texts []string
	for i := range 20 {
		texts = append(texts, fmt.Sprint("X-Header-", i), "a value of a common length")
	}
	header, a, owner, c := headerOf(texts...), newAction("a"), new(echo), new(Chain)
	scene := sceneOf(nil)
	asked := scene.Subject.Request
	return func() {
		scene.Request.Header = append(scene.Request.Header[:0], header...)
		scene.Subject.Reset()
		scene.Subject.Request = asked
		c.Add(a)
		c.Begin(owner, scene)
		c.Request()
		c.Edit(scene.Request)
		c.Reset()
	}
}

func TestALightRunAllocatesLittle(t *testing.T) {
	if count := testing.AllocsPerRun(20, lightRun()); count > 4 {
		t.Errorf("%v allocations", count)
	}
}

func BenchmarkLightRun(b *testing.B) {
	run := lightRun()
	for b.ReportAllocs(); b.Loop(); {
		run()
	}
}
