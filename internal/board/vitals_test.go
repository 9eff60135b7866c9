package board

import (
	"testing"
	"time"
)

func TestPulseKeepsItsLatestRequests(t *testing.T) {
	v, now := new(Vitals), Now()
	pulse := v.Begin(Stay{Tenant: NewName("shop"), Release: KeyOf("1"), Loaded: now})
	sample := Sample{At: now + Time(time.Second), Latency: 3 * time.Millisecond, Route: 7}
	if allocations := testing.AllocsPerRun(99, func() { pulse.Count(sample) }); allocations > 0 {
		t.Errorf("a request allocates %v times", allocations)
	}
	pulse.Count(Sample{At: sample.At, Latency: time.Hour, Route: OtherRoute, Failed: true})
	r, ok := v.Read(1)
	if !ok || r.Requests != 101 || r.Errors != 1 || r.Fastest != sample.Latency || r.First != sample.At || r.Ended != 0 {
		t.Errorf("got %+v", r)
	}
	samples, seen := v.AppendSamples(nil, 1, 0)
	sample.At += Time(time.Millisecond)
	if last := samples[len(samples)-1]; len(samples) != PulseSamples || samples[0] != sample || !last.Failed || last.Route != OtherRoute || last.Latency < time.Minute {
		t.Errorf("got %+v", samples)
	}
	if samples, _ = v.AppendSamples(nil, 1, seen); len(samples) > 0 {
		t.Errorf("got %+v again", samples)
	}
}

func TestIdlePulsesGiveWayAndComeBack(t *testing.T) {
	t.Parallel()
	v := new(Vitals)
	busy, idle := v.Begin(Stay{Loaded: 1}), v.Begin(Stay{Tenant: NewName("idle"), Loaded: 1})
	busy.Count(Sample{At: Time(time.Hour)})
	for range PulseSlots - 1 {
		v.Begin(Stay{Loaded: 2})
	}
	if busy.slot() == nil || idle.slot() != nil {
		t.Fatal("the idlest pulse did not give way")
	}
	idle.Count(Sample{At: 3})
	if r, _ := v.Read(PulseID(idle.id.Load())); r.Tenant.String() != "idle" || r.Requests != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestExitsKeepWhatTheAgentHandled(t *testing.T) {
	t.Parallel()
	v, task := new(Vitals), Task{Tenant: "shop", Release: "7"}
	v.Handling.Begin(10, Task{Tenant: "done"})()
	v.Handling.Begin(10, task)
	v.Handling.Begin(11, Task{Tenant: "another's"})
	for range exitSlots + 1 {
		v.Exits.Add(Exit{})
	}
	v.Exits.Add(Exit{Worker: -1, Crashed: true, Tasks: v.Handling.Take(10)})
	v.Exits.Settle(exitSlots + 2)
	exits := v.Exits.After(0)
	if last := exits[len(exits)-1]; len(exits) != exitSlots || !last.Crashed || !last.Settled || len(last.Tasks) != 1 || last.Tasks[0] != task {
		t.Errorf("got %d exits, the last %+v", len(exits), last)
	}
	if v.Exits.OutOfMemory(5, 1) || !v.Exits.OutOfMemory(6, 2) || !v.Exits.OutOfMemory(6, 3) || v.Exits.OutOfMemory(6, Time(time.Minute)) {
		t.Error("a kill for lack of memory is not told from others")
	}
}
